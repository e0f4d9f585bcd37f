// SPDX-License-Identifier: MIT
// The loops that make rows of the output from lines.
#if defined(FRAMELANE_SIMD_OUTPUTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FRAMELANE_SIMD_OUTPUTS_INL_H
#undef FRAMELANE_SIMD_OUTPUTS_INL_H
#else
#define FRAMELANE_SIMD_OUTPUTS_INL_H
#endif

#include "kernels/cpu/simd/floats-inl.h"
#include "kernels/cpu/simd/writers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace framelane::kernels::cpu::HWY_NAMESPACE {

template <int kBits>
HWY_INLINE V loadRounded(const int16_t* line) {
    // This can give 256, which narrowing clamps.
    if constexpr (kBits == 8)
        return hn::Add(scale(load(line), splat(128)), splat(128));
    return rounded<kBits>(flipSign(load(line)));
}

template <int kBits>
HWY_INLINE Four loadSamples(const int16_t* line) {
    return {loadRounded<kBits>(line), loadRounded<kBits>(line + kLanes),
            loadRounded<kBits>(line + 2 * kLanes), loadRounded<kBits>(line + 3 * kLanes)};
}

template <int kBits>
HWY_INLINE Four loadPairs(const int16_t* cb, const int16_t* cr) {
    const Two first = zip(loadRounded<kBits>(cb), loadRounded<kBits>(cr));
    const Two second = zip(loadRounded<kBits>(cb + kLanes), loadRounded<kBits>(cr + kLanes));
    return {first.a, first.b, second.a, second.b};
}

inline void writeBytes(const WriteJob& shared, Lookahead& lookahead) {
    const WriteJob job = shared;
    const V opaque = splat32(job.encoding->opaque);
    Lookahead::Pace pace(lookahead);
    for (size_t x = 0; x < size_t(job.count); x += 4 * kLanes) {
        const Two bytes = toBytes(loadSamples<8>(job.lines[0] + x));
        put(job.row + x, job.stream, hn::Or(bytes.a, opaque), hn::Or(bytes.b, opaque));
        pace.spend(6);
    }
}

inline void writeWords(const WriteJob& shared, Lookahead& lookahead) {
    const WriteJob job = shared;
    const WordWriter<true> writer(*job.encoding);
    Lookahead::Pace pace(lookahead);
    for (size_t x = 0; x < size_t(job.count); x += 4 * kLanes) {
        writer.writeSamples(job.row, x, loadSamples<10>(job.lines[0] + x), job.stream);
        pace.spend(8);
    }
}

template <class Writer>
void writePairs(const WriteJob& shared, Lookahead& lookahead) {
    const WriteJob job = shared;
    const Writer writer(*job.encoding);
    Lookahead::Pace pace(lookahead);
    for (size_t x = 0; x < size_t(job.count); x += 2 * kLanes) {
        writer.writePairs(job.row, 2 * x, loadPairs<Writer::kBits>(job.lines[0] + x, job.lines[1] + x),
                          job.stream);
        pace.spend(10);
    }
}

template <class Writer>
void writePacked(const WriteJob& shared, Lookahead& lookahead) {
    const WriteJob job = shared;
    const Writer writer(*job.encoding);
    Lookahead::Pace pace(lookahead);
    for (size_t x = 0; x < size_t(job.count); x += 4 * kLanes) {
        writer.write(job.row, x, loadSamples<Writer::kBits>(job.lines[0] + x),
                     loadPairs<Writer::kBits>(job.lines[1] + x / 2, job.lines[2] + x / 2), job.stream);
        pace.spend(14);
    }
}

template <bool kFromYuv>
HWY_INLINE Pixels loadPixels(const std::array<const int16_t*, 4>& lines, size_t x, const RgbMatrix& matrix) {
    if constexpr (kFromYuv)
        return matrix.apply(load(lines[0] + x), load(lines[1] + x), load(lines[2] + x));
    return {loadRounded<8>(lines[0] + x), loadRounded<8>(lines[1] + x), loadRounded<8>(lines[2] + x),
            loadRounded<8>(lines[3] + x)};
}

