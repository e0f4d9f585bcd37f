// SPDX-License-Identifier: MIT
// Matrix, range, depth, mean and std as one affine map between code values.
#pragma once

#include "kernels/conversion.h"

#include <array>

namespace framelane::kernels {

/// Output component `k` is `offset[k]` plus the sum of `gain[k][c] * input[c]`, clamped to `low[k]..high[k]`
/// and, unless the output is float, rounded. Components are in the format table's order, and the fourth
/// is alpha. A gain is exactly 0 where an output does not depend on an input, or either does not exist.
/// So alpha is opaque when the input has none, and no chroma depends on an input's luma.
struct ColourMap {
    std::array<std::array<double, 4>, 4> gain{};
    std::array<double, 4> offset{};
    std::array<double, 4> low{};
    std::array<double, 4> high{};
    std::array<double, 4> bars{};  ///< The output's value outside the picture, already rounded.

    /// Returns true if some output component depends on an input component other than its own.
    bool mixes() const;
};

/// The output's matrix. Grey carries none, yet making it from colour needs one.
Matrix outputMatrix(const Conversion& conversion);

/// This leaves out the conversion's colour transform, which parts.h has the maps around.
ColourMap makeColourMap(const Conversion& conversion);

}  // namespace framelane::kernels
