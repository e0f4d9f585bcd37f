// SPDX-License-Identifier: MIT
#include "timing.h"

#include <chrono>
#include <cmath>

namespace framelane::python {

void takeTiming(Frame& frame, const Frame& like) {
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
    if (kindOf(format.pixels) != StreamKind::Audio && kindOf(like.format().pixels) != StreamKind::Audio)
        format.rate = like.format().rate;
    frame.reinterpret(format, frame.layout());
}

void stamp(Frame& frame, uint64_t sequence, Fraction rate, bool live) {
    VideoFormat format = frame.format();
    format.rate = rate;
    frame.reinterpret(format, frame.layout());
    Metadata& metadata = frame.metadata();
    const double periodNs = rate.num == 0 ? 0 : 1e9 * rate.den / rate.num;
    metadata.sequence = sequence;
    metadata.durationNs = std::llround(periodNs);
    metadata.clock = live ? Clock::Monotonic : Clock::Stream;
    metadata.timestampNs =
        live ? std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count()
             : std::llround(double(sequence) * periodNs);
}

}  // namespace framelane::python
