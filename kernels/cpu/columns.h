// SPDX-License-Identifier: MIT
// Lays out the taps across a line as the windows and shuffles that the column loops walk.
#pragma once

#include "kernels/cpu/scratch.h"
#include "kernels/taps.h"

#include <optional>

namespace framelane::kernels::cpu {

struct ColumnTable {
    std::array<ColumnLoop, 2> loops{};  ///< For one line, and for two.
    int depth = 1;
    std::vector<ColumnStep> steps;
    /// Each distinct pattern is stored once. Most ratios repeat soon, and their table then stays in the
    /// first-level cache.
    Scratch patterns;
};

/// Builds the cheapest kind of table that the taps fit. The line begins at input `origin`, and holds
/// `channels` samples for each input: 1 or 4.
ColumnTable makeColumnTable(const Taps& taps, int origin, int channels, const Kernels& kernels);

/// Builds a table for a TensorJob, which has at most two taps, on samples that are bytes of a row as `place`
/// says. The `reach` bytes after each sample must be in its window too. Returns nothing if they are not.
std::optional<ColumnTable> makeByteTable(const Taps& taps, int origin, ComponentInfo place, int reach,
                                         Windows windows);

/// A table for a FloatColumnJob, which reads `depth` floats from each output's first tap.
struct FloatTable {
    FloatColumnLoop loop;
    int depth;
    std::vector<uint32_t> windows;
    Scratch weights;
    bool halvesApart = false;
};
FloatTable makeFloatTable(const Taps& taps, int origin, const Kernels& kernels);

}  // namespace framelane::kernels::cpu
