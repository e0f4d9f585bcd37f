// SPDX-License-Identifier: MIT
// Converts values to and from their wire format.
#include "frame/wire.h"

#include "frame/layout.h"

namespace framelane::wire {
namespace {

template <class Enum>
Enum enumerator(uint32_t value, Enum last) {
    if (value > uint32_t(last))
        throw violation("a frame with an unknown tag");
    return Enum(value);
}

}  // namespace

Error violation(const std::string& what) {
    return {ErrorCode::Failed, "it broke the protocol with " + what};
}

WireFormat toWire(const VideoFormat& format) {
    return {.pixels = uint32_t(format.pixels),
            .width = format.width,
            .height = format.height,
            .matrix = uint8_t(format.colour.matrix),
            .range = uint8_t(format.colour.range),
            .transfer = uint8_t(format.colour.transfer),
            .primaries = uint8_t(format.colour.primaries),
            .siting = uint8_t(format.colour.siting),
            .field = uint8_t(format.field),
            .rate = format.rate,
            .pixelAspect = format.pixelAspect,
            .modifier = format.modifier};
}

VideoFormat fromWire(const WireFormat& wire) {
    if (wire.rate.den == 0 || wire.pixelAspect.den == 0)
        throw violation("a fraction over zero");
    const VideoFormat format{.pixels = PixelFormat(wire.pixels),
                             .width = wire.width,
                             .height = wire.height,
                             .colour = {.matrix = enumerator(wire.matrix, Matrix::Bt2020),
                                        .range = enumerator(wire.range, Range::Full),
                                        .transfer = enumerator(wire.transfer, Transfer::Hlg),
                                        .primaries = enumerator(wire.primaries, Primaries::DciP3),
                                        .siting = enumerator(wire.siting, Siting::BottomRight)},
                             .field = enumerator(wire.field, Field::BottomFirst),
                             .rate = wire.rate,
                             .pixelAspect = wire.pixelAspect,
                             .modifier = wire.modifier};
    checkSize(format);
    return format;
}

WireMetadata toWire(const Metadata& metadata) {
    const Placement placement = metadata.placement.value_or(Placement{});
    return {.sequence = metadata.sequence,
            .timestampNs = metadata.timestampNs,
            .durationNs = metadata.durationNs,
            .clockId = metadata.clockId,
            .wallClockOffsetNs = metadata.wallClockOffsetNs,
            .clock = uint32_t(metadata.clock),
            .flags = (metadata.placement ? WireMetadata::kPlaced : 0) |
                     (metadata.keyFrame ? 0 : WireMetadata::kDeltaFrame) |
                     (metadata.discontinuity ? WireMetadata::kDiscontinuity : 0) |
                     uint32_t(placement.orientation) << WireMetadata::kOrientationShift,
            .placementSource = placement.source,
            .placementTarget = placement.target};
}

Metadata fromWire(const WireMetadata& wire) {
    if (wire.durationNs < 0)
        throw violation("a frame with a negative duration");
    const Placement placement{wire.placementSource, wire.placementTarget,
                              Orientation(wire.flags >> WireMetadata::kOrientationShift & 7)};
    return {.sequence = wire.sequence,
            .timestampNs = wire.timestampNs,
            .clock = enumerator(wire.clock, Clock::Realtime),
            .placement = (wire.flags & WireMetadata::kPlaced) ? std::optional(placement) : std::nullopt,
            .durationNs = wire.durationNs,
            .keyFrame = !(wire.flags & WireMetadata::kDeltaFrame),
            .discontinuity = (wire.flags & WireMetadata::kDiscontinuity) != 0,
            .clockId = wire.clockId,
            .wallClockOffsetNs = wire.wallClockOffsetNs};
}

}  // namespace framelane::wire
