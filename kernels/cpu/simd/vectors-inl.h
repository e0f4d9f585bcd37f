// SPDX-License-Identifier: MIT
// The vector operations that the loops are written in. Like every -inl.h file here, it is compiled once for
// each instruction set.
#if defined(FRAMELANE_SIMD_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FRAMELANE_SIMD_VECTORS_INL_H
#undef FRAMELANE_SIMD_VECTORS_INL_H
#else
#define FRAMELANE_SIMD_VECTORS_INL_H
#endif

#include "kernels/cpu/simd/kernels.h"

#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace framelane::kernels::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using U16 = hn::CappedTag<uint16_t, 32>;
using I16 = hn::RebindToSigned<U16>;
using U8 = hn::Repartition<uint8_t, U16>;
using U32 = hn::Repartition<uint32_t, U16>;
using I32 = hn::Repartition<int32_t, U16>;
using U64 = hn::Repartition<uint64_t, U16>;
using F32 = hn::Repartition<float, U16>;

/// Functions here take and return this one type, and say in their names what they see in it.
using V = hn::Vec<U16>;
using Floats = hn::Vec<F32>;

inline constexpr size_t kLanes = hn::MaxLanes(U16());
inline constexpr size_t kVectorBytes = 2 * kLanes;
inline constexpr int kBlocks = kLanes / kBlockLanes;

/// Consecutive vectors, or two components of the same pixels.
struct Two {
    V a;
    V b;
};

using Four = std::array<V, 4>;

template <class D, class From>
HWY_INLINE hn::Vec<D> as(From v) {
    return hn::BitCast(D(), v);
}

HWY_INLINE V splat(int value) {
    return hn::Set(U16(), uint16_t(value));
}
HWY_INLINE V splat32(uint32_t value) {
    return as<U16>(hn::Set(U32(), value));
}

HWY_INLINE V load(const void* from) {
    return as<U16>(hn::LoadU(U8(), static_cast<const uint8_t*>(from)));
}
HWY_INLINE V load(const Shuffle& shuffle) {
#if HWY_TARGET == HWY_AVX3_DL
    return V{
        _mm512_maskz_broadcast_i64x4(0xFF, _mm256_load_si256(reinterpret_cast<const __m256i*>(&shuffle)))};
#else
    return load(shuffle.bytes.data());
#endif
}
/// For a vector with several uses, which GCC would otherwise load again for each.
HWY_INLINE V loadOnce(const void* from) {
    V v = load(from);
#if HWY_ARCH_X86
    asm("" : "+x"(v.raw));
#endif
    return v;
}
/// The same 16 bytes in every block.
HWY_INLINE V loadRepeated(const uint8_t* from) {
    return as<U16>(hn::LoadDup128(U8(), from));
}

HWY_INLINE void store(void* to, V v) {
    hn::StoreU(as<U8>(v), U8(), static_cast<uint8_t*>(to));
}
/// Stores to a row of the output.
template <class... Vectors>
HWY_INLINE void put(uint8_t* to, bool stream, Vectors... vectors) {
    if (stream)
        ((hn::Stream(as<U8>(vectors), U8(), to), to += kVectorBytes), ...);
    else
        ((store(to, as<U16>(vectors)), to += kVectorBytes), ...);
}

/// Between a register's samples and a line's.
HWY_INLINE V flipSign(V v) {
    return hn::Xor(v, splat(0x8000));
}
HWY_INLINE V shuffle(V bytes, V indices) {
    return as<U16>(hn::TableLookupBytesOr0(as<U8>(bytes), as<U8>(indices)));
}
HWY_INLINE V addSigned(V a, V b) {
    return as<U16>(hn::SaturatedAdd(as<I16>(a), as<I16>(b)));
}
/// Signed `a * b / 32768`, rounded.
HWY_INLINE V scale(V a, V b) {
    return as<U16>(hn::MulFixedPoint15(as<I16>(a), as<I16>(b)));
}
HWY_INLINE V add32(V a, V b) {
    return as<U16>(hn::Add(as<I32>(a), as<I32>(b)));
}

