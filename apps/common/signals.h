// SPDX-License-Identifier: MIT
// Signals as events that a program polls for.
#pragma once

#include <framelane/fd.h>

#include <chrono>
#include <initializer_list>

namespace framelane::apps {

using Clock = std::chrono::steady_clock;
using Time = Clock::time_point;

/// Blocks some signals for good, and queues them. Make it before any other thread, so that none takes them.
class Signals {
public:
    Signals(std::initializer_list<int> numbers);

    int fd() const { return fd_.get(); }
    /// 0 if none is waiting.
    int take();

private:
    Fd fd_;
};

/// Counts requests to stop. timeout(1) and service managers signal a process and then its group, which is
/// one request.
class Interruptions {
public:
    /// Which request this is, from 1; or 0 if it only repeats the last.
    int add();

private:
    int count_ = 0;
    Time last_;
};

}  // namespace framelane::apps
