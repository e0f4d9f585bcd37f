// SPDX-License-Identifier: MIT
// How a conversion is cut into blocks, one for each invocation, and what each block reads.
#pragma once

#include "kernels/parts.h"

namespace framelane::compute::convert {

/// Grid 0 holds every component but subsampled chroma, which is on grid 1.
inline constexpr int kGrids = 2;
/// The largest width of a block, in pixels.
inline constexpr int kWidestBlock = 12;

/// The resampling from one grid of the input to one grid of the output.
struct Path {
    int reads = 0;                      ///< A bit for each input component that uses this path, or 0.
    std::array<kernels::Taps, 2> taps;  ///< Across, and down.
    /// Along that axis, each output is the mean of the next few inputs.
    std::array<bool, 2> boxes{};
    /// The samples of a row that each block reads, if they fill words that no other block reads. Else 0.
    int ownSamples = 0;
};

struct Blocks {
    /// Throws BadInput if an invocation would have to read more than it can, even in slices.
    explicit Blocks(const kernels::Conversion& conversion);

    int samplesAcross(int grid) const { return width >> grid * to.chromaShiftX; }
    /// 0 on a grid that the output lacks.
    int samplesDown(int grid) const { return writes[grid] == 0 ? 0 : height >> grid * to.chromaShiftY; }
    /// Both are 0 in a plane that the output lacks.
    int wordsAcross(int plane) const;
    int wordsDown(int plane) const;
    /// How many times a block reads a sample.
    int64_t reads() const;

    kernels::FormatInfo from;
    kernels::FormatInfo to;        ///< Spare bits count as a component.
    kernels::Conversion unturned;  ///< The taps are this conversion's.
    bool turns;
    /// With a colour transform, this leads to its input, but for alpha and the bars.
    kernels::ColourMap colour;
    std::array<int, kGrids> writes{};                 ///< A bit for each output component on the grid.
    std::array<Path, size_t{kGrids} * kGrids> paths;  ///< By `kGrids * from + to`.
    int width = 0;                                    ///< Of a block, in pixels.
    int height = 0;
    int across = 0;  ///< How many blocks there are.
    int down = 0;
    bool ragged = false;  ///< Some block is not wholly inside the picture.
    /// If this is not 0, a separate launch first sums each sample's input rows, in this many slices.
    int slices = 0;
};

}  // namespace framelane::compute::convert
