// SPDX-License-Identifier: MIT
#include "renderer.h"

#include <framelane/catalog.h>
#include <framelane/endpoints.h>
#include <framelane/pipeline.h>

#include "gallery.h"
#include "mjpeg.h"
#include "summaries.h"
#include "system.h"

namespace framelane::view {
namespace {

bool needsDecoder(const VideoFormat& format) {
    return kindOf(format.pixels) == StreamKind::CodedVideo && format.pixels != PixelFormat::Mjpeg;
}

/// The options for the stages that run inside this one. Their warnings become its own.
RunOptions innerOptions(StageContext& context) {
    const RunOptions outer = context.runOptions();
    return {.copies = outer.copies,
            .threads = outer.threads,
            .onEvent =
                [&context](const Event& event) {
                    if (event.kind == EventKind::Warning || event.kind == EventKind::Copy)
                        context.notify(event.kind, event.stage + ": " + event.message);
                },
            .share = outer.share};
}

}  // namespace

/// A pipeline around the `decode` stage, so that this module needs no codec library of its own.
class Renderer::Decoder {
public:
    Decoder(std::function<void(const Frame&)> onFrame, const RunOptions& options)
        : pipeline_(input_.stage()) {
        pipeline_.then("decode ! queue policy=latest hold=1").then(std::move(onFrame)).start(options);
    }

    /// Throws if the pipeline has failed.
    void push(const Frame& frame) {
        if (!input_.push(frame))
            pipeline_.wait();
    }

private:
    Input input_;
    Pipeline pipeline_;
};

Renderer::Renderer(Channel& channel, const JpegOptions& options, StageContext& context)
    : channel_(channel),
      options_(options),
      context_(context),
      run_(innerOptions(context)),
      encoder_(options, run_) {}

Renderer::~Renderer() {
    release();
}

void Renderer::release() {
    decoder_.reset();
    channel_.skip();
}

void Renderer::check(const VideoFormat& format) const {
    if (kindOf(format.pixels) == StreamKind::RawVideo)
        return JpegEncoder(options_, run_).prepare(format);
    if (!needsDecoder(format))
        return;
    try {
        describeStage("decode");
    } catch (const Error&) {
        throw Error(
            ErrorCode::BadInput,
            "showing " + toString(format.pixels) + " needs the stage `decode`, which is not installed",
            "install its module, or show the frames before they are encoded");
    }
}

int Renderer::framesHeld(const VideoFormat& format) {
    constexpr int kDecoderQueue = 8;
    return needsDecoder(format) ? kDecoderQueue : 1;
}

void Renderer::show(const Frame& frame) {
    try {
        if (needsDecoder(frame.format()) && channel_.watched())
            return decode(frame);
        decoder_.reset();
        render(frame);
    } catch (const Error& error) {
        decoder_.reset();
        channel_.setProblem(error.cause());
    }
}

void Renderer::decode(const Frame& frame) {
    if (!decoder_) {
        if (!frame.metadata().keyFrame)
            return channel_.setProblem("waiting for a key frame");
        check(frame.format());
        decoder_ = std::make_unique<Decoder>([this](const Frame& decoded) { render(decoded); }, run_);
    }
    decoder_->push(frame);
}

void Renderer::render(const Frame& frame) {
    const StreamKind kind = kindOf(frame.format().pixels);
    // Data may come rarely, so none of it is left out while the page is open.
    if (needsDecoder(frame.format()) ||
        !(kind == StreamKind::Data ? channel_.watched() : channel_.wantsPicture()))
        return channel_.skip();
    std::shared_ptr<Picture> picture = channel_.acquire();
    switch (kind) {
        case StreamKind::RawVideo:
            encoder_.encode(frame, *picture);
            break;
        case StreamKind::CodedVideo: {
            const ReadView bytes = frame.read();
            context_.countCopy(Side::Input, bytes.plane(0).rowBytes, kMjpegCopyReason);
            static const std::vector<uint8_t> kTables = standardHuffmanTables();
            copyJpeg(bytes.plane(0).row(0), kTables, *picture);
            break;
        }
        case StreamKind::Audio:
            summariseAudio(frame, *picture);
            break;
        case StreamKind::Data:
            summariseData(frame, *picture);
            break;
    }
    const Metadata& metadata = frame.metadata();
    picture->jpeg = kind == StreamKind::RawVideo || kind == StreamKind::CodedVideo;
    picture->sequence = metadata.sequence;
    picture->capturedNs = metadata.clock == Clock::Realtime ? metadata.timestampNs
                          : metadata.clock == Clock::Monotonic && metadata.wallClockOffsetNs != 0
                              ? int64_t(uint64_t(metadata.timestampNs) + uint64_t(metadata.wallClockOffsetNs))
                              : nowNs<std::chrono::system_clock>();
    picture->id = nowNs();
    picture->expiresNs = kind == StreamKind::Data ? INT64_MAX : picture->id + signalTimeoutNs(frame.format());
    channel_.publish(std::move(picture));
}

}  // namespace framelane::view
