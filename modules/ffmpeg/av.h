// SPDX-License-Identifier: MIT
// FFmpeg's headers, ownership of its objects, and its errors.
#pragma once

#include <framelane/error.h>

#include <memory>
#include <string>

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavcodec/bsf.h>
#include <libavformat/avformat.h>
#include <libavutil/opt.h>
#include <libavutil/pixdesc.h>
}

namespace framelane::ffmpeg {

inline constexpr AVRational kNanoseconds{1, 1'000'000'000};

/// Owns an object that FFmpeg frees through a pointer to its pointer.
template <class T, void (*Free)(T**)>
struct Freer {
    void operator()(T* object) const { Free(&object); }
};
template <class T, void (*Free)(T**)>
using Owned = std::unique_ptr<T, Freer<T, Free>>;

void freeIoContext(AVIOContext** context);

using AvBuffer = Owned<AVBufferRef, av_buffer_unref>;
using AvCodecContext = Owned<AVCodecContext, avcodec_free_context>;
using AvFrame = Owned<AVFrame, av_frame_free>;
using AvPacket = Owned<AVPacket, av_packet_free>;
using AvBitstreamFilter = Owned<AVBSFContext, av_bsf_free>;
using AvIoContext = Owned<AVIOContext, freeIoContext>;

/// Returns what an FFmpeg function allocated, or throws if it could not.
template <class T>
T* allocated(T* object) {
    if (!object)
        throw std::bad_alloc();
    return object;
}

inline AvFrame makeAvFrame() {
    return AvFrame(allocated(av_frame_alloc()));
}

inline AvPacket makeAvPacket() {
    return AvPacket(allocated(av_packet_alloc()));
}

/// Keeps what FFmpeg logs on this thread from stderr, so that an error can quote it. They may nest.
class CapturedLog {
public:
    CapturedLog();
    CapturedLog(const CapturedLog&) = delete;
    CapturedLog& operator=(const CapturedLog&) = delete;
    ~CapturedLog();

    /// The first error that was logged; empty if there was none.
    const std::string& firstError() const { return firstError_; }
    /// The logged error, or else the meaning of FFmpeg's status.
    std::string reason(int status) const;
    /// Throws "`what`: the reason" for a negative status.
    void check(int status, std::string_view what, ErrorCode code = ErrorCode::Failed,
               std::string_view remedy = {}) const;

private:
    static void receive(void* object, int level, const char* format, va_list arguments);

    CapturedLog* outer_;
    std::string firstError_;
};

inline bool isHardware(const AVCodec& codec) {
    return (codec.capabilities & (AV_CODEC_CAP_HARDWARE | AV_CODEC_CAP_HYBRID)) != 0;
}

/// Silences a codec on its own threads, which no CapturedLog covers.
void silence(AVCodecContext& context);

/// Replaces a context's or a stream's extradata.
void setExtradata(uint8_t*& extradata, int& size, const uint8_t* bytes, size_t length);

/// Opens the bitstream filter of that name for a stream.
AvBitstreamFilter openBitstreamFilter(const char* name, const AVCodecParameters& stream);

}  // namespace framelane::ffmpeg
