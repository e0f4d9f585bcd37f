// SPDX-License-Identifier: MIT
// Deinterlacing: what every back end starts from, and the rule for one missing sample.
//
// The rule looks along a column only, so it needs to know how samples are packed but not what they mean. It
// reads two frames, which hold four fields. The two in the middle each have a field before and after them.
#pragma once

#include <algorithm>
#include <cstdlib>

#include "kernels/formats.h"

namespace framelane::kernels {

/// A row is a run of elements, each of which holds `count` samples of `bits` bits, from bit `shift` on.
struct SamplePacking {
    int elementBytes = 1;
    int count = 1;
    int bits = 8;
    int shift = 0;

    int largest() const { return (1 << bits) - 1; }
};

/// Throws BadInput for a format that cannot be deinterlaced.
SamplePacking samplePacking(PixelFormat format);

/// Which of the four fields becomes a frame.
struct FieldChoice {
    int parity = 0;  ///< 0 for the top field, whose rows are the even ones.
    /// It is the second field of the earlier frame, and not the first field of the later one.
    bool ofEarlierFrame = false;
    /// If false, only the field itself is read.
    bool adaptive = true;
};

/// The samples in the column of a missing one, or the rows or vectors that hold them.
template <class T>
struct FieldColumn {
    T farAbove, above, below, farBelow;  ///< Of the field itself, three rows and one row away.
    T otherAbove, otherBelow;            ///< Of the field that is a whole frame away, one row away.
    T beforeAbove, before, beforeBelow;  ///< Of the field before: two rows up, in place, and two rows down.
    T afterAbove, after, afterBelow;     ///< The same, of the field after.

    template <class Function>
    [[gnu::always_inline]] auto map(const Function& f) const -> FieldColumn<decltype(f(above))> {
        return {f(farAbove),    f(above),  f(below),       f(farBelow),   f(otherAbove), f(otherBelow),
                f(beforeAbove), f(before), f(beforeBelow), f(afterAbove), f(after),      f(afterBelow)};
    }
};

/// The reference, which simd/deinterlace_kernels.cpp and gpu/deinterlace.inc follow bit for bit. With samples
/// of up to 12 bits, every value fits 16 signed bits.
inline int missingSample(const FieldColumn<int>& c, int largest, bool adaptive) {
    // For moving parts: a cubic through the field's own rows, plus a little of the vertical detail that only
    // the fields before and after have.
    const int near = c.above + c.below;
    int correction = 2 * (near - c.farAbove - c.farBelow);
    if (adaptive)
        correction += 2 * (c.before + c.after) - c.beforeAbove - c.beforeBelow - c.afterAbove - c.afterBelow;
    const int moving = std::clamp((near + 1 + (correction >> 4)) >> 1, 0, largest);
    if (!adaptive)
        return moving;

    // For still parts: the sample as those two fields have it. Motion allows the result to depart from that.
    const int still = (c.before + c.after + 1) >> 1;
    const int motion =
        std::max(std::abs(c.before - c.after),
                 (std::abs(c.above - c.otherAbove) + std::abs(c.below - c.otherBelow) + 1) >> 1);
    // A sample that sticks out from both its neighbours is a comb's tooth if there is motion, and a thin line
    // if there is only noise.
    const int tooth =
        std::abs(still - std::clamp(still, std::min(c.above, c.below), std::max(c.above, c.below)));
    const int freedom = (motion >> 1) + std::min(tooth, 8 * motion);
    return std::clamp(moving, still - freedom, still + freedom);
}

}  // namespace framelane::kernels
