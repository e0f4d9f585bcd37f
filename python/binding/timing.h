// SPDX-License-Identifier: MIT
// The number, time and rate of a frame that the program made.
#pragma once

#include <framelane/frame.h>

namespace framelane::python {

/// Gives the frame those of another. Audio keeps its own length, and has `rate` if the other is not audio.
void takeTiming(Frame& frame, const Frame& like, Fraction rate);

/// Numbers and times the frames of one stream.
class Stamper {
public:
    /// Times a live frame by the clock, and any other by `rate`, which may be unknown unless it is audio's.
    void stamp(Frame& frame, uint64_t sequence, Fraction rate, bool live);

private:
    void stampAudio(Frame& frame, bool live);

    // Audio is timed by the samples since an origin, so that rounding does not add up.
    int64_t originNs_ = 0;
    uint64_t samples_ = 0;
};

}  // namespace framelane::python
