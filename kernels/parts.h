// SPDX-License-Identifier: MIT
// The plain conversions that a turn or a colour transform is built around.
#pragma once

#include "kernels/colour.h"
#include "kernels/taps.h"

namespace framelane::kernels {

/// The same conversion without its bars, into `pixels`.
Conversion pictureAlone(const Conversion& conversion, PixelFormat pixels);

/// The picture before it is turned, in `pixels` and without bars. Moving its samples gives the picture, so
/// they lie where the turn needs them.
Conversion beforeTurning(const Conversion& conversion, PixelFormat pixels);

/// The input of the colour transform, as rgbp-f32 with a pixel for each sample of one of the output's grids.
Conversion beforeTransforming(const Conversion& conversion, Grid grid);

/// The map from the colour transform's result, which is on 0..1, to the output.
ColourMap afterTransforming(const Conversion& conversion);

}  // namespace framelane::kernels
