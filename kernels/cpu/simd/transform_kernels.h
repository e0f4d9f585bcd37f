// SPDX-License-Identifier: MIT
// The loops that turn pictures and transform colours. Unlike those of kernels.h they exist without SIMD too.
#pragma once

#include "kernels/colour_transform.h"
#include "kernels/cpu/simd/kernels.h"

namespace framelane::kernels::cpu {

/// Moves a rectangle of one plane, and touches no byte outside it. A negative stride goes up the picture.
struct TurnJob {
    const uint8_t* from;
    ptrdiff_t fromStride;
    uint8_t* to;
    ptrdiff_t toStride;
    int width;  ///< Of the input, in elements.
    int height;
    bool stream;  ///< Whole cache lines of the output may go around the caches.
};
using TurnLoop = void (*)(const TurnJob&);

/// An element is the bytes that move together: a sample, a pair of them, or a pixel.
inline constexpr size_t kLargestElement = 12;
/// By the element's size. Null for a size that no format has.
using TurnLoops = std::array<TurnLoop, kLargestElement + 1>;

/// The most floats in a vector.
inline constexpr int kWidestFloats = 16;

/// Transforms a row of floats in place, and maps the result to up to three lines of output. Every line is
/// overrun to the end of a vector.
struct ColourJob {
    const ColourTransform* transform;
    std::array<float*, 3> rgb;
    std::span<const FloatMap> maps;
    std::array<float*, 3> output;
    int count;
};

/// Writes exactly one row of a plane from lines of code values, where each element of the row is a
/// little-endian word of their bits. It needs at least kWidestFloats elements.
struct PackJob {
    struct Sample {
        const float* line;
        int shift;
    };
    std::span<const Sample> samples;
    uint32_t ones;  ///< Bits that are set in every element.
    uint8_t* row;
    int count;
};

struct TransformKernels {
    TurnLoops transpose;
    TurnLoops mirror;
    void (*transformColours)(const ColourJob&);
    /// For elements of one to four bytes.
    std::array<void (*)(PackJob), 4> pack;
};

/// For the instruction set of `kernels`, or for any processor if that is null.
const TransformKernels& transformKernels(const Kernels* kernels);

}  // namespace framelane::kernels::cpu
