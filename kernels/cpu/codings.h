// SPDX-License-Identifier: MIT
// Turns rows of the format table, and the colour map, into the constants that SIMD loops take.
#pragma once

#include "kernels/cpu/band.h"
#include "kernels/cpu/simd/kernels.h"
#include "kernels/taps.h"

namespace framelane::kernels::cpu {

/// Returns true if Cb and Cr share a plane.
inline bool hasPairs(const FormatInfo& info) {
    return info.model == Model::Yuv && info.planeCount < 3;
}

/// Returns true if the format is written by way of floats, as 16-bit arithmetic would not be exact enough.
inline bool isWide(const FormatInfo& info) {
    return info.depth > (info.model == Model::Rgb ? 8 : 10);
}

/// Returns how many components lie below this one in a packed RGB pixel.
int placeInPixel(const FormatInfo& info, int component);

Packing packingOf(const FormatInfo& info);
/// Returns the coding that reads luma, grey or one chroma plane, or with `pairs` reads Cb Cr pairs. With
/// `codeValues`, 8-bit samples go to the bottom of their lanes.
Coding readCoding(const FormatInfo& info, bool pairs, bool codeValues = false);
/// Reads 32-bit pixels as one line, with their bytes in the order of `to`.
Coding readPixelsCoding(const FormatInfo& from, const FormatInfo& to);
Coding readRgbCoding(const FormatInfo& info);
Swizzle makeSwizzle(const FormatInfo& from, const FormatInfo& to, int blocks);

/// The result includes the colour map, for the writers that apply it themselves.
Encoding makeEncoding(const Setup& setup);

/// One output of the colour map, for the writers of wide formats.
FloatMap floatMap(const Setup& setup, int component);
/// Returns true if the colour map changes nothing but depth.
bool keepsValues(const Setup& setup);

/// One output of the colour map, between lines: `offset + sum(gain[c] * line[c])`. Alpha's only line is the
/// first.
struct LineMap {
    std::array<double, 3> gain{};
    double offset = 0;
};
LineMap lineMap(const Setup& setup, int component);

/// Returns the weights of one output as integers that sum to exactly `one`.
std::vector<int> fixedWeights(const Taps& taps, int output, int one);

/// The rows that make each output row, with weights as RowTap holds them.
struct RowTaps {
    struct Tap {
        int row;
        uint32_t weight;
    };

    explicit RowTaps(const Taps& taps);
    std::span<const Tap> of(int y) const { return {&all[starts[y]], size_t(starts[y + 1] - starts[y])}; }

    std::vector<Tap> all;
    std::vector<int> starts;
    int maxCount;
};

}  // namespace framelane::kernels::cpu
