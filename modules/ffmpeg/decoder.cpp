// SPDX-License-Identifier: MIT
#include "decoder.h"

#include <fmt/core.h>

#include <numeric>

#include "formats.h"
#include "pools.h"

extern "C" {
#include <libswscale/swscale.h>
}

namespace framelane::ffmpeg {
namespace {

/// What FFmpeg's widest vectors need of every row, and how far they may read beyond the last.
constexpr size_t kVectorBytes = 64;

size_t roundedUp(size_t value, size_t multiple) {
    return (value + multiple - 1) / multiple * multiple;
}

/// The width is padded rather than each stride, as decoders rely on the ratio between planes' strides.
Layout paddedLayout(VideoFormat padded, const BufferRequirements& requirements) {
    const int chromaShift = av_pix_fmt_desc_get(toAv(padded.pixels))->log2_chroma_w;
    padded.width = int(
        roundedUp(size_t(padded.width), std::lcm(kVectorBytes, requirements.pitchAlignment) << chromaShift));
    Layout layout = Layout::packed(padded);
    size_t end = 0;
    for (PlaneLayout& plane : std::span(layout.planes).first(size_t(layout.planeCount))) {
        plane.offset = roundedUp(end, std::lcm(kVectorBytes, requirements.planeAlignment));
        end = plane.offset + plane.length + 2 * kVectorBytes;
    }
    return layout;
}

/// The format in which this decoder can write into our frames, if there is one.
std::optional<PixelFormat> directFormat(const AVCodecContext& codec, const AVFrame& picture) {
    return (codec.codec->capabilities & AV_CODEC_CAP_DR1) != 0 ? fromAv(AVPixelFormat(picture.format))
                                                               : std::nullopt;
}

}  // namespace

void freeScaler(SwsContext** scaler) {
    sws_freeContext(*scaler);
}

/// A frame that the decoder has, to write and then to refer to.
struct Decoder::Loan {
    explicit Loan(Frame lent) : frame(std::move(lent)), view(new WriteView(frame.write())) {}

