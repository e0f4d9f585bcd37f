// SPDX-License-Identifier: MIT
// The loops that deinterlace one pair of rows.
#pragma once

#include "kernels/deinterlace.h"

namespace framelane::kernels::cpu {

/// Computes one missing row, and copies one of the field's own.
struct RowPair {
    FieldColumn<const uint8_t*> from;
    uint8_t* missing = nullptr;
    const uint8_t* keptFrom = nullptr;
    uint8_t* kept = nullptr;
    /// The rows that the next pair is the first to read.
    std::array<const uint8_t*, 4> upcoming{};
    size_t bytes = 0;
    SamplePacking packing;
    /// Non-temporal stores are used where the rows are aligned for them.
    bool streams = false;
};

using RowPairLoop = void (*)(const RowPair&);

/// The loops take no shorter rows.
inline constexpr size_t kShortestVectorRow = 64;

/// `target` is one of targets(). Returns null for "scalar".
RowPairLoop findRowPairLoop(std::string_view target, const SamplePacking& packing, bool adaptive);

}  // namespace framelane::kernels::cpu
