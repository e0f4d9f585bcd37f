// SPDX-License-Identifier: MIT
// Reads colour tables in the .cube format, as Adobe and DaVinci Resolve define it.
#pragma once

#include <string>

#include "kernels/colour_transform.h"

namespace framelane::stages {

inline constexpr int kMaxCubeSize = 129;
inline constexpr int kMaxCurveSize = 65536;
inline constexpr size_t kMaxCubeFileMiB = 128;

/// Throws BadInput, naming the line and what is wrong with it.
kernels::ColourTable parseCube(std::string_view text);
std::shared_ptr<const kernels::ColourTable> readCubeFile(const std::string& path);

}  // namespace framelane::stages
