// SPDX-License-Identifier: MIT
// Work that may crash or hang, in a process of its own.
#pragma once

#include <chrono>
#include <functional>
#include <string>

namespace framelane::apps {

struct Isolated {
    enum class End : uint8_t { Returned, Crashed, Hung };

    End end = End::Returned;
    /// What the work returned; else how it ended, with the last line that it printed.
    std::string text;
};

/// It forks, so the caller must have only one thread. What the work prints goes nowhere else, and the
/// processes that it starts end with it. It must return some text.
Isolated isolate(const std::function<std::string()>& work, std::chrono::seconds limit);

}  // namespace framelane::apps
