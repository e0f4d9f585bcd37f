// SPDX-License-Identifier: MIT
// The black level and white balance of a Bayer mosaic.
#pragma once

#include "kernels/conversion.h"

namespace framelane::kernels {

/// Before a mosaic is interpolated, a sample of component `c` becomes `(sample - black) * gain[c]`, clamped
/// to `0..white`. Clamping this early keeps a saturated highlight white, whatever the gains.
struct SensorLevels {
    explicit SensorLevels(const Conversion& conversion)
        : black(conversion.options.black), white((1 << formatInfo(conversion.input.pixels).depth) - 1) {
        for (int c = 0; c < 3; ++c)
            gain[c] = conversion.options.gains[c] * white / (white - black);
    }

    int black;
    int white;
    std::array<double, 3> gain{};
};

}  // namespace framelane::kernels
