// SPDX-License-Identifier: MIT
// Readers: for each Packing, how to get one vector of luma, or of Cb Cr pairs, from sample `x` of a row.
// offset() says how many bytes into the row that is.
#if defined(FRAMELANE_SIMD_READERS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FRAMELANE_SIMD_READERS_INL_H
#undef FRAMELANE_SIMD_READERS_INL_H
#else
#define FRAMELANE_SIMD_READERS_INL_H
#endif

#include "kernels/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace framelane::kernels::cpu::HWY_NAMESPACE {

struct ByteReader {
    static constexpr int kBits = 8;
    static constexpr size_t offset(size_t x) { return x; }
    V order;

#if HWY_TARGET == HWY_AVX3_DL
    __mmask64 taken;

    HWY_INLINE explicit ByteReader(const Coding& coding)
        : order(hn::Add(load(coding.shuffle),
                        hn::IfThenZeroElse(hn::FirstN(U16(), kLanes / 2), splat(kBlockBytes * 0x101)))),
          taken(~_mm512_movepi8_mask(order.raw)) {}
    HWY_INLINE V read(const uint8_t* row, size_t x) const {
        const __m256i bytes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(row + x));
        return V{_mm512_maskz_permutexvar_epi8(taken, order.raw, _mm512_castsi256_si512(bytes))};
    }
#else
    HWY_INLINE explicit ByteReader(const Coding& coding) : order(load(coding.shuffle)) {}
    HWY_INLINE V read(const uint8_t* row, size_t x) const {
        return shuffle(loadRepeated(row + x), order);
    }
#endif
};

struct AlternateByteReader {
    static constexpr int kBits = 8;
    static constexpr size_t offset(size_t x) { return 2 * x; }
    V order;

    HWY_INLINE explicit AlternateByteReader(const Coding& coding) : order(load(coding.shuffle)) {}
    HWY_INLINE V read(const uint8_t* row, size_t x) const { return shuffle(load(row + 2 * x), order); }
};

/// A word that exceeds its depth is clamped, so that it does not wrap when it is moved to the top.
struct WordReader {
    static constexpr int kBits = 10;
    static constexpr size_t offset(size_t x) { return 2 * x; }
    V largest;
    V factor;
    V mask;

    HWY_INLINE explicit WordReader(const Coding& coding)
        : largest(splat(0xFFFF >> coding.shift)),
          factor(splat(1 << coding.shift)),
          mask(splat(coding.mask)) {}
    HWY_INLINE V read(const uint8_t* row, size_t x) const {
        return hn::And(hn::Mul(hn::Min(load(row + 2 * x), largest), factor), mask);
    }
};

struct AlternateWordReader {
    static constexpr int kBits = 10;
    static constexpr size_t offset(size_t x) { return 4 * x; }
    V order;
    V mask;

    HWY_INLINE explicit AlternateWordReader(const Coding& coding)
        : order(load(coding.shuffle)), mask(splat(coding.mask)) {}
    HWY_INLINE V read(const uint8_t* row, size_t x) const {
        const V first = shuffle(load(row + 4 * x), order);
        const V second = shuffle(load(row + 4 * x + kVectorBytes), order);
        return hn::And(inOrder(interleave<U64>(first, second).a), mask);
    }
};

#if HWY_TARGET == HWY_AVX3_DL
// Three vectors of samples take four of bytes, and the nth lies in the window that begins with the nth. A
// shuffle fetches the two bytes that hold a sample, and a multiplication moves it to the top.
struct alignas(kVectorBytes) V210Phase {
    std::array<uint8_t, kVectorBytes> order{};
    std::array<uint16_t, kLanes> factor{};
};

constexpr std::array<V210Phase, 3> v210Phases(bool chroma) {
    std::array<V210Phase, 3> phases{};
    for (size_t n = 0; n < 3 * kLanes; ++n) {
        const size_t position = 2 * n + (chroma ? 0 : 1);
        V210Phase& phase = phases[n / kLanes];
        for (size_t half = 0; half < 2; ++half)
            phase.order[n % kLanes * 2 + half] =
                uint8_t(position / 3 * 4 + position % 3 + half - n / kLanes * kVectorBytes);
        phase.factor[n % kLanes] = uint16_t(64 >> position % 3 * 2);
    }
    return phases;
}
#else
// A vector's samples begin at one of three places in a 32-bit word. Each block's then lie within its own
// four words and the next four. A shuffle fetches the two bytes that hold a sample, and a multiplication
// moves it to the top.
struct alignas(32) V210Phase {
    Shuffle early;
    Shuffle late;
    std::array<uint16_t, 16> factor{};
};

