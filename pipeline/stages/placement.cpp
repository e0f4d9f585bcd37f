// SPDX-License-Identifier: MIT
#include "stages/placement.h"

#include <algorithm>
#include <cmath>

namespace framelane::stages {
namespace {

Rect wholePicture(const VideoFormat& format) {
    return {0, 0, format.width, format.height};
}

/// Where `part` of `from` lies once `from` is stretched over `to`.
Rect mappedRect(const Rect& part, const Rect& from, const Rect& to) {
    const auto x = [&](int at) {
        return to.x + int(std::lround(double(at - from.x) * to.width / from.width));
    };
    const auto y = [&](int at) {
        return to.y + int(std::lround(double(at - from.y) * to.height / from.height));
    };
    return {x(part.x), y(part.y), std::max(x(part.x + part.width) - x(part.x), 1),
            std::max(y(part.y + part.height) - y(part.y), 1)};
}

}  // namespace

std::optional<Placement> placementAfter(const std::optional<Placement>& before, const VideoFormat& input,
                                        const VideoFormat& output, const Placement& step) {
    const Rect& source = step.source;
    const Rect whole = wholePicture(input);
    if (source == whole && step.target == whole && wholePicture(output) == whole)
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
    return Placement{mappedRect(kept, target, before->source), mappedRect(kept, source, step.target)};
}

void stretchPlacement(const VideoFormat& input, Frame& output) {
    std::optional<Placement>& placement = output.metadata().placement;
    placement = placementAfter(placement, input, output.format(),
                               {wholePicture(input), wholePicture(output.format())});
}

}  // namespace framelane::stages
