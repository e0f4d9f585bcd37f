// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/plugin.h>

namespace framelane::files {

/// Takes the frames of the video and the audio input of `write`. A live input's frames are taken as they
/// come. Any other input waits for its turn by the timestamps, so that it does not run ahead.
class VideoAndAudio {
public:
    static constexpr int kVideo = 0;
    static constexpr int kAudio = 1;

    /// With `alignStarts`, the first frames of both count as simultaneous, whatever their clocks.
    explicit VideoAndAudio(bool alignStarts) : alignStarts_(alignStarts) {}

    /// The next frame of either input, with audio stamped on the video's clock. Empty if there is none yet.
    /// Throws BadInput if the inputs' timestamps cannot be compared.
    Frame take(graph::Ports& ports);
    /// After take() gave nothing: whether the video has ended, and no more audio belongs to it.
    bool ended(const graph::Ports& ports) const;

private:
    int64_t audioTimeNs() const {
        return int64_t(uint64_t(audio_.metadata().timestampNs) + audioShiftNs_.value_or(0));
    }
    void matchClocks();

    bool alignStarts_;
    Frame video_;
    Frame audio_;
    std::optional<Metadata> lastVideo_;
    int64_t videoEndNs_ = INT64_MIN;
    std::optional<uint64_t> audioShiftNs_;
};

}  // namespace framelane::files
