// SPDX-License-Identifier: MIT
// The loops that filter lines of floats, where 16 bits are not enough.
#if defined(FRAMELANE_SIMD_FLOATS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FRAMELANE_SIMD_FLOATS_INL_H
#undef FRAMELANE_SIMD_FLOATS_INL_H
#else
#define FRAMELANE_SIMD_FLOATS_INL_H
#endif

#include "kernels/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace framelane::kernels::cpu::HWY_NAMESPACE {

HWY_INLINE Floats loadFloats(const int16_t* line) {
    return hn::ConvertTo(F32(), hn::PromoteTo(I32(), hn::LoadU(hn::Rebind<int16_t, I32>(), line)));
}

/// From sample `x` of a line of floats.
HWY_INLINE Floats loadSums(const int16_t* line, size_t x) {
    return as<F32>(load(line + 2 * x));
}

/// To the samples of a line.
HWY_INLINE V roundFloats(Floats a, Floats b) {
    return inOrder(narrow32(nearest32(a), nearest32(b)));
}

inline void addLine(const AddJob& shared, Lookahead& lookahead) {
    const AddJob job = shared;
    const Floats weight = hn::Set(F32(), job.weight);
    Lookahead::Pace pace(lookahead);
    for (size_t begin = 0; begin < size_t(job.count); begin += 2 * kLanes) {
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; ++i) {
            const size_t x = begin + i * kLanes / 2;
            const Floats sum = job.first ? hn::Zero(F32()) : loadSums(job.sums, x);
            store(job.sums + 2 * x, as<U16>(hn::MulAdd(loadFloats(job.input + x), weight, sum)));
        }
        pace.spend(5);
    }
}

inline void sumGray16(const ReadJob& shared, Lookahead& lookahead) {
    const ReadJob job = shared;
    const Floats start = hn::Set(F32(), -0x8000);
    Lookahead::Pace pace(lookahead);
    for (size_t x = 0; x < size_t(job.count); x += 2 * kLanes) {
        std::array sums{start, start, start, start};
        for (const RowTap& tap : job.taps) {
            const Floats weight = as<F32>(splat32(tap.weight));
#pragma GCC unroll 4
            for (size_t i = 0; i < 4; ++i) {
                const auto bytes = hn::LoadU(hn::Half<U8>(), tap.row + 2 * x + i * kLanes);
                const auto words = hn::PromoteTo(I32(), as<hn::Half<U16>>(bytes));
                sums[i] = hn::MulAdd(hn::ConvertTo(F32(), words), weight, sums[i]);
            }
            pace.spend(4);
        }
        put(reinterpret_cast<uint8_t*>(job.lines[0] + 2 * x), false, sums[0], sums[1], sums[2], sums[3]);
    }
}

// floatColumns() makes the vector of outputs from `x` on. kDepth is the job's, or 0 for any job.
#if HWY_TARGET == HWY_AVX3_DL
template <int kDepth>
HWY_INLINE Floats floatColumns(const FloatColumnJob& job, size_t x) {
    const int depth = kDepth != 0 ? kDepth : job.depth;
    const auto* input = reinterpret_cast<const uint8_t*>(job.input);
    const uint8_t* weights = job.weights + x * (depth + 1) * sizeof(float);
    const Window low = loadWindow(input + job.windows[x / 8]);
    const Window high = loadWindow(input + job.windows[x / 8 + 1]);
    V places = load(weights);
    Floats sum = hn::Zero(F32());
#pragma GCC unroll 3
    for (int k = 0; k < depth; ++k, places = add32(places, splat32(1))) {
        __m512i taps = _mm512_permutex2var_epi32(low.a.raw, places.raw, low.b.raw);
        if constexpr (kDepth == 0)
            taps = _mm512_mask_mov_epi32(taps, 0xFF00,
                                         _mm512_permutex2var_epi32(high.a.raw, places.raw, high.b.raw));
        weights += kVectorBytes;
        sum = hn::MulAdd(as<F32>(V{taps}), as<F32>(load(weights)), sum);
    }
    return sum;
}
#else
/// Interleaves lanes of type D, and adds the two halves.
template <class D>
HWY_INLINE Floats foldFloats(Floats a, Floats b) {
    const Two halves = interleave<D>(as<U16>(a), as<U16>(b));
    return hn::Add(as<F32>(halves.a), as<F32>(halves.b));
}

template <int kDepth>
HWY_INLINE Floats floatColumns(const FloatColumnJob& job, size_t x) {
    const auto* input = reinterpret_cast<const uint8_t*>(job.input);
    const int depth = kDepth != 0 ? kDepth : job.depth;
    const uint8_t* weights = job.weights + x * depth * sizeof(float);
    std::array sums{hn::Zero(F32()), hn::Zero(F32()), hn::Zero(F32()), hn::Zero(F32())};
    for (int k = 0; k < depth; k += 4, input += kBlockBytes) {
#pragma GCC unroll 4
        for (size_t n = 0; n < 4; ++n, weights += kVectorBytes) {
            const V taps =
                loadBlocks(input + job.windows[x + n], input + job.windows[x + n + 4 * (kBlocks - 1)]);
            sums[n] = hn::MulAdd(as<F32>(taps), as<F32>(load(weights)), sums[n]);
        }
    }
    return foldFloats<U64>(foldFloats<U32>(sums[0], sums[1]), foldFloats<U32>(sums[2], sums[3]));
}
#endif

template <int kDepth>
void filterFloatsOf(const FloatColumnJob& shared, Lookahead& lookahead) {
    const FloatColumnJob job = shared;
    Lookahead::Pace pace(lookahead);
    for (size_t x = 0; x < size_t(job.count); x += kLanes) {
        const Floats a = floatColumns<kDepth>(job, x);
        const Floats b = floatColumns<kDepth>(job, x + kLanes / 2);
        if (job.rounds)
            store(job.output + x, roundFloats(a, b));
        else
            put(reinterpret_cast<uint8_t*>(job.output + 2 * x), false, a, b);
        pace.spend(6 + 3 * job.depth);
    }
}

inline void filterFloats(const FloatColumnJob& job, Lookahead& lookahead) {
#if HWY_TARGET == HWY_AVX3_DL
    if (job.depth == 2 && !job.halvesApart)
        return filterFloatsOf<2>(job, lookahead);
    if (job.depth == 3 && !job.halvesApart)
        return filterFloatsOf<3>(job, lookahead);
#else
    if (job.depth == 4)
        return filterFloatsOf<4>(job, lookahead);
#endif
    filterFloatsOf<0>(job, lookahead);
}

}  // namespace framelane::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
