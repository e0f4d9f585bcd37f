// SPDX-License-Identifier: MIT
// missingSample() on vectors. This file is compiled once for each instruction set.
#include "kernels/cpu/simd/deinterlace_kernels.h"

#include "kernels/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/deinterlace_kernels.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
#include "kernels/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace framelane::kernels::cpu::HWY_NAMESPACE {
namespace {

// Each packing splits a vector into one or two parts, whose lanes hold one sample each and have room to
// spare. No sample leaves its element, so nothing is shuffled. If the samples fill lanes as they lie, `Whole`
// is those lanes.

struct ByteParts {
    using Whole = U8;
    using Lanes = I16;
    static constexpr int kParts = 2;

    explicit ByteParts(const SamplePacking& /*packing*/) {}
    HWY_INLINE V part(V v, int index) const { return index == 0 ? v & splat(0xff) : hn::ShiftRight<8>(v); }
    HWY_INLINE V place(V v, int index) const { return index == 0 ? v : hn::ShiftLeft<8>(v); }
};

/// Words of up to 12 significant bits.
struct ShallowWordParts {
    using Whole = void;
    using Lanes = I16;
    static constexpr int kParts = 1;

    explicit ShallowWordParts(const SamplePacking& packing) : shift(packing.shift), mask(packing.largest()) {}
    HWY_INLINE V part(V v, int /*index*/) const { return hn::ShiftRightSame(v, shift) & splat(mask); }
    HWY_INLINE V place(V v, int /*index*/) const { return hn::ShiftLeftSame(v, shift); }

    int shift;
    int mask;
};

struct FullWordParts {
    using Whole = U16;
    using Lanes = I32;
    static constexpr int kParts = 2;

    explicit FullWordParts(const SamplePacking& /*packing*/) {}
    HWY_INLINE V part(V v, int index) const {
        return index == 0 ? v & splat32(0xffff) : as<U16>(hn::ShiftRight<16>(as<U32>(v)));
    }
    HWY_INLINE V place(V v, int index) const {
        return index == 0 ? v : as<U16>(hn::ShiftLeft<16>(as<U32>(v)));
    }
};

/// The first and last samples of a word each lie within one of its halves, and are one part. Multiplying
/// shifts the two halves by different amounts.
struct V210Parts {
    using Whole = void;
    using Lanes = I16;
    static constexpr int kParts = 2;

