// SPDX-License-Identifier: MIT
// Chooses an encoder, converts frames for it, and gives its packets their frames' metadata back.
#include "encoder.h"

#include <fmt/core.h>
#include <framelane/adapter.h>
#include <framelane/processor.h>

#include "formats.h"
#include "picture_format.h"
#include "pools.h"
#include "probe.h"

namespace framelane::ffmpeg {
namespace {

/// In the order in which they are tried.
constexpr std::string_view kHardwareEndings[] = {"_vaapi", "_nvenc", "_v4l2m2m"};
/// AMD's VA-API driver imports no other pitch.
constexpr PoolOptions kHardwarePool{.frames = 1, .allocator = Allocator::PreferDmaBuf, .pitchAlignment = 256};
constexpr PoolOptions kSoftwarePool{.frames = 1, .pitchAlignment = 64};

const AVCodec& namedEncoder(const codecs::EncoderOptions& options) {
    const AVCodec* encoder = avcodec_find_encoder_by_name(options.encoder.c_str());
    const std::optional<PixelFormat> codec = encoder ? codecOf(encoder->id) : std::nullopt;
    if (!codec)
        throw Error(ErrorCode::BadInput, "encoder names none of this FFmpeg's encoders for a codec of ours",
                    "`ffmpeg -encoders` lists them; try libx264, h264_vaapi, h264_nvenc or h264_v4l2m2m");
    if (options.codec.value_or(*codec) != *codec)
        throw Error(
            ErrorCode::BadInput,
            fmt::format("{} makes {}, not {}", encoder->name, toString(*codec), toString(*options.codec)),
            "choose another encoder, or leave it out");
    return *encoder;
}

const AVCodec& softwareEncoder(PixelFormat codec) {
    void* position = nullptr;
    while (const AVCodec* encoder = av_codec_iterate(&position))
        if (av_codec_is_encoder(encoder) != 0 && encoder->id == codecIdOf(codec) && !isHardware(*encoder))
            return *encoder;
    throw Error(ErrorCode::BadInput,
                fmt::format("this FFmpeg has no software encoder for {}", toString(codec)),
                "name a hardware one with encoder=, or choose another codec");
}

/// Whether one stream can go on from one format to the other. Each picture has its own field order.
bool sameCoding(VideoFormat one, const VideoFormat& other) {
    if (one.field != Field::Progressive && other.field != Field::Progressive)
        one.field = other.field;
    return one == other;
}

class VideoEncoder : public codecs::Encoder {
public:
    VideoEncoder(const codecs::EncoderOptions& options, StageContext& context)
        : options_(options),
          context_(context),
          fallback_(options.encoder.empty() ? softwareEncoder(options.codec.value_or(PixelFormat::H264))
                                            : namedEncoder(options)),
          codec_(codecOf(fallback_.id).value_or(PixelFormat::H264)),
          interFrame_(codec_ == PixelFormat::H264 || codec_ == PixelFormat::Hevc),
          // An option is for one encoder, so whoever gives one means the software encoder.
          triesHardware_(interFrame_ && options.encoder.empty() && options.options.empty()),
          coded_(context) {
        checkEncoderOptions(fallback_, options.options);
        if (options.bitrate > 0 && (codec_ == PixelFormat::Ffv1 || codec_ == PixelFormat::ProRes))
            throw Error(ErrorCode::BadInput, fmt::format("{} has no bitrate to set", toString(codec_)),
                        "leave it out; option.profile chooses the quality of ProRes");
    }

    PixelFormat codec() const override { return codec_; }

    graph::Contract negotiate(const VideoFormat& input) const override {
        if (kindOf(input.pixels) != StreamKind::RawVideo && input.pixels != PixelFormat::Mjpeg)
            throw Error(ErrorCode::BadInput, fmt::format("it cannot encode {}", toString(input.pixels)),
                        "it takes raw video or MJPEG; put decode before it for other coded video");
        const std::optional<StageSpec> conversion =
            conversionFor(fallback_, input, pictureFormats(fallback_, input, options_.format).front());
        const int held = conversion ? 0 : mostHeldPictures();
        const bool imports = !conversion && (triesHardware_ || isVaapi(fallback_)) && !renderNodes().empty();
        return {.flow = graph::Flow::Produce,
                .output = codedFormat(conversion ? Processor(*conversion).outputFormat(input) : input),
                .inputRequirements = {.frames = held, .kept = held, .dmaBuf = imports, .anyCpuAccess = true},
                .ownPool = true};
    }

