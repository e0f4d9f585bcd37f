// SPDX-License-Identifier: MIT
// Compiles the loops of transform_kernels.h for each instruction set.
#include "kernels/cpu/simd/transform_kernels.h"

#include "kernels/cpu/simd/targets.h"

#include <cstring>
#include <numbers>
#include <string_view>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/transform_kernels.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "kernels/cpu/simd/colours-inl.h"
#include "kernels/cpu/simd/turns-inl.h"

HWY_BEFORE_NAMESPACE();
namespace framelane::kernels::cpu::HWY_NAMESPACE {

template <size_t... kSizes>
constexpr TransformKernels withElementSizes() {
    TransformKernels kernels{.transformColours = colours::transformColours,
                             .pack = {colours::packElements<1>, colours::packElements<2>,
                                      colours::packElements<3>, colours::packElements<4>}};
    ((kernels.transpose[kSizes] = turns::transpose<kSizes>, kernels.mirror[kSizes] = turns::mirror<kSizes>),
     ...);
    return kernels;
}

constexpr TransformKernels kTransformKernels = withElementSizes<1, 2, 3, 4, 6, 8, kLargestElement>();

}  // namespace framelane::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace framelane::kernels::cpu {

const TransformKernels& transformKernels(const Kernels* kernels) {
    [[maybe_unused]] const std::string_view name = kernels ? kernels->name : "";
#if HWY_TARGETS & HWY_AVX3_DL
    if (name == "avx512")
        return N_AVX3_DL::kTransformKernels;
#endif
#if HWY_TARGETS & HWY_AVX2
    if (name == "avx2")
        return N_AVX2::kTransformKernels;
#endif
#if HWY_TARGETS & HWY_SSE4
    if (name == "sse4")
        return N_SSE4::kTransformKernels;
#endif
    return HWY_STATIC_DISPATCH(kTransformKernels);
}

}  // namespace framelane::kernels::cpu
#endif
