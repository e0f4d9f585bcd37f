// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/fd.h>

#include <chrono>
#include <cstdint>
#include <memory>
#include <stop_token>

namespace framelane {

/// Signals when a device has finished with a frame. It is a value, and any thread may wait on its own copy.
/// Waiting throws if the device's work failed.
class FRAMELANE_API Fence {
public:
    /// A device's numbered jobs. One object serves all its fences, so that a fence allocates nothing.
    class Timeline {
    public:
        virtual ~Timeline() = default;
        /// Returns true if the job finished in time. Any thread may call this.
        virtual bool wait(uint64_t point, std::chrono::nanoseconds timeout) = 0;
    };

    /// A default fence is already signalled.
    Fence() = default;
    Fence(std::shared_ptr<Timeline> timeline, uint64_t point)
        : timeline_(std::move(timeline)), point_(point) {}
    static Fence fromSyncFile(Fd syncFile);

    bool waitFor(std::chrono::nanoseconds timeout) const;
    /// Returns false if `stop` ended the wait.
    bool wait(const std::stop_token& stop = {}) const;
    bool signalled() const { return waitFor({}); }

    /// Null for a default fence.
    const std::shared_ptr<Timeline>& timeline() const noexcept { return timeline_; }
    uint64_t point() const noexcept { return point_; }
    /// Returns the sync file's fd, which the fence still owns, or -1 if it was not made from one.
    int syncFile() const noexcept;

private:
    std::shared_ptr<Timeline> timeline_;
    uint64_t point_ = 0;
};

}  // namespace framelane
