// SPDX-License-Identifier: MIT
#include "lending/closing.h"

#include <algorithm>

#include "base/system.h"

namespace framelane::lending {
namespace {

/// How long an ending stream waits for borrowers that it otherwise never waits for.
constexpr std::chrono::milliseconds kClosingGrace{1000};

}  // namespace

void awaitReturns(std::chrono::milliseconds timeout, const std::function<Outstanding()>& count,
                  const std::function<bool(std::chrono::nanoseconds)>& waitForChange) {
    for (const bool lossless : {true, false}) {
        const std::chrono::nanoseconds patience = lossless ? timeout : std::min(timeout, kClosingGrace);
        int64_t progressNs = 0;
        for (int before = INT32_MAX;;) {
            const Outstanding outstanding = count();
            const int frames = lossless ? outstanding.lossless : outstanding.all;
            if (frames < std::exchange(before, frames))
                progressNs = monotonicNs();
            if (lossless)
                progressNs = std::max(progressNs, outstanding.keepAliveNs);
            const auto left = patience - std::chrono::nanoseconds(monotonicNs() - progressNs);
            if (frames == 0 || left.count() <= 0)
                break;
            if (!waitForChange(left))
                return;
        }
    }
}

}  // namespace framelane::lending
