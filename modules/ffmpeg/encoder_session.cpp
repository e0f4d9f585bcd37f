// SPDX-License-Identifier: MIT
#include "encoder_session.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "formats.h"

namespace framelane::ffmpeg {
namespace {

struct DefaultOption {
    std::string_view encoderEnding;
    const char* name;
    const char* value;
    bool onlyLive = false;
};

/// A key frame that we ask for must be an IDR frame, and no frame after it may refer to one before it.
constexpr DefaultOption kDefaultOptions[] = {
    {"libx264", "forced-idr", "1"},
    {"libx264", "preset", "veryfast", true},
    {"libx264", "tune", "zerolatency", true},
    {"libx265", "forced-idr", "1"},
    {"libx265", "preset", "ultrafast", true},
    {"libx265", "tune", "zerolatency", true},
    {"_nvenc", "forced-idr", "1"},
    {"_nvenc", "delay", "0", true},
    {"_nvenc", "zerolatency", "1", true},
    {"_vaapi", "async_depth", "1"},
    // Version 3 has slices, for threads, and checksums.
    {"ffv1", "level", "3"},
    {"ffv1", "g", "1"},
};

const AVPixelFormat* pixelFormatsOf(const AVCodec& encoder) {
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(61, 13, 100)
    const void* list = nullptr;
    avcodec_get_supported_config(nullptr, &encoder, AV_CODEC_CONFIG_PIX_FORMAT, 0, &list, nullptr);
    return static_cast<const AVPixelFormat*>(list);
#else
    return encoder.pix_fmts;
#endif
}

/// x264 and x265 each have an option that holds a list of more. Returns it, with what we need in that list.
StageSpec::Property ownParameters(const AVCodecContext& codec, const AVCodec& encoder) {
    const std::string_view name = encoder.name;
    if (name == "libx265")
        return {"x265-params", "log-level=error:open-gop=0"};
    // x264 would learn the order from the frames too late for the first ones.
    if (name == "libx264" && codec.field_order == AV_FIELD_BB)
        return {"x264-params", "bff=1"};
    return {};
}

void applyOptions(AVCodecContext& codec, const AVCodec& encoder,
                  std::span<const StageSpec::Property> options) {
    const std::string remedy = fmt::format("`ffmpeg -h encoder={}` lists its options", encoder.name);
    auto [listName, list] = ownParameters(codec, encoder);
    for (const auto& [name, value] : options) {
        const CapturedLog log;
        log.check(av_opt_set(&codec, name.c_str(), value.c_str(), AV_OPT_SEARCH_CHILDREN),
                  fmt::format("{} refuses option.{}", encoder.name, name), ErrorCode::BadInput, remedy);
        if (name == listName)
            list += ":" + value;
    }
    if (!listName.empty())
        av_opt_set(&codec, listName.c_str(), list.c_str(), AV_OPT_SEARCH_CHILDREN);
}

}  // namespace

bool encoderTakes(const AVCodec& encoder, PixelFormat pixels) {
    if (isVaapi(encoder))
        return pixels == PixelFormat::Nv12 || pixels == PixelFormat::P010;
    // A V4L2 encoder lists none, as only its device can tell.
    const AVPixelFormat* format = pixelFormatsOf(encoder);
    if (!format)
        return pixels == PixelFormat::Nv12 || pixels == PixelFormat::I420;
    while (*format != AV_PIX_FMT_NONE && *format != toAv(pixels))
        ++format;
    return *format != AV_PIX_FMT_NONE;
}

void checkEncoderOptions(const AVCodec& encoder, std::span<const StageSpec::Property> options) {
    applyOptions(*AvCodecContext(allocated(avcodec_alloc_context3(&encoder))), encoder, options);
}

/// A picture that the encoder may read.
struct EncoderSession::Loan {
    Loan(Frame lent, std::atomic<int>& counter) : frame(std::move(lent)), view(frame.read()), held(counter) {
        ++held;
    }
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan() { --held; }

