// SPDX-License-Identifier: MIT
// The loops that level a Bayer mosaic and interpolate it. They keep even and odd pixels in separate vectors,
// so that every lane of a vector is the same colour.
#if defined(FRAMELANE_SIMD_DEMOSAIC_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FRAMELANE_SIMD_DEMOSAIC_INL_H
#undef FRAMELANE_SIMD_DEMOSAIC_INL_H
#else
#define FRAMELANE_SIMD_DEMOSAIC_INL_H
#endif

#include "kernels/cpu/simd/format_kernels.h"
#include "kernels/cpu/simd/packers-inl.h"
#include "kernels/cpu/simd/writers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace framelane::kernels::cpu::HWY_NAMESPACE {

// read() gives the code values of the even and of the odd pixels among 2 * kLanes, from pixel `x` on.

struct MosaicBytes {
    static HWY_INLINE Two read(const uint8_t* row, size_t x) {
        const V pairs = load(row + x);
        return {hn::And(pairs, splat(0xFF)), hn::ShiftRight<8>(pairs)};
    }
};

struct MosaicWords {
    static HWY_INLINE Two read(const uint8_t* row, size_t x) {
        return unzip({load(row + 2 * x), load(row + 2 * x + kVectorBytes)});
    }
};

/// A shuffle puts a pixel's top byte above the byte of its group's low bits, and a multiplication moves its
/// own low bits to the top of that byte.
struct alignas(kVectorBytes) MipiPattern {
    std::array<uint8_t, kVectorBytes> order{};
    std::array<uint16_t, kLanes> factor{};
};

constexpr MipiPattern mipiPattern(size_t lowBits) {
    const size_t pixels = 8 / lowBits;
    MipiPattern pattern;
    for (size_t lane = 0; lane < kLanes; ++lane) {
        const size_t x = lane % kWindows.lanes;
        pattern.order[2 * lane] = uint8_t(x / pixels * (pixels + 1) + pixels);
        pattern.order[2 * lane + 1] = uint8_t(x / pixels * (pixels + 1) + x % pixels);
        pattern.factor[lane] = uint16_t(256 >> (x % pixels + 1) * lowBits);
    }
    return pattern;
}

template <int kDepth>
struct MosaicMipi {
    static constexpr MipiPattern kPattern = mipiPattern(kDepth - 8);

    static HWY_INLINE V samples(const uint8_t* groups) {
        const V words =
            pick(loadWindow(groups, groups + kBlockLanes * kDepth / 8), load(kPattern.order.data()));
        const V low = hn::And(hn::Mul(words, load(kPattern.factor.data())), splat(0xFF));
        return hn::ShiftRight<16 - kDepth>(hn::Or(hn::And(words, splat(0xFF00)), low));
    }
    static HWY_INLINE Two read(const uint8_t* row, size_t x) {
        const uint8_t* groups = row + x / 8 * kDepth;
        return unzip({samples(groups), samples(groups + kLanes * kDepth / 8)});
    }
};

struct Leveller {
    V largest;
    V black;
    V white;
    V bias;
    V whole;
    V fraction;
    V limit;

    HWY_INLINE Leveller(const MosaicLevels& levels, const MosaicGain& gain)
        : largest(splat(levels.largest)),
          black(splat(levels.black)),
          white(splat(levels.white)),
          bias(splat(levels.bias)),
          whole(splat(gain.whole)),
          fraction(splat(gain.fraction)),
          limit(splat(gain.limit)) {}

    HWY_INLINE V apply(V codes) const {
        const V lit = hn::SaturatedSub(hn::Min(codes, largest), black);
        const V scaled = hn::Add(hn::Mul(lit, whole), hn::MulHigh(lit, fraction));
        return hn::Add(hn::IfThenElse(hn::Gt(lit, limit), white, scaled), bias);
    }
};

template <class Reader>
void levelMosaic(const LevelJob& shared, Lookahead& lookahead) {
    const LevelJob job = shared;
    const Leveller even(*job.levels, job.levels->gains[0]);
    const Leveller odd(*job.levels, job.levels->gains[1]);
    Lookahead::Pace pace(lookahead);
    for (size_t x = 0; x < size_t(job.count); x += 2 * kLanes) {
        const Two codes = Reader::read(job.row, x);
        store(job.halves[0] + x / 2, even.apply(codes.a));
        store(job.halves[1] + x / 2, odd.apply(codes.b));
        pace.spend(6);
    }
}

/// Each component, at the even pixels and at the odd ones.
struct Demosaiced {
    Two own;
    Two green;
    Two other;
};

HWY_INLINE V meanOf(const std::array<const int16_t*, 2>& rows, ptrdiff_t i) {
    return hn::AverageRound(load(rows[0] + i), load(rows[1] + i));
}

/// Bilinear interpolation of the pairs of pixels from pair `i` on.
template <bool kOwnIsEven>
HWY_INLINE Demosaiced demosaicPairs(const MosaicRows& rows, ptrdiff_t i) {
    // A pixel has one neighbour in its own pair. This leads from a green pixel's pair to that of the other.
    constexpr ptrdiff_t kSide = kOwnIsEven ? 1 : -1;
    const V own = load(rows.own + i);
    const V green = load(rows.green + i);
    const V ownAtGreen = hn::AverageRound(own, load(rows.own + i + kSide));
    const V greenAtOwn =
        hn::AverageRound(hn::AverageRound(green, load(rows.green + i - kSide)), meanOf(rows.greenBeside, i));
    const V otherAtGreen = meanOf(rows.other, i);
    const V otherAtOwn = hn::AverageRound(otherAtGreen, meanOf(rows.other, i - kSide));
    if constexpr (kOwnIsEven)
        return {{own, ownAtGreen}, {greenAtOwn, green}, {otherAtOwn, otherAtGreen}};
    return {{ownAtGreen, own}, {green, greenAtOwn}, {otherAtGreen, otherAtOwn}};
}

