// SPDX-License-Identifier: MIT
#include "timing.h"

#include <framelane/adapter.h>
#include <framelane/error.h>

#include <chrono>
#include <cmath>

namespace framelane::python {
namespace {

/// Live audio follows on from the block before unless that is further behind the clock than this.
constexpr int64_t kLongestAudioJitterNs = 100'000'000;

bool isAudio(const Frame& frame) {
    return kindOf(frame.format().pixels) == StreamKind::Audio;
}

uint64_t sampleCount(const Frame& audio) {
    return audio.layout().planes[0].length / bytesPerSample(audio.format());
}

int64_t lengthNs(uint64_t count, Fraction rate) {
    return rate.num == 0 ? 0 : std::llround(double(count) * 1e9 * rate.den / rate.num);
}

/// Also sets the duration.
void setRate(Frame& frame, Fraction rate) {
    if (isAudio(frame) && rate.num == 0)
        throw Error(ErrorCode::BadInput, "the audio's sample rate is not known",
                    "give it as the stream's rate: fps=48000");
    VideoFormat format = frame.format();
    format.rate = rate;
    frame.reinterpret(format, frame.layout());
    frame.metadata().durationNs = lengthNs(isAudio(frame) ? sampleCount(frame) : 1, rate);
}

}  // namespace

void takeTiming(Frame& frame, const Frame& like, Fraction rate) {
    VideoFormat format = frame.format();
    const Metadata own = frame.metadata();
    Metadata& metadata = frame.metadata() = like.metadata();
    metadata.keyFrame = own.keyFrame;
    // Pixels of the same size are taken to show the same part of the source, in the same colours.
    const bool sameSize = format.width == like.format().width && format.height == like.format().height;
    if (own.placement || !sameSize)
        metadata.placement = own.placement;
    if (format.pixels == like.format().pixels && format.colour == Colour{})
        format.colour = like.format().colour;
    if (isAudio(frame) == isAudio(like))
        format.rate = like.format().rate;
    frame.reinterpret(format, frame.layout());
    if (isAudio(frame))
        setRate(frame, format.rate.num != 0 ? format.rate : rate);
}

void Stamper::stamp(Frame& frame, uint64_t sequence, Fraction rate, bool live) {
    setRate(frame, rate);
    Metadata& metadata = frame.metadata();
    metadata.sequence = sequence;
    metadata.clock = live ? Clock::Monotonic : Clock::Stream;
    metadata.timestampNs =
        live ? std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count()
             : lengthNs(sequence, rate);
    if (isAudio(frame))
        stampAudio(frame, live);
}

void Stamper::stampAudio(Frame& frame, bool live) {
    int64_t& timestampNs = frame.metadata().timestampNs;
    const int64_t followingNs = originNs_ + lengthNs(samples_, frame.format().rate);
    if (live && timestampNs - followingNs > kLongestAudioJitterNs) {
        originNs_ = timestampNs;
        samples_ = 0;
    } else {
        timestampNs = followingNs;
    }
    samples_ += sampleCount(frame);
}

}  // namespace framelane::python
