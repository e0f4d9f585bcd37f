// SPDX-License-Identifier: MIT
// Compiles the loops of format_kernels.h for each instruction set.
#include "kernels/cpu/simd/format_kernels.h"

#include "kernels/cpu/simd/targets.h"

#include <stdexcept>
#include <string_view>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/format_kernels.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
#include "kernels/cpu/simd/demosaic-inl.h"
#include "kernels/cpu/simd/matrix-inl.h"
#include "kernels/cpu/simd/packers-inl.h"
#include "kernels/cpu/simd/word_pixels-inl.h"

HWY_BEFORE_NAMESPACE();
namespace framelane::kernels::cpu::HWY_NAMESPACE {

template <class Pixel>
constexpr std::array<std::array<WriteLoop, 2>, 2> writePixelLoops() {
    return {{{writeWordPixels<Pixel, 1, false>, writeWordPixels<Pixel, 1, true>},
             {writeWordPixels<Pixel, 3, false>, writeWordPixels<Pixel, 3, true>}}};
}

constexpr FormatKernels kFormatKernels{
    .readPixels = {readLoops<PixelGatherer<Rgb565Pixel>>(), readLoops<PixelGatherer<Rgb10Pixel>>(),
                   readLoops<PixelGatherer<Rgb48Pixel>>(), readLoops<PixelGatherer<Rgba64Pixel>>()},
    .writePixels =
        {{{}, writePixelLoops<Rgb10Pixel>(), writePixelLoops<Rgb48Pixel>(), writePixelLoops<Rgba64Pixel>()}},
    .applyMatrix = applyMatrix,
    .matrixAlone = {matrixLoops<RgbValues>(), matrixLoops<GrayValues<1>>(), matrixLoops<GrayValues<2>>()},
    .level = {levelMosaic<MosaicBytes>, levelMosaic<MosaicWords>, levelMosaic<MosaicMipi<10>>,
              levelMosaic<MosaicMipi<12>>},
    .demosaic = {demosaicToLines<0>, demosaicToLines<1>, demosaicToLines<2>},
    .demosaicToRgb24 = demosaicToPixels<3>,
    .demosaicToRgb32 = demosaicToPixels<4>,
    .putAlphaFirst = putAlphaFirst,
    .packRgb565 = packRgb565,
    .takeFirstBytes = takeFirstBytes,
    .packHalves = packHalves,
    .interleaveFloats = interleaveFloats,
};

}  // namespace framelane::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
namespace framelane::kernels::cpu {

const FormatKernels& formatKernels(const Kernels& kernels) {
    [[maybe_unused]] const std::string_view name = kernels.name;
#if defined(__aarch64__)
    if (name == "neon")
        return HWY_STATIC_DISPATCH(kFormatKernels);
#elif defined(__x86_64__)
#if HWY_TARGETS & HWY_AVX3_DL
    if (name == "avx512")
        return N_AVX3_DL::kFormatKernels;
#endif
#if HWY_TARGETS & HWY_AVX2
    if (name == "avx2")
        return N_AVX2::kFormatKernels;
#endif
#if HWY_TARGETS & HWY_SSE4
    if (name == "sse4")
        return N_SSE4::kFormatKernels;
#endif
#endif
    throw std::logic_error("the two sets of SIMD loops were compiled for different instruction sets");
}

}  // namespace framelane::kernels::cpu
#endif
