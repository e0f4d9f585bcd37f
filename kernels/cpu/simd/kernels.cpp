// SPDX-License-Identifier: MIT
// Compiles the loops for each instruction set, and finds those that this processor has.
#include "kernels/cpu/simd/kernels.h"

#include "kernels/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/kernels.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
#include "kernels/cpu/simd/decode-inl.h"
#include "kernels/cpu/simd/filters-inl.h"
#include "kernels/cpu/simd/fused-inl.h"
#include "kernels/cpu/simd/halve-inl.h"
#include "kernels/cpu/simd/outputs-inl.h"
#include "kernels/cpu/simd/tensor-inl.h"
#if HWY_TARGET != HWY_AVX3_DL
#include "kernels/cpu/simd/rgb-inl.h"
#include "kernels/cpu/simd/shrink-inl.h"
#include "kernels/cpu/simd/staged-inl.h"
#endif

HWY_BEFORE_NAMESPACE();
namespace framelane::kernels::cpu::HWY_NAMESPACE {

template <template <class> class Gatherer>
constexpr std::array<ReadLoops, kPackings> readLoopsByPacking() {
    return {readLoops<Gatherer<ByteReader>>(), readLoops<Gatherer<AlternateByteReader>>(),
            readLoops<Gatherer<WordReader>>(), readLoops<Gatherer<AlternateWordReader>>(),
            readLoops<Gatherer<V210Reader>>()};
}

// Adds the loops that every instruction set has at its own width.
constexpr Kernels withFilters(Kernels kernels) {
    kernels.windows = kWindows;
    kernels.readSamples = readLoopsByPacking<SampleGatherer>();
    kernels.readPairs = readLoopsByPacking<PairGatherer>();
    kernels.readRgb = readLoops<RgbGatherer<0>>();
    kernels.readRgbAsLuma = readLoops<RgbGatherer<1>>();
    kernels.readRgbAsChroma = readLoops<RgbGatherer<2>>();
    kernels.filterColumns = kColumnLoops;
    kernels.sumGray16 = sumGray16;
    kernels.addLine = addLine;
    kernels.filterFloats = filterFloats;
    kernels.mixOne = mixLines<false>;
    kernels.mixThree = mixLines<true>;
    kernels.write = kWriteLoops;
    kernels.tensor = kTensorLoops;
    return kernels;
}

using ByOutput = std::array<FusedLoop, kFamilies>;
using Packed8Source = InterleavedSource<AlternateByteReader, 1>;
using Semi8Source = InterleavedSource<ByteReader, 2>;
using V210RunSource = InterleavedSource<V210RunReader, 1>;

template <class ToRgb24, class ToRgb32>
constexpr ByOutput withRgb(ByOutput loops = {}) {
    loops[size_t(Family::Rgb24)] = fusedLoop<ToRgb24>;
    loops[size_t(Family::Rgb32)] = fusedLoop<ToRgb32>;
    return loops;
}

#if HWY_TARGET == HWY_AVX3_DL
template <class Source>
constexpr void widenToPlanes(ByOutput& loops) {
    loops[size_t(Family::Planar8)] = fusedLoop<Repack<Source, PlanesWriter<ByteWriter, 3>>>;
    loops[size_t(Family::Semi8)] = fusedLoop<Repack<Source, PlanesWriter<ByteWriter, 2>>>;
    loops[size_t(Family::Semi16)] = fusedLoop<Repack<Source, PlanesWriter<WordWriter<false>, 2>>>;
}

// Fused loops wait for memory and gain little from 512 bits, so most stay as they are. Those from what
// cards capture to what encoders and screens take, and from planes to RGB, are worth the time to compile.
constexpr Kernels widened(const Kernels& avx2) {
    Kernels wide = withFilters(avx2);
    wide.name = "avx512";
    wide.narrower = &avx2;
    wide.walk = {.inStrips = false, .ahead = 8192};
    widenToPlanes<Packed8Source>(wide.sameSize[size_t(Family::Packed8)]);
    widenToPlanes<V210RunSource>(wide.sameSize[size_t(Family::V210)]);
    ByOutput& fromSemi = wide.sameSize[size_t(Family::Semi8)];
    fromSemi[size_t(Family::Planar8)] = fusedLoop<Repack<Semi8Source, PlanesWriter<ByteWriter, 3>>>;
    fromSemi = withRgb<DecodePlanes<false, 3>, DecodePlanes<false, 4>>(fromSemi);
    ByOutput& fromPlanar = wide.sameSize[size_t(Family::Planar8)];
    fromPlanar = withRgb<DecodePlanes<true, 3>, DecodePlanes<true, 4>>(fromPlanar);
    wide.halfSize[size_t(Family::Packed8)][size_t(Family::Rgb32)] = fusedLoop<HalvePacked>;
    return wide;
}
#else
using V210Source = InterleavedSource<V210Reader, 1>;
using Planar8Source = YuvSource<ByteReader, PlanarByteReader, 3>;

// v210 is written by way of Y210.
template <class Source, class ToRgb24 = Decode<Source, Rgb24Writer, false>,
          class ToRgb32 = Decode<Source, Rgb32Writer, false>>
constexpr ByOutput sameSizeFrom() {
    return withRgb<ToRgb24, ToRgb32>({
        fusedLoop<Repack<Source, PackedByteWriter>>,
        fusedLoop<Repack<Source, PlanesWriter<ByteWriter, 2>>>,
        fusedLoop<Repack<Source, PlanesWriter<ByteWriter, 3>>>,
        fusedLoop<Repack<Source, PackedWordWriter>>,
        fusedLoop<Repack<Source, PlanesWriter<WordWriter<false>, 2>>>,
        fusedLoop<Repack<Source, PlanesWriter<WordWriter<true>, 3>>>,
    });
}

constexpr FusedLoops sameSizeLoops() {
    return {sameSizeFrom<Packed8Source>(),
            sameSizeFrom<Semi8Source, DecodePlanes<false, 3>, DecodePlanes<false, 4>>(),
            sameSizeFrom<Planar8Source, DecodePlanes<true, 3>, DecodePlanes<true, 4>>(),
            sameSizeFrom<InterleavedSource<AlternateWordReader, 1>>(),
            sameSizeFrom<InterleavedSource<WordReader, 2>>(),
            sameSizeFrom<YuvSource<WordReader, PlanarWordReader, 3>>(),
            sameSizeFrom<V210RunSource, Decode<V210Source, Rgb24Writer, false>,
                         Decode<V210Source, Rgb32Writer, false>>(),
            // Rgb24's loops take pixels of any size.
            withRgb<Reorder<3>, Reorder<4>>()};
}

template <size_t kRatio, class Source>
constexpr ByOutput boxLoops() {
    return {nullptr, boxLoop<kRatio, Source, PlanesWriter<ByteWriter, 2>>,
            boxLoop<kRatio, Source, PlanesWriter<ByteWriter, 3>>};
}

template <class Source>
constexpr ByOutput halfSizeFrom() {
    return withRgb<Decode<Source, Rgb24Writer, true>, Decode<Source, Rgb32Writer, true>>(
        boxLoops<2, Source>());
}

constexpr FusedLoops halfSizeLoops() {
    ByOutput fromPacked = boxLoops<2, Packed8Source>();
    fromPacked[size_t(Family::Rgb32)] = fusedLoop<HalvePacked>;
    return {fromPacked, halfSizeFrom<Semi8Source>(), halfSizeFrom<Planar8Source>()};
}

constexpr Kernels kKernels = withFilters({
    .name = HWY_ARCH_ARM             ? "neon"
            : HWY_TARGET == HWY_SSE4 ? "sse4"
                                     : "avx2",
    .blocks = kBlocks,
    .walk = {.inStrips = true, .ahead = 1024},
    .sameSize = sameSizeLoops(),
    .halfSize = halfSizeLoops(),
    .thirdSize = {boxLoops<3, Packed8Source>(), boxLoops<3, Semi8Source>(), boxLoops<3, Planar8Source>()},
    .packV210 = packV210,
    .streamBytes = streamBytes,
    .finishStreaming = finishStreaming,
});
#endif

}  // namespace framelane::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
namespace framelane::kernels::cpu {

// The compiler's own detection, and not Highway's: linking libhwy 1.0 makes every process spend about 6 ms
// calibrating a timer as it starts.
std::vector<const Kernels*> supportedKernels() {
    std::vector<const Kernels*> found;
#if defined(__aarch64__)
    found.push_back(&HWY_STATIC_DISPATCH(kKernels));
#elif defined(__x86_64__)
    __builtin_cpu_init();
    [[maybe_unused]] const bool avx2 =
        __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("fma");
#if HWY_TARGETS & HWY_AVX3_DL
    static constexpr Kernels kAvx512 = N_AVX3_DL::widened(N_AVX2::kKernels);
    if (avx2 && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vbmi") &&
        __builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("avx512vnni"))
        found.push_back(&kAvx512);
#endif
#if HWY_TARGETS & HWY_AVX2
    if (avx2)
        found.push_back(&N_AVX2::kKernels);
#endif
#if HWY_TARGETS & HWY_SSE4
    if (__builtin_cpu_supports("sse4.2"))
        found.push_back(&N_SSE4::kKernels);
#endif
#endif
    return found;
}

}  // namespace framelane::kernels::cpu
#endif
