// SPDX-License-Identifier: MIT
#include <framelane/packing.h>

#include "kernels/formats.h"

namespace framelane {
namespace {

/// v210 is the sequence Cb Y Cr Y, three samples to a 32-bit word. The table has its groups of 48 pixels.
PlanePacking v210Packing() {
    PlanePacking plane{.groupPixels = 6, .groupBytes = 16};
    for (int position = 0; position < 12; ++position)
        plane.fields.push_back({.component = position % 2 == 1 ? 0 : 1 + position / 2 % 2,
                                .pixel = position % 2 == 1 ? position / 2 : position / 4 * 2,
                                .firstBit = position / 3 * 32 + position % 3 * 10,
                                .bits = 10});
    return plane;
}

}  // namespace

std::optional<PixelPacking> pixelPackingOf(PixelFormat format) {
    const kernels::FormatInfo info = kernels::formatInfo(format);
    if (info.model == kernels::Model::Opaque || info.isFloat || info.isMosaic())
        return std::nullopt;
    PixelPacking packing{.model = info.model == kernels::Model::Yuv   ? PixelPacking::Model::Yuv
                                  : info.model == kernels::Model::Rgb ? PixelPacking::Model::Rgb
                                                                      : PixelPacking::Model::Gray,
                         .depth = info.depth,
                         .chromaWidth = 1 << info.chromaShiftX};
    if (format == PixelFormat::V210) {
        packing.planes.push_back(v210Packing());
        return packing;
    }
    for (const kernels::PlaneInfo& plane : std::span(info.planes).first(size_t(info.planeCount)))
        packing.planes.push_back({plane.groupPixels, plane.groupBytes, 1 << plane.rowShift});
    for (int component = 0; component < info.componentCount; ++component) {
        const kernels::ComponentInfo& place = info.components[component];
        PlanePacking& plane = packing.planes[place.plane];
        const int covered = component == 1 || component == 2 ? packing.chromaWidth : 1;
        for (int pixel = 0; pixel < plane.groupPixels; pixel += covered)
            plane.fields.push_back({.component = component,
                                    .pixel = pixel,
                                    .firstBit = 8 * (place.offset + pixel / covered * place.step) +
                                                place.firstBit + info.padBits,
                                    .bits = place.bits != 0 ? place.bits : info.depth});
    }
    return packing;
}

}  // namespace framelane
