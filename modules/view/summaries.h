// SPDX-License-Identifier: MIT
// What the page shows of streams that have no picture.
#pragma once

#include <framelane/frame.h>

#include "picture.h"

namespace framelane::view {

/// Writes {"peaks": [...]}: each channel's largest sample, from 0 to 1.
void summariseAudio(const Frame& frame, Picture& picture);
/// Writes {"attachments": [[KEY, TEXT], ...]}. A value that is not text is given in hexadecimal.
void summariseData(const Frame& frame, Picture& picture);

}  // namespace framelane::view
