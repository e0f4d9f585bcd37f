// SPDX-License-Identifier: MIT
// A ColourTransform on rows of floats. Each step is a short loop over a piece of the row that stays in cache.
// kernels/gpu/convert_colour.inc has the same steps for GPUs.
#if defined(FRAMELANE_SIMD_COLOURS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FRAMELANE_SIMD_COLOURS_INL_H
#undef FRAMELANE_SIMD_COLOURS_INL_H
#else
#define FRAMELANE_SIMD_COLOURS_INL_H
#endif

#include "kernels/cpu/simd/transform_kernels.h"
#include "kernels/polynomial.h"

#include <hwy/highway.h>

#include <cmath>
#include <cstring>
#include <numbers>

HWY_BEFORE_NAMESPACE();
namespace framelane::kernels::cpu::HWY_NAMESPACE::colours {

namespace hn = hwy::HWY_NAMESPACE;

using Reals = hn::CappedTag<float, kWidestFloats>;
using Integers = hn::RebindToSigned<Reals>;
using R = hn::Vec<Reals>;

inline constexpr int kStep = hn::MaxLanes(Reals());
inline constexpr int kPiece = 256;

struct Piece {
    std::array<float*, 3> rgb;
    int count;

    HWY_INLINE R get(int c, int x) const { return hn::LoadU(Reals(), rgb[c] + x); }
    HWY_INLINE void set(int c, int x, R value) const { hn::StoreU(value, Reals(), rgb[c] + x); }
};

HWY_INLINE R all(float value) {
    return hn::Set(Reals(), value);
}
HWY_INLINE R affine(R x, float gain, float offset) {
    return hn::MulAdd(x, all(gain), all(offset));
}
HWY_INLINE R within(R x, float low, float high) {
    return hn::Min(hn::Max(x, all(low)), all(high));
}
/// `x` must fit. On x86, Highway's conversion checks that in four more steps.
HWY_INLINE hn::Vec<Integers> truncated(R x) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4
    using Lanes = int32_t __attribute__((vector_size(sizeof(x.raw))));
    using Raw = decltype(hn::Vec<Integers>::raw);
    return hn::Vec<Integers>{Raw(__builtin_convertvector(x.raw, Lanes))};
#else
    return hn::ConvertTo(Integers(), x);
#endif
}
HWY_INLINE R weighted(const Triple& weights, R r, R g, R b, float offset = 0) {
    return hn::MulAdd(r, all(weights[0]), hn::MulAdd(g, all(weights[1]), affine(b, weights[2], offset)));
}

template <size_t kCount>
HWY_INLINE R polynomial(R x, const std::array<float, kCount>& coefficients) {
    R sum = all(coefficients[0]);
#pragma GCC unroll 8
    for (size_t i = 1; i < kCount; ++i)
        sum = hn::MulAdd(sum, x, all(coefficients[i]));
    return sum;
}

// Minimax polynomials. The fine ones, for PQ's steep curve, are within 3e-7, and the others within 2e-5.
template <bool kFine = false>
HWY_INLINE R logBase2(R x) {
    constexpr std::array kCoarse{0.252651452F, -0.394574184F, 0.48668739F, -0.720241855F, 1.44257797F};
    constexpr std::array kExact{0.170627901F, -0.272696387F, 0.297263852F, -0.358962025F,
                                0.480464958F, -0.721375868F, 1.44269973F};
    constexpr int32_t kRootOfHalf = 0x3F3504F3;
    const auto bits = hn::BitCast(Integers(), hn::Max(x, all(1e-30F)));
    const auto exponent = hn::ShiftRight<23>(hn::Sub(bits, hn::Set(Integers(), kRootOfHalf)));
    const R t = hn::Sub(hn::BitCast(Reals(), hn::Sub(bits, hn::ShiftLeft<23>(exponent))), all(1));
    return hn::MulAdd(t, kFine ? polynomial(t, kExact) : polynomial(t, kCoarse),
                      hn::ConvertTo(Reals(), exponent));
}

template <bool kFine = false>
HWY_INLINE R twoToThe(R x) {
    constexpr std::array kCoarse{0.00958284415F, 0.0559064392F, 0.240240989F, 0.693124191F, 1.0F};
    constexpr std::array kExact{0.00132647141F, 0.00967151354F, 0.0555073379F,
                                0.240222421F,   0.693146978F,   1.0F};
    // Adding this rounds to an integer, and leaves that integer in the low bits.
    constexpr float kRounder = 0x1.8p23F;
    // The limit keeps later products from being denormal, which is slow.
    x = hn::Max(x, all(-60));
    const R whole = hn::Add(x, all(kRounder));
    const R t = hn::Sub(x, hn::Sub(whole, all(kRounder)));
    const R power = kFine ? polynomial(t, kExact) : polynomial(t, kCoarse);
    return hn::BitCast(
        Reals(), hn::Add(hn::BitCast(Integers(), power), hn::ShiftLeft<23>(hn::BitCast(Integers(), whole))));
}

