// SPDX-License-Identifier: MIT
#include "files/file_timeline.h"

#include <framelane/adapter.h>
#include <framelane/codecs.h>

#include <algorithm>

#include "base/system.h"
#include "files/frame_time.h"

namespace framelane::files {

int64_t FileTimeline::place(const Frame& frame) {
    Metadata decoded = frame.metadata();
    decoded.timestampNs = int64_t(uint64_t(decoded.timestampNs) - uint64_t(codecs::decodeDelayNs(frame)));
    const bool sameClock = last_ && decoded.clock == last_->clock && decoded.clockId == last_->clockId &&
                           !(decoded.discontinuity && decoded.clock == Clock::Stream);
    const int64_t stepNs =
        sameClock ? int64_t(uint64_t(decoded.timestampNs) - uint64_t(last_->timestampNs)) : 0;
    closedGapNs_ = stepNs > longestGapNs_ ? stepNs : 0;
    if (stepNs <= 0 || closedGapNs_ > 0)
        shiftNs_ = uint64_t(endNs_) - uint64_t(frame.metadata().timestampNs);
    last_ = decoded;
    const int64_t timeNs = timeOf(frame.metadata().timestampNs);
    endNs_ = std::max(endNs_, int64_t(uint64_t(timeNs) + uint64_t(durationOf(frame))));
    return timeNs;
}

int64_t durationOf(const Frame& frame) {
    constexpr int64_t kLongestNs = 3'600'000'000'000;
    const VideoFormat& format = frame.format();
    if (kindOf(format.pixels) == StreamKind::Audio)
        return durationNs(frame.layout().planes[0].length / bytesPerSample(format), format.rate);
    const int64_t ownNs = frame.metadata().durationNs;
    return std::min(ownNs > 0 ? ownNs : durationNs(1, format.rate), kLongestNs);
}

int64_t wallClockTimeNs(const Frame& frame) {
    const Metadata& metadata = frame.metadata();
    if (metadata.clock == Clock::Realtime)
        return metadata.timestampNs;
    if (metadata.wallClockOffsetNs != 0)
        return int64_t(uint64_t(metadata.timestampNs) + uint64_t(metadata.wallClockOffsetNs));
    return monotonicNs() + wallClockOffsetNs();
}

}  // namespace framelane::files