    explicit V210Parts(const SamplePacking& /*packing*/) {}
    HWY_INLINE V part(V v, int index) const {
        return index == 0 ? hn::ShiftRight<6>(v * splat32(4 << 16 | 64))
                          : as<U16>(hn::ShiftRight<10>(as<U32>(v))) & splat32(0x3ff);
    }
    HWY_INLINE V place(V v, int index) const {
        return index == 0 ? v * splat32(16 << 16 | 1) : as<U16>(hn::ShiftLeft<10>(as<U32>(v)));
    }
};

template <class Vector>
HWY_INLINE Vector heldBetween(Vector value, Vector low, Vector high) {
    return hn::Min(hn::Max(value, low), high);
}

/// `at` gives a vector's samples, in signed lanes that have room to spare.
template <bool Adaptive, class D, class Samples>
HWY_INLINE V movingEstimate(const FieldColumn<V>& c, const Samples& at, int largest) {
    const auto near = at(c.above) + at(c.below);
    auto correction = near - at(c.farAbove) - at(c.farBelow);
    if constexpr (Adaptive)
        correction = hn::ShiftLeft<1>(correction + at(c.before) + at(c.after)) -
                     (at(c.beforeAbove) + at(c.beforeBelow) + at(c.afterAbove) + at(c.afterBelow));
    constexpr int kShift = Adaptive ? 4 : 3;
    const auto twice = near + hn::Set(D(), 1) + hn::ShiftRight<kShift>(correction);
    return as<U16>(
        heldBetween(hn::ShiftRight<1>(twice), hn::Zero(D()), hn::Set(D(), hn::TFromD<D>(largest))));
}

/// `at` gives a vector's samples, in unsigned lanes that they may fill. Saturation changes no result.
template <class D, class Samples>
HWY_INLINE V heldNearStill(V moving, const FieldColumn<V>& c, const Samples& at) {
    using Vector = hn::Vec<D>;
    const auto gap = [&](V a, V b)
                         HWY_ATTR { return hn::SaturatedSub(at(a), at(b)) | hn::SaturatedSub(at(b), at(a)); };
    const auto doubled = [](Vector v) HWY_ATTR { return hn::SaturatedAdd(v, v); };
    const Vector still = hn::AverageRound(at(c.before), at(c.after));
    const Vector motion = hn::Max(gap(c.before, c.after),
                                  hn::AverageRound(gap(c.above, c.otherAbove), gap(c.below, c.otherBelow)));
    const Vector tooth = hn::SaturatedSub(still, hn::Max(at(c.above), at(c.below))) |
                         hn::SaturatedSub(hn::Min(at(c.above), at(c.below)), still);
    const Vector freedom =
        hn::SaturatedAdd(hn::ShiftRight<1>(motion), hn::Min(tooth, doubled(doubled(doubled(motion)))));
    return as<U16>(
        heldBetween(as<D>(moving), hn::SaturatedSub(still, freedom), hn::SaturatedAdd(still, freedom)));
}

template <int Part, bool Adaptive, class Parts>
HWY_INLINE V missingPart(const FieldColumn<V>& column, const Parts& parts, int largest) {
    using D = typename Parts::Lanes;
    V result = movingEstimate<Adaptive, D>(
        column, [&](V v) HWY_ATTR { return as<D>(parts.part(v, Part)); }, largest);
    if constexpr (Adaptive && std::is_void_v<typename Parts::Whole>)
        result = heldNearStill<U16>(result, column, [&](V v) HWY_ATTR { return parts.part(v, Part); });
    return parts.place(result, Part);
}

template <bool Adaptive, class Parts>
HWY_INLINE void deinterlaceVector(const RowPair& rows, const Parts& parts, size_t at, bool stream) {
    const FieldColumn<const uint8_t*>& r = rows.from;
    const FieldColumn<V> column{load(r.farAbove + at),    load(r.above + at),      load(r.below + at),
                                load(r.farBelow + at),    load(r.otherAbove + at), load(r.otherBelow + at),
                                load(r.beforeAbove + at), load(r.before + at),     load(r.beforeBelow + at),
                                load(r.afterAbove + at),  load(r.after + at),      load(r.afterBelow + at)};
#pragma GCC unroll 4
    for (const uint8_t* row : rows.upcoming)
        __builtin_prefetch(row + at);
    V result = missingPart<0, Adaptive>(column, parts, rows.packing.largest());
    if constexpr (Parts::kParts == 2)
        result = result | missingPart<1, Adaptive>(column, parts, rows.packing.largest());
    using Whole = typename Parts::Whole;
    if constexpr (Adaptive && !std::is_void_v<Whole>)
        result = heldNearStill<Whole>(result, column, [](V v) HWY_ATTR { return as<Whole>(v); });
    put(rows.missing + at, stream, result);
    put(rows.kept + at, stream, load(rows.keptFrom + at));
}

template <class Parts, bool Adaptive>
void deinterlaceRows(const RowPair& given) {
    // A store could change `given`, for all that the compiler knows.
    const RowPair rows = given;
    const Parts parts(rows.packing);
    const bool stream = rows.streams && (uintptr_t(rows.missing) | uintptr_t(rows.kept)) % kVectorBytes == 0;
    size_t at = 0;
    if (stream)
        for (; at + kVectorBytes <= rows.bytes; at += kVectorBytes)
            deinterlaceVector<Adaptive>(rows, parts, at, true);
    // The last vector overlaps the one before it.
    for (; at < rows.bytes; at += kVectorBytes)
        deinterlaceVector<Adaptive>(rows, parts, std::min(at, rows.bytes - kVectorBytes), false);
}

template <class Parts>
constexpr std::array<RowPairLoop, 2> kBobAndAdaptive{deinterlaceRows<Parts, false>,
                                                     deinterlaceRows<Parts, true>};

}  // namespace

static_assert(kVectorBytes <= kShortestVectorRow);

/// By packing, in the order above.
constexpr std::array kRowPairLoops{kBobAndAdaptive<ByteParts>, kBobAndAdaptive<ShallowWordParts>,
                                   kBobAndAdaptive<FullWordParts>, kBobAndAdaptive<V210Parts>};

}  // namespace framelane::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
namespace framelane::kernels::cpu {

RowPairLoop findRowPairLoop([[maybe_unused]] std::string_view target, const SamplePacking& packing,
                            [[maybe_unused]] bool adaptive) {
    [[maybe_unused]] const size_t kind = packing.elementBytes == 1 ? 0
                                         : packing.count == 3      ? 3
                                         : packing.bits <= 12      ? 1
                                                                   : 2;
#if defined(__aarch64__)
    if (target == "neon")
        return HWY_STATIC_DISPATCH(kRowPairLoops)[kind][adaptive];
#elif defined(__x86_64__)
#if HWY_TARGETS & HWY_AVX3_DL
    if (target == "avx512")
        return N_AVX3_DL::kRowPairLoops[kind][adaptive];
#endif
#if HWY_TARGETS & HWY_AVX2
    if (target == "avx2")
        return N_AVX2::kRowPairLoops[kind][adaptive];
#endif
#if HWY_TARGETS & HWY_SSE4
    if (target == "sse4")
        return N_SSE4::kRowPairLoops[kind][adaptive];
#endif
#endif
    return nullptr;
}

}  // namespace framelane::kernels::cpu
#endif
