// SPDX-License-Identifier: MIT
// A conversion in the terms of kernels/gpu/convert.inc: constants, values and a table.
#pragma once

#include "compute/device.h"
#include "kernels/conversion.h"

namespace framelane::compute::convert {

/// A job's buffers are three planes of input, three of output, the table, and perhaps the sums of slices.
inline constexpr int kOutputSlot = kernels::kMaxFormatPlanes;
inline constexpr int kTableSlot = 2 * kernels::kMaxFormatPlanes;
inline constexpr int kSumsSlot = kTableSlot + 1;

enum class Build : uint8_t {
    General,      ///< One program for every conversion, which reads formats and colours from the table.
    Specialised,  ///< Formats and colours are constants. Sizes and crops are still data.
};

/// Whether every plane's offset and stride are multiples of 4.
struct Alignment {
    bool input = false;
    bool output = false;
};

/// The launch that comes first in a steep shrink. It writes a row of sums for each row of its grid.
struct Summing {
    std::vector<uint32_t> values;
    Grid grid;
    size_t stride = 0;
};

struct DevicePlan {
    Source source;
    std::vector<uint32_t> values;
    std::vector<uint32_t> table;  ///< The same for every alignment.
    Grid grid;
    std::optional<Summing> summing;
};

/// Throws BadInput for a conversion that a GPU cannot do.
DevicePlan makeDevicePlan(const kernels::Conversion& conversion, Build build, Alignment alignment);

}  // namespace framelane::compute::convert
