// SPDX-License-Identifier: MIT
// Runs work that may crash or hang in a process of its own.
#pragma once

#include <chrono>
#include <functional>
#include <string>

namespace framelane::apps {

struct Isolated {
    enum class End : uint8_t { Returned, Crashed, Hung };

    End end = End::Returned;
    /// The text that the work returned. If it failed, how it ended and the last line that it printed.
    std::string text;
};

/// This forks, so the caller must have only one thread. The work's output is captured, and any processes that
/// it starts end with it. `work` must return some text.
Isolated isolate(const std::function<std::string()>& work, std::chrono::seconds limit);

}  // namespace framelane::apps
