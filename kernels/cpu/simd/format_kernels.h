// SPDX-License-Identifier: MIT
// The SIMD loops for Bayer mosaics, for RGB that is not a byte to a sample, for a matrix alone, and for the
// outputs that are packed from a staged row. They follow the rules of kernels.h, and are compiled apart from
// its loops.
#pragma once

#include "kernels/cpu/simd/kernels.h"

namespace framelane::kernels::cpu {

/// Packed RGB, by the number of 16-bit words in a pixel. Loops take its samples from the low bits up.
enum class WordPixel : uint8_t { Rgb565, Rgb10, Rgb48, Rgba64 };
inline constexpr size_t kWordPixels = 4;

enum class MosaicPacking : uint8_t { Bytes, Words, Mipi10, Mipi12 };
inline constexpr size_t kMosaicPackings = 4;

/// One colour's gain, from a sample above black to the top of a lane.
struct MosaicGain {
    uint16_t whole = 0;
    uint16_t fraction = 0;  ///< Out of 65536.
    uint16_t limit = 0;     ///< A larger sample gives white.
};

struct MosaicLevels {
    uint16_t largest = 0;  ///< A larger word is read as this.
    uint16_t black = 0;
    uint16_t white = 0;                 ///< In the result.
    uint16_t bias = 0;                  ///< Added to every result.
    std::array<MosaicGain, 2> gains{};  ///< For even pixels, and for odd ones.
};

/// Applies the levels to a row of a mosaic, and sets its even pixels apart from its odd ones. Unlike a
/// line's, the results are unsigned.
struct LevelJob {
    const uint8_t* row;
    const MosaicLevels* levels;
    std::array<int16_t*, 2> halves;
    int count;  ///< Pixels.
};
using LevelLoop = void (*)(const LevelJob&, Lookahead&);

/// A row of a mosaic has green and one more colour, its *own*. The rows beside it have the *other* colour.
/// These are their levelled halves, each with a sample before the first and one after the last.
struct MosaicRows {
    const int16_t* own;
    const int16_t* green;
    std::array<const int16_t*, 2> greenBeside;  ///< Above and below the own colour.
    std::array<const int16_t*, 2> other;        ///< Above and below green.
    bool ownIsEven;
};

/// Demosaics one of the rows that are filtered down into lines.
struct DemosaicJob {
    MosaicRows rows;
    bool ownIsRed;
    const RgbWeights* matrix;
    std::array<int16_t*, 3> lines;  ///< R, G and B, or the outputs of the matrix.
    uint32_t weight;                ///< As RowTap holds it.
    int tap;
    int taps;
    int count;
};
using DemosaicLoop = void (*)(const DemosaicJob&, Lookahead&);

/// Demosaics a row into packed 8-bit RGB. The levels' white is 0xFF00, and their bias does the rounding.
struct DemosaicRowJob {
    MosaicRows rows;
    bool ownComesFirst;  ///< In an output pixel.
    uint8_t* output;
    const uint8_t* later;  ///< The input row to prefetch.
    size_t laterBytes;
    int count;
    bool stream;
};
using DemosaicRowLoop = void (*)(const DemosaicRowJob&);

/// What the fused loops that only apply Encoding::maps read, and write. Those maps take code values, and for
/// 16 bits give the value less 0x8000.
enum class MatrixInput : uint8_t { Rgb, Gray8, Gray16 };
inline constexpr size_t kMatrixInputs = 3;
enum class MatrixOutput : uint8_t { Gray8, Gray16, Yuv444 };
inline constexpr size_t kMatrixOutputs = 3;

/// Makes `bytes` of the output from a staged row, in steps that divide 2 * kStepPixels.
using PackLoop = void (*)(const uint8_t* from, uint8_t* to, size_t bytes, bool stream);

struct FormatKernels {
    std::array<ReadLoops, kWordPixels> readPixels;
    /// Applies Encoding::maps. By whether the first three maps each take three lines rather than one of their
    /// own, and then by whether the lines hold floats. RGB565 has none, as it is packed from BGRx.
    std::array<std::array<std::array<WriteLoop, 2>, 2>, kWordPixels> writePixels;
    /// `output = offset + sum(gain[i] * input[i]) / 32768`: one row of an RGB to YUV matrix.
    MixLoop applyMatrix;
    std::array<std::array<FusedLoop, kMatrixOutputs>, kMatrixInputs> matrixAlone;

    std::array<LevelLoop, kMosaicPackings> level;
    /// By the number of rows of the matrix that it applies. With none it keeps R, G and B.
    std::array<DemosaicLoop, 3> demosaic;
    DemosaicRowLoop demosaicToRgb24;
    DemosaicRowLoop demosaicToRgb32;

    PackLoop putAlphaFirst;   ///< From 32-bit pixels that have it last.
    PackLoop packRgb565;      ///< From BGRx.
    PackLoop takeFirstBytes;  ///< Of 32-bit pixels.
    PackLoop packHalves;      ///< From 32-bit floats to 16-bit ones.
    void (*interleaveFloats)(const std::array<const uint8_t*, 3>& from, uint8_t* to, size_t bytes,
                             bool stream);
};

/// The loops of the same instruction set as `kernels`.
const FormatKernels& formatKernels(const Kernels& kernels);

}  // namespace framelane::kernels::cpu