    Frame frame;
    ReadView view;
    std::atomic<int>& held;
};

EncoderSession::EncoderSession(const AVCodec& encoder, const Settings& settings,
                               const codecs::EncoderOptions& options, StageContext* context)
    : codec_(allocated(avcodec_alloc_context3(&encoder))) {
    const VideoFormat& format = settings.picture;
    const AvColour colour = toAv(format.colour);
    codec_->width = format.width;
    codec_->height = format.height;
    codec_->pix_fmt = toAv(format.pixels);
    codec_->framerate = rateOrDefault(format);
    codec_->time_base = av_inv_q(codec_->framerate);
    codec_->sample_aspect_ratio = toAv(format.pixelAspect);
    codec_->colorspace = colour.matrix;
    codec_->color_range = colour.range;
    codec_->color_trc = colour.transfer;
    codec_->color_primaries = colour.primaries;
    codec_->chroma_sample_location = colour.siting;
    codec_->field_order = toAv(format.field);
    if (format.field != Field::Progressive && encoder.id != AV_CODEC_ID_MJPEG)
        codec_->flags |= AV_CODEC_FLAG_INTERLACED_DCT;
    if (isVaapi(encoder)) {
        surfaces_.emplace(format, context);
        codec_->pix_fmt = AV_PIX_FMT_VAAPI;
        codec_->hw_frames_ctx = surfaces_->reference();
    }

    const CapturedLog log;
    chooseDefaults(settings, options.bitrate);
    applyOptions(*codec_, encoder, options.options);
    // Late joiners need the parameter sets in the stream.
    codec_->flags &= ~AV_CODEC_FLAG_GLOBAL_HEADER;
    log.check(avcodec_open2(codec_.get(), &encoder, nullptr),
              fmt::format("{} cannot encode {}", encoder.name, toString(format)), ErrorCode::BadInput,
              "check its options, or choose another encoder");
    silence(*codec_);
}

void EncoderSession::chooseDefaults(const Settings& settings, int64_t bitrate) {
    const AVCodec& encoder = *codec_->codec;
    const double rate = av_q2d(codec_->framerate);
    const bool intraOnly = (avcodec_descriptor_get(encoder.id)->props & AV_CODEC_PROP_INTRA_ONLY) != 0;
    codec_->thread_count = settings.threads;
    // A thread for each frame delays the output, and makes an intra encoder hold a picture for each.
    if ((settings.live || intraOnly) && encoder.id != AV_CODEC_ID_PRORES)
        codec_->thread_type = FF_THREAD_SLICE;
    // A late joiner, a cut and the start of an event each wait for a key frame.
    if (settings.live || isHardware(encoder)) {
        codec_->gop_size = std::max(int(std::lround(rate)), 1);
        codec_->max_b_frames = 0;
    }

    // The hardware encoders' own defaults are rates for small pictures.
    constexpr double kHardwareBitsPerPixel = 0.12;
    if (bitrate == 0 && isHardware(encoder))
        bitrate = int64_t(kHardwareBitsPerPixel * codec_->width * codec_->height * rate);
    if (bitrate > 0)
        codec_->bit_rate = bitrate;
    if (bitrate > 0 && settings.live && !intraOnly) {
        codec_->rc_max_rate = bitrate;
        codec_->rc_buffer_size = int(std::min<int64_t>(bitrate, INT32_MAX));
    }
    if (constexpr int kJpegQuantiser = 3; bitrate == 0 && encoder.id == AV_CODEC_ID_MJPEG) {
        codec_->flags |= AV_CODEC_FLAG_QSCALE;
        codec_->global_quality = kJpegQuantiser * FF_QP2LAMBDA;
    }

    for (const DefaultOption& option : kDefaultOptions)
        if (std::string_view(encoder.name).ends_with(option.encoderEnding) &&
            (settings.live || !option.onlyLive))
            av_opt_set(codec_.get(), option.name, option.value, AV_OPT_SEARCH_CHILDREN);
}

void EncoderSession::check(const CapturedLog& log, int status) const {
    if (status < 0)
        log.check(status, fmt::format("{} failed", codec_->codec->name));
}

void EncoderSession::send(const Frame& picture, int64_t index, bool keyFrame) {
    const CapturedLog log;
    AVFrame& frame = *picture_;
    av_frame_unref(&frame);
    frame.format = toAv(picture.format().pixels);
    frame.width = codec_->width;
    frame.height = codec_->height;
    auto loan = std::make_unique<Loan>(picture, held_);
    for (int plane = 0; plane < loan->view.planeCount(); ++plane) {
        frame.data[plane] = const_cast<uint8_t*>(loan->view.plane(plane).data);
        frame.linesize[plane] = int(loan->view.plane(plane).stride);
    }
    const auto release = [](void* opaque, uint8_t* /*data*/) { delete static_cast<Loan*>(opaque); };
    frame.buf[0] = allocated(av_buffer_create(frame.data[0], picture.layout().planes[0].length, release,
                                              loan.get(), AV_BUFFER_FLAG_READONLY));
    std::ignore = loan.release();
    if (surfaces_)
        surfaces_->replaceWithSurface(frame, picture);

    frame.pts = index;
    frame.pict_type = keyFrame ? AV_PICTURE_TYPE_I : AV_PICTURE_TYPE_NONE;
    frame.quality = codec_->global_quality;
    frame.sample_aspect_ratio = codec_->sample_aspect_ratio;
    frame.colorspace = codec_->colorspace;
    frame.color_range = codec_->color_range;
    frame.color_trc = codec_->color_trc;
    frame.color_primaries = codec_->color_primaries;
    setField(frame, picture.format().field);
    check(log, avcodec_send_frame(codec_.get(), &frame));
    av_frame_unref(&frame);
}

void EncoderSession::sendEnd() {
    const CapturedLog log;
    check(log, avcodec_send_frame(codec_.get(), nullptr));
}

const AVPacket* EncoderSession::receive() {
    const CapturedLog log;
    const int status = avcodec_receive_packet(codec_.get(), packet_.get());
    if (status == AVERROR(EAGAIN) || status == AVERROR_EOF)
        return nullptr;
    check(log, status);
    return packet_.get();
}

}  // namespace framelane::ffmpeg
