// SPDX-License-Identifier: MIT
// The loops that pack a staged row into the output's format.
#if defined(FRAMELANE_SIMD_PACKERS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FRAMELANE_SIMD_PACKERS_INL_H
#undef FRAMELANE_SIMD_PACKERS_INL_H
#else
#define FRAMELANE_SIMD_PACKERS_INL_H
#endif

#include "kernels/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace framelane::kernels::cpu::HWY_NAMESPACE {

/// Stores the lanes of three or four vectors in turn, as put() stores whole vectors.
template <class D, class... Vectors>
HWY_INLINE void putInterleaved(uint8_t* to, bool stream, Vectors... vectors) {
    alignas(kVectorBytes) hn::TFromD<D> lanes[sizeof...(vectors) * hn::MaxLanes(D())];
    const auto vector = [&](size_t i) HWY_ATTR { return load(lanes + i * hn::MaxLanes(D())); };
    if constexpr (sizeof...(vectors) == 3) {
        hn::StoreInterleaved3(as<D>(vectors)..., D(), lanes);
        put(to, stream, vector(0), vector(1), vector(2));
    } else {
        hn::StoreInterleaved4(as<D>(vectors)..., D(), lanes);
        put(to, stream, vector(0), vector(1), vector(2), vector(3));
    }
}

inline void putAlphaFirst(const uint8_t* from, uint8_t* to, size_t bytes, bool stream) {
    for (size_t at = 0; at < bytes; at += kVectorBytes)
        put(to + at, stream, hn::RotateRight<24>(as<U32>(load(from + at))));
}

/// From 8-bit code values to the nearest of kBits.
template <int kBits>
HWY_INLINE V reduced(V codes) {
    return scale(codes, splat((((1 << kBits) - 1) * 32768 + 127) / 255));
}

inline void packRgb565(const uint8_t* from, uint8_t* to, size_t bytes, bool stream) {
    const V low = splat(0xFF);
    for (size_t at = 0; at < bytes; at += kVectorBytes) {
        const Two words = unzip({load(from + 2 * at), load(from + 2 * at + kVectorBytes)});
        const V blue = reduced<5>(hn::And(words.a, low));
        const V green = reduced<6>(hn::ShiftRight<8>(words.a));
        const V red = reduced<5>(hn::And(words.b, low));
        put(to + at, stream, hn::Or(hn::Or(blue, hn::ShiftLeft<5>(green)), hn::ShiftLeft<11>(red)));
    }
}

HWY_INLINE V firstBytesAsWords(const uint8_t* pixels) {
    const V low = splat32(0xFF);
    return inOrder(narrow32(hn::And(load(pixels), low), hn::And(load(pixels + kVectorBytes), low)));
}

inline void takeFirstBytes(const uint8_t* from, uint8_t* to, size_t bytes, bool stream) {
    for (size_t at = 0; at < bytes; at += kVectorBytes, from += 4 * kVectorBytes)
        put(to + at, stream,
            inOrder(narrow16(firstBytesAsWords(from), firstBytesAsWords(from + 2 * kVectorBytes))));
}

HWY_INLINE hn::Vec<hn::Half<U16>> halvesOf(const uint8_t* floats) {
    return as<hn::Half<U16>>(hn::DemoteTo(hn::Rebind<hwy::float16_t, F32>(), as<F32>(load(floats))));
}

inline void packHalves(const uint8_t* from, uint8_t* to, size_t bytes, bool stream) {
    for (size_t at = 0; at < bytes; at += kVectorBytes, from += 2 * kVectorBytes)
        put(to + at, stream, hn::Combine(U16(), halvesOf(from + kVectorBytes), halvesOf(from)));
}

inline void interleaveFloats(const std::array<const uint8_t*, 3>& from, uint8_t* to, size_t bytes,
                             bool stream) {
    const auto [red, green, blue] = from;
    for (size_t at = 0; 3 * at < bytes; at += kVectorBytes)
        putInterleaved<U32>(to + 3 * at, stream, load(red + at), load(green + at), load(blue + at));
}

}  // namespace framelane::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
