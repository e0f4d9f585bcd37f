// SPDX-License-Identifier: MIT
// The stages `encode` and `decode`, and the library that `read` and `write` use.
#include <fmt/core.h>
#include <framelane/adapter.h>

#include "container_reader.h"
#include "container_writer.h"
#include "decoder.h"
#include "encoder.h"
#include "formats.h"
#include "pools.h"

namespace framelane::ffmpeg {
namespace {

class EncodeStage : public graph::PortStage {
public:
    explicit EncodeStage(const Properties& properties) : options_(codecs::EncoderOptions::of(properties)) {}

    void open(StageContext& context) override {
        context_ = &context;
        encoder_ = makeEncoder(options_, context);
    }

    graph::Contract negotiate(const VideoFormat& input) const override { return encoder_->negotiate(input); }
    ExecutionInfo executionInfo() const override { return {.path = encoder_ ? encoder_->method() : ""}; }

    Routes prepare(const StreamConfig& input, const StreamConfig* /*output*/) override {
        encoder_->prepare(input.format, isLive(*context_));
        return {};
    }

    graph::Wake activate(graph::Ports& ports) override {
        const codecs::FrameSink push = [&](Frame frame) { ports.push(std::move(frame)); };
        // One frame at a time, since what is pushed leaves only when this returns.
        if (const Frame frame = ports.take(0)) {
            encoder_->encode(frame, {.live = ports.live(0)}, push);
            return graph::Wake::now();
        }
        if (!ports.ended(0))
            return graph::Wake::onInput();
        encoder_->flush(push);
        return graph::Wake::never();
    }

private:
    codecs::EncoderOptions options_;
    StageContext* context_ = nullptr;
    std::unique_ptr<codecs::Encoder> encoder_;
};

class DecodeStage : public graph::PortStage {
public:
    explicit DecodeStage(const Properties& /*properties*/) {}

    void open(StageContext& context) override { context_ = &context; }
    ExecutionInfo executionInfo() const override { return {.path = method_}; }

    graph::Contract negotiate(const VideoFormat& input) const override {
        if (kindOf(input.pixels) == StreamKind::RawVideo)
            return {.output = input};
        if (codecIdOf(input.pixels) == AV_CODEC_ID_NONE)
            throw Error(ErrorCode::BadInput, fmt::format("it cannot decode {}", toString(input.pixels)),
                        "ask the source for another format");
        return {.flow = graph::Flow::Produce, .ownPool = true};
    }

    graph::Wake activate(graph::Ports& ports) override {
        if (Frame frame = ports.take(0)) {
            if (decoder_ && startsAnotherStream(frame))
                drain(ports);
            if (kindOf(frame.format().pixels) == StreamKind::RawVideo)
                ports.push(std::move(frame));
            else
                decode(frame, ports);
            return graph::Wake::now();
        }
        if (!ports.ended(0))
            return graph::Wake::onInput();
        if (decoder_)
            drain(ports);
        return graph::Wake::never();
    }

private:
    bool startsAnotherStream(const Frame& frame) const {
        if (!frame.metadata().keyFrame)
            return frame.format().pixels != format_.pixels;
        const std::optional<std::span<const uint8_t>> config = frame.attachment(codecs::kConfigKey);
        return frame.format() != format_ || (config && !std::ranges::equal(*config, config_));
    }

    void openDecoder(const Frame& first, bool live) {
        format_ = first.format();
        const std::span config = first.attachment(codecs::kConfigKey).value_or(std::span<const uint8_t>());
        config_.assign(config.begin(), config.end());
        const Owned<AVCodecParameters, avcodec_parameters_free> stream(allocated(avcodec_parameters_alloc()));
        stream->codec_type = AVMEDIA_TYPE_VIDEO;
        stream->codec_id = codecIdOf(format_.pixels);
        stream->width = format_.width;
        stream->height = format_.height;
        applyCodecConfig(first, *stream);
        decoder_.emplace(*stream, Decoder::Options{.assumed = format_, .lowLatency = live}, *context_);
        method_ = decoder_->name();
        descriptions_ = {};
        nextInOrder_ = 0;
    }

