// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/codecs.h>

#include "av.h"

extern "C" {
#include <libswresample/swresample.h>
}

namespace framelane::ffmpeg {

/// The audio stream of one file. It has no holes, so that a player that only counts samples keeps in step
/// too: where the timestamps skip, it has silence, and where they overlap, samples are left out.
class AudioTrack {
public:
    /// The packet's times are in the stream's time base.
    using PacketSink = std::function<void(AVPacket&)>;

    /// Adds the stream to `file`, as AAC or else in the frames' own format. The context outlives the track.
    AudioTrack(AVFormatContext& file, const VideoFormat& format, bool aac, int64_t toleranceNs,
               StageContext& context, PacketSink sink);

    void write(const Frame& frame, int64_t timeNs);
    /// No audio will come for the time before this, so whatever is missing of it becomes silence.
    void catchUp(int64_t timeNs);
    void finish();

private:
    int64_t samplesIn(int64_t nanoseconds) const;
    void openResampler(const VideoFormat& format);
    void fillUntil(int64_t position);
    void convert(const uint8_t* samples, int count);
    void encode(bool last);
    void deliver();

    StageContext& context_;
    PacketSink sink_;
    int64_t toleranceNs_;
    AvCodecContext codec_;
    AVStream* stream_ = nullptr;
    VideoFormat input_;
    Owned<SwrContext, swr_free> resampler_;
    AvFrame block_ = makeAvFrame();  ///< The encoder's next frame.
    int blockSamples_ = 0;
    int filled_ = 0;
    /// In samples from the file's start: the end of what has been taken, and the start of `block_`.
    int64_t position_ = 0;
    int64_t blockStart_ = 0;
    bool warnedOfLateness_ = false;
    AvPacket packet_ = makeAvPacket();
};

}  // namespace framelane::ffmpeg