// A negative `x` counts as zero.
template <bool kFine = false>
HWY_INLINE R raised(R x, float exponent) {
    return twoToThe<kFine>(hn::Mul(logBase2<kFine>(x), all(exponent)));
}

// HLG's curves lead to and from the scene's light, and the others the display's.
template <Transfer kTransfer>
HWY_INLINE R toLight(R v) {
    if constexpr (kTransfer == Transfer::Bt709) {
        return raised(v, 2.4F);
    } else if constexpr (kTransfer == Transfer::Srgb) {
        return hn::IfThenElse(hn::Le(v, all(0.04045F)), hn::Mul(v, all(1 / 12.92F)),
                              raised(affine(v, 1 / 1.055F, 0.055F / 1.055F), 2.4F));
    } else if constexpr (kTransfer == Transfer::Pq) {
        const R p = raised<true>(v, 1 / kPqM2);
        return hn::Mul(all(kPqPeak),
                       raised(hn::Div(hn::Sub(p, all(kPqC1)), affine(p, -kPqC3, kPqC2)), 1 / kPqM1));
    } else {
        constexpr float kRate = std::numbers::log2e_v<float> / kHlgA;
        return hn::IfThenElse(hn::Le(v, all(0.5F)), hn::Mul(hn::Mul(v, v), all(1 / 3.0F)),
                              affine(twoToThe(affine(v, kRate, -kRate * kHlgC)), 1 / 12.0F, kHlgB / 12));
    }
}

template <Transfer kTransfer>
HWY_INLINE R fromLight(R light) {
    if constexpr (kTransfer == Transfer::Bt709) {
        return raised(light, 1 / 2.4F);
    } else if constexpr (kTransfer == Transfer::Srgb) {
        return hn::IfThenElse(hn::Le(light, all(0.0031308F)), hn::Mul(light, all(12.92F)),
                              affine(raised(light, 1 / 2.4F), 1.055F, -0.055F));
    } else if constexpr (kTransfer == Transfer::Pq) {
        const R y = raised(hn::Mul(light, all(1 / kPqPeak)), kPqM1);
        return raised<true>(hn::Div(affine(y, kPqC2, kPqC1), affine(y, kPqC3, 1)), kPqM2);
    } else {
        return hn::IfThenElse(
            hn::Le(light, all(1 / 12.0F)), hn::Sqrt(hn::Mul(light, all(3))),
            affine(logBase2(affine(light, 12, -kHlgB)), kHlgA * std::numbers::ln2_v<float>, kHlgC));
    }
}

// What a curve takes. For most signals, approximating the root of the light keeps the shadows exact. sRGB
// begins with a straight line, whose root no cubic follows.
enum class Argument { Light, Signal, SignalOfRoot };

template <R (*kCurve)(R)>
struct Formula {
    HWY_INLINE R operator()(R x) const { return kCurve(x); }
};

#if HWY_TARGET == HWY_AVX3_DL
// AVX-512 looks up 32 floats in one instruction, so 32 cubics stand in for a curve at a fraction of its cost.
// They are fitted to the curve's own values, once. A signal's segments are of equal width. Light has a
// segment for each stop below 2^kTopStop.
template <R (*kCurve)(R), Argument kArgument, int kTopStop>
class Curve {
public:
    HWY_INLINE Curve() {
        static const Cubics kCubics = fit();
        for (int i = 0; i < 4; ++i)
            terms_[i] = {hn::LoadU(Reals(), kCubics[i].data()),
                         hn::LoadU(Reals(), kCubics[i].data() + kStep)};
    }

    HWY_INLINE R operator()(R x) const {
        if constexpr (kOfSignal) {
            const R at = hn::Min(hn::Mul(x, all(kSegments)), all(kSegments - 0x1p-19F));
            const auto segment = truncated(at);
            const R value = cubic(segment, hn::Sub(at, hn::ConvertTo(Reals(), segment)));
            return kFitsRoot ? hn::Mul(value, value) : value;
        } else {
            const auto bits = hn::BitCast(Integers(), within(x, kLowest, kLowest * 0x1.fffffep31F));
            const auto mantissa =
                hn::Or(hn::And(bits, hn::Set(Integers(), 0x7FFFFF)), hn::Set(Integers(), 0x3F800000));
            return cubic(hn::ShiftRight<23>(bits), hn::BitCast(Reals(), mantissa));
        }
    }

private:
    static constexpr bool kOfSignal = kArgument != Argument::Light;
    static constexpr bool kFitsRoot = kArgument == Argument::SignalOfRoot;
    static constexpr int kSegments = 32;
    static constexpr float kLowest = float(1 << kTopStop) * 0x1p-32F;
    using Cubics = std::array<std::array<float, kSegments>, 4>;