/// Interleaves lanes of type D within each block.
template <class D>
HWY_INLINE Two interleave(V a, V b) {
    return {as<U16>(hn::InterleaveLower(D(), as<D>(a), as<D>(b))),
            as<U16>(hn::InterleaveUpper(D(), as<D>(a), as<D>(b)))};
}

// What Highway 1.0 lacks. All of these work within blocks.
//   dotPairs   signed products, each two neighbours added into 32 bits
//   narrow32   a, then b, saturated from 32 bits to signed 16
//   narrow16   a, then b, saturated from signed 16 bits to unsigned 8
//   addPairs   a, then b, each two 32-bit neighbours added
//   dotBytes   as dotPairs, for unsigned bytes times weights below 128, into 16 bits
//   nearest32  floats rounded to 32-bit integers, which they must fit, as it skips Highway's check
//   pickLanes  b's lane where its bit is set, else a's
// clang-format off
#if HWY_ARCH_ARM
HWY_INLINE V nearest32(Floats v) { return as<U16>(hn::NearestInt(v)); }
HWY_INLINE V dotPairs(V a, V b) {
    const int16x8_t x = as<I16>(a).raw;
    const int16x8_t y = as<I16>(b).raw;
    return as<U16>(hn::Vec<I32>(vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y))));
}
HWY_INLINE V narrow32(V a, V b) {
    return as<U16>(hn::Vec<I16>(vqmovn_high_s32(vqmovn_s32(as<I32>(a).raw), as<I32>(b).raw)));
}
HWY_INLINE V narrow16(V a, V b) {
    return as<U16>(hn::Vec<U8>(vqmovun_high_s16(vqmovun_s16(as<I16>(a).raw), as<I16>(b).raw)));
}
HWY_INLINE V addPairs(V a, V b) { return as<U16>(hn::Vec<I32>(vpaddq_s32(as<I32>(a).raw, as<I32>(b).raw))); }
HWY_INLINE V dotBytes(V a, V b) {
    const uint8x16_t x = as<U8>(a).raw;
    const uint8x16_t y = as<U8>(b).raw;
    return V(vpaddq_u16(vmull_u8(vget_low_u8(x), vget_low_u8(y)), vmull_high_u8(x, y)));
}
template <int kBits>
HWY_INLINE V pickLanes(V a, V b) {
    return V(vbslq_u16(vtstq_u16(vdupq_n_u16(kBits), uint16x8_t{1, 2, 4, 8, 16, 32, 64, 128}), b.raw, a.raw));
}
#elif HWY_TARGET == HWY_SSE4
HWY_INLINE V nearest32(Floats v) { return V{_mm_cvtps_epi32(v.raw)}; }
HWY_INLINE V dotBytes(V a, V b) { return V{_mm_maddubs_epi16(a.raw, b.raw)}; }
template <int kBits>
HWY_INLINE V pickLanes(V a, V b) { return V{_mm_blend_epi16(a.raw, b.raw, kBits)}; }
HWY_INLINE V dotPairs(V a, V b) { return V{_mm_madd_epi16(a.raw, b.raw)}; }
HWY_INLINE V narrow32(V a, V b) { return V{_mm_packs_epi32(a.raw, b.raw)}; }
HWY_INLINE V narrow16(V a, V b) { return V{_mm_packus_epi16(a.raw, b.raw)}; }
HWY_INLINE V addPairs(V a, V b) { return V{_mm_hadd_epi32(a.raw, b.raw)}; }
#elif HWY_TARGET == HWY_AVX3_DL
HWY_INLINE V nearest32(Floats v) { return V{_mm512_maskz_cvtps_epi32(0xFFFF, v.raw)}; }
HWY_INLINE V dotBytes(V a, V b) { return V{_mm512_maddubs_epi16(a.raw, b.raw)}; }
HWY_INLINE V dotPairs(V a, V b) { return V{_mm512_madd_epi16(a.raw, b.raw)}; }
HWY_INLINE V narrow32(V a, V b) { return V{_mm512_packs_epi32(a.raw, b.raw)}; }
HWY_INLINE V narrow16(V a, V b) { return V{_mm512_packus_epi16(a.raw, b.raw)}; }
#else
HWY_INLINE V nearest32(Floats v) { return V{_mm256_cvtps_epi32(v.raw)}; }
HWY_INLINE V dotBytes(V a, V b) { return V{_mm256_maddubs_epi16(a.raw, b.raw)}; }
template <int kBits>
HWY_INLINE V pickLanes(V a, V b) { return V{_mm256_blend_epi16(a.raw, b.raw, kBits)}; }
HWY_INLINE V dotPairs(V a, V b) { return V{_mm256_madd_epi16(a.raw, b.raw)}; }
HWY_INLINE V narrow32(V a, V b) { return V{_mm256_packs_epi32(a.raw, b.raw)}; }
HWY_INLINE V narrow16(V a, V b) { return V{_mm256_packus_epi16(a.raw, b.raw)}; }
HWY_INLINE V addPairs(V a, V b) {
    const __m256 x = as<F32>(a).raw;
    const __m256 y = as<F32>(b).raw;
    return add32(V{_mm256_castps_si256(_mm256_shuffle_ps(x, y, 0x88))},
                 V{_mm256_castps_si256(_mm256_shuffle_ps(x, y, 0xDD))});
}
#endif
// clang-format on

