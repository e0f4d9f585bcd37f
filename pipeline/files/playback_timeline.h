// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/frame.h>

namespace framelane::files {

/// Gives a file's frames sequence numbers and timestamps that go on rising through loops, changes of rate,
/// and restarts of the stream that was recorded.
class PlaybackTimeline {
public:
    /// A `live` playback would stall at a long pause, so it skips those.
    explicit PlaybackTimeline(bool live) : live_(live) {}

    /// Numbers and stamps a frame by the rate alone. It keeps its placement and key frame flag.
    Metadata count(const Metadata& metadata, Fraction rate);
    /// Keeps the recorded gaps. Where the recorded numbers or times do not follow on, the frame comes
    /// straight after the last. All frames get the first one's clock.
    Metadata replay(const Metadata& recorded, Fraction rate);
    /// The next frame is the file's first again.
    void rewind() { rewound_ = true; }

    bool skippedAPause() const { return skippedAPause_; }

private:
    // The arithmetic is unsigned, so that no value in a file can overflow it.
    bool live_;
    uint64_t nextSequence_ = 0;
    uint64_t nextTimeNs_ = 0;
    uint64_t sequenceShift_ = 0;
    uint64_t timeShiftNs_ = 0;
    Fraction rate_;
    uint64_t rateSince_ = 0;  ///< The first sequence number at `rate_`.
    std::optional<Metadata> first_;
    Metadata last_;  ///< As it was recorded.
    bool rewound_ = false;
    bool skippedAPause_ = false;
};

}  // namespace framelane::files
