// SPDX-License-Identifier: MIT
#include "files/encoding_muxer.h"

#include <fmt/core.h>
#include <framelane/adapter.h>

#include "base/text.h"
#include "files/codec_library.h"
#include "files/format_change.h"
#include "files/name_template.h"

namespace framelane::files {

bool EncodingMuxer::isNeeded(const OutputOptions& output, const codecs::EncoderOptions& encoding) {
    const bool needed = isMultimedia(output.container()) || output.requiredCodec();
    if (!needed && encoding != codecs::EncoderOptions{})
        throw Error(
            ErrorCode::BadInput,
            fmt::format("{} is not encoded, so codec, encoder, bitrate, format and option do not apply",
                        quote(output.path)),
            "write .mkv or .mp4, or put encode or convert before write");
    return needed;
}

EncodingMuxer::EncodingMuxer(std::unique_ptr<Muxer> next, OutputOptions output,
                             codecs::EncoderOptions encoding, StageContext& context)
    : MuxerFilter(std::move(next)),
      output_(std::move(output)),
      encoding_(std::move(encoding)),
      context_(context) {}

bool EncodingMuxer::encodes(const VideoFormat& input) const {
    // Any setting asks for encoding, except a codec that the frames have already.
    const bool asked =
        encoding_ != codecs::EncoderOptions{} && encoding_ != codecs::EncoderOptions{.codec = input.pixels};
    const StreamKind kind = kindOf(input.pixels);
    if (kind != StreamKind::CodedVideo || asked)
        return kind == StreamKind::RawVideo || kind == StreamKind::CodedVideo;
    // A webcam's frames go into any file.
    const std::optional<PixelFormat> required = output_.requiredCodec();
    return input.pixels == PixelFormat::Mjpeg &&
           !(required ? required == input.pixels
                      : codecLibrary().holds(nameOf(output_.container()), input.pixels));
}

codecs::Encoder& EncodingMuxer::encoder() const {
    const std::lock_guard lock(encoderMutex_);
    if (!encoder_) {
        codecs::EncoderOptions options = encoding_;
        options.codec = options.codec ? options.codec : output_.requiredCodec();
        encoder_ = codecLibrary().makeEncoder(options, context_);
    }
    return *encoder_;
}

graph::Contract EncodingMuxer::negotiate(const VideoFormat& input) const {
    return encodes(input) ? encoder().negotiate(input) : graph::Contract{.output = input};
}

void EncodingMuxer::expect(const StreamConfig& config) {
    const bool encoded = encodes(config.format);
    // A recorder starts a file for each mode, so even a new rate needs a stream of its own.
    const bool newMode = !sameMode(std::exchange(input_, config.format), config.format);
    if (!encoded || (newMode && NameTemplate::isTemplate(output_.path)))
        flush();
    if (encoded)
        encoder().prepare(config.format, wantsLowLatency());
    encodingNow_ = encoded;
    next_->expect(encoded ? StreamConfig{.format = negotiate(config.format).output} : config);
}

// A picture must not wait for the frames after it.
bool EncodingMuxer::wantsLowLatency() const {
    return isLive(context_) || holdsPictures(output_.container());
}

bool EncodingMuxer::write(const Frame& frame) {
    if (!encodingNow_)
        return next_->write(frame);
    encoder().encode(frame, {.live = wantsLowLatency(), .keyFrame = next_->wantsKeyFrame(frame)}, sink_);
    return true;
}

void EncodingMuxer::pass(const Frame& coded) {
    failed_ = true;
    if (!next_->write(coded) && !context_.cancel().requested())
        context_.countDropped(1);
    failed_ = false;
}

void EncodingMuxer::flush() {
    if (encodingNow_ && !failed_)
        encoder().flush(sink_);
}

void EncodingMuxer::finish() {
    try {
        flush();
    } catch (const Error&) {
        next_->finish();
        throw;
    }
    next_->finish();
}

std::string EncodingMuxer::method() const {
    return encodingNow_ ? fmt::format("{}, {}", encoder().method(), next_->method()) : next_->method();
}

}  // namespace framelane::files
