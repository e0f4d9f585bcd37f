// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/report.h>

#include "graph/histogram.h"

namespace framelane::graph {

/// One frame's passage through a stage, on the monotonic clock.
struct FrameTiming {
    int64_t startNs = 0;
    int64_t endNs = 0;
    int64_t captureNs = 0;  ///< 0 if unknown.
    uint64_t sequence = 0;
};

/// How long a stage's frames take, how old they are by then, and how busy it is. It does no locking.
class StageTiming {
public:
    void addFrame(const FrameTiming& frame);
    /// Time spent on the stage's own work, which ended at `endNs`.
    void addWork(int64_t endNs, int64_t durationNs);
    /// From now on `busy` covers the whole run, rather than its last few seconds.
    void end(int64_t nowNs) { endedNs_ = nowNs; }

    /// Fills in the frame count and the times. `workingSinceNs` is when the unfinished frame began, or 0.
    void fill(StageReport& report, int64_t nowNs, int64_t workingSinceNs) const;

private:
    static constexpr int64_t kSecondNs = 1'000'000'000;
    static constexpr int64_t kRecentSeconds = 4;

    struct Second {
        int64_t number = -1;
        int64_t workNs = 0;
    };

    double busy(int64_t nowNs, int64_t workingSinceNs) const;

    Histogram durations_;
    Histogram ages_;
    std::array<Second, kRecentSeconds> recent_{};
    int64_t totalWorkNs_ = 0;
    int64_t firstWorkNs_ = 0;
    int64_t lastFrameNs_ = 0;
    int64_t endedNs_ = 0;
};

}  // namespace framelane::graph