    // The index is taken modulo 32.
    HWY_INLINE R cubic(hn::Vec<Integers> segment, R t) const {
        R sum{_mm512_permutex2var_ps(terms_[3][0].raw, segment.raw, terms_[3][1].raw)};
#pragma GCC unroll 3
        for (int i = 2; i >= 0; --i)
            sum = hn::MulAdd(sum, t,
                             R{_mm512_permutex2var_ps(terms_[i][0].raw, segment.raw, terms_[i][1].raw)});
        return sum;
    }

    static Cubics fit() {
        Cubics cubics{};
        for (int segment = 0; segment < kSegments; ++segment) {
            std::array<double, 4> at{0, 0.25, 0.75, 1};
            std::array<double, 4> values{};
            for (int i = 0; i < 4; ++i) {
                at[i] += kOfSignal ? 0 : 1;
                const double x =
                    kOfSignal ? (segment + at[i]) / kSegments : std::ldexp(at[i] * kLowest, segment);
                // Black is in the lowest stop, and stays black.
                const double value = hn::GetLane(kCurve(all(!kOfSignal && segment == 0 ? 0 : float(x))));
                values[i] = kFitsRoot ? std::sqrt(value) : value;
            }
            const std::array<double, 4> terms = polynomialThrough(at, values);
            for (int i = 0; i < 4; ++i)
                cubics[i][kOfSignal ? segment : (segment + kTopStop + 127) % kSegments] = float(terms[i]);
        }
        return cubics;
    }

    std::array<std::array<R, 2>, 4> terms_;
};
#else
template <R (*kCurve)(R), Argument kArgument, int kTopStop>
using Curve = Formula<kCurve>;
#endif

template <Transfer kTransfer, bool kToLight>
void applyCurve(const Piece piece) {
    constexpr Argument kSignal = kTransfer == Transfer::Srgb ? Argument::Signal : Argument::SignalOfRoot;
    const Curve<kToLight ? toLight<kTransfer> : fromLight<kTransfer>, kToLight ? kSignal : Argument::Light,
                kTransfer == Transfer::Pq ? 6 : 0>
        curve{};
    for (int x = 0; x < piece.count; x += kStep) {
        std::array<R, 3> rgb{piece.get(0, x), piece.get(1, x), piece.get(2, x)};
#pragma GCC unroll 3
        for (int c = 0; c < 3; ++c)
            piece.set(c, x, curve(rgb[c]));
    }
}

template <bool kToLight>
void applyTransfer(Transfer transfer, const Piece& piece) {
    switch (transfer) {
        case Transfer::Bt709:
            return applyCurve<Transfer::Bt709, kToLight>(piece);
        case Transfer::Srgb:
            return applyCurve<Transfer::Srgb, kToLight>(piece);
        case Transfer::Pq:
            return applyCurve<Transfer::Pq, kToLight>(piece);
        case Transfer::Hlg:
            return applyCurve<Transfer::Hlg, kToLight>(piece);
        default:
            return;
    }
}

HWY_INLINE R displayGain(R sceneLuminance) {
    return hn::Mul(raised(sceneLuminance, kHlgGamma - 1), all(kHdrPeak));
}
HWY_INLINE R sceneGain(R displayLuminance) {
    return hn::Mul(raised(displayLuminance, 1 / kHlgGamma - 1), all(kHlgSceneGain));
}

// HLG's OOTF, or the inverse of it.
template <class Gain>
void applySystemGamma(const Piece piece, const Triple luminance) {
    const Gain gain{};
    for (int x = 0; x < piece.count; x += kStep) {
        const std::array<R, 3> rgb{piece.get(0, x), piece.get(1, x), piece.get(2, x)};
        const R factor = gain(weighted(luminance, rgb[0], rgb[1], rgb[2]));
#pragma GCC unroll 3
        for (int c = 0; c < 3; ++c)
            piece.set(c, x, hn::Mul(rgb[c], factor));
    }
}

