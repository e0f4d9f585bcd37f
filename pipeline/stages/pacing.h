// SPDX-License-Identifier: MIT
// Time for the sources that have no clock of their own.
#pragma once

#include <framelane/pool.h>

#include "base/cancel.h"
#include "frame/stage_context.h"

namespace framelane::stages {

inline constexpr Fraction kDefaultRate{30, 1};

/// How long `frames` last, rounded down. An unknown rate counts as the default.
inline int64_t durationNs(uint64_t frames, Fraction rate) {
    if (rate.num == 0)
        rate = kDefaultRate;
    return int64_t(static_cast<unsigned __int128>(frames) * rate.den * 1'000'000'000 / rate.num);
}

/// Lets frames go as a camera would if the source is live, and else as fast as they are taken.
class Pacer {
public:
    explicit Pacer(bool live) : live_(live) {}

    bool live() const { return live_; }

    /// If live, waits until the frame is due, and stamps it by the monotonic clock. False if cancelled.
    bool await(Metadata& metadata, const Cancel& cancel) {
        if (!live_)
            return !cancel.requested();
        // Unsigned, so that no timestamp in a file can overflow.
        const auto stamp = uint64_t(metadata.timestampNs);
        const int64_t now = monotonicNs();
        // After a long pause, such as a suspend, catching up would only flood the branches.
        if (!shift_ || int64_t(stamp + *shift_) < now - kLongestCatchUpNs)
            shift_ = uint64_t(now) - stamp;
        if (!cancel.sleepUntil(int64_t(stamp + *shift_)))
            return false;
        metadata.timestampNs = monotonicNs();
        metadata.clock = Clock::Monotonic;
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
