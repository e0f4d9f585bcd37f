// SPDX-License-Identifier: MIT
// Pictures of tensors, which `convert` makes but does not read.
#pragma once

#include <framelane/frame.h>

namespace framelane::view {

bool isFloatTensor(PixelFormat format);

/// Fills an RGB frame of the same size. 0 is black and 1 is white. A tensor that has values beyond those, as
/// a normalised one does, gets a range wide enough for all of them.
void paintTensor(const Frame& tensor, Frame& rgb);

}  // namespace framelane::view