    Frame frame;
    std::unique_ptr<WriteView> view;  ///< Until the picture is complete.
};

Decoder::Decoder(const AVCodecParameters& stream, Options options, StageContext& context)
    : options_(std::move(options)), context_(context) {
    const AVCodec* decoder = avcodec_find_decoder(stream.codec_id);
    if (!decoder)
        throw Error(ErrorCode::BadInput,
                    fmt::format("this FFmpeg has no decoder for {}", avcodec_get_name(stream.codec_id)),
                    "install a build of its libraries that has one");
    const CapturedLog log;
    codec_.reset(allocated(avcodec_alloc_context3(decoder)));
    log.check(avcodec_parameters_to_context(codec_.get(), &stream), "cannot open the decoder");
    silence(*codec_);
    codec_->opaque = this;
    codec_->get_buffer2 = getBuffer;
    // Otherwise a crop at the left is rounded.
    codec_->flags |= AV_CODEC_FLAG_UNALIGNED;
    codec_->max_pixels = int64_t{kMaxSide} * kMaxSide;
    codec_->thread_count = context.runOptions().threads;
    codec_->thread_type = options_.lowLatency ? FF_THREAD_SLICE : FF_THREAD_FRAME | FF_THREAD_SLICE;
#if LIBAVCODEC_VERSION_MAJOR < 60
    AV_NOWARN_DEPRECATED(codec_->thread_safe_callbacks = 1;)
#endif
    log.check(avcodec_open2(codec_.get(), decoder, nullptr), fmt::format("cannot decode {}", decoder->name),
              ErrorCode::BadInput, "the stream's header is missing or damaged");
}

int Decoder::getBuffer(AVCodecContext* codec, AVFrame* picture, int flags) noexcept {
    auto& self = *static_cast<Decoder*>(codec->opaque);
    try {
        const std::optional<PixelFormat> pixels = directFormat(*codec, *picture);
        if (!pixels)
            return avcodec_default_get_buffer2(codec, picture, flags);
        self.lendFrame(*codec, *picture, *pixels);
        return 0;
    } catch (...) {
        const std::lock_guard lock(self.mutex_);
        self.failure_ = std::current_exception();
        return AVERROR_EXTERNAL;
    }
}

void Decoder::lendFrame(AVCodecContext& codec, AVFrame& picture, PixelFormat pixels) {
    int width = picture.width;
    int height = picture.height;
    std::array<int, AV_NUM_DATA_POINTERS> alignments{};
    avcodec_align_dimensions2(&codec, &width, &height, alignments.data());
    auto loan =
        std::make_unique<Loan>(acquire(formatOf(picture, pixels, codec.width, codec.height), width, height));
    for (int plane = 0; plane < loan->view->planeCount(); ++plane) {
        picture.data[plane] = loan->view->plane(plane).data;
        picture.linesize[plane] = int(loan->view->plane(plane).stride);
    }
    const auto release = [](void* opaque, uint8_t* /*data*/) { delete static_cast<Loan*>(opaque); };
    picture.buf[0] =
        allocated(av_buffer_create(picture.data[0], loan->frame.layout().extent(), release, loan.get(), 0));
    std::ignore = loan.release();
}

VideoFormat Decoder::formatOf(const AVFrame& picture, PixelFormat pixels, int width, int height) const {
    const VideoFormat& assumed = options_.assumed;
    const Field field = fieldOf(picture);
    VideoFormat format{.pixels = pixels,
                       .width = width,
                       .height = height,
                       .colour = fromAv(AvColour{picture.colorspace, picture.color_range, picture.color_trc,
                                                 picture.color_primaries, picture.chroma_location},
                                        assumed.colour),
                       .field = field == Field::Progressive ? assumed.field : field,
                       .rate = assumed.rate,
                       .pixelAspect = assumed.pixelAspect != Fraction{1, 1}
                                          ? assumed.pixelAspect
                                          : fromAv(picture.sample_aspect_ratio, {1, 1})};
    return options_.retag ? options_.retag(format) : format;
}

Frame Decoder::acquire(const VideoFormat& format, int paddedWidth, int paddedHeight) {
    const std::lock_guard lock(mutex_);
    if (!pool_ || pool_->format().pixels != format.pixels || pool_->format().width != format.width ||
        pool_->format().height != format.height || paddedSize_ != std::array{paddedWidth, paddedHeight}) {
        BufferRequirements requirements = context_.downstreamRequirements(format);
        requirements += {.spareBytes = 2 * kVectorBytes};
        pool_.reset();
        pool_.emplace(format, paddedLayout({format.pixels, paddedWidth, paddedHeight}, requirements),
                      poolOptions(requirements, options_.allocator));
        paddedSize_ = {paddedWidth, paddedHeight};
    }
    return acquireOrGrow(*pool_, options_.allocator);
}

void Decoder::reportDamage() {
    if (!std::exchange(warnedOfDamage_, true))
        context_.notify(EventKind::Warning,
                        "the stream is damaged; frames that cannot be decoded are dropped, and others may "
                        "show errors until the next key frame");
}

void Decoder::checkStatus(int status) {
    if (const std::lock_guard lock(mutex_); failure_)
        std::rethrow_exception(failure_);
    if (status == AVERROR(ENOMEM))
        throw std::bad_alloc();
    if (status >= 0 || status == AVERROR(EAGAIN) || status == AVERROR_EOF)
        return;
    context_.countDropped(1);
    reportDamage();
}

void Decoder::send(const AVPacket* packet) {
    const CapturedLog log;
    checkStatus(avcodec_send_packet(codec_.get(), packet));
}

Decoder::Picture Decoder::receive() {
    const CapturedLog log;
    for (int status = -1; status < 0;) {
        status = avcodec_receive_frame(codec_.get(), picture_.get());
        checkStatus(status);
        if (status == AVERROR(EAGAIN) || status == AVERROR_EOF)
            return {};
    }
    if (picture_->decode_error_flags != 0 || (picture_->flags & AV_FRAME_FLAG_CORRUPT) != 0)
        reportDamage();
    // A decoder may turn a picture over by a negative stride, or hand on a packet's own bytes.
    const bool lent = directFormat(*codec_, *picture_) && picture_->linesize[0] > 0;
    Picture result {
        .frame = lent ? takeLoan() : convertPicture(), .time = picture_->best_effort_timestamp,
#if LIBAVUTIL_VERSION_MAJOR >= 58
        .duration = picture_->duration,
#else
        .duration = picture_->pkt_duration,
#endif
        .packetTime = picture_->pts, .reordered = codec_->has_b_frames > 0
    };
    av_frame_unref(picture_.get());
    announce(result.frame);
    return result;
}

Frame Decoder::takeLoan() {
    Loan& loan = *static_cast<Loan*>(av_buffer_get_opaque(picture_->buf[0]));
    loan.view.reset();
    Frame frame = loan.frame;
    Layout layout = frame.layout();
    // The decoder has moved the pointers past anything that the stream crops off.
    for (int index = 0; index < layout.planeCount; ++index) {
        PlaneLayout& plane = layout.planes[index];
        const auto offset = size_t(picture_->data[index] - frame.buffers().front()->mapping());
        plane.length -= offset - plane.offset;
        plane.offset = offset;
    }
    frame.reinterpret(formatOf(*picture_, frame.format().pixels, picture_->width, picture_->height), layout);
    return frame;
}

Frame Decoder::convertPicture() {
    const auto source = AVPixelFormat(picture_->format);
    const int width = picture_->width;
    const int height = picture_->height;
    const std::optional<PixelFormat> same = fromAv(source);
    // These keep the colour model, so that swscale applies no matrix.
    using enum PixelFormat;
    constexpr std::array kYuv{I420, I422, I444, I420P10, I422P10, I444P10};
    constexpr std::array kOthers{Gray8, Gray16, Rgb, Rgba, Rgb48, Rgba64};
    const AVPixFmtDescriptor& described = *av_pix_fmt_desc_get(source);
    const bool yuv = (described.flags & AV_PIX_FMT_FLAG_RGB) == 0 && described.nb_components >= 3;
    const PixelFormat pixels = same ? *same : nearestFormat(source, yuv ? kYuv : kOthers);
    const VideoFormat format = formatOf(*picture_, pixels, width, height);
    if (same)
        context_.countCopy(Side::Output, Layout::packed(format).extent(),
                           fmt::format("FFmpeg's {} decoder has memory of its own; allow copies", name()));

    const AVPixelFormat target = same ? source : toAv(pixels);
    scaler_.reset(sws_getCachedContext(scaler_.release(), width, height, source, width, height, target,
                                       SWS_BILINEAR | SWS_ACCURATE_RND, nullptr, nullptr, nullptr));
    if (!scaler_)
        throw Error(ErrorCode::BadInput, fmt::format("cannot convert the decoder's {}", described.name));
    // A range is neither expanded nor reduced.
    const int* coefficients = sws_getCoefficients(SWS_CS_DEFAULT);
    constexpr int kUnity = 1 << 16;
    sws_setColorspaceDetails(scaler_.get(), coefficients, 0, coefficients, 0, 0, kUnity, kUnity);

    Frame frame = acquire(format, width, height);
    frame.reinterpret(format, frame.layout());
    std::array<uint8_t*, AV_NUM_DATA_POINTERS> planes{};
    std::array<int, AV_NUM_DATA_POINTERS> strides{};
    {
        const WriteView view = frame.write();
        for (int plane = 0; plane < view.planeCount(); ++plane) {
            planes[plane] = view.plane(plane).data;
            strides[plane] = int(view.plane(plane).stride);
        }
        sws_scale(scaler_.get(), picture_->data, picture_->linesize, 0, height, planes.data(),
                  strides.data());
    }
    return frame;
}

void Decoder::announce(const Frame& frame) {
    std::unique_lock lock(mutex_);
    const Pool pool = *pool_;
    lock.unlock();
    if (pool.slotOf(frame) < 0 || (announcedFormat_ == frame.format() && announcedFrames_ == pool.size()))
        return;
    StreamConfig config = StreamConfig::of(frame);
    config.buffers = pool.buffers();
    if ((codec_->codec_descriptor->props & AV_CODEC_PROP_INTRA_ONLY) == 0)
        config.sharedBecause = "the decoder refers to its frames for later ones; do not work in place";
    context_.announce(config);
    announcedFormat_ = frame.format();
    announcedFrames_ = pool.size();
}

}  // namespace framelane::ffmpeg
