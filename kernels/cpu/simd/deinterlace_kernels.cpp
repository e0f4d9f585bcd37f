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
// spare. No sample leaves its element, so nothing is shuffled.

struct ByteParts {
    using Lanes = I16;
    static constexpr int kParts = 2;

    explicit ByteParts(const SamplePacking& /*packing*/) {}
    HWY_INLINE V part(V v, int index) const { return index == 0 ? v & splat(0xff) : hn::ShiftRight<8>(v); }
    HWY_INLINE V place(V v, int index) const { return index == 0 ? v : hn::ShiftLeft<8>(v); }
};

/// Words of up to 12 significant bits.
struct ShallowWordParts {
    using Lanes = I16;
    static constexpr int kParts = 1;

    explicit ShallowWordParts(const SamplePacking& packing) : shift(packing.shift), mask(packing.largest()) {}
    HWY_INLINE V part(V v, int /*index*/) const { return hn::ShiftRightSame(v, shift) & splat(mask); }
    HWY_INLINE V place(V v, int /*index*/) const { return hn::ShiftLeftSame(v, shift); }

    int shift;
    int mask;
};

struct FullWordParts {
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
HWY_INLINE Vector clamped(Vector value, Vector low, Vector high) {
    return hn::Min(hn::Max(value, low), high);
}

/// Rounds up. Neither is negative.
template <class D>
HWY_INLINE hn::Vec<D> mean(hn::Vec<D> a, hn::Vec<D> b) {
    if constexpr (std::is_same_v<D, I16>)
        return as<D>(hn::AverageRound(as<U16>(a), as<U16>(b)));
    else
        return hn::ShiftRight<1>(a + b + hn::Set(D(), 1));
}

template <int Part, bool Adaptive, class Parts>
HWY_INLINE V missingPart(const Column<V>& c, const Parts& parts, int largest) {
    using D = typename Parts::Lanes;
    const auto at = [&](V v) HWY_ATTR { return as<D>(parts.part(v, Part)); };
    const auto above = at(c.above);
    const auto below = at(c.below);
    const auto before = at(c.before);
    const auto after = at(c.after);

    const auto near = above + below;
    auto correction = near - at(c.farAbove) - at(c.farBelow);
    if constexpr (Adaptive)
        correction = hn::ShiftLeft<1>(correction + before + after) -
                     (at(c.beforeAbove) + at(c.beforeBelow) + at(c.afterAbove) + at(c.afterBelow));
    const auto twice = near + hn::Set(D(), 1) + hn::ShiftRight < Adaptive ? 4 : 3 > (correction);
    auto result = clamped(hn::ShiftRight<1>(twice), hn::Zero(D()), hn::Set(D(), hn::TFromD<D>(largest)));

    if constexpr (Adaptive) {
        const auto still = mean<D>(before, after);
        const auto motion = hn::Max(hn::Abs(before - after), mean<D>(hn::Abs(above - at(c.otherAbove)),
                                                                     hn::Abs(below - at(c.otherBelow))));
        const auto tooth = hn::Abs(still - clamped(still, hn::Min(above, below), hn::Max(above, below)));
        const auto freedom = hn::ShiftRight<1>(motion) + hn::Min(tooth, hn::ShiftLeft<3>(motion));
        result = clamped(result, still - freedom, still + freedom);
    }
    return parts.place(as<U16>(result), Part);
}

template <bool Adaptive, class Parts>
HWY_INLINE void deinterlaceVector(const RowPair& rows, const Parts& parts, size_t at, bool stream) {
    const Column<const uint8_t*>& r = rows.from;
    const Column<V> column{load(r.farAbove + at),    load(r.above + at),      load(r.below + at),
                           load(r.farBelow + at),    load(r.otherAbove + at), load(r.otherBelow + at),
                           load(r.beforeAbove + at), load(r.before + at),     load(r.beforeBelow + at),
                           load(r.afterAbove + at),  load(r.after + at),      load(r.afterBelow + at)};
    V result = missingPart<0, Adaptive>(column, parts, rows.packing.largest());
    if constexpr (Parts::kParts == 2)
        result = result | missingPart<1, Adaptive>(column, parts, rows.packing.largest());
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
