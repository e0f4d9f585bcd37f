// SPDX-License-Identifier: MIT
#pragma once

#include <mutex>

#include "base/workers.h"
#include "frame/run_state.h"

namespace framelane::graph {

/// What all the stages of one run share. After configure(), any thread may use it.
class RunContext : public RunState {
public:
    void configure(const RunOptions& options);

    Workers& workers() { return *workers_; }
    void notify(const Event& event);

private:
    std::optional<Workers> workers_;
    std::mutex eventMutex_;
};

}  // namespace framelane::graph
