// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/frame.h>

namespace framelane::files {

/// Gives a stream's video frames times that count from the first and never go back. A gap stays a gap. Where
/// the clock changes or the timestamps do not rise, the frame follows straight after the last.
class FileTimeline {
public:
    /// A longer gap is closed up too.
    explicit FileTimeline(int64_t longestGapNs = INT64_MAX / 4) : longestGapNs_(longestGapNs) {}

    /// Returns when the frame is shown. Coded frames come in the order of decoding.
    int64_t place(const Frame& frame);
    /// The time for a timestamp on the clock of the last frame.
    int64_t timeOf(int64_t timestampNs) const { return int64_t(uint64_t(timestampNs) + shiftNs_); }
    /// When the frames so far end.
    int64_t endNs() const { return endNs_; }
    /// The length of the gap that the last place() closed up for being too long, or 0.
    int64_t closedGapNs() const { return closedGapNs_; }

private:
    int64_t longestGapNs_;
    std::optional<Metadata> last_;  ///< Its timestamp is that of decoding.
    uint64_t shiftNs_ = 0;          ///< Unsigned, so that no timestamp can overflow it.
    int64_t endNs_ = 0;
    int64_t closedGapNs_ = 0;
};

/// The frame's own duration, or else one by its rate. For audio, that of its samples.
int64_t durationOf(const Frame& frame);
/// When the frame was captured, in nanoseconds since 1970. For a frame that does not say, the present time.
int64_t wallClockTimeNs(const Frame& frame);

}  // namespace framelane::files
