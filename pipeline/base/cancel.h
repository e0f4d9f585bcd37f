// SPDX-License-Identifier: MIT
#pragma once

#include <poll.h>

#include <optional>
#include <span>
#include <stop_token>

#include "base/system.h"

namespace framelane {

/// Cancels waits on condition variables, through token(), and waits on file descriptors. Any thread may use
/// it.
class Cancel {
public:
    using Timeout = std::optional<std::chrono::nanoseconds>;
    static constexpr size_t kMaxPolled = 8;

    void request();
    bool requested() const noexcept { return token_.stop_requested(); }
    const std::stop_token& token() const noexcept { return token_; }
    /// Returns an fd that becomes readable on cancellation.
    int fd() const noexcept { return flag_.fd(); }

    /// Calls poll() on up to kMaxPolled fds. Returns false if cancelled. After a timeout it returns true,
    /// with no `revents` set.
    bool poll(std::span<pollfd> fds, Timeout timeout = {}) const;
    /// Waits for `events` on one fd. Returns false if cancelled.
    bool waitFor(int fd, short events) const;
    /// Returns false if cancelled.
    bool sleepUntil(int64_t monotonicTimeNs) const;

private:
    std::stop_source source_;
    std::stop_token token_ = source_.get_token();
    PollFlag flag_;
};

}  // namespace framelane
