// SPDX-License-Identifier: MIT
// Fence waits that cannot hang a cancelled run, and that still never reuse memory which a device may touch.
#pragma once

#include <framelane/fence.h>

#include <atomic>

namespace framelane {

/// Gives up on fences a short while after `cancelled` is requested. Any thread may use it.
class FenceWaitLimit {
public:
    /// Applies the limit to awaitFence() on this thread, until the end of its scope.
    class Scope {
    public:
        explicit Scope(FenceWaitLimit& limit);
        Scope(const Scope&) = delete;
        Scope& operator=(const Scope&) = delete;
        ~Scope();

    private:
        FenceWaitLimit* outer_;
    };

    explicit FenceWaitLimit(std::stop_token cancelled) : cancelled_(std::move(cancelled)) {}

    bool wait(const Fence& fence);

private:
    std::stop_token cancelled_;
    std::atomic<int64_t> deadlineNs_ = 0;
};

/// Returns false if this thread's limit ended the wait. Throws if the device's work failed.
bool awaitFence(const Fence& fence);

/// Keeps `held` alive until the fence has signalled or failed. Returns at once.
void releaseAfter(Fence fence, std::shared_ptr<void> held);

}  // namespace framelane
