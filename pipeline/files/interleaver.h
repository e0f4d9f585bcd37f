// SPDX-License-Identifier: MIT
#pragma once

#include <deque>

#include "files/muxer.h"

namespace framelane::files {

/// Puts coded video and audio in the order of their times, as Muxer::writeAudio() promises. An encoder delays
/// one and a device's buffer the other, so each waits here for the other, though not for one that has
/// stalled.
class Interleaver : public MuxerFilter {
public:
    /// The context outlives it.
    Interleaver(std::unique_ptr<Muxer> next, StageContext& context)
        : MuxerFilter(std::move(next)), context_(context) {}

    void expectAudio(const VideoFormat& format) override;
    bool write(const Frame& frame) override;
    bool writeAudio(const Frame& frame) override;
    void finish() override;

private:
    /// With `all`, the video waits for no more audio.
    void release(bool all);
    void releaseAudioBefore(int64_t timestampNs);
    void passAudio(const Frame& frame);

    StageContext& context_;
    bool expectsAudio_ = false;
    bool audioCame_ = false;
    std::deque<Frame> video_;
    std::deque<Frame> audio_;
    std::optional<VideoFormat> audioFormat_;
    std::optional<int64_t> lastDecodeNs_;
    int64_t videoEndNs_ = INT64_MIN;
};

}  // namespace framelane::files