// What depends on the number of blocks.
//   loadBlocks  each block from an address of its own
//   inOrder     puts right the result of narrowing, or of interleaving, within blocks
//   blocksAfter, blocksBefore  each block's neighbour, in v or in the vector beside it
//   runsOfThree consecutive vectors rearranged, so that each block continues in the next vector
#if HWY_ARCH_ARM || HWY_TARGET == HWY_SSE4
HWY_INLINE V loadBlocks(const uint8_t* first, const uint8_t* /*second*/) {
    return load(first);
}
HWY_INLINE V inOrder(V narrowed) {
    return narrowed;
}
HWY_INLINE Two inOrder(Two interleaved) {
    return interleaved;
}
HWY_INLINE V blocksAfter(V /*v*/, V following) {
    return following;
}
HWY_INLINE V blocksBefore(V /*v*/, V preceding) {
    return preceding;
}
HWY_INLINE std::array<V, 3> runsOfThree(const std::array<V, 3>& v) {
    return v;
}
HWY_INLINE std::array<V, 3> fromRunsOfThree(const std::array<V, 3>& v) {
    return v;
}
#elif HWY_TARGET == HWY_AVX3_DL
HWY_INLINE V inOrder(V narrowed) {
    return V{_mm512_maskz_permutexvar_epi64(0xFF, _mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), narrowed.raw)};
}
HWY_INLINE V blocksAfter(V v, V following) {
    return V{_mm512_maskz_alignr_epi64(0xFF, following.raw, v.raw, 2)};
}
HWY_INLINE Two inOrder(Two interleaved) {
    const auto [a, b] = interleaved;
    return {V{_mm512_permutex2var_epi64(a.raw, _mm512_setr_epi64(0, 1, 8, 9, 2, 3, 10, 11), b.raw)},
            V{_mm512_permutex2var_epi64(a.raw, _mm512_setr_epi64(4, 5, 12, 13, 6, 7, 14, 15), b.raw)}};
}
#else
HWY_INLINE V loadBlocks(const uint8_t* first, const uint8_t* second) {
    // Blending a broadcast load keeps the shuffle ports free.
    return V{_mm256_blend_epi32(loadRepeated(first).raw, loadRepeated(second).raw, 0xF0)};
}
HWY_INLINE V inOrder(V narrowed) {
    return V{_mm256_permute4x64_epi64(narrowed.raw, 0xD8)};
}
HWY_INLINE Two inOrder(Two interleaved) {
    return {hn::ConcatLowerLower(U16(), interleaved.b, interleaved.a),
            hn::ConcatUpperUpper(U16(), interleaved.b, interleaved.a)};
}
HWY_INLINE V blocksAfter(V v, V following) {
    return hn::ConcatLowerUpper(U16(), following, v);
}
HWY_INLINE V blocksBefore(V v, V preceding) {
    return hn::ConcatLowerUpper(U16(), v, preceding);
}
HWY_INLINE std::array<V, 3> runsOfThree(const std::array<V, 3>& v) {
    return {hn::ConcatUpperLower(U16(), v[1], v[0]), hn::ConcatLowerUpper(U16(), v[2], v[0]),
            hn::ConcatUpperLower(U16(), v[2], v[1])};
}
HWY_INLINE std::array<V, 3> fromRunsOfThree(const std::array<V, 3>& v) {
    return {hn::ConcatLowerLower(U16(), v[1], v[0]), hn::ConcatUpperLower(U16(), v[0], v[2]),
            hn::ConcatUpperUpper(U16(), v[2], v[1])};
}
#endif

