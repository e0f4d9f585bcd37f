// SPDX-License-Identifier: MIT
// For `framelane doctor`: whether a device shares a buffer, and how fast it works there.
#pragma once

#include "compute/device.h"

namespace framelane::compute {

struct Trial {
    std::string_view route;
    double bytesPerSecond = 0;  ///< The speed of reading and writing the buffer in place.
};

/// Returns bytes a second for the quickest of the passes that fit in a twentieth of a second. An untimed pass
/// comes first, which pays for compiling and importing.
double bestSpeed(size_t bytes, const std::function<void()>& pass);

/// Chooses and proves a route as a pipeline would. It overwrites a writable buffer, and measures no speed on
/// any other. Throws if no route aliases.
Trial tryImport(Device& device, const Buffer& buffer);

}  // namespace framelane::compute