inline void changePrimaries(const Piece piece, const std::array<Triple, 3> matrix) {
    for (int x = 0; x < piece.count; x += kStep) {
        const std::array<R, 3> rgb{piece.get(0, x), piece.get(1, x), piece.get(2, x)};
#pragma GCC unroll 3
        for (int c = 0; c < 3; ++c)
            piece.set(c, x, hn::Max(weighted(matrix[c], rgb[0], rgb[1], rgb[2]), all(0)));
    }
}

// In units of the knee, which thus lies between two stops.
HWY_INLINE R toneMapped(R light) {
    return polynomial(logBase2(hn::Min(light, all(kHdrPeak / kToneKnee))), kToneCurve);
}

inline void toneMap(const Piece piece) {
    const Curve<toneMapped, Argument::Light, 8> curve{};
    for (int x = 0; x < piece.count; x += kStep) {
        const std::array<R, 3> rgb{piece.get(0, x), piece.get(1, x), piece.get(2, x)};
        const R most = hn::Max(hn::Mul(hn::Max(hn::Max(rgb[0], rgb[1]), rgb[2]), all(1 / kToneKnee)), all(1));
        const R factor = hn::Div(curve(most), most);
#pragma GCC unroll 3
        for (int c = 0; c < 3; ++c)
            piece.set(c, x, hn::Mul(rgb[c], factor));
    }
}

inline void convertLight(const Piece& piece, const ColourTransform& transform) {
    applyTransfer<true>(transform.from, piece);
    if (transform.from == Transfer::Hlg)
        applySystemGamma<Curve<displayGain, Argument::Light, 1>>(piece, transform.inputLuminance);
    if (transform.changesPrimaries)
        changePrimaries(piece, transform.primariesMatrix);
    if (transform.toneMaps)
        toneMap(piece);
    if (transform.to == Transfer::Hlg)
        applySystemGamma<Formula<sceneGain>>(piece, transform.outputLuminance);
    applyTransfer<false>(transform.to, piece);
}

// The point of a table at or before a value, and how far the value lies towards the next.
struct Position {
    R point;
    R fraction;
};

HWY_INLINE Position positionIn(const Lookup& table, int c, R value) {
    const R at = within(affine(value, table.scale[c], table.offset[c]), 0, float(table.size - 1));
    const R point = hn::Min(hn::ConvertTo(Reals(), truncated(at)), all(float(table.size - 2)));
    return {point, hn::Sub(at, point)};
}

inline void lookUpCurves(const Piece piece, const Lookup& curves) {
    for (int c = 0; c < 3; ++c) {
        const float* entries = curves.entries.data() + c;
        for (int x = 0; x < piece.count; x += kStep) {
            const auto [point, fraction] = positionIn(curves, c, piece.get(c, x));
            const auto index = truncated(hn::Mul(point, all(Lookup::kEntryFloats)));
            const R low = hn::GatherIndex(Reals(), entries, index);
            const R high = hn::GatherIndex(Reals(), entries + Lookup::kEntryFloats, index);
            piece.set(c, x, hn::MulAdd(hn::Sub(high, low), fraction, low));
        }
    }
}