    void prepare(const VideoFormat& input, bool live) override {
        if (!session_)
            open(input, live);
    }

    void encode(const Frame& frame, Request request, const codecs::FrameSink& sink) override {
        if (!sameCoding(input_, frame.format()) ||
            (descriptions_.empty() ? request.live != live_ : breaksTime(frame.metadata())))
            flush(sink);
        prepare(frame.format(), request.live);
        // A file tells a stream that has started again from one with B-frames by its key frame.
        keyFrameDue_ |= request.keyFrame || frame.metadata().timestampNs < last_.timestampNs;
        const Frame picture = pictureOf(frame);
        if (!picture)
            return context_.countDropped(1);
        const int64_t index = descriptions_.add(frame);
        Metadata& metadata = descriptions_.at(index).metadata();
        // Frames that all have one timestamp, as those of a program that sets none, could not be reordered.
        if (index > 0 && metadata.timestampNs == last_.timestampNs)
            metadata.timestampNs = descriptions_.at(index - 1).metadata().timestampNs + periodNs();
        last_ = frame.metadata();
        session_->send(picture, index, std::exchange(keyFrameDue_, false));
        deliver(sink);
    }

    void flush(const codecs::FrameSink& sink) override {
        if (!session_)
            return;
        session_->sendEnd();
        deliver(sink);
        session_.reset();
    }

    std::string method() const override { return method_.empty() ? fallback_.name : method_; }

private:
    /// x264 and x265 take a picture in at once. FFmpeg's own encoders hold the last ones.
    int mostHeldPictures() const { return interFrame_ ? 0 : 3; }
    int64_t periodNs() const { return av_rescale_q(1, session_->codec().time_base, kNanoseconds); }

    VideoFormat codedFormat(VideoFormat picture) const {
        picture.colour = colourWithDefaults(picture);
        picture.pixels = codec_;
        return picture;
    }

    /// Frames must not be reordered across a jump in time.
    bool breaksTime(const Metadata& next) const {
        constexpr double kLongPauseNs = 60e9;
        const double stepNs = double(next.timestampNs) - double(last_.timestampNs);
        return session_ && session_->codec().has_b_frames > 0 &&
               (next.clock != last_.clock || next.clockId != last_.clockId || stepNs < 0 ||
                stepNs > kLongPauseNs || (next.discontinuity && next.clock == Clock::Stream));
    }

    void open(const VideoFormat& input, bool live) {
        const bool probed = inSoftware_ && input_ == input && live_ == live;
        input_ = input;
        live_ = live;
        inSoftware_ = false;
        descriptions_ = {};
        packets_ = 0;
        for (const std::string_view ending : kHardwareEndings) {
            const std::string name = avcodec_get_name(fallback_.id) + std::string(ending);
            const AVCodec* encoder =
                triesHardware_ && !probed ? avcodec_find_encoder_by_name(name.c_str()) : nullptr;
            if (encoder && openHardware(*encoder, live))
                return;
        }
        inSoftware_ = true;
        start(fallback_,
              preparePictures(fallback_, pictureFormats(fallback_, input, options_.format).front(), live));
    }

    bool openHardware(const AVCodec& encoder, bool live) try {
        for (const PixelFormat pixels : pictureFormats(encoder, input_, options_.format)) {
            const EncoderSession::Settings settings = preparePictures(encoder, pixels, live);
            if (passesProbe(encoder, settings, options_, poolOptions_)) {
                start(encoder, settings);
                return true;
            }
        }
        return false;
    } catch (const Error&) {
        return false;
    }

