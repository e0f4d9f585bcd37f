// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/codecs.h>

#include <exception>
#include <mutex>

#include "av.h"

struct SwsContext;

namespace framelane::ffmpeg {

void freeScaler(SwsContext** scaler);

/// A software decoder that writes its pictures straight into a pool of ours. One thread at a time uses it.
class Decoder {
public:
    struct Options {
        /// The rate, and the tags that the stream itself may lack.
        VideoFormat assumed;
        /// Gives each picture as early as it can, which rules out a thread for each frame.
        bool lowLatency = false;
        Allocator allocator = Allocator::Default;
        std::function<VideoFormat(VideoFormat)> retag{};
    };

    /// The times are in the unit of the packets', and AV_NOPTS_VALUE if unknown.
    struct Picture {
        Frame frame;
        int64_t time = AV_NOPTS_VALUE;
        int64_t duration = 0;
        /// The `pts` of its packet, which `time` replaces by a guess where it is missing or out of order.
        int64_t packetTime = AV_NOPTS_VALUE;
        bool reordered = false;  ///< The stream has B-frames.
    };

    /// Throws BadInput if FFmpeg has no decoder for the stream. The context outlives the decoder.
    Decoder(const AVCodecParameters& stream, Options options, StageContext& context);

    /// Call it once receive() has no picture. Null ends the stream. A damaged packet counts as a drop.
    void send(const AVPacket* packet);
    /// The frame is empty if the decoder needs another packet, or has ended. It has no metadata.
    Picture receive();
    /// Gets ready for another stream of the same kind, after the end.
    void restart() { avcodec_flush_buffers(codec_.get()); }

    std::string name() const { return codec_->codec->name; }

private:
    struct Loan;

    static int getBuffer(AVCodecContext* codec, AVFrame* picture, int flags) noexcept;
    void lendFrame(AVCodecContext& codec, AVFrame& picture, PixelFormat pixels);
    VideoFormat formatOf(const AVFrame& picture, PixelFormat pixels, int width, int height) const;
    Frame acquire(const VideoFormat& format, int paddedWidth, int paddedHeight);
    Frame takeLoan();
    Frame convertPicture();
    void announce(const Frame& frame);
    void reportDamage();
    void checkStatus(int status);

    Options options_;
    StageContext& context_;

    /// Guards these three, as the decoder's threads ask for frames.
    std::mutex mutex_;
    std::optional<Pool> pool_;
    std::array<int, 2> paddedSize_{};
    std::exception_ptr failure_;

    std::optional<VideoFormat> announcedFormat_;
    int announcedFrames_ = 0;
    bool warnedOfDamage_ = false;
    Owned<SwsContext, freeScaler> scaler_;
    AvFrame picture_ = makeAvFrame();
    AvCodecContext codec_;  ///< Last, because its threads use the rest.
};

}  // namespace framelane::ffmpeg
