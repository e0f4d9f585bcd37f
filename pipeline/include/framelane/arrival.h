// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/frame.h>

#include <cstring>

namespace framelane {

/// The attachment that `pull` gives each frame.
inline constexpr std::string_view kArrivalKey = "arrival-ns";

/// Returns when the frame's last byte reached this host, by this host's CLOCK_MONOTONIC. The frame's
/// timestamp is still by the clock of the host that made it. Returns nothing if the frame was not pulled, or
/// its attachments were full.
inline std::optional<int64_t> arrivalNs(const Frame& frame) {
    int64_t timeNs = 0;
    const std::optional<std::span<const uint8_t>> value = frame.attachment(kArrivalKey);
    if (!value || value->size() != sizeof timeNs)
        return std::nullopt;
    std::memcpy(&timeNs, value->data(), sizeof timeNs);
    return timeNs;
}

}  // namespace framelane