constexpr std::array<V210Phase, 3> v210Phases(bool chroma) {
    std::array<V210Phase, 3> phases{};
    for (int phase = 0; phase < 3; ++phase) {
        for (int lane = 0; lane < 16; ++lane) {
            const int position = phase + 2 * lane + (chroma ? 0 : 1);
            for (int half = 0; half < 2; ++half) {
                const int byte = position / 3 * 4 + position % 3 + half - lane / kBlockLanes * kBlockBytes;
                phases[phase].early.bytes[2 * lane + half] = byte < kBlockBytes ? byte : kZeroByte;
                phases[phase].late.bytes[2 * lane + half] =
                    byte < kBlockBytes ? kZeroByte : byte - kBlockBytes;
            }
            phases[phase].factor[lane] = uint16_t(64 >> position % 3 * 2);
        }
    }
    return phases;
}
#endif
inline constexpr std::array kV210Phases{v210Phases(false), v210Phases(true)};

struct V210Reader {
    static constexpr int kBits = 10;
    static constexpr size_t offset(size_t x) { return wordOf(x) * 4; }
    // 2x / 3, for any width, without the 128-bit product that a division compiles to.
    static constexpr size_t wordOf(size_t x) { return x * 0xAAAB >> 16; }
    const V210Phase* phases;

    HWY_INLINE explicit V210Reader(const Coding& coding)
        : phases(kV210Phases[coding.chroma ? 1 : 0].data()) {}
    HWY_INLINE V read(const uint8_t* row, size_t x) const {
#if HWY_TARGET == HWY_AVX3_DL
        const size_t thirds = wordOf(x / kLanes) / 2;
        const V210Phase& phase = phases[x / kLanes - 3 * thirds];
        const V bytes = pick(loadWindow(row + 2 * x + thirds * kVectorBytes), load(phase.order.data()));
#else
        const V210Phase& phase = phases[2 * x - 3 * wordOf(x)];
        const V bytes = hn::Or(shuffle(load(row + offset(x)), load(phase.early)),
                               shuffle(load(row + offset(x) + kBlockBytes), load(phase.late)));
#endif
        return hn::And(hn::Mul(bytes, load(phase.factor.data())), splat(0xFFC0));
    }
};

#if HWY_TARGET != HWY_AVX2
struct V210RunReader : V210Reader {
    HWY_INLINE explicit V210RunReader(const Coding& coding) : V210Reader(coding) {}
};
#else
// Sample `n` of four groups goes to lane `n % 8` of its own group's block.
struct alignas(32) V210Run {
    std::array<Shuffle, 2> order{};
    std::array<std::array<uint16_t, 16>, 2> factor{};
};

constexpr V210Run v210Run(bool chroma) {
    V210Run run;
    for (int n = 0; n < 24; ++n) {
        const int position = n % 6 * 2 + (chroma ? 0 : 1);
        const int lane = n / 6 % 2 * kBlockLanes + n % 8;
        for (int half = 0; half < 2; ++half)
            run.order[n / 12].bytes[2 * lane + half] = uint8_t(position / 3 * 4 + position % 3 + half);
        run.factor[n / 12][lane] = uint16_t(64 >> position % 3 * 2);
    }
    return run;
}
inline constexpr std::array kV210Runs{v210Run(false), v210Run(true)};

/// For an `x` that is a constant. Neighbouring reads then share their loads, which are aligned.
struct V210RunReader {
    static constexpr int kBits = 10;
    static constexpr size_t offset(size_t x) { return V210Reader::offset(x); }
    const V210Run* run;

    HWY_INLINE explicit V210RunReader(const Coding& coding) : run(&kV210Runs[coding.chroma ? 1 : 0]) {}
    HWY_INLINE V twoGroups(const uint8_t* groups, size_t i) const {
        return hn::Mul(shuffle(load(groups + 32 * i), load(run->order[i % 2])),
                       load(run->factor[i % 2].data()));
    }
    template <int kFromSecond>
    static HWY_INLINE V join(V a, V b) {
        return hn::And(V{_mm256_blend_epi32(a.raw, b.raw, kFromSecond)}, splat(0xFFC0));
    }
    HWY_INLINE V read(const uint8_t* row, size_t x) const {
        const size_t third = x / kLanes % 3;
        const V a = twoGroups(row + x / 48 * 128, third);
        const V b = twoGroups(row + x / 48 * 128, third + 1);
        if (third == 0)
            return join<0b1100'1000>(a, blocksAfter(a, b));
        if (third == 2)
            return join<0b1110'1100>(blocksAfter(a, b), b);
        const Two mixed = inOrder(Two{a, b});
        return join<0b1000'1110>(mixed.a, mixed.b);
    }
};
#endif

