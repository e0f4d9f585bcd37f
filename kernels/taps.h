// SPDX-License-Identifier: MIT
// Which input samples make each output sample, and with what weights: scaling, cropping, chroma siting
// and fields in one table per axis.
#pragma once

#include "kernels/conversion.h"

#include <vector>

namespace framelane::kernels {

enum class Axis : uint8_t { X, Y };
/// Luma, R, G, B and alpha are on the `Luma` grid. Where nothing is subsampled, the two grids are the same.
enum class Grid : uint8_t { Luma, Chroma };

inline Grid gridOf(int component) {
    return component == 1 || component == 2 ? Grid::Chroma : Grid::Luma;
}

/// Output sample `i` is the sum over `k < count[i]` of `weight(i, k) * input[first[i] + k * step]`.
/// Outputs are numbered from the edge of the picture, and inputs from the edge of the whole frame.
/// Every input that is named exists. Weights are positive and sum to 1.
struct Taps {
    int step = 1;      ///< 2 for the vertical taps of an interlaced frame.
    int maxCount = 0;  ///< `weights` holds this many for each output, padded with zeros.
    std::vector<int> first;
    std::vector<int> count;
    std::vector<float> weights;

    int size() const { return int(first.size()); }
    float weight(int i, int k) const { return weights[size_t(i) * maxCount + k]; }
    int last(int i) const { return first[i] + (count[i] - 1) * step; }
    /// Returns true if each output `i` is simply input `first[0] + i`.
    bool copies() const;

    bool operator==(const Taps&) const = default;
};

Sampling outputSampling(const Conversion& conversion, Axis axis, Grid grid);

/// Computes the taps from the input's grid `from` to the output's grid `to`. The conversion must not turn.
Taps makeTaps(const Conversion& conversion, Axis axis, Grid from, Grid to);

}  // namespace framelane::kernels
