// SPDX-License-Identifier: MIT
// The readers and writers of packed RGB whose pixels are 16-bit words.
#if defined(FRAMELANE_SIMD_WORD_PIXELS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FRAMELANE_SIMD_WORD_PIXELS_INL_H
#undef FRAMELANE_SIMD_WORD_PIXELS_INL_H
#else
#define FRAMELANE_SIMD_WORD_PIXELS_INL_H
#endif

#include "kernels/cpu/simd/filters-inl.h"
#include "kernels/cpu/simd/outputs-inl.h"
#include "kernels/cpu/simd/packers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace framelane::kernels::cpu::HWY_NAMESPACE {

// read() gives a vector of each of a pixel's samples, at the top of their lanes. write() takes code values.

struct Rgb565Pixel {
    static constexpr size_t kBytes = 2;
    static constexpr size_t kSamples = 3;

    /// Scales a field at the top of its lanes, so that its largest value is an 8-bit 255.
    template <int kBits>
    static HWY_INLINE V expanded(V top) {
        constexpr int kLargest = 0xFFFF >> (16 - kBits) << (16 - kBits);
        const V field = hn::And(top, splat(kLargest));
        return hn::Add(field, hn::MulHigh(field, splat((0xFF00 - kLargest) * 0x10000 / kLargest + 1)));
    }
    static HWY_INLINE Four read(const uint8_t* pixels) {
        const V words = load(pixels);
        return {expanded<5>(hn::ShiftLeft<11>(words)), expanded<6>(hn::ShiftLeft<5>(words)),
                expanded<5>(words), words};
    }
};

struct Rgb10Pixel {
    static constexpr size_t kBytes = 4;
    static constexpr size_t kSamples = 3;

    static HWY_INLINE Four read(const uint8_t* pixels) {
        const auto [low, high] = unzip({load(pixels), load(pixels + kVectorBytes)});
        const V middle = hn::Or(hn::ShiftRight<4>(low), hn::ShiftLeft<12>(high));
        const V mask = splat(0xFFC0);
        return {hn::ShiftLeft<6>(low), hn::And(middle, mask), hn::And(hn::ShiftLeft<2>(high), mask), low};
    }
    static HWY_INLINE void write(uint8_t* pixels, bool stream, const Four& v) {
        const Two words = zip(hn::Or(v[0], hn::ShiftLeft<10>(v[1])),
                              hn::Or(hn::Or(hn::ShiftRight<6>(v[1]), hn::ShiftLeft<4>(v[2])), splat(0xC000)));
        put(pixels, stream, words.a, words.b);
    }
};

struct Rgb48Pixel {
    static constexpr size_t kBytes = 6;
    static constexpr size_t kSamples = 3;

    static HWY_INLINE Four read(const uint8_t* pixels) {
        Four v{splat(0), splat(0), splat(0), splat(0)};
        hn::LoadInterleaved3(U16(), reinterpret_cast<const uint16_t*>(pixels), v[0], v[1], v[2]);
        return v;
    }
    static HWY_INLINE void write(uint8_t* pixels, bool stream, const Four& v) {
        putInterleaved<U16>(pixels, stream, v[0], v[1], v[2]);
    }
};

struct Rgba64Pixel {
    static constexpr size_t kBytes = 8;
    static constexpr size_t kSamples = 4;

    static HWY_INLINE Four read(const uint8_t* pixels) {
        Four v{splat(0), splat(0), splat(0), splat(0)};
        hn::LoadInterleaved4(U16(), reinterpret_cast<const uint16_t*>(pixels), v[0], v[1], v[2], v[3]);
        return v;
    }
    static HWY_INLINE void write(uint8_t* pixels, bool stream, const Four& v) {
        putInterleaved<U16>(pixels, stream, v[0], v[1], v[2], v[3]);
    }
};

template <class Pixel>
struct PixelGatherer {
    static constexpr size_t kSamples = kLanes;
    static constexpr int kStoreCycles = 4;
    std::array<int16_t*, 4> lines;

    HWY_INLINE explicit PixelGatherer(const ReadJob& job) : lines(job.lines) {}
    HWY_INLINE Four read(const uint8_t* row, size_t x) const { return Pixel::read(row + x * Pixel::kBytes); }
    HWY_INLINE void finish(const Four& sum, size_t x) const {
#pragma GCC unroll 4
        for (size_t i = 0; i < Pixel::kSamples; ++i)
            store(lines[i] + x, sum[i]);
    }
};

/// Makes the code values of one of a pixel's samples, from the first three lines or from its own.
template <int kInputs, bool kSums>
struct SampleMixer : FloatMixer<kInputs, kSums> {
    HWY_INLINE SampleMixer(const WriteJob& job, size_t sample)
        : FloatMixer<kInputs, kSums>(
              {.lines = {job.lines[kInputs == 1 ? sample : 0], job.lines[1], job.lines[2]},
               .map = job.encoding->maps[sample]}) {}
    HWY_INLINE V codes(size_t x) const {
        return flipSign(roundFloats(this->at(x), this->at(x + kLanes / 2)));
    }
};

template <class Pixel, int kInputs, bool kSums>
void writeWordPixels(const WriteJob& shared, Lookahead& lookahead) {
    const WriteJob job = shared;
    const SampleMixer<kInputs, kSums> first(job, 0);
    const SampleMixer<kInputs, kSums> second(job, 1);
    const SampleMixer<kInputs, kSums> third(job, 2);
    const SampleMixer<1, kSums> alpha(job, 3);
    Lookahead::Pace pace(lookahead);
    for (size_t x = 0; x < size_t(job.count); x += kLanes) {
        Pixel::write(job.row + x * Pixel::kBytes, job.stream,
                     {first.codes(x), second.codes(x), third.codes(x),
                      Pixel::kSamples == 4 ? alpha.codes(x) : splat(0)});
        pace.spend(14 + 2 * kInputs);
    }
}

inline void applyMatrix(const MixJob& shared, Lookahead& lookahead) {
    const MixJob job = shared;
    const V firstGains = splat32(uint16_t(job.gain[0]) | uint32_t{uint16_t(job.gain[1])} << 16);
    const V thirdGain = splat32(uint16_t(job.gain[2]));
    const V offset = splat32(job.offset * 32768 + 16384);
    Lookahead::Pace pace(lookahead);
    for (size_t x = 0; x < size_t(job.count); x += kLanes) {
        const Two pairs = interleave<U16>(load(job.input[0] + x), load(job.input[1] + x));
        const Two thirds = interleave<U16>(load(job.input[2] + x), splat(0));
        store(job.output + x,
              narrowSums(add32(add32(dotPairs(pairs.a, firstGains), dotPairs(thirds.a, thirdGain)), offset),
                         add32(add32(dotPairs(pairs.b, firstGains), dotPairs(thirds.b, thirdGain)), offset)));
        pace.spend(4);
    }
}

}  // namespace framelane::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