// Tetrahedral interpolation: a path from a cell's first corner to its last, along the axes in the order of
// their fractions. The corners are found in vectors, and each pixel's entries are then summed as one vector.
inline void lookUpCube(const Piece piece, const Lookup& cube) {
    using Entry =
        float __attribute__((vector_size(Lookup::kEntryFloats * sizeof(float)), aligned(sizeof(float))));
    alignas(64) int32_t corners[3][kPiece];
    alignas(64) float weights[4][kPiece];
    alignas(64) Entry sums[kPiece];
    const int diagonal = 1 + cube.size + cube.size * cube.size;
    const Triple steps{1, float(cube.size), float(cube.size * cube.size)};
    int count = 0;
    for (; count < piece.count; count += kStep) {
        const Position r = positionIn(cube, 0, piece.get(0, count));
        const Position g = positionIn(cube, 1, piece.get(1, count));
        const Position b = positionIn(cube, 2, piece.get(2, count));
        const R higher = hn::Max(r.fraction, g.fraction);
        const R lower = hn::Min(r.fraction, g.fraction);
        const R most = hn::Max(higher, b.fraction);
        const R least = hn::Min(lower, b.fraction);
        const R middle = hn::Max(lower, hn::Min(higher, b.fraction));
        // Where fractions are equal either axis will do, as the corner between them has no weight.
        const auto stepAlong = [&](R fraction) HWY_ATTR {
            return hn::IfThenElse(hn::Eq(fraction, r.fraction), all(steps[0]),
                                  hn::IfThenElse(hn::Eq(fraction, g.fraction), all(steps[1]), all(steps[2])));
        };
        const R first = weighted(steps, r.point, g.point, b.point);
        const std::array<R, 3> path{first, hn::Add(first, stepAlong(most)),
                                    hn::Sub(hn::Add(first, all(float(diagonal))), stepAlong(least))};
        const std::array<R, 4> shares{hn::Sub(all(1), most), hn::Sub(most, middle), hn::Sub(middle, least),
                                      least};
#pragma GCC unroll 3
        for (int i = 0; i < 3; ++i)
            hn::Store(truncated(hn::Mul(path[i], all(Lookup::kEntryFloats))), Integers(), corners[i] + count);
#pragma GCC unroll 4
        for (int i = 0; i < 4; ++i)
            hn::Store(shares[i], Reals(), weights[i] + count);
    }
    const float* entries = cube.entries.data();
    const float* opposite = entries + ptrdiff_t{diagonal} * Lookup::kEntryFloats;
    for (int x = 0; x < count; ++x)
        sums[x] = *reinterpret_cast<const Entry*>(entries + corners[0][x]) * weights[0][x] +
                  *reinterpret_cast<const Entry*>(entries + corners[1][x]) * weights[1][x] +
                  *reinterpret_cast<const Entry*>(entries + corners[2][x]) * weights[2][x] +
                  *reinterpret_cast<const Entry*>(opposite + corners[0][x]) * weights[3][x];
    for (int x = 0; x < count; x += kStep) {
        std::array<R, 4> rgb;
        hn::LoadInterleaved4(Reals(), reinterpret_cast<const float*>(sums + x), rgb[0], rgb[1], rgb[2],
                             rgb[3]);
#pragma GCC unroll 3
        for (int c = 0; c < 3; ++c)
            piece.set(c, x, rgb[c]);
    }
}

inline void encodeLine(const Piece piece, const FloatMap map, float* output) {
    for (int x = 0; x < piece.count; x += kStep) {
        const R value = weighted(map.gain, within(piece.get(0, x), 0, 1), within(piece.get(1, x), 0, 1),
                                 within(piece.get(2, x), 0, 1), map.offset);
        hn::StoreU(within(value, map.low, map.high), Reals(), output + x);
    }
}

template <int kBytes>
void packElements(const PackJob job) {
    const hn::Rebind<uint8_t, Integers> bytes;
    const hn::Rebind<uint16_t, Integers> words;
    for (int next = 0; next < job.count; next += kStep) {
        // The last vector overlaps the one before it.
        const int x = HWY_MIN(next, job.count - kStep);
        auto packed = hn::Set(Integers(), int32_t(job.ones));
        for (const PackJob::Sample& sample : job.samples)
            packed = hn::Or(
                packed, hn::ShiftLeftSame(truncated(hn::Add(hn::LoadU(Reals(), sample.line + x), all(0.5F))),
                                          sample.shift));
        uint8_t* to = job.row + ptrdiff_t{x} * kBytes;
        if constexpr (kBytes == 1) {
            hn::StoreU(hn::DemoteTo(bytes, packed), bytes, to);
        } else if constexpr (kBytes == 2) {
            hn::StoreU(hn::DemoteTo(words, packed), words, reinterpret_cast<uint16_t*>(to));
        } else if constexpr (kBytes == 3) {
            const auto mask = hn::Set(Integers(), 255);
            hn::StoreInterleaved3(hn::DemoteTo(bytes, hn::And(packed, mask)),
                                  hn::DemoteTo(bytes, hn::And(hn::ShiftRight<8>(packed), mask)),
                                  hn::DemoteTo(bytes, hn::ShiftRight<16>(packed)), bytes, to);
        } else {
            hn::StoreU(packed, Integers(), reinterpret_cast<int32_t*>(to));
        }
    }
}

inline void transformColours(const ColourJob& job) {
    const ColourTable* table = job.transform->table.get();
    for (int x = 0; x < job.count; x += kPiece) {
        const Piece piece{{job.rgb[0] + x, job.rgb[1] + x, job.rgb[2] + x}, HWY_MIN(job.count - x, kPiece)};
        if (!table)
            convertLight(piece, *job.transform);
        if (table && table->curves.size != 0)
            lookUpCurves(piece, table->curves);
        if (table && table->cube.size != 0)
            lookUpCube(piece, table->cube);
        for (size_t k = 0; k < job.maps.size(); ++k)
            encodeLine(piece, job.maps[k], job.output[k] + x);
    }
}

}  // namespace framelane::kernels::cpu::HWY_NAMESPACE::colours
HWY_AFTER_NAMESPACE();

#endif
