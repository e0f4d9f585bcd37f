// SPDX-License-Identifier: MIT
// Maps rectangles between a frame and the picture that it was made from.
#include <framelane/frame.h>

#include <algorithm>

#include "kernels/orientation.h"

namespace framelane {
namespace {

/// Where `part` of `from` lies once `from` is turned and stretched over `to`.
RectF turnedAndStretched(const RectF& part, const Rect& from, kernels::Turn turn, const Rect& to) {
    // A placement may come from another process, so it may be empty.
    const double width = std::max(from.width, 1);
    const double height = std::max(from.height, 1);
    const RectF turned =
        turn.apply(RectF{part.x - from.x, part.y - from.y, part.width, part.height}, width, height);
    const double across = turn.transposes ? height : width;
    const double down = turn.transposes ? width : height;
    return {to.x + turned.x * to.width / across, to.y + turned.y * to.height / down,
            turned.width * to.width / across, turned.height * to.height / down};
}

}  // namespace

RectF toSource(const Placement& placement, const RectF& inFrame) {
    return turnedAndStretched(inFrame, placement.target, kernels::Turn::of(placement.orientation).inverse(),
                              placement.source);
}

RectF fromSource(const Placement& placement, const RectF& inSource) {
    return turnedAndStretched(inSource, placement.source, kernels::Turn::of(placement.orientation),
                              placement.target);
}

}  // namespace framelane