template <class Reader>
HWY_INLINE Four readFour(const Reader& reader, const uint8_t* row, size_t x) {
    return {reader.read(row, x), reader.read(row, x + kLanes), reader.read(row, x + 2 * kLanes),
            reader.read(row, x + 3 * kLanes)};
}

/// Prefetches what a reader will need for kSamples from `x` on.
template <class Reader, size_t kSamples>
HWY_INLINE void fetch(const uint8_t* row, size_t x) {
    constexpr size_t kBytes = Reader::offset(kSamples);
#pragma GCC unroll 8
    for (size_t at = 0; at < kBytes; at += 64)
        __builtin_prefetch(row + Reader::offset(x) + at);
}

/// Reads pairs from the one row that holds them.
template <class Reader>
struct PairReader {
    static constexpr size_t offset(size_t x) { return Reader::offset(x); }
    Reader reader;

    HWY_INLINE explicit PairReader(const Coding& coding) : reader(coding) {}
    HWY_INLINE V read(const uint8_t* pairs, const uint8_t* /*cr*/, size_t x) const {
        return reader.read(pairs, x);
    }
};

#if HWY_TARGET != HWY_AVX3_DL
/// These two make pairs of separate Cb and Cr rows.
struct PlanarByteReader {
    static constexpr size_t offset(size_t x) { return x / 2; }
    V order;

    HWY_INLINE explicit PlanarByteReader(const Coding& coding) : order(load(coding.shuffle)) {}
    HWY_INLINE V read(const uint8_t* cb, const uint8_t* cr, size_t x) const {
        return shuffle(interleave<U8>(loadRepeated(cb + x / 2), loadRepeated(cr + x / 2)).a, order);
    }
};

struct PlanarWordReader {
    static constexpr size_t offset(size_t x) { return x; }
    V largest;
    V factor;

    HWY_INLINE explicit PlanarWordReader(const Coding& coding)
        : largest(splat(0xFFFF >> coding.shift)), factor(splat(1 << coding.shift)) {}
    HWY_INLINE V read(const uint8_t* cb, const uint8_t* cr, size_t x) const {
        const V pairs = interleave<U16>(loadBlocks(cb + x, cb + x + 8), loadBlocks(cr + x, cr + x + 8)).a;
        return hn::Mul(hn::Min(pairs, largest), factor);
    }
};

#endif

/// Reads kLanes pixels as two vectors with four pixels to a block. The next block is 8 pixels on, so that
/// narrowing the two leaves pixels in order.
struct RgbReader {
    V redGreen;
    V blueAlpha;
    size_t pixelBytes;

    HWY_INLINE explicit RgbReader(const Coding& coding)
        : redGreen(load(coding.shuffle)), blueAlpha(load(coding.second)), pixelBytes(coding.pixelBytes) {}

    /// Each block begins with the bytes of its pixels.
    HWY_INLINE Two pixels(const uint8_t* row, size_t x) const {
        const uint8_t* first = row + x * pixelBytes;
#if HWY_TARGET == HWY_AVX3_DL
        const auto word = hn::Iota(U32(), 0);
        const auto wordsInBlock = hn::Set(U32(), uint32_t(pixelBytes));
        const auto early = hn::Add(hn::Mul(hn::ShiftRight<2>(word), hn::Add(wordsInBlock, wordsInBlock)),
                                   hn::And(word, hn::Set(U32(), 3)));
        const Window window = loadWindow(first);
        return {V{_mm512_permutex2var_epi32(window.a.raw, early.raw, window.b.raw)},
                V{_mm512_permutex2var_epi32(window.a.raw, hn::Add(early, wordsInBlock).raw, window.b.raw)}};
#else
        return {loadBlocks(first, first + 8 * pixelBytes),
                loadBlocks(first + 4 * pixelBytes, first + 12 * pixelBytes)};
#endif
    }
    /// R G pairs and then B alpha pairs, of each of the two vectors.
    HWY_INLINE Four read(const uint8_t* row, size_t x) const {
        const auto [early, late] = pixels(row, x);
        return {shuffle(early, redGreen), shuffle(early, blueAlpha), shuffle(late, redGreen),
                shuffle(late, blueAlpha)};
    }
};

}  // namespace framelane::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
