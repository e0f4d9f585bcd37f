// SPDX-License-Identifier: MIT
// Wraps a user's kernel in the interface of docs/kernels.md, for given formats.
#pragma once

#include "compute/device.h"

namespace framelane::compute {

struct Kernel;

inline constexpr int kMaxKernelInputs = 8;

/// The kernel's program. Without `output`, it works in place on input 0. Before compiling it, the caller
/// defines FL_IN_ALIGNED and FL_OUT_ALIGNED: 1 if all planes on that side have rows that start on words.
///
/// Its buffers are, in order: the planes of input 0, those of each of its past frames, those of each further
/// input, those of the output unless it works in place, and the tables.
Source kernelSource(const Kernel& kernel, std::span<const VideoFormat> inputs, const VideoFormat* output);

/// Turns a compiler's log for such a program into an error that names the user's file and a remedy.
Error explainCompileError(std::string log, const std::string& fileName);

}  // namespace framelane::compute
