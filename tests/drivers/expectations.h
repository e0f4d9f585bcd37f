// SPDX-License-Identifier: MIT
// What a test may expect of the device that it runs on: a software one, one under a profile, or a real GPU.
#pragma once

#include <framelane/processor.h>

#include <cstdlib>

#include "compute/devices.h"
#include "tests/drivers/counters.h"

namespace framelane::test {

/// PoCL or lavapipe with no profile, which alias any host memory.
inline bool isSoftwareDevice(std::string_view api) {
    return !compute::sharedDevice(api)->capabilities().gpu;
}

/// Whether the driver is known to import a memfd that this process can write. Any other may need copies.
inline bool sharesOwnPools(std::string_view api) {
    const char* variable = std::getenv(kProfileVariable);
    const std::string_view profile = variable ? variable : "";
    return isSoftwareDevice(api) || profile == "discrete" || profile == "anv" ||
           (profile == "nvidia" && api == "vulkan");
}

/// Forbids copies wherever none should be needed.
inline RunOptions strictestOptions(std::string_view api) {
    return {.copies = sharesOwnPools(api) ? Copies::Forbid : Copies::Warn, .onEvent = [](const Event&) {}};
}

}  // namespace framelane::test
