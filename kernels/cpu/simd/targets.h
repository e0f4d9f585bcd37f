// SPDX-License-Identifier: MIT
// The instruction sets that loops are compiled for. Include this before Highway.
#pragma once

// No loop uses them, and some processors that have the rest of a target lack them.
#define HWY_DISABLE_PCLMUL_AES
#define HWY_WANT_AVX3_DL
#if defined(__aarch64__)
// NEON is always there. Without this, Highway puts a target attribute on everything, which GCC then cannot
// inline into implicit constructors.
#define TOOLCHAIN_MISS_SYS_AUXV_H
#define HWY_COMPILE_ONLY_STATIC
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#elif !defined(__x86_64__)
#define HWY_COMPILE_ONLY_SCALAR
#elif !defined(HWY_DISABLED_TARGETS)
// AVX-512 is Ice Lake's and Zen 4's, which shuffles bytes across a whole vector. It builds on AVX2, so that
// is compiled whatever the baseline.
#define HWY_COMPILE_ALL_ATTAINABLE
#define HWY_DISABLED_TARGETS (~(HWY_AVX3_DL | HWY_AVX2 | HWY_SSE4 | HWY_EMU128 | HWY_SCALAR))
#endif
