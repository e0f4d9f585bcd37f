// SPDX-License-Identifier: MIT
// Which frames a borrower gets. A lender is a `publish` or a `serve`, and a borrower is one of its
// subscribers or pullers.
#pragma once

#include <framelane/frame.h>
#include <framelane/options.h>

namespace framelane::lending {

/// The policy that a borrower asks for. A recorder wants every frame. Otherwise an unset policy stays
/// unset, because only the lender knows whether the stream is live.
inline std::optional<Policy> requestedPolicy(std::optional<Policy> chosen, bool recorded) {
    return chosen || !recorded ? chosen : Policy::Queue;
}

/// An unset policy takes the newest frame of a live stream, and every frame of any other.
inline Policy effectivePolicy(std::optional<Policy> requested, bool live) {
    return requested.value_or(live ? Policy::Latest : Policy::Queue);
}

/// True if the stream waits for this borrower, which is therefore promised every frame.
inline bool isLossless(std::optional<Policy> requested, bool live) {
    return !live && effectivePolicy(requested, live) == Policy::Queue;
}

/// The frames that must exist for a borrower to hold `hold`. With Policy::Latest, one more stands by.
inline int framesToReserve(std::optional<Policy> requested, int hold) {
    return hold + (requested == Policy::Queue ? 0 : 1);
}

/// Keeps coded frames from one borrower while it lacks the frames that they refer to: from its admission,
/// and from each drop, until the next key frame. A frame that is not a key frame must not replace an offer.
class KeyFrameGate {
public:
    /// False if the frame must be dropped.
    bool admits(const Frame& frame) {
        open_ |= frame.metadata().keyFrame;
        return open_;
    }
    /// Call it for each frame that the borrower does not get.
    void dropped() { open_ = false; }

private:
    bool open_ = false;
};

}  // namespace framelane::lending
