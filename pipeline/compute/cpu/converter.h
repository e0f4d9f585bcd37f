// SPDX-License-Identifier: MIT
// `convert` on the CPU, on the pipeline's worker threads.
#pragma once

#include "compute/converter.h"

namespace framelane::compute::cpu {

/// FRAMELANE_SIMD, if it is set, names the instruction set to use.
std::unique_ptr<Converter> makeConverter(StageContext& context);

}  // namespace framelane::compute::cpu
