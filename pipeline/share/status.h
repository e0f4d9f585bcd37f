// SPDX-License-Identifier: MIT
// A publisher's status on the wire. It is a JSON object, so a new figure needs no new protocol.
#pragma once

#include <framelane/streams.h>

#include "share/protocol.h"

namespace framelane::share {

/// Room for kMaxSubscribers, and less than a socket takes in one packet.
inline constexpr size_t kLongestStatus = size_t{192} << 10;

std::vector<uint8_t> encodeStatus(const StreamStatus& status);
/// Fills in what the publisher knows. Throws if the message is malformed.
void decodeStatus(std::span<const uint8_t> message, StreamStatus& status);

}  // namespace framelane::share
