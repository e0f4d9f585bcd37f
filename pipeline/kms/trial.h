// SPDX-License-Identifier: MIT
// For `framelane doctor`: whether the first monitor's device scans out of our memory. Nothing appears on it.
#pragma once

#include <framelane/buffer.h>

#include <string>

namespace framelane::kms {

/// Returns text such as "i915 HDMI-A-1". Throws if the `display` stage would find no monitor.
std::string describeDisplay();

/// Makes a test commit with a full-screen frame from the allocator. Throws the cause and the remedy if it
/// fails.
void tryScanout(Allocator allocator);

}  // namespace framelane::kms
