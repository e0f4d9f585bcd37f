// SPDX-License-Identifier: MIT
#pragma once

#include <chrono>

#include "fabric/protocol.h"

namespace framelane::fabric {

/// The settings that both ends have.
struct LinkOptions {
    std::optional<std::string> keyFile{};
    uint32_t providers = kOneSided;  ///< Those that unencrypted pixels may use.
    /// Unset, pixels are encrypted unless they stay on loopback.
    std::optional<bool> encrypt{};
    std::chrono::milliseconds timeout{10'000};
};

inline constexpr const char* kVerbsUnusedWarning =
    "pixels are encrypted, so they travel over TCP; provider=verbs needs encrypt=false on both ends";

}  // namespace framelane::fabric