template <class Writer, bool kFromYuv>
void writeRgb(const WriteJob& shared, Lookahead& lookahead) {
    const WriteJob job = shared;
    const Writer writer(*job.encoding);
    const RgbMatrix matrix(job.encoding->toRgb);
    Lookahead::Pace pace(lookahead);
    for (size_t x = 0; x < size_t(job.count); x += 2 * kLanes) {
        writer.template write<true>(job.row, x, loadPixels<kFromYuv>(job.lines, x, matrix),
                                    loadPixels<kFromYuv>(job.lines, x + kLanes, matrix), job.stream);
        pace.spend(14);
    }
}

/// Applies a FloatMap to the first kInputs lines, which with kSums hold floats.
template <int kInputs, bool kSums = false>
struct FloatMixer {
    std::array<const int16_t*, 4> lines;
    std::array<Floats, 3> gain;
    Floats offset;
    Floats low;
    Floats high;

    HWY_INLINE explicit FloatMixer(const WriteJob& job)
        : lines(job.lines),
          gain{hn::Set(F32(), job.map.gain[0]), hn::Set(F32(), job.map.gain[1]),
               hn::Set(F32(), job.map.gain[2])},
          offset(hn::Set(F32(), job.map.offset)),
          low(hn::Set(F32(), job.map.low)),
          high(hn::Set(F32(), job.map.high)) {}

    HWY_INLINE Floats at(size_t x) const {
        Floats sum = offset;
#pragma GCC unroll 3
        for (int c = 0; c < kInputs; ++c)
            sum = hn::MulAdd(kSums ? loadSums(lines[c], x) : loadFloats(lines[c] + x), gain[c], sum);
        return hn::Min(hn::Max(sum, low), high);
    }
};

/// One plane at a time, although the three share their inputs: streaming to all at once is slower.
template <int kInputs>
void writeFloats(const WriteJob& shared, Lookahead& lookahead) {
    const WriteJob job = shared;
    const FloatMixer<kInputs> mixer(job);
    Lookahead::Pace pace(lookahead);
    for (size_t x = 0; x < size_t(job.count); x += kLanes) {
        put(job.row + 4 * x, job.stream, mixer.at(x), mixer.at(x + kLanes / 2));
        pace.spend(5);
    }
}

/// The map gives the value less 0x8000, since narrowing is signed.
template <int kInputs, bool kSums>
void writeGray16(const WriteJob& shared, Lookahead& lookahead) {
    const WriteJob job = shared;
    const FloatMixer<kInputs, kSums> mixer(job);
    Lookahead::Pace pace(lookahead);
    for (size_t x = 0; x < size_t(job.count); x += kLanes) {
        put(job.row + 2 * x, job.stream, flipSign(roundFloats(mixer.at(x), mixer.at(x + kLanes / 2))));
        pace.spend(2 + 2 * kInputs);
    }
}

/// By LineWriter.
inline constexpr std::array<WriteLoop, kLineWriters> kWriteLoops{writeBytes,
                                                                 writeWords,
                                                                 writePairs<ByteWriter>,
                                                                 writePairs<WordWriter<false>>,
                                                                 writePacked<PackedByteWriter>,
                                                                 writePacked<PackedWordWriter>,
                                                                 writeRgb<Rgb24Writer, false>,
                                                                 writeRgb<Rgb32Writer, false>,
                                                                 writeRgb<Rgb24Writer, true>,
                                                                 writeRgb<Rgb32Writer, true>,
                                                                 writeFloats<1>,
                                                                 writeFloats<2>,
                                                                 writeFloats<3>,
                                                                 writeGray16<1, false>,
                                                                 writeGray16<3, false>,
                                                                 writeGray16<1, true>,
                                                                 writeGray16<3, true>};

}  // namespace framelane::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
