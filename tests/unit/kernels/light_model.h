// SPDX-License-Identifier: MIT
// The model's colour transform, as the standards write it. It takes the primaries' matrix and luminances from
// the plan; zimg checks those.
#pragma once

#include "kernels/colour_transform.h"

namespace framelane::model {

std::array<double, 3> transformed(const kernels::ColourTransform& transform, std::array<double, 3> rgb);

}  // namespace framelane::model
