// SPDX-License-Identifier: MIT
// Proof that a device's writes reach imported memory. Drivers report success when they do not: when they
// fill huge pages with the CPU, or leave the frame in a bounce buffer. So the memory is marked before its
// first use, and the first frame in it must have overwritten the marks.
#pragma once

#include <framelane/frame.h>

namespace framelane::v4l2 {

/// Writes a mark every 1,024 bytes.
void writeMarks(const Buffer& buffer);

/// Erases every remaining mark, and returns true if any was among the pixels in `written`.
bool eraseSurvivingMarks(const Frame& frame, const Rect& written);

}  // namespace framelane::v4l2
