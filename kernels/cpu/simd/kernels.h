// SPDX-License-Identifier: MIT
// The SIMD loops of one instruction set, and the plain data that drives them.
//
// In a register a sample is 16 bits, aligned to the top: an 8-bit 255 is 0xFF00. A *line* is a row of one
// component in scratch memory, with 0x8000 subtracted so that signed multiplies can take it.
//
// Loops work in whole steps, and so overrun their input and their output by up to kSlack bytes. RowReader
// and RowWriter keep that inside memory where it does no harm.
#pragma once

#include "kernels/cpu/simd/lookahead.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace framelane::kernels::cpu {

inline constexpr size_t kSlack = 512;
/// Every step that writes a row divides this many pixels of RGB, or twice as many of YUV or grey. AVX-512's
/// steps are twice as long again.
inline constexpr int kStepPixels = 32;
/// Byte shuffles work within blocks of this size. A vector is one block, two or four.
inline constexpr int kBlockBytes = 16;
inline constexpr int kBlockLanes = 8;
/// In a shuffle, this index gives zero.
inline constexpr uint8_t kZeroByte = 0x80;

/// For two blocks. A vector of four takes it twice.
struct alignas(32) Shuffle {
    std::array<uint8_t, 32> bytes{};
};

/// How a run of luma, or of Cb Cr pairs, lies in a row. The "alternate" kinds share it with the other.
enum class Packing : uint8_t { Bytes, AlternateBytes, Words, AlternateWords, V210 };
inline constexpr size_t kPackings = 5;

/// What a reader or writer needs to know beyond its Packing.
struct Coding {
    Shuffle shuffle;      ///< Between the row's order and ours.
    Shuffle second;       ///< RGB: `shuffle` takes R and G, and this takes B and alpha.
    int shift = 0;        ///< From a word's own alignment to the top.
    uint16_t mask = 0;    ///< The significant bits, at the top.
    bool chroma = false;  ///< Pairs, not luma.
    int pixelBytes = 0;   ///< RGB.
    bool blueFirst = false;
    bool lumaFirst = false;  ///< Packed 4:2:2.
};

struct RowTap {
    const uint8_t* row;
    uint32_t weight;  ///< Out of 65536, in both halves.
};

/// One output of an RGB to YUV matrix: gains out of 32768 for R, G and B, and an offset on that scale.
struct RgbWeights {
    std::array<int16_t, 3> gain{};
    int32_t offset = 0;
};

/// Filters rows of the frame down into lines.
struct ReadJob {
    std::span<const RowTap> taps;
    const Coding* coding;
    const RgbWeights* matrix;
    std::array<int16_t*, 4> lines;
    int count;  ///< Samples in each line.
};
using ReadLoop = void (*)(const ReadJob&, Lookahead&);
/// For one tap, two, three, and any number.
using ReadLoops = std::array<ReadLoop, 4>;

/// How a vector picks samples from a row: in `count` parts, each from a window of its own.
struct Windows {
    int count;
    int lanes;  ///< That one window fills.
    int bytes;  ///< That it covers.
};

/// Filtering across shuffles each window into pairs of taps, and multiplies and adds each pair. The shapes
/// differ in how those sums become outputs.
enum class ColumnShape : uint8_t {
    TwoTaps,         ///< A pair is an output.
    FourTapsNear,    ///< Two shuffles of one window are added.
    DeepPairs,       ///< The pairs of `depth` windows are added.
    FourTapsSparse,  ///< Two pairs are an output.
    ManyTaps,        ///< Four pairs from each of `depth` windows are.
};
inline constexpr size_t kColumnShapes = 5;

/// Byte offsets: of each window in the line, and of the pattern among the patterns. A pattern is a vector of
/// indices for a shuffle, and then one of weights out of 32768.
struct ColumnStep {
    std::array<uint32_t, 2> window{};
    uint32_t pattern = 0;
};

struct ColumnJob {
    const ColumnStep* steps;
    const uint8_t* patterns;
    int depth;
    std::array<const int16_t*, 2> input;
    std::array<int16_t*, 2> output;
    int count;
};
using ColumnLoop = void (*)(const ColumnJob&, Lookahead&);

