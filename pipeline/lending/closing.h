// SPDX-License-Identifier: MIT
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>

namespace framelane::lending {

/// The frames that a closing lender must get back before it lets their memory go.
struct Outstanding {
    int all = 0;
    int lossless = 0;  ///< Of those, the ones with borrowers that were promised every frame.
    /// When one of those borrowers last sent a keep-alive.
    int64_t keepAliveNs = 0;
};

/// Waits for borrowers to return their frames at the end of a stream. Those that were promised every frame
/// have `timeout` from the last sign of progress, and the rest then have a second.
///
/// `waitForChange` waits up to the given time for a frame to come back, and returns false if the wait was
/// cancelled. It may return early. Both functions are called with whatever lock the caller holds.
void awaitReturns(std::chrono::milliseconds timeout, const std::function<Outstanding()>& count,
                  const std::function<bool(std::chrono::nanoseconds)>& waitForChange);

}  // namespace framelane::lending
