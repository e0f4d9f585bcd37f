// SPDX-License-Identifier: MIT
// What a filter that changes format and size can make of its input, and which of that it chooses.
#pragma once

#include <functional>

#include "caps.h"

namespace framelane::gst {

/// Plain caps, with any format, size and colorimetry of the pad template `possible`.
Owned<GstCaps> withAnyPicture(const GstCaps* plain, const GstCaps* possible);

/// What a filter would make, were downstream to take anything.
struct Preference {
    int width = 0;
    int height = 0;
    /// It adds bars or trims, for square pixels.
    bool squarePixels = false;
    Matrix matrix = Matrix::Unspecified;
    Range range = Range::Unspecified;
    /// The colour that it would give an output of this format and size. If empty, the input's light is kept.
    std::function<Colour(const VideoFormat&)> colourOf{};
};

/// Fixed caps among the plain `choices`: the format that loses the least, and a size that keeps the picture's
/// proportions on a screen.
Owned<GstCaps> fixatePicture(const GstCaps* choices, const Video& input, const Preference& preference);

/// The shape of pixels of `aspect`, on a grid whose own are `unit`. Both come from caps.
Fraction quotient(Fraction aspect, Fraction unit);

}  // namespace framelane::gst
