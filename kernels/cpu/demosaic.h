// SPDX-License-Identifier: MIT
// Reads a Bayer mosaic as rows of RGB, by bilinear interpolation. The frame is mirrored about its edge
// pixels.
#pragma once

#include "kernels/cpu/codings.h"
#include "kernels/cpu/rows.h"

namespace framelane::kernels::cpu {

/// As accumulateSamples(), in plain C++, for row `y` of a mosaic.
void accumulateDemosaiced(const Setup& setup, int component, const InputPlanes& input, int y, int first,
                          float weight, std::span<float> sums);

/// Levels the rows of a mosaic as they are needed, and keeps the last few in cache.
class Demosaicer {
public:
    /// With `toBytes`, rows are levelled for a DemosaicRowJob. Otherwise they keep the scale of the input.
    Demosaicer(const Setup& setup, RowReader& reader, bool toBytes = false);

    /// Starts a frame.
    void start();
    /// Returns what row `y` is made from, from firstPixelRead() on.
    MosaicRows rowsAround(int y, Lookahead& lookahead);
    /// Returns true if the own colour of row `y` is red rather than blue.
    bool isRedRow(int y) const { return redRow_ == y % 2; }
    /// Does the job of a ReadLoop, with one of FormatKernels::demosaic.
    void filterDown(DemosaicLoop loop, std::span<const RowTaps::Tap> taps, const ReadJob& job,
                    Lookahead& lookahead);

private:
    using Halves = std::array<int16_t*, 2>;

    struct LevelledRow {
        int y = -1;
        std::array<Scratch, 2> halves;
    };

    Halves levelled(int y, Lookahead& lookahead);

    const Setup& setup_;
    RowReader& reader_;
    LevelLoop level_;
    std::array<MosaicLevels, 2> levels_;  // For even rows and odd ones.
    int redRow_;
    int origin_;
    int before_;  // The pixels that are levelled before the origin, and from it on.
    int count_;
    /// Subsampled chroma takes two rows, and each of them has a neighbour.
    std::array<LevelledRow, 4> rows_;
};

}  // namespace framelane::kernels::cpu
