// SPDX-License-Identifier: MIT
// A capture device's modes and controls, for `framelane devices`.
#pragma once

#include <framelane/capture.h>

namespace framelane::apps {

/// Returns indented lines. Formats that have the same sizes and rates share their lines.
std::string captureText(const CaptureDevice& device, const std::vector<CaptureControl>& controls);

}  // namespace framelane::apps
