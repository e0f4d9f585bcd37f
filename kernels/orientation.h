// SPDX-License-Identifier: MIT
// The eight ways to turn and mirror a picture, in the form that loops and geometry use.
#pragma once

#include <framelane/frame.h>

#include <utility>

namespace framelane::kernels {

/// An orientation as three steps: the axes are swapped, and then each axis of the result may be reversed.
struct Turn {
    bool transposes = false;
    bool reversesX = false;
    bool reversesY = false;

    static constexpr Turn of(Orientation orientation) {
        const int quarters = int(orientation) & 3;
        const bool mirrored = (int(orientation) & 4) != 0;
        return {quarters % 2 == 1, (quarters == 1 || quarters == 2) != mirrored, quarters >= 2};
    }

    constexpr Orientation orientation() const {
        const int quarters = (reversesY ? 2 : 0) + (transposes ? 1 : 0);
        return Orientation(quarters | ((quarters == 1 || quarters == 2) != reversesX ? 4 : 0));
    }

    constexpr Turn inverse() const { return transposes ? Turn{true, reversesY, reversesX} : *this; }

    /// This turn, followed by `next`.
    constexpr Turn then(Turn next) const {
        return {transposes != next.transposes, (next.transposes ? reversesY : reversesX) != next.reversesX,
                (next.transposes ? reversesX : reversesY) != next.reversesY};
    }

    /// Where `part` of a picture of `width` by `height` lies once the picture has been turned.
    template <class Rectangle, class Number>
    constexpr Rectangle apply(Rectangle part, Number width, Number height) const {
        if (transposes) {
            part = {part.y, part.x, part.height, part.width};
            std::swap(width, height);
        }
        if (reversesX)
            part.x = width - part.x - part.width;
        if (reversesY)
            part.y = height - part.y - part.height;
        return part;
    }

    bool operator==(const Turn&) const = default;
};

}  // namespace framelane::kernels