/// Adds a line, times a weight, to a line of floats.
struct AddJob {
    const int16_t* input;
    int16_t* sums;
    float weight;
    bool first;  ///< The sums start again.
    int count;
};
using AddLoop = void (*)(const AddJob&, Lookahead&);

/// Filters a line of floats across. Each output has `depth` taps, in one of two layouts:
///  - Four taps of an output to a block. There is a window for each output, and for each vector of outputs
///    `depth / 4` times four vectors of weights. The nth has each block's nth output.
///  - With AVX-512, an output to a lane. Each vector of outputs has a window for each half. It has a vector
///    of the first taps' places in their windows, and then one of weights for each tap.
struct FloatColumnJob {
    const uint32_t* windows;  ///< Byte offsets.
    const uint8_t* weights;
    int depth;
    bool halvesApart;  ///< Somewhere the two windows of a vector differ.
    const int16_t* input;
    int16_t* output;
    bool rounds;  ///< The output is an ordinary line, and not floats.
    int count;
};
using FloatColumnLoop = void (*)(const FloatColumnJob&, Lookahead&);

/// `output = input[0] + offset + sum(gain[i] * input[i]) / 32768`: a change of range or of YUV matrix.
struct MixJob {
    std::array<const int16_t*, 3> input;
    std::array<int16_t, 3> gain;
    int16_t offset;
    int16_t* output;
    int count;
};
using MixLoop = void (*)(const MixJob&, Lookahead&);

/// Gains out of 32768 from lines to 8-bit code values with 6 bits of fraction.
struct YuvToRgb {
    int16_t luma = 0;
    int16_t offset = 0;
    int16_t redCr = 0;
    int16_t greenCb = 0;
    int16_t greenCr = 0;
    int16_t blueCb = 0;
};

/// One output of the ColourMap, from lines to its own values.
struct FloatMap {
    std::array<float, 3> gain{};
    float offset = 0;
    float low = 0;
    float high = 0;
};

/// What is the same for every row that is written.
struct Encoding {
    Coding luma;  ///< Or the whole of a packed pixel.
    Coding chroma;
    YuvToRgb toRgb;
    uint32_t opaque = 0;  ///< Bits to set in each 32-bit pixel of an interleaved line.
    std::array<FloatMap, 4>
        maps{};  ///< Packed RGB above 8 bits: for each sample of a pixel, from its low bits up.
};

struct WriteJob {
    std::array<const int16_t*, 4> lines;
    uint8_t* row;
    const Encoding* encoding;
    FloatMap map;
    int count;    ///< Samples in the first line.
    bool stream;  ///< The row is aligned, and is to go around the caches.
};
using WriteLoop = void (*)(const WriteJob&, Lookahead&);

enum class LineWriter : uint8_t {
    Bytes,
    Words,
    BytePairs,
    WordPairs,
    PackedBytes,
    PackedWords,
    Rgb24,
    Rgb32,
    Rgb24FromYuv,
    Rgb32FromYuv,
    FloatsFromOne,
    FloatsFromTwo,
    FloatsFromThree,
    Gray16FromOne,
    Gray16FromThree,
    Gray16FromOneSum,  ///< These two take lines of floats.
    Gray16FromThreeSums,
};
inline constexpr size_t kLineWriters = 17;

/// The whole-pixel layouts that fused loops read and write. The YUV ones have half as much chroma across.
enum class Family : uint8_t { Packed8, Semi8, Planar8, Packed16, Semi16, Planar16, V210, Rgb24, Rgb32 };
inline constexpr size_t kFamilies = 9;

/// How a fused loop makes a row of chroma from two.
enum class Blend : uint8_t {
    None,  ///< The output row has no chroma.
    First,
    Half,
    Quarter,  ///< Of the second.
};

/// One output row of a fused loop, or two of a box loop.
struct FusedRow {
    std::array<const uint8_t*, 6> luma;  ///< Or whole pixels. Loops that shrink take more than one.
    std::array<const uint8_t*, 3> cb;    ///< Or pairs.
    std::array<const uint8_t*, 3> cr;
    Blend blend;
    std::array<uint8_t*, 3> output;
    uint8_t* secondLuma;
};

