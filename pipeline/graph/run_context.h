// SPDX-License-Identifier: MIT
#pragma once

#include <deque>
#include <mutex>

#include "base/workers.h"
#include "frame/fence_wait.h"
#include "frame/run_state.h"
#include "graph/trace.h"

namespace framelane::graph {

/// What all the stages of one run share. After configure(), any thread may use it.
class RunContext : public RunState {
public:
    void configure(const RunOptions& options);

    /// State for one source or join, and the stages that follow from it alone. It is live, stops and fails by
    /// itself, and also stops and fails with the whole run. Only before the run.
    RunState& addSegment();

    /// Marks every segment as failed, even if the run had been asked to stop before.
    void failSegments();

    Workers& workers() { return *workers_; }
    void notify(const Event& event);

    /// Held while any stage negotiates, and while anything changes what a stage would answer.
    std::recursive_mutex negotiation;
    /// For every thread of the run.
    FenceWaitLimit fenceWaitLimit{abort.token()};
    /// Set before the run, if there is one.
    std::optional<Trace> trace;
    /// Makes the report of the whole graph. Set before the run, if there is a graph.
    std::function<Report()> report;

private:
    struct Segment : RunState {
        explicit Segment(RunContext& whole);

        std::stop_callback<std::function<void()>> onStop;
        std::stop_callback<std::function<void()>> onAbort;
    };

    std::optional<Workers> workers_;
    std::mutex eventMutex_;
    std::deque<Segment> segments_;
};

}  // namespace framelane::graph
