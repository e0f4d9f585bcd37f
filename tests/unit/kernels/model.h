// SPDX-License-Identifier: MIT
// The arithmetic of docs/convert.md in double precision, against which every back end is checked. It takes
// the output format and the two rectangles from the plan, and shares no other code with the library: its
// byte layouts, filter weights and colour equations are its own.
#pragma once

#include "kernels/conversion.h"

#include <string>
#include <vector>

namespace framelane::model {

/// One component's code values.
struct Component {
    int width = 0;
    int height = 0;
    std::vector<double> samples;

    double& at(int x, int y) { return samples[size_t(y) * width + x]; }
    double at(int x, int y) const { return samples[size_t(y) * width + x]; }
};

/// Y, Cb, Cr; or grey; or R, G, B and, where a pixel has room for it, alpha. A Bayer mosaic is one
/// component.
using Picture = std::vector<Component>;

/// The formats that `convert` reads and writes.
std::vector<PixelFormat> twoWayFormats();
std::vector<PixelFormat> bayerFormats();
/// The formats that it reads, with one Bayer order for each packing, and those that it writes.
std::vector<PixelFormat> inputFormats();
std::vector<PixelFormat> outputFormats();

/// Every sample is 0.
Picture blank(const VideoFormat& format);
/// Every code value is equally likely, those outside the nominal range included.
Picture noise(const VideoFormat& format, uint32_t seed);
/// Makes each sample 0 or the largest: the worst case for rounded weights, and for overflow.
Picture blackAndWhite(const VideoFormat& format, Picture picture);
/// Replaces some samples with values above the format's largest, if its words have room for them.
Picture withOverflows(const VideoFormat& format, Picture picture, uint32_t seed);

Picture unpack(const VideoFormat& format, const kernels::InputPlanes& planes);
/// Rounds each sample. Touches no byte that holds none.
void pack(const VideoFormat& format, const Picture& picture, const kernels::OutputPlanes& planes);

/// The exact result: clamped, not rounded.
Picture convert(const kernels::Conversion& conversion, Picture input);

/// In code values: 1, or 2 where scaling and a matrix combine. From a mosaic or RGB565 to 16 bits it is 3.
/// With a colour transform it is 2 code values of an 8-bit format.
double tolerance(const kernels::Conversion& conversion);

struct Difference {
    double worst = 0;  ///< In the output's code values; for floats, in 1/255 before mean and std.
    std::string where;
};
Difference compare(const kernels::Conversion& conversion, const Picture& expected, const Picture& actual);

/// Converts `input` by the model and compares. Empty if `output` is within tolerance; otherwise it
/// describes the conversion and the worst sample.
std::string mismatch(const kernels::Conversion& conversion, const kernels::InputPlanes& input,
                     const kernels::InputPlanes& output);

std::string describe(const kernels::Conversion& conversion);

}  // namespace framelane::model
