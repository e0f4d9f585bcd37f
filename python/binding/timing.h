// SPDX-License-Identifier: MIT
// The number, time and rate of a frame that the program made.
#pragma once

#include <framelane/frame.h>

namespace framelane::python {

/// Gives the frame those of another.
void takeTiming(Frame& frame, const Frame& like);

/// Times a live frame by the clock, and any other by `rate`, which may be unknown.
void stamp(Frame& frame, uint64_t sequence, Fraction rate, bool live);

}  // namespace framelane::python
