// SPDX-License-Identifier: MIT
// `convert` on the CPU, on the pipeline's worker threads.
#pragma once

#include "compute/converter.h"
#include "kernels/cpu/converter.h"

namespace framelane::compute::cpu {

/// The run's threads, and the instruction set that FRAMELANE_SIMD names if it is set.
kernels::cpu::Tuning tuningFor(StageContext& context);

std::unique_ptr<Converter> makeConverter(StageContext& context);

}  // namespace framelane::compute::cpu