    EncoderSession::Settings preparePictures(const AVCodec& encoder, PixelFormat pixels, bool live) {
        const RunOptions run = context_.runOptions();
        converter_.reset();
        pictures_.reset();
        poolOptions_ = isVaapi(encoder) ? kHardwarePool : kSoftwarePool;
        if (const std::optional<StageSpec> conversion = conversionFor(encoder, input_, pixels))
            converter_.emplace(*conversion,
                               RunOptions{.threads = run.threads, .onEvent = [this](const Event& event) {
                                              context_.notify(event.kind, event.message);
                                          }});
        VideoFormat picture = converter_ ? converter_->outputFormat(input_) : input_;
        picture.colour = colourWithDefaults(picture);
        // ProRes holds a picture for each of its threads.
        const bool limited = codec_ == PixelFormat::ProRes && !converter_;
        return {.picture = picture, .live = live, .threads = limited ? mostHeldPictures() - 1 : run.threads};
    }

    void start(const AVCodec& encoder, const EncoderSession::Settings& settings) {
        session_.emplace(encoder, settings, options_, &context_);
        picture_ = settings.picture;
        output_ = codedFormat(picture_);
        method_ = fmt::format("{} {}", encoder.name, toString(picture_.pixels));
    }

    /// The frame itself, unless it needs converting, or the encoder holds more than the plan allows for.
    /// Empty for a frame of MJPEG that is damaged.
    Frame pictureOf(const Frame& frame) {
        if (!converter_ && session_->heldPictures() <= mostHeldPictures())
            return frame;
        if (!pictures_)
            pictures_.emplace(picture_, poolOptions_);
        Frame picture = acquireOrGrow(*pictures_, poolOptions_.allocator);
        if (converter_) {
            converter_->process(frame, picture);
            return picture;
        }
        context_.countCopy(Side::Input, Layout::packed(picture_).extent(),
                           "the encoder holds more frames than their pool can spare; reduce its delay");
        copyFrame(frame, picture);
        return picture;
    }

    void deliver(const codecs::FrameSink& sink) {
        const AVCodecContext& codec = session_->codec();
        while (const AVPacket* packet = session_->receive()) {
            Frame frame = coded_.frameOf(output_, {packet->data, size_t(packet->size)});
            copyDescription(descriptions_.at(packet->pts), frame);
            Metadata& metadata = frame.metadata();
            metadata.keyFrame = (packet->flags & AV_PKT_FLAG_KEY) != 0;
            // Numbers rise in the order of decoding, so that a gap in them still means a drop.
            metadata.sequence = descriptions_.at(packets_++).metadata().sequence;
            if (packet->dts != AV_NOPTS_VALUE && packet->dts < packet->pts)
                codecs::setDecodeDelayNs(frame, metadata.timestampNs - decodingTimeNs(packet->dts));
            attachCodecConfig(frame, codec.codec_tag, {codec.extradata, size_t(codec.extradata_size)});
            sink(std::move(frame));
        }
    }

    /// The first frames are decoded before the first is shown, and so have a negative index.
    int64_t decodingTimeNs(int64_t index) {
        return descriptions_.at(index).metadata().timestampNs + std::min<int64_t>(index, 0) * periodNs();
    }

    const codecs::EncoderOptions options_;
    StageContext& context_;
    const AVCodec& fallback_;  ///< The encoder that is used unless a hardware one passes its probe.
    const PixelFormat codec_;
    const bool interFrame_;
    const bool triesHardware_;

    VideoFormat input_;
    bool live_ = false;
    bool inSoftware_ = false;  ///< No hardware encoder suited the two above.
    VideoFormat picture_;
    VideoFormat output_;
    std::optional<Processor> converter_;
    PoolOptions poolOptions_;
    std::optional<Pool> pictures_;
    std::optional<EncoderSession> session_;
    std::string method_;
    Descriptions descriptions_;
    int64_t packets_ = 0;
    Metadata last_;
    bool keyFrameDue_ = false;
    CodedFramePool coded_;
};

}  // namespace

std::unique_ptr<codecs::Encoder> makeEncoder(const codecs::EncoderOptions& options, StageContext& context) {
    return std::make_unique<VideoEncoder>(options, context);
}

}  // namespace framelane::ffmpeg