/// Each vector of RGB output is shuffled from two windows. The pattern repeats after three vectors.
struct Swizzle {
    std::array<std::array<Shuffle, 2>, 3> shuffle;
    std::array<std::array<uint8_t, 2>, 3> window{};  ///< For each block; the second is 8 bytes on.
    uint32_t opaque = 0;                             ///< Bits to set in a 32-bit pixel.
    int inputBytes = 0;
};

struct Decoding {
    Coding luma;
    Coding chroma;
    Swizzle swizzle;
};

/// The rows lie far apart, and the loop takes a short piece of each in turn. See Walk.
struct FusedJob {
    std::span<const FusedRow> rows;
    const Decoding* decoding;
    const Encoding* encoding;
    std::array<size_t, 2> ahead;  ///< How many bytes on to prefetch, in luma and in chroma.
    int width;
    bool stream;
};
using FusedLoop = void (*)(const FusedJob&);
/// By input family, then output family. Null where there is none.
using FusedLoops = std::array<std::array<FusedLoop, kFamilies>, kFamilies>;

/// One row of rgbp-f32 straight from 8-bit YUV, with at most two taps each way. The tables' windows are
/// on the frame's own rows, and each step makes a vector of floats.
struct TensorJob {
    struct Source {
        const ColumnStep* steps;
        const uint8_t* patterns;
        std::array<const uint8_t*, 2> rows;
        std::array<const uint8_t*, 2> later;  ///< Rows to prefetch.
        std::array<uint16_t, 2> weights;      ///< Out of 32768.
    };
    Source luma;
    Source chroma;
    /// How far a Cr sample lies from its Cb: in each of the two rows, if it has a plane of its own.
    std::array<ptrdiff_t, 2> crOffset;
    const std::array<FloatMap, 3>* maps;  ///< From code values times 2^22.
    std::array<uint8_t*, 3> output;
    int count;
};
using TensorLoop = void (*)(const TensorJob&);

/// How fused loops keep memory busy. On Zen 3, one sequential stream leaves it idle at every page boundary.
/// Zen 5 is fastest with one stream, fetched two pages ahead. WalkTrial chooses where that is not known.
struct Walk {
    bool inStrips;
    size_t ahead;  ///< How many bytes on to prefetch, where rows follow one another.
};

struct Kernels {
    const char* name;
    int blocks;  ///< In a vector of the loops that take a Swizzle.
    Windows windows;
    /// AVX2's loops, for taps that do not fit AVX-512's windows and rows that do not suit its steps. Else
    /// null.
    const Kernels* narrower;
    Walk walk;

    std::array<ReadLoops, kPackings> readSamples;
    std::array<ReadLoops, kPackings> readPairs;
    ReadLoops readRgb;
    ReadLoops readRgbAsLuma;
    ReadLoops readRgbAsChroma;
    std::array<std::array<ColumnLoop, 2>, kColumnShapes> filterColumns;  ///< For one line, and for two.
    ReadLoop sumGray16;  ///< Into a line of floats. The taps' weights are the bits of floats too.
    AddLoop addLine;
    FloatColumnLoop filterFloats;
    MixLoop mixOne;
    MixLoop mixThree;
    std::array<WriteLoop, kLineWriters> write;

    FusedLoops sameSize;
    FusedLoops halfSize;
    FusedLoops thirdSize;
    /// By whether Cr has a plane of its own, then by the number of luma rows.
    std::array<std::array<TensorLoop, 2>, 2> tensor;

    /// From Y210, in whole groups of 48 pixels.
    void (*packV210)(const uint8_t* from, uint8_t* to, size_t bytes, bool stream);
    /// Exactly `bytes`, at any alignment, around the caches.
    void (*streamBytes)(const uint8_t* from, uint8_t* to, size_t bytes);
    /// Makes streamed bytes visible to other threads and to devices.
    void (*finishStreaming)();
};

/// Those that this processor can run, best first.
std::vector<const Kernels*> supportedKernels();

}  // namespace framelane::kernels::cpu