/// Each block from byte kBytes on, continued by `next`'s.
template <int kBytes>
HWY_INLINE V slide(V v, V next) {
    return hn::CombineShiftRightBytes<kBytes>(U16(), next, v);
}

/// From 32-bit sums of lines times weights out of 32768, back to a line.
HWY_INLINE V narrowSums(V a, V b) {
    return narrow32(as<U16>(hn::ShiftRight<15>(as<I32>(a))), as<U16>(hn::ShiftRight<15>(as<I32>(b))));
}

/// The even lanes and the odd lanes, in the order that narrowing leaves.
HWY_INLINE Two unzipInBlocks(Two v) {
    alignas(16) static constexpr uint8_t kApart[] = {0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
    const V apart = loadRepeated(kApart);
    return interleave<U64>(shuffle(v.a, apart), shuffle(v.b, apart));
}

// What the tables of taps are walked with. Blocks have a window each, except that AVX-512 can shuffle a
// whole vector from any of 128 bytes.
//   pick, pickTops  the bytes of a window that the indices name; the latter clears each lane's low byte
//   foldWindows     addPairs, and
//   narrowWindows   narrowSums, within the lanes that one window fills
#if HWY_TARGET == HWY_AVX3_DL
inline constexpr Windows kWindows{1, kLanes, 2 * kVectorBytes};
inline constexpr uint64_t kTopBytes = 0xAAAA'AAAA'AAAA'AAAA;
using Window = Two;

HWY_INLINE Window loadWindow(const uint8_t* first, const uint8_t* /*second*/ = nullptr) {
    return {load(first), load(first + kVectorBytes)};
}
HWY_INLINE V pick(Window window, V indices) {
    return V{_mm512_permutex2var_epi8(window.a.raw, indices.raw, window.b.raw)};
}
HWY_INLINE V pickTops(Window window, V indices) {
    return V{_mm512_maskz_permutex2var_epi8(kTopBytes, window.a.raw, indices.raw, window.b.raw)};
}
HWY_INLINE V foldWindows(V a, V b) {
    return as<U16>(
        hn::Add(hn::ConcatEven(I32(), as<I32>(b), as<I32>(a)), hn::ConcatOdd(I32(), as<I32>(b), as<I32>(a))));
}
HWY_INLINE V narrowWindows(V a, V b) {
    return inOrder(narrowSums(a, b));
}
#else
inline constexpr Windows kWindows{kBlocks, kBlockLanes, kBlockBytes};
using Window = V;

HWY_INLINE Window loadWindow(const uint8_t* first, const uint8_t* second) {
    return loadBlocks(first, second);
}
HWY_INLINE V pick(Window window, V indices) {
    return shuffle(window, indices);
}
HWY_INLINE V pickTops(Window window, V indices) {
    return shuffle(window, indices);
}
HWY_INLINE V foldWindows(V a, V b) {
    return addPairs(a, b);
}
HWY_INLINE V narrowWindows(V a, V b) {
    return narrowSums(a, b);
}
#endif

HWY_INLINE Two unzip(Two v) {
    const Two parts = unzipInBlocks(v);
    return {inOrder(parts.a), inOrder(parts.b)};
}

}  // namespace framelane::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
