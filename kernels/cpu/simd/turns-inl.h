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
    // The input's cache lines for this many rows stay in cache from one column to the next.
    constexpr int kRows = 64;
    for (int top = 0; top < job.height; top += kRows) {
        const int bottom = HWY_MIN(top + kRows, job.height);
        for (int x = left; x < job.width; ++x) {
            const uint8_t* from = job.from + x * kSize;
            uint8_t* to = job.to + x * job.toStride;
#pragma GCC unroll 4
            for (int y = top; y < bottom; ++y)
                std::memcpy(to + y * kSize, from + y * job.fromStride, kSize);
        }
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

// Transposes four pixels of three bytes in each of four rows, and reads four bytes beyond each row's.
HWY_INLINE void transposeTriples(const uint8_t* from, ptrdiff_t fromStride, uint8_t* to, ptrdiff_t toStride) {
    alignas(kBlockBytes) static constexpr uint8_t kWiden[] = {0, 1, 2, 0, 3, 4,  5,  0,
                                                              6, 7, 8, 0, 9, 10, 11, 0};
    alignas(kBlockBytes) static constexpr uint8_t kNarrow[] = {0,  1,  2,  4,  5, 6, 8, 9,
                                                               10, 12, 13, 14, 0, 0, 0, 0};
    alignas(kBlockBytes) uint8_t wide[4][kBlockBytes];
    alignas(kBlockBytes) uint8_t turned[4][kBlockBytes];
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i)
        hn::Store(hn::TableLookupBytes(hn::LoadU(Block(), from + i * fromStride), hn::Load(Block(), kWiden)),
                  Block(), wide[i]);
    transposeTile<4, false>(Block(), &wide[0][0], kBlockBytes, &turned[0][0], kBlockBytes);
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
        hn::Store(hn::TableLookupBytes(hn::Load(Block(), turned[i]), hn::Load(Block(), kNarrow)), Block(),
                  wide[i]);
        std::memcpy(to + i * toStride, wide[i], 12);
    }
}

// Transposes the rows from `top` to `bottom`, which make at most a cache line of each output row, in the few
// columns from `x` on.
template <size_t kSize>
HWY_INLINE void transposeColumns(const TurnJob& job, int x, int top, int bottom, bool stream) {
    constexpr int kSide = kBlockBytes / (kSize == 3 ? 4 : kSize);
    constexpr int kVectorRows = hn::MaxLanes(Bytes()) / kSize;
    const ptrdiff_t fromStride = job.fromStride;
    const ptrdiff_t toStride = job.toStride;
    const uint8_t* from = job.from + x * kSize;
    uint8_t* to = job.to + x * toStride;
    int y = top;
    if constexpr (kSize != 3) {
        if (stream && (bottom - top) * kSize == kLineBytes) {
            if constexpr (kVectorRows * kSize == kLineBytes)
                return transposeTile<kSize, true>(Bytes(), from + y * fromStride, fromStride, to + y * kSize,
                                                  toStride);
            // A streamed line has to be written all at once.
            alignas(kLineBytes) uint8_t lines[kSide * kLineBytes];
            for (; y < bottom; y += kVectorRows)
                transposeTile<kSize, false>(Bytes(), from + y * fromStride, fromStride,
                                            lines + (y - top) * kSize, kLineBytes);
            for (size_t at = 0; at < sizeof lines; at += hn::MaxLanes(Bytes()))
                hn::Stream(hn::Load(Bytes(), lines + at), Bytes(),
                           to + ptrdiff_t(at / kLineBytes) * toStride + top * kSize + at % kLineBytes);
            return;
        }
        for (; y + kVectorRows <= bottom; y += kVectorRows)
            transposeTile<kSize, false>(Bytes(), from + y * fromStride, fromStride, to + y * kSize, toStride);
    }
    for (; y < bottom; y += kSide) {
        // The last tile overlaps the one before it.
        const int row = HWY_MIN(y, bottom - kSide);
        if constexpr (kSize == 3)
            transposeTriples(from + row * fromStride, fromStride, to + row * kSize, toStride);
        else
            transposeTile<kSize, false>(Block(), from + row * fromStride, fromStride, to + row * kSize,
                                        toStride);
    }
}

// Goes down the input a cache line's width at a time, so that a few rows of the output are written from left
// to right. The processor's own prefetcher cannot follow that, so each step fetches its share of a later
// square.
template <size_t kSize>
void transposeVectors(const TurnJob job) {
    constexpr int kSquare = kLineBytes / (kSize == 3 ? 4 : kSize);
    constexpr int kSide = kSquare * kBlockBytes / kLineBytes;
    const bool stream = kSize != 3 && streamsLines(job);
    const int width = HWY_MAX(job.width - (kSize == 3 ? 2 : 0), 0) / kSide * kSide;
    int laterX = 0;
    int laterY = 0;
    const auto advance = [&] {
        laterY += kSquare;
        if (laterY >= job.height) {
            laterY = 0;
            laterX += kSquare;
        }
    };
    for (int rows = 0; rows < 128; rows += kSquare)
        advance();
    for (int left = 0; left < width; left += kSquare) {
        for (int top = 0; top < job.height; top += kSquare, advance()) {
            for (int part = 0; part < kSquare && left + part < width; part += kSide) {
                const uint8_t* read =
                    job.from + (laterY + part) * job.fromStride + (laterX + kSquare) * kSize - 1;
                const uint8_t* written =
                    job.to + (laterX + part) * job.toStride + (laterY + kSquare) * kSize - 1;
                if (laterY + part < job.height)
#pragma GCC unroll 16
                    for (int i = 0; i < kSide; ++i)
                        __builtin_prefetch(read + i * job.fromStride);
                if (!stream || laterY + kSquare > job.height)
#pragma GCC unroll 16
                    for (int i = 0; i < kSide; ++i)
                        __builtin_prefetch(written + i * job.toStride, 1);
                transposeColumns<kSize>(job, left + part, top, HWY_MIN(top + kSquare, job.height), stream);
            }
        }
    }
    transposeElements<kSize>(job, width);
}

// Returns how many of the row's bytes it has written.
template <size_t kSize>
HWY_INLINE size_t mirrorVectors(const uint8_t* end, const uint8_t* later, uint8_t* to, size_t bytes,
                                bool stream) {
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
        __builtin_prefetch(later + at);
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
    if constexpr (kBlockBytes % kSize == 0 || kSize == 3)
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
        // Reading each row backwards defeats the processor's own prefetcher.
        [[maybe_unused]] const uint8_t* later = end - bytes + 2 * job.fromStride;
        size_t at = 0;
#if HWY_TARGET != HWY_SCALAR
        if constexpr (kBlockBytes % kSize == 0)
            at = mirrorVectors<kSize>(end, later, to, bytes, streamsLines(job));
#endif
#pragma GCC unroll 4
        for (; at < bytes; at += kSize)
            std::memcpy(to + at, end - at - kSize, kSize);
    }
}

}  // namespace framelane::kernels::cpu::HWY_NAMESPACE::turns
HWY_AFTER_NAMESPACE();

#endif
