// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/frame.h>

#include <algorithm>

namespace framelane::graph {

/// Evenly spaced output frames, called slots, and which input frame each shows. A slot goes to the frame that
/// is nearest in time. Deciding that needs no later frame, so it adds no latency.
class SlotClock {
public:
    /// Wide enough that no sum of timestamps overflows, whatever a file or a peer says.
    using Time = __int128;

    bool started() const { return rate_.num != 0; }
    /// Puts the next slot at `timestampNs`. The slots' numbers go on from where they were.
    void restart(Time timestampNs, Fraction rate) {
        originNs_ = timestampNs;
        rate_ = rate;
        sinceOrigin_ = 0;
    }

    Time nextNs() const { return slotNs(sinceOrigin_); }
    int64_t periodNs() const { return int64_t(std::clamp<Time>(slotNs(1) - originNs_, 1, kHourNs)); }
    int64_t durationOf(const Metadata& frame) const {
        return frame.durationNs > 0 ? std::min(frame.durationNs, kHourNs) : periodNs();
    }

    /// The slots before this time belong to earlier frames.
    Time startOf(const Metadata& frame) const {
        return Time{frame.timestampNs} - std::min(durationOf(frame), periodNs()) / 2;
    }
    /// The slots from this time on belong to later frames.
    Time endOf(const Metadata& frame) const { return startOf(frame) + durationOf(frame); }
    /// Whether the frame's time does not follow on from the slots so far, so that they should restart at it.
    bool breaksAt(const Metadata& frame) const {
        if (!started() || frame.discontinuity)
            return true;
        const Time aheadNs = frame.timestampNs - nextNs();
        return aheadNs > kHourNs ||
               aheadNs < -std::max(kSecondNs, 2 * std::max(periodNs(), durationOf(frame)));
    }

    /// Whether the next slot belongs to a frame before this one.
    bool isBefore(const Metadata& frame) const { return !breaksAt(frame) && nextNs() < startOf(frame); }

    /// Gives a frame the next slot's number, time and duration.
    void stampNext(Metadata& metadata) {
        metadata.sequence = sequence_;
        const Time startNs = nextNs();
        skipNext();
        metadata.timestampNs = int64_t(std::min<Time>(startNs, INT64_MAX));
        metadata.durationNs = int64_t(nextNs() - startNs);
    }
    void skipNext() {
        ++sinceOrigin_;
        ++sequence_;
    }

private:
    static constexpr int64_t kSecondNs = 1'000'000'000;
    static constexpr int64_t kHourNs = 3600 * kSecondNs;

    Time slotNs(uint64_t index) const { return originNs_ + Time{index} * rate_.den * kSecondNs / rate_.num; }

    Fraction rate_{0, 1};
    Time originNs_ = 0;
    uint64_t sinceOrigin_ = 0;
    uint64_t sequence_ = 0;
};

}  // namespace framelane::graph