    void decode(const Frame& frame, graph::Ports& ports) {
        if (frame.layout().planes[0].length == 0 || (!decoder_ && !frame.metadata().keyFrame))
            return context_->countDropped(1);
        if (!decoder_)
            openDecoder(frame, ports.live(0));
        const ReadView view = frame.read();
        // FFmpeg copies the bytes of such a packet, since its decoders need zeros after them.
        packet_->data = const_cast<uint8_t*>(view.plane(0).data);
        packet_->size = int(view.plane(0).rowBytes);
        packet_->pts = descriptions_.add(frame);
        decoder_->send(packet_.get());
        deliver(ports);
    }

    void drain(graph::Ports& ports) {
        decoder_->send(nullptr);
        deliver(ports);
        decoder_.reset();
    }

    void deliver(graph::Ports& ports) {
        for (Decoder::Picture picture = decoder_->receive(); picture.frame; picture = decoder_->receive()) {
            const Frame& coded = descriptions_.at(picture.packetTime);
            copyDescription(coded, picture.frame);
            codecs::removeCodecAttachments(picture.frame);
            picture.frame.metadata().keyFrame = true;
            // With B-frames the numbers rose in the order of decoding, and now must in that of showing.
            nextInOrder_ = picture.reordered ? nextInOrder_ : picture.packetTime;
            picture.frame.metadata().sequence = descriptions_.at(nextInOrder_++).metadata().sequence;
            ports.push(std::move(picture.frame));
        }
    }

    StageContext* context_ = nullptr;
    VideoFormat format_;
    std::vector<uint8_t> config_;
    std::optional<Decoder> decoder_;
    std::string method_;
    Descriptions descriptions_;
    int64_t nextInOrder_ = 0;
    AvPacket packet_ = makeAvPacket();
};

class FfmpegLibrary : public codecs::Library {
public:
    std::unique_ptr<codecs::Encoder> makeEncoder(const codecs::EncoderOptions& options,
                                                 StageContext& context) const override {
        return ffmpeg::makeEncoder(options, context);
    }
    bool holds(std::string_view container, PixelFormat codec) const override {
        return containerHolds(container, codec);
    }
    std::unique_ptr<codecs::ContainerWriter> makeWriter(const codecs::ContainerOptions& options,
                                                        const Frame& first, codecs::ByteSink& sink,
                                                        StageContext& context) const override {
        return makeContainerWriter(options, first, sink, context);
    }
    std::unique_ptr<codecs::ContainerReader> makeReader(codecs::ByteSource& source,
                                                        const codecs::ReaderOptions& options,
                                                        StageContext& context) const override {
        return makeContainerReader(source, options, context);
    }
};

const FfmpegLibrary kLibrary;

graph::StageType encodeType() {
    return {.name = "encode",
            .summary = "Encodes video as H.264, HEVC, MJPEG, FFV1 or ProRes",
            .example = "pattern width=320 height=180 frames=30 ! encode codec=ffv1 ! write path=out.mkv",
            .properties = codecs::EncoderOptions::properties(),
            .make = graph::makeStage<EncodeStage>,
            .accepts = {StreamKind::RawVideo, StreamKind::CodedVideo}};
}

graph::StageType decodeType() {
    return {.name = "decode",
            .summary = "Decodes coded video, and passes raw video on",
            .example = "pattern width=320 height=180 frames=30 ! encode ! decode ! checksum",
            .make = graph::makeStage<DecodeStage>,
            .accepts = {StreamKind::RawVideo, StreamKind::CodedVideo},
            .backlog = graph::Backlog::InOrder};
}

}  // namespace
}  // namespace framelane::ffmpeg

FRAMELANE_MODULE(framelane::ffmpeg::encodeType(), framelane::ffmpeg::decodeType());

extern "C" FRAMELANE_API const framelane::codecs::Library* const framelane_codecs =
    &framelane::ffmpeg::kLibrary;
