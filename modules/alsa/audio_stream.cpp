// SPDX-License-Identifier: MIT
#include "audio_stream.h"

#include <cmath>
#include <utility>

namespace framelane::alsa {
namespace {

Pool makeAudioPool(const VideoFormat& format, StageContext& context) {
    Layout layout{.planeCount = 1};
    layout.planes[0].length = Resampler::longestOutput(format) * bytesPerSample(format);
    Pool pool(format, layout, poolOptions(context.downstreamRequirements(format)));
    context.announce(StreamConfig::of(pool));
    return pool;
}

}  // namespace

AudioStream::AudioStream(AudioInput& input, Drift drift, graph::SourceContext& context)
    : input_(input),
      context_(context),
      format_(input.format()),
      blockSamples_(samplesPerBlock(format_)),
      clock_(double(blockSamples_) / format_.rate.num),
      pool_(makeAudioPool(format_, context)),
      block_(blockSamples_ * bytesPerSample(format_)),
      dropped_(pool_.layout().planes[0].length) {
    if (drift == Drift::Resample)
        resampler_.emplace(format_);
}

std::optional<AudioStream::Span> AudioStream::capture(std::span<uint8_t> target) {
    SampleClock::Reading reading{};
    bool restartDue = false;
    do {
        const std::optional<Measurement> measured =
            input_.read(resampler_ ? block_ : target.first(block_.size()));
        if (!measured)
            return std::nullopt;
        reading = clock_.advance(*measured);
        restartDue = (restartDue || reading.jumped) && !restartAt(reading.timeNs, measured->overrun);
    } while (restartDue);

    const Span span{
        .samples = resampler_ ? resampler_->stretch(block_, reading.stretch, target) : blockSamples_,
        .startNs = runSamples_ == 0 ? runStartNs_ : *endNs_};
    runSamples_ += span.samples;
    endNs_ = resampler_ ? runStartNs_ + durationOf(runSamples_)
                        : reading.timeNs + std::llround(double(durationOf(span.samples)) * reading.stretch);
    return span;
}

Frame AudioStream::next() {
    for (;;) {
        // A block that finds no frame is still resampled, so that the count of samples stays true.
        Frame frame = pool_.tryAcquire();
        const std::optional<Span> span = frame ? capture(frame.write().plane(0).row(0)) : capture(dropped_);
        if (!span)
            return {};
        const uint64_t sequence = sequence_++;
        if (!frame) {
            context_.countDropped(1);
            discontinuity_ = true;
            continue;
        }
        Layout layout = frame.layout();
        layout.planes[0].length = span->samples * bytesPerSample(format_);
        frame.reinterpret(format_, layout);
        frame.metadata() = {.sequence = sequence,
                            .timestampNs = span->startNs,
                            .clock = Clock::Monotonic,
                            .durationNs = *endNs_ - span->startNs,
                            .discontinuity = std::exchange(discontinuity_, false)};
        return frame;
    }
}

bool AudioStream::restartAt(int64_t timeNs, bool overrun) {
    if (endNs_ && timeNs < *endNs_) {
        ++sequence_;
        context_.countDropped(1);
        return false;
    }
    if (endNs_ && overrun) {
        const auto missed = uint64_t((timeNs - *endNs_) / durationOf(blockSamples_) + 1);
        sequence_ += missed;
        context_.countDropped(missed);
    }
    if (resampler_)
        resampler_->reset();
    discontinuity_ = endNs_.has_value();
    runStartNs_ = timeNs;
    runSamples_ = 0;
    return true;
}

int64_t AudioStream::durationOf(uint64_t samples) const {
    const uint64_t rate = format_.rate.num;
    return int64_t(samples / rate * kNsPerSecond + samples % rate * kNsPerSecond / rate);
}

}  // namespace framelane::alsa
