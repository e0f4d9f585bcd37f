// SPDX-License-Identifier: MIT
// Transposes and mirrors planes: in vectors where elements fill a block, and otherwise one at a time.
#if defined(FRAMELANE_SIMD_TURNS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FRAMELANE_SIMD_TURNS_INL_H
#undef FRAMELANE_SIMD_TURNS_INL_H
#else
#define FRAMELANE_SIMD_TURNS_INL_H
#endif

#include "kernels/cpu/simd/transform_kernels.h"

#include <hwy/highway.h>

#include <cstring>

HWY_BEFORE_NAMESPACE();
namespace framelane::kernels::cpu::HWY_NAMESPACE::turns {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr int kLineBytes = 64;

// Transposes the input's columns from `left` on.
template <size_t kSize>
void transposeElements(const TurnJob job, int left) {
    for (int x = left; x < job.width; ++x) {
        const uint8_t* from = job.from + x * kSize;
        uint8_t* to = job.to + x * job.toStride;
#pragma GCC unroll 4
        for (int y = 0; y < job.height; ++y)
            std::memcpy(to + y * kSize, from + y * job.fromStride, kSize);
    }
}

#if HWY_TARGET != HWY_SCALAR
using Bytes = hn::CappedTag<uint8_t, kLineBytes>;
using Block = hn::CappedTag<uint8_t, kBlockBytes>;

// Each block from a row of its own.
template <class D>
HWY_INLINE hn::Vec<D> loadColumn(D d, const uint8_t* from, ptrdiff_t apart) {
    constexpr size_t kBytes = hn::MaxLanes(D());
    if constexpr (kBytes == kBlockBytes) {
        return hn::LoadU(d, from);
#if HWY_TARGET == HWY_AVX3_DL
    } else if constexpr (kBytes == kLineBytes) {
        const auto block = [&](int n) { return hn::LoadU(Block(), from + n * apart).raw; };
        __m512i v = _mm512_maskz_broadcast_i32x4(0xFFFF, block(0));
        v = _mm512_mask_broadcast_i32x4(v, 0x00F0, block(1));
        v = _mm512_mask_broadcast_i32x4(v, 0x0F00, block(2));
        return {_mm512_mask_broadcast_i32x4(v, 0xF000, block(3))};
#endif
    } else {
        const hn::Half<D> half;
        return hn::Combine(d, loadColumn(half, from + kBytes / kBlockBytes / 2 * apart, apart),
                           loadColumn(half, from, apart));
    }
}

// Transposes one block's width of as many rows as a vector has elements.
template <size_t kSize, bool kStream, class D>
HWY_INLINE void transposeTile(D d, const uint8_t* from, ptrdiff_t fromStride, uint8_t* to,
                              ptrdiff_t toStride) {
    constexpr int kSide = kBlockBytes / kSize;
    const hn::Repartition<hwy::UnsignedFromSize<kSize>, D> elements;
    hn::Vec<decltype(elements)> rows[kSide];
#pragma GCC unroll 16
    for (int i = 0; i < kSide; ++i, from += fromStride)
        rows[i] = hn::BitCast(elements, loadColumn(d, from, kSide * fromStride));
#pragma GCC unroll 4
    for (int round = 1; round < kSide; round *= 2) {
        hn::Vec<decltype(elements)> mixed[kSide];
#pragma GCC unroll 8
        for (int i = 0; i < kSide / 2; ++i) {
            mixed[2 * i] = hn::InterleaveLower(elements, rows[i], rows[i + kSide / 2]);
            mixed[2 * i + 1] = hn::InterleaveUpper(elements, rows[i], rows[i + kSide / 2]);
        }
#pragma GCC unroll 16
        for (int i = 0; i < kSide; ++i)
            rows[i] = mixed[i];
    }
#pragma GCC unroll 16
    for (int i = 0; i < kSide; ++i) {
        if constexpr (kStream)
            hn::Stream(hn::BitCast(d, rows[i]), d, to + i * toStride);
        else
            hn::StoreU(hn::BitCast(d, rows[i]), d, to + i * toStride);
    }
}

inline bool streamsLines(const TurnJob& job) {
    return job.stream && (reinterpret_cast<uintptr_t>(job.to) | uintptr_t(job.toStride)) % kLineBytes == 0;
}

template <size_t kSize>
void transposeVectors(const TurnJob job) {
    constexpr int kSide = kBlockBytes / kSize;
    constexpr int kVectorRows = hn::MaxLanes(Bytes()) / kSize;
    constexpr int kLineRows = kLineBytes / kSize;
    constexpr int kTurnsOfLine = kLineBytes / kBlockBytes;
    const bool stream = streamsLines(job);
    const int width = job.width / kSide * kSide;
    for (int x = 0; x < width; x += kSide) {
        const uint8_t* from = job.from + x * kSize;
        uint8_t* to = job.to + x * job.toStride;
        // The processor's own prefetcher cannot follow so many rows.
        if ((job.width - x) * kSize > 2 * kLineBytes)
            for (int y = x / kSide % kTurnsOfLine; y < job.height; y += kTurnsOfLine)
                __builtin_prefetch(from + y * job.fromStride + 2 * kLineBytes);
        int y = 0;
        for (; stream && y + kLineRows <= job.height; y += kLineRows) {
            if constexpr (kVectorRows == kLineRows) {
                transposeTile<kSize, true>(Bytes(), from + y * job.fromStride, job.fromStride, to + y * kSize,
                                           job.toStride);
            } else {
                // A streamed line has to be written all at once.
                alignas(kLineBytes) uint8_t lines[kSide][kLineBytes];
                for (int part = 0; part < kLineRows; part += kVectorRows)
                    transposeTile<kSize, false>(Bytes(), from + (y + part) * job.fromStride, job.fromStride,
                                                &lines[0][0] + part * kSize, kLineBytes);
                for (int i = 0; i < kSide; ++i)
#pragma GCC unroll 4
                    for (size_t at = 0; at < kLineBytes; at += hn::MaxLanes(Bytes()))
                        hn::Stream(hn::Load(Bytes(), lines[i] + at), Bytes(),
                                   to + i * job.toStride + y * kSize + at);
            }
        }
        if (y < job.height && x + 2 * kSide <= width)
            for (int i = kSide; i < 2 * kSide; ++i)
                for (size_t at = y * kSize; at < job.height * kSize; at += kLineBytes)
                    __builtin_prefetch(to + i * job.toStride + at, 1);
        for (; y + kVectorRows <= job.height; y += kVectorRows)
            transposeTile<kSize, false>(Bytes(), from + y * job.fromStride, job.fromStride, to + y * kSize,
                                        job.toStride);
        // The last tile overlaps the one before it.
        for (; y < job.height; y += kSide) {
            const int top = HWY_MIN(y, job.height - kSide);
            transposeTile<kSize, false>(Block(), from + top * job.fromStride, job.fromStride,
                                        to + top * kSize, job.toStride);
        }
    }
    transposeElements<kSize>(job, width);
}

// Returns how many of the row's bytes it has written.
template <size_t kSize>
HWY_INLINE size_t mirrorVectors(const uint8_t* end, uint8_t* to, size_t bytes, bool stream) {
    static constexpr auto kOrder = [] {
        std::array<uint8_t, kBlockBytes> order{};
        for (size_t i = 0; i < order.size(); ++i)
            order[i] = uint8_t(kBlockBytes - kSize - i / kSize * kSize + i % kSize);
        return order;
    }();
    constexpr size_t kStep = hn::MaxLanes(Bytes());
    const auto order = hn::LoadDup128(Bytes(), kOrder.data());
    const size_t streamed = stream ? bytes / kLineBytes * kLineBytes : 0;
    size_t at = 0;
    for (; at + kStep <= bytes; at += kStep) {
        const auto v =
            hn::TableLookupBytes(hn::ReverseBlocks(Bytes(), hn::LoadU(Bytes(), end - at - kStep)), order);
        if (at < streamed)
            hn::Stream(v, Bytes(), to + at);
        else
            hn::StoreU(v, Bytes(), to + at);
    }
    return at;
}
#endif

template <size_t kSize>
void transpose(const TurnJob& job) {
#if HWY_TARGET != HWY_SCALAR
    if constexpr (kBlockBytes % kSize == 0)
        if (job.height * kSize >= kBlockBytes)
            return transposeVectors<kSize>(job);
#endif
    transposeElements<kSize>(job, 0);
}

template <size_t kSize>
void mirror(const TurnJob& job) {
    const size_t bytes = job.width * kSize;
    for (int y = 0; y < job.height; ++y) {
        const uint8_t* end = job.from + y * job.fromStride + bytes;
        uint8_t* to = job.to + y * job.toStride;
        size_t at = 0;
#if HWY_TARGET != HWY_SCALAR
        if constexpr (kBlockBytes % kSize == 0)
            at = mirrorVectors<kSize>(end, to, bytes, streamsLines(job));
#endif
#pragma GCC unroll 4
        for (; at < bytes; at += kSize)
            std::memcpy(to + at, end - at - kSize, kSize);
    }
}

}  // namespace framelane::kernels::cpu::HWY_NAMESPACE::turns
HWY_AFTER_NAMESPACE();

#endif
