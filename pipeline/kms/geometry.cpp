// SPDX-License-Identifier: MIT
#include "kms/geometry.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "frame/layout.h"
#include "kernels/formats.h"

namespace framelane::kms {
namespace {

Projection centredIn(const drmModeModeInfo& mode, int width, int height) {
    return {mode, {(mode.hdisplay - width) / 2, (mode.vdisplay - height) / 2, width, height}};
}

Projection scaledToFit(const drmModeModeInfo& mode, const VideoFormat& format) {
    const Fraction aspect =
        format.pixelAspect.num && format.pixelAspect.den ? format.pixelAspect : Fraction{1, 1};
    const double width = double(format.width) * aspect.num / aspect.den;
    const double scale = std::min(mode.hdisplay / width, double(mode.vdisplay) / format.height);
    return centredIn(mode, std::max(1, int(std::lround(width * scale))),
                     std::max(1, int(std::lround(format.height * scale))));
}

bool modeHolds(const drmModeModeInfo& mode, const VideoFormat& format) {
    return mode.hdisplay >= format.width && mode.vdisplay >= format.height;
}

Canvas borderedCanvas(const drmModeModeInfo& mode, const VideoFormat& format,
                      const BufferRequirements& requirements) {
    Canvas canvas{.format = format};
    canvas.format.width = mode.hdisplay;
    canvas.format.height = mode.vdisplay;
    canvas.format.pixelAspect = {1, 1};
    canvas.layout =
        alignedLayout(canvas.format, std::lcm(requirements.pitchAlignment, requirements.planeAlignment), 1);

    const size_t pixelBytes = kernels::formatInfo(format.pixels).rowBytes(0, 1);
    const size_t step = std::lcm(pixelBytes, requirements.planeAlignment);
    const Rect place = centredIn(mode, format.width, format.height).target;
    canvas.picture = canvas.layout;
    PlaneLayout& plane = canvas.picture.planes[0];
    plane.offset = place.y * plane.stride + place.x * pixelBytes / step * step;
    plane.length = (format.height - 1) * plane.stride + format.width * pixelBytes;
    return canvas;
}

}  // namespace

std::vector<Projection> projections(std::span<const drmModeModeInfo> modes, const VideoFormat& format) {
    std::vector<Projection> list{scaledToFit(modes.front(), format)};
    for (const drmModeModeInfo& mode : modes)
        if (mode.hdisplay == format.width && mode.vdisplay == format.height &&
            !(mode.flags & DRM_MODE_FLAG_INTERLACE))
            list.push_back(centredIn(mode, format.width, format.height));
    // Among those modes, prefer one that shows every frame for the same time.
    const long rate = format.rate.den ? std::lround(double(format.rate.num) / format.rate.den) : 0;
    std::stable_partition(list.begin() + 1, list.end(), [&](const Projection& projection) {
        return rate > 0 && projection.mode.vrefresh % rate == 0;
    });
    if (modeHolds(modes.front(), format))
        list.push_back(centredIn(modes.front(), format.width, format.height));
    return list;
}

std::vector<Canvas> canvases(std::span<const drmModeModeInfo> modes, const VideoFormat& format,
                             const BufferRequirements& requirements) {
    const Layout plain = alignedLayout(format, requirements.pitchAlignment, requirements.planeAlignment);
    std::vector<Canvas> list{{format, plain, plain}};
    if (kernels::formatInfo(format.pixels).model != kernels::Model::Rgb)
        return list;
    // The smallest mode has the narrowest border, and the monitor enlarges it.
    std::vector<drmModeModeInfo> bySize(modes.begin(), modes.end());
    std::ranges::stable_sort(bySize, {},
                             [](const auto& mode) { return int64_t{mode.hdisplay} * mode.vdisplay; });
    for (const drmModeModeInfo& mode : bySize)
        if (modeHolds(mode, format) &&
            (mode.hdisplay != list.back().format.width || mode.vdisplay != list.back().format.height))
            list.push_back(borderedCanvas(mode, format, requirements));
    return list;
}

}  // namespace framelane::kms