/// Until the last tap, a line keeps each step's even pixels before its odd ones.
HWY_INLINE void addToLine(const DemosaicJob& job, int16_t* line, Two v) {
    Two sum{flipSign(v.a), flipSign(v.b)};
    if (job.taps > 1) {
        // Each product is rounded down, by a half on average.
        const V start = splat(0x8000 + job.taps / 2);
        const V weight = splat32(job.weight);
        sum = job.tap == 0 ? Two{start, start} : Two{load(line), load(line + kLanes)};
        sum = {hn::Add(sum.a, hn::MulHigh(v.a, weight)), hn::Add(sum.b, hn::MulHigh(v.b, weight))};
    }
    if (job.tap + 1 == job.taps)
        sum = zip(sum.a, sum.b);
    put(reinterpret_cast<uint8_t*>(line), false, sum.a, sum.b);
}

/// One row of an RGB to YUV matrix. It takes and gives unsigned samples.
struct MosaicMatrix {
    V own;
    V green;
    V other;
    V offset;

    HWY_INLINE MosaicMatrix(const RgbWeights& row, bool ownIsRed)
        : own(splat(row.gain[ownIsRed ? 0 : 2])),
          green(splat(row.gain[1])),
          other(splat(row.gain[ownIsRed ? 2 : 0])),
          offset(splat(row.offset >> 15)) {}

    HWY_INLINE V apply(V ownSamples, V greenSamples, V otherSamples) const {
        const V rest =
            hn::Add(hn::Add(scale(flipSign(ownSamples), own), scale(flipSign(otherSamples), other)), offset);
        return flipSign(addSigned(scale(flipSign(greenSamples), green), rest));
    }
    HWY_INLINE Two apply(const Demosaiced& v) const {
        return {apply(v.own.a, v.green.a, v.other.a), apply(v.own.b, v.green.b, v.other.b)};
    }
};

template <int kOutputs, bool kOwnIsEven>
void demosaicToLinesOf(const DemosaicJob& shared, Lookahead& lookahead) {
    const DemosaicJob job = shared;
    const MosaicMatrix first(job.matrix[0], job.ownIsRed);
    const MosaicMatrix second(job.matrix[1], job.ownIsRed);
    int16_t* const own = job.ownIsRed ? job.lines[0] : job.lines[2];
    int16_t* const other = job.ownIsRed ? job.lines[2] : job.lines[0];
    Lookahead::Pace pace(lookahead);
    for (ptrdiff_t x = 0; x < job.count; x += 2 * kLanes) {
        const Demosaiced pixels = demosaicPairs<kOwnIsEven>(job.rows, x / 2);
        if constexpr (kOutputs == 0) {
            addToLine(job, own + x, pixels.own);
            addToLine(job, job.lines[1] + x, pixels.green);
            addToLine(job, other + x, pixels.other);
        } else {
            addToLine(job, job.lines[0] + x, first.apply(pixels));
            if constexpr (kOutputs == 2)
                addToLine(job, job.lines[1] + x, second.apply(pixels));
        }
        pace.spend(12);
    }
}

template <int kOutputs>
void demosaicToLines(const DemosaicJob& job, Lookahead& lookahead) {
    (job.rows.ownIsEven ? demosaicToLinesOf<kOutputs, true> : demosaicToLinesOf<kOutputs, false>)(job,
                                                                                                  lookahead);
}

/// The top bytes of even and odd pixels, in the pixels' order.
HWY_INLINE V topBytes(Two v) {
    return hn::Or(hn::ShiftRight<8>(v.a), hn::And(v.b, splat(0xFF00)));
}

template <size_t kPixelBytes, bool kOwnIsEven>
void demosaicToPixelsOf(const DemosaicRowJob& shared) {
    const DemosaicRowJob job = shared;
    // An input row has at most two bytes for each pixel.
    const size_t fetchStep = job.laterBytes * 2 * kLanes / job.count;
    const uint8_t* later = job.later;
    for (ptrdiff_t x = 0; x < job.count; x += 2 * kLanes, later += fetchStep) {
        __builtin_prefetch(later);
        if constexpr (kVectorBytes == 64)
            __builtin_prefetch(later + fetchStep / 2);
        const Demosaiced pixels = demosaicPairs<kOwnIsEven>(job.rows, x / 2);
        const V own = topBytes(pixels.own);
        const V other = topBytes(pixels.other);
        const V first = job.ownComesFirst ? own : other;
        const V third = job.ownComesFirst ? other : own;
        uint8_t* to = job.output + kPixelBytes * x;
        if constexpr (kPixelBytes == 3)
            putInterleaved<U8>(to, job.stream, first, topBytes(pixels.green), third);
        else
            putInterleaved<U8>(to, job.stream, first, topBytes(pixels.green), third, splat(0xFFFF));
    }
}

template <size_t kPixelBytes>
void demosaicToPixels(const DemosaicRowJob& job) {
    (job.rows.ownIsEven ? demosaicToPixelsOf<kPixelBytes, true>
                        : demosaicToPixelsOf<kPixelBytes, false>)(job);
}

}  // namespace framelane::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
