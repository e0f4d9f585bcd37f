// SPDX-License-Identifier: MIT
// Plans any conversion as a short list of loops over numbered lines: filter down, filter across, mix and
// write.
#pragma once

#include "kernels/cpu/codings.h"
#include "kernels/cpu/columns.h"
#include "kernels/cpu/simd/format_kernels.h"

#include <optional>

namespace framelane::kernels::cpu {

/// A position in one of a band's lines.
struct LineRef {
    int line = 0;
    int offset = 0;
    bool alternates = false;  ///< If true, odd rows use the next line.
};

struct ReadStep {
    const ReadLoops* loops;
    int plane;
    int firstLine;
    DemosaicLoop demosaic = nullptr;  ///< For a mosaic, instead of `loops`.
};

/// Filters in floats, for results that 16 bits would not keep within the tolerance. Each input row is read
/// into lines as it is, and they are added to lines of floats, which are then filtered across. gray16 needs
/// no reading.
struct FloatFilter {
    Taps down;
    FloatTable across;
    int firstSum = 0;
    bool rounds = true;  ///< If true, the result is rounded to ordinary lines.
};

/// Brings the components that share an input grid to one of the output's grids.
struct Resampling {
    RowTaps down;
    Coding coding{};
    std::array<RgbWeights, 2> matrix{};
    std::vector<ReadStep> reads{};
    int inputs = 0;  ///< Samples in a line, before and after filtering across.
    int outputs = 0;
    std::optional<ColumnTable> across{};
    std::optional<FloatFilter> floats{};  ///< Instead of `across`, and of the weights in `down`.
    int lineCount = 0;
    int firstInput = 0;
    int firstOutput = 0;
    /// A lone line is made for two rows at once, as two lines, so that they share the walk of the table.
    bool twoRows = false;
};

struct MixStep {
    MixLoop loop;
    std::array<LineRef, 3> input;
    std::array<int16_t, 3> gain;
    int16_t offset;
    int output;
    int count;
};

struct WriteStep {
    WriteLoop loop;
    std::array<LineRef, 4> lines;
    int plane;
    int count;
    FloatMap map{};
};

/// What is done for each row of one of the output's grids.
struct RowProgram {
    bool subsampled = false;  ///< It has one row for every two of the picture.
    std::vector<Resampling> resamplings;
    std::vector<MixStep> mixes;
    std::vector<WriteStep> writes;
};

struct LineSpec {
    int samples = 0;
    int16_t value = 0;  ///< What the line holds until a loop writes to it.
};

struct LinePlan {
    Setup setup;
    Encoding encoding;
    std::vector<LineSpec> lines{};
    /// Chroma comes first, since a packed writer takes it along with luma.
    std::array<RowProgram, 2> programs{};
};

/// Returns nothing if not even floats would keep the tolerance.
std::optional<LinePlan> planLines(const Setup& setup);

}  // namespace framelane::kernels::cpu
