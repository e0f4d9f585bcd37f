// SPDX-License-Identifier: MIT
#include "frame/fence_wait.h"

#include <algorithm>

#include "base/system.h"

namespace framelane {
namespace {

/// How long a working device may take to finish its queued jobs.
constexpr int64_t kFenceGraceNs = 2'000'000'000;

thread_local FenceWaitLimit* threadsFenceWaitLimit = nullptr;

}  // namespace

FenceWaitLimit::Scope::Scope(FenceWaitLimit& limit) : outer_(std::exchange(threadsFenceWaitLimit, &limit)) {}

FenceWaitLimit::Scope::~Scope() {
    threadsFenceWaitLimit = outer_;
}

bool FenceWaitLimit::wait(const Fence& fence) {
    if (fence.wait(cancelled_))
        return true;
    int64_t unset = 0;
    deadlineNs_.compare_exchange_strong(unset, monotonicNs() + kFenceGraceNs);
    return fence.waitFor(std::chrono::nanoseconds(std::max<int64_t>(deadlineNs_ - monotonicNs(), 0)));
}

bool awaitFence(const Fence& fence) {
    if (!fence.timeline())
        return true;
    return threadsFenceWaitLimit ? threadsFenceWaitLimit->wait(fence) : fence.wait();
}

void releaseAfter(Fence fence, std::shared_ptr<void> held) {
    startThread("late-fence", [fence = std::move(fence), held = std::move(held)] {
        try {
            fence.wait();
        } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
            // A job that failed no longer uses the memory either.
        }
    }).detach();
}

}  // namespace framelane
