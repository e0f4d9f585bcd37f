// SPDX-License-Identifier: MIT
// Time for the sources that have no clock of their own.
#pragma once

#include <framelane/pool.h>

#include <algorithm>

#include <framelane/stage_context.h>
#include "base/cancel.h"
#include "files/frame_time.h"

namespace framelane::stages {

/// Paces a live source's frames as a camera would. Other sources run as fast as their frames are taken.
class Pacer {
public:
    explicit Pacer(bool live) : live_(live) {}

    bool live() const { return live_; }

    /// If live, waits until the frame is due, and stamps it by the monotonic clock. False if cancelled.
    bool await(Metadata& metadata, Fraction rate, const Cancel& cancel) {
        if (!live_)
            return !cancel.requested();
        // Unsigned, so that no timestamp in a file can overflow.
        const auto stamp = uint64_t(metadata.timestampNs);
        const int64_t now = monotonicNs();
        // After a long pause, such as a suspend, catching up would only flood the branches.
        if (!shift_ || int64_t(stamp + *shift_) < now - kLongestCatchUpNs)
            shift_ = uint64_t(now) - stamp;
        const auto dueNs = int64_t(stamp + *shift_);
        if (!cancel.sleepUntil(dueNs))
            return false;
        // A camera's timestamps stay even when its reader wakes late. Otherwise that would look like a gap.
        metadata.timestampNs = dueNs + std::min(monotonicNs() - dueNs, files::durationNs(1, rate) / 4);
        metadata.clock = Clock::Monotonic;
        metadata.clockId = 0;
        return true;
    }

    /// Empty if cancelled, or if a live source has no free frame, which counts as a drop.
    Frame acquire(Pool& pool, StageContext& context) const {
        if (!live_)
            return pool.acquire(context.cancel().token());
        Frame frame = pool.tryAcquire();
        if (!frame)
            context.countDropped(1);
        return frame;
    }

private:
    static constexpr int64_t kLongestCatchUpNs = 1'000'000'000;

    bool live_;
    std::optional<uint64_t> shift_;  ///< From the stream's time to the monotonic clock.
};

}  // namespace framelane::stages
