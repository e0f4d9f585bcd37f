// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/frame.h>

#include <algorithm>

namespace framelane::graph {

/// Evenly spaced output frames, called slots, and which input frame each shows. A slot goes to the frame that
/// is nearest in time. Deciding that needs no later frame, so it adds no latency.
class SlotClock {
public:
    bool started() const { return rate_.num != 0; }
    /// Puts the next slot at `timestampNs`. The slots' numbers go on from where they were.
    void restart(int64_t timestampNs, Fraction rate) {
        originNs_ = timestampNs;
        rate_ = rate;
        sinceOrigin_ = 0;
    }

    int64_t nextNs() const { return slotNs(sinceOrigin_); }
    int64_t periodNs() const { return std::max<int64_t>(slotNs(1) - originNs_, 1); }

    /// The slots before this time belong to earlier frames.
    int64_t startOf(const Metadata& frame) const {
        return frame.timestampNs - std::min(durationOf(frame), periodNs()) / 2;
    }
    /// The slots from this time on belong to later frames.
    int64_t endOf(const Metadata& frame) const { return startOf(frame) + durationOf(frame); }
    /// Whether the frame's time does not follow on from the slots so far, so that they should restart at it.
    bool breaksAt(const Metadata& frame) const {
        constexpr double kLongestGapNs = 3600e9;
        if (!started() || frame.discontinuity)
            return true;
        const double aheadNs = double(frame.timestampNs) - double(nextNs());
        return aheadNs > kLongestGapNs ||
               aheadNs < -double(std::max(kSecondNs, 2 * std::max(periodNs(), durationOf(frame))));
    }

    /// Gives a frame the next slot's number, time and duration.
    void stampNext(Metadata& metadata) {
        metadata.sequence = sequence_;
        metadata.timestampNs = nextNs();
        skipNext();
        metadata.durationNs = nextNs() - metadata.timestampNs;
    }
    void skipNext() {
        ++sinceOrigin_;
        ++sequence_;
    }

private:
    static constexpr int64_t kSecondNs = 1'000'000'000;

    int64_t slotNs(uint64_t index) const {
        return int64_t(uint64_t(originNs_) +
                       uint64_t(static_cast<unsigned __int128>(index) * rate_.den * kSecondNs / rate_.num));
    }
    int64_t durationOf(const Metadata& frame) const {
        return frame.durationNs > 0 ? std::min(frame.durationNs, 3600 * kSecondNs) : periodNs();
    }

    Fraction rate_{0, 1};
    int64_t originNs_ = 0;
    uint64_t sinceOrigin_ = 0;
    uint64_t sequence_ = 0;
};

}  // namespace framelane::graph
