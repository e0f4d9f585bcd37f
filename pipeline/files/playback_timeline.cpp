// SPDX-License-Identifier: MIT
#include "files/playback_timeline.h"

#include "files/frame_time.h"

namespace framelane::files {

Metadata PlaybackTimeline::count(const Metadata& metadata, Fraction rate) {
    if (rate != rate_) {
        timeShiftNs_ += uint64_t(durationNs(nextSequence_ - rateSince_, rate_));
        rateSince_ = nextSequence_;
        rate_ = rate;
    }
    const uint64_t timeNs = timeShiftNs_ + uint64_t(durationNs(nextSequence_ - rateSince_, rate));
    return {.sequence = nextSequence_++,
            .timestampNs = int64_t(timeNs),
            .placement = metadata.placement,
            .keyFrame = metadata.keyFrame};
}

Metadata PlaybackTimeline::replay(const Metadata& recorded, Fraction rate) {
    constexpr int64_t kLongestPauseNs = 5'000'000'000;
    const auto recordedNs = uint64_t(recorded.timestampNs);
    if (first_) {
        const bool restarted = std::exchange(rewound_, false) || recorded.sequence <= last_.sequence;
        const bool timeBroke = restarted || recorded.clock != last_.clock ||
                               recorded.clockId != last_.clockId || recorded.timestampNs <= last_.timestampNs;
        const bool pauses =
            live_ && !timeBroke && int64_t(recordedNs + timeShiftNs_ - nextTimeNs_) > kLongestPauseNs;
        if (restarted)
            sequenceShift_ = nextSequence_ - recorded.sequence;
        if (timeBroke || pauses)
            timeShiftNs_ = nextTimeNs_ - recordedNs;
        skippedAPause_ |= pauses;
    } else {
        first_ = recorded;
    }
    last_ = recorded;

    Metadata played = recorded;
    played.sequence += sequenceShift_;
    played.timestampNs = int64_t(recordedNs + timeShiftNs_);
    played.clock = first_->clock;
    played.clockId = first_->clockId;
    played.wallClockOffsetNs = first_->wallClockOffsetNs;
    nextSequence_ = played.sequence + 1;
    nextTimeNs_ = uint64_t(played.timestampNs) +
                  uint64_t(recorded.durationNs > 0 ? recorded.durationNs : durationNs(1, rate));
    return played;
}

}  // namespace framelane::files
