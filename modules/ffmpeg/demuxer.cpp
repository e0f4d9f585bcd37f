// SPDX-License-Identifier: MIT
#include "demuxer.h"

#include <cmath>

#include "formats.h"

extern "C" {
#include <libavutil/display.h>
}

namespace framelane::ffmpeg {

Demuxer::Demuxer(codecs::ByteSource& source) : source_(source) {
    constexpr int kBufferBytes = 1 << 16;
    const auto onRead = [](void* self, uint8_t* into, int size) {
        return static_cast<Demuxer*>(self)->read({reinterpret_cast<char*>(into), size_t(size)});
    };
    const auto onSeek = [](void* self, int64_t offset, int whence) {
        return static_cast<Demuxer*>(self)->seek(offset, whence);
    };
    if (source.size())
        source.seek(0);
    io_.reset(
        allocated(avio_alloc_context(static_cast<uint8_t*>(allocated(av_malloc(kBufferBytes))), kBufferBytes,
                                     0, this, onRead, nullptr, source.size() ? +onSeek : nullptr)));
}

std::unique_ptr<Demuxer> Demuxer::open(codecs::ByteSource& source) {
    const CapturedLog log;
    auto demuxer = std::make_unique<Demuxer>(source);
    const AVInputFormat* container = nullptr;
    // Without a name, only the bytes decide. Raw pixels can earn a low score by chance.
    const int score = av_probe_input_buffer2(demuxer->io_.get(), &container, "", nullptr, 0, 0);
    demuxer->throwIfSourceFailed();
    if (score <= AVPROBE_SCORE_RETRY)
        return nullptr;
    demuxer->readHeader(*container);
    return demuxer;
}

void Demuxer::readHeader(const AVInputFormat& container) {
    const CapturedLog log;
    AVFormatContext* file = allocated(avformat_alloc_context());
    file->pb = io_.get();
    file->flags |= AVFMT_FLAG_GENPTS;
    // No protocol has this name, so no other file or URL can be opened.
    av_opt_set(file, "protocol_whitelist", "none", 0);
    int status = avformat_open_input(&file, "", &container, nullptr);
    file_.reset(file);
    if (status >= 0)
        status = avformat_find_stream_info(file, nullptr);
    throwIfSourceFailed();
    log.check(status, "cannot read " + source_.name(), ErrorCode::BadInput,
              "it is damaged or incomplete, or refers to other files");

    const int index = av_find_best_stream(file, AVMEDIA_TYPE_VIDEO, -1, -1, nullptr, 0);
    if (index < 0)
        throw Error(ErrorCode::BadInput, source_.name() + " has no video", "name a video file");
    for (AVStream* stream : std::span(file->streams, file->nb_streams))
        stream->discard = stream->index == index ? AVDISCARD_DEFAULT : AVDISCARD_ALL;
    video_ = file->streams[index];
}

int Demuxer::read(std::span<char> into) noexcept try {
    const size_t bytes = source_.read(into);
    return bytes == 0 ? AVERROR_EOF : int(bytes);
} catch (...) {
    failure_ = std::current_exception();
    return AVERROR(EIO);
}

int64_t Demuxer::seek(int64_t offset, int whence) noexcept try {
    if (whence == AVSEEK_SIZE)
        return int64_t(source_.size().value_or(0));
    if (whence != SEEK_SET || offset < 0)
        return AVERROR(EINVAL);
    source_.seek(uint64_t(offset));
    return offset;
} catch (...) {
    failure_ = std::current_exception();
    return AVERROR(EIO);
}

void Demuxer::throwIfSourceFailed() const {
    if (failure_)
        std::rethrow_exception(failure_);
}

VideoFormat Demuxer::format() const {
    const AVCodecParameters& stream = *video_->codecpar;
    return {.width = stream.width,
            .height = stream.height,
            .colour = fromAv(AvColour{stream.color_space, stream.color_range, stream.color_trc,
                                      stream.color_primaries, stream.chroma_location}),
            .field = fromAv(stream.field_order),
            .rate = fromAv(av_guess_frame_rate(file_.get(), video_, nullptr), {0, 1}),
            .pixelAspect = fromAv(av_guess_sample_aspect_ratio(file_.get(), video_, nullptr), {1, 1})};
}

int Demuxer::rotation() const {
#if LIBAVCODEC_VERSION_MAJOR >= 61
    const AVPacketSideData* found = av_packet_side_data_get(
        video_->codecpar->coded_side_data, video_->codecpar->nb_coded_side_data, AV_PKT_DATA_DISPLAYMATRIX);
    const uint8_t* matrix = found ? found->data : nullptr;
#else
    const uint8_t* matrix = av_stream_get_side_data(video_, AV_PKT_DATA_DISPLAYMATRIX, nullptr);
#endif
    const double anticlockwise =
        matrix ? av_display_rotation_get(reinterpret_cast<const int32_t*>(matrix)) : 0;
    return std::isfinite(anticlockwise) ? int(360 - std::lround(anticlockwise)) % 360 : 0;
}

bool Demuxer::next(AVPacket& packet) {
    const CapturedLog log;
    int status = 0;
    do {
        av_packet_unref(&packet);
        status = av_read_frame(file_.get(), &packet);
        throwIfSourceFailed();
    } while (status >= 0 && (packet.stream_index != video_->index || packet.size == 0));
    if (damage_.empty() && (!log.firstError().empty() || (status < 0 && status != AVERROR_EOF)))
        damage_ = log.reason(status);
    if (damage_.empty() && (packet.flags & AV_PKT_FLAG_CORRUPT) != 0)
        damage_ = "a frame is incomplete";
    return status >= 0;
}

}  // namespace framelane::ffmpeg
