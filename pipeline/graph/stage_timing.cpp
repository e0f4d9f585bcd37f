// SPDX-License-Identifier: MIT
#include "graph/stage_timing.h"

namespace framelane::graph {
namespace {

uint64_t microseconds(int64_t nanoseconds) {
    return (uint64_t(std::max<int64_t>(nanoseconds, 0)) + 500) / 1000;
}

}  // namespace

void StageTiming::addFrame(const FrameTiming& frame) {
    lastFrameNs_ = frame.endNs;
    durations_.add(microseconds(frame.endNs - frame.startNs));
    if (frame.captureNs != 0)
        ages_.add(microseconds(frame.endNs - frame.captureNs));
}

void StageTiming::addWork(int64_t endNs, int64_t durationNs) {
    const int64_t startNs = endNs - durationNs;
    if (firstWorkNs_ == 0)
        firstWorkNs_ = startNs;
    totalWorkNs_ += durationNs;
    const int64_t last = endNs / kSecondNs;
    for (int64_t number = std::max(startNs / kSecondNs, last - kRecentSeconds + 1); number <= last;
         ++number) {
        Second& second = recent_[size_t(number % kRecentSeconds)];
        if (second.number != number)
            second = {number, 0};
        second.workNs += std::min(endNs, (number + 1) * kSecondNs) - std::max(startNs, number * kSecondNs);
    }
}

double StageTiming::busy(int64_t nowNs, int64_t workingSinceNs) const {
    const auto share = [](int64_t workNs, int64_t spanNs) {
        return spanNs > 0 ? std::min(double(workNs) / double(spanNs), 1.0) : 0.0;
    };
    const int64_t firstNs = firstWorkNs_ != 0 ? firstWorkNs_ : workingSinceNs;
    if (firstNs == 0)
        return 0;
    if (endedNs_ != 0)
        return share(totalWorkNs_, endedNs_ - firstNs);
    const int64_t oldest = nowNs / kSecondNs - kRecentSeconds + 1;
    const int64_t fromNs = std::max(firstNs, oldest * kSecondNs);
    int64_t workNs = workingSinceNs != 0 ? nowNs - std::max(workingSinceNs, fromNs) : 0;
    for (const Second& second : recent_)
        workNs += second.number >= oldest ? second.workNs : 0;
    return share(workNs, nowNs - fromNs);
}

void StageTiming::fill(StageReport& report, int64_t nowNs, int64_t workingSinceNs) const {
    report.frames = durations_.count();
    report.p50Us = durations_.percentile(0.50);
    report.p99Us = durations_.percentile(0.99);
    report.ageP50Us = ages_.percentile(0.50);
    report.ageP99Us = ages_.percentile(0.99);
    if (report.frames > 0)
        report.lastFrameUs = microseconds(nowNs - lastFrameNs_);
    report.busy = busy(nowNs, workingSinceNs);
    report.currentFrameUs = workingSinceNs != 0 ? microseconds(nowNs - workingSinceNs) : 0;
}

}  // namespace framelane::graph
