// SPDX-License-Identifier: MIT
#include "stages/placement.h"

#include <algorithm>
#include <cmath>

#include "kernels/orientation.h"

namespace framelane::stages {
namespace {

Rect wholePicture(const VideoFormat& format) {
    return {0, 0, format.width, format.height};
}

RectF exactRect(const Rect& rect) {
    return {double(rect.x), double(rect.y), double(rect.width), double(rect.height)};
}

/// Rounds each edge to the nearest pixel, and keeps at least one pixel.
Rect roundedRect(const RectF& rect) {
    // The limit only matters for a wild placement from another process.
    const auto edge = [](double at) { return int(std::lround(std::clamp(at, -1e9, 1e9))); };
    const int x = edge(rect.x);
    const int y = edge(rect.y);
    return {x, y, std::max(edge(rect.x + rect.width) - x, 1), std::max(edge(rect.y + rect.height) - y, 1)};
}

}  // namespace

std::optional<Placement> placementAfter(const std::optional<Placement>& before, const VideoFormat& input,
                                        const VideoFormat& output, const Placement& step) {
    const Rect& source = step.source;
    const Rect whole = wholePicture(input);
    if (source == whole && step.target == whole && wholePicture(output) == whole &&
        step.orientation == Orientation::Upright)
        return before;
    if (!before)
        return step;
    const Rect& target = before->target;
    Rect kept{std::max(source.x, target.x), std::max(source.y, target.y)};
    kept.width = int(std::min<int64_t>(source.x + source.width, int64_t{target.x} + target.width) - kept.x);
    kept.height =
        int(std::min<int64_t>(source.y + source.height, int64_t{target.y} + target.height) - kept.y);
    if (kept.width <= 0 || kept.height <= 0)
        return std::nullopt;
    using kernels::Turn;
    return Placement{roundedRect(toSource(*before, exactRect(kept))),
                     roundedRect(fromSource(step, exactRect(kept))),
                     Turn::of(before->orientation).then(Turn::of(step.orientation)).orientation()};
}

void stretchPlacement(const VideoFormat& input, Frame& output) {
    std::optional<Placement>& placement = output.metadata().placement;
    placement = placementAfter(placement, input, output.format(),
                               {wholePicture(input), wholePicture(output.format())});
}

}  // namespace framelane::stages
