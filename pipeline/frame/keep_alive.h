// SPDX-License-Identifier: MIT
#pragma once

#include <chrono>

namespace framelane {

/// How often a relay sends a keep-alive while it is waiting for its own readers.
inline constexpr std::chrono::milliseconds kKeepAliveInterval{100};

/// A connection to the publisher or server of a stream that this process relays.
class KeepAlive {
public:
    virtual ~KeepAlive() = default;

    /// Restarts the other end's `timeout`, because our frames are held up by a wait that has a limit of its
    /// own. This does not block, and any thread may call it.
    virtual void sendKeepAlive() = 0;
};

}  // namespace framelane
