// SPDX-License-Identifier: MIT
// The clock of the supervisor's deadlines.
#pragma once

#include <algorithm>
#include <chrono>
#include <utility>

namespace framelane::apps {

/// A steady clock that stands still while the process is not running, as after SIGSTOP or `docker pause`. The
/// pipelines were most likely paused too, and must not be blamed for that time. Only the supervisor's thread
/// uses it, and reads it at least once in every kLongestSleep.
struct AwakeClock {
    using duration = std::chrono::nanoseconds;
    using time_point = std::chrono::time_point<AwakeClock>;

    static constexpr duration kLongestSleep = std::chrono::milliseconds(250);

    static time_point now() {
        static std::chrono::steady_clock::time_point lastRead = std::chrono::steady_clock::now();
        static time_point time;
        const auto before = std::exchange(lastRead, std::chrono::steady_clock::now());
        return time += std::min<duration>(lastRead - before, kLongestSleep + kLongestSleep / 5);
    }
};

using AwakeTime = AwakeClock::time_point;

}  // namespace framelane::apps
