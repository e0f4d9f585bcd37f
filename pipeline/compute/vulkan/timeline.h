// SPDX-License-Identifier: MIT
// Fences for the jobs on one queue.
#pragma once

#include <framelane/fence.h>

#include <condition_variable>
#include <deque>
#include <mutex>

#include "compute/vulkan/api.h"

namespace framelane::compute::vulkan {

/// A timeline made of VkFences, since a user's device need not have timeline semaphores. Any thread may use
/// it.
class Timeline : public Fence::Timeline, public std::enable_shared_from_this<Timeline> {
public:
    /// A fence for one job. The last job with this number has ended, so its command buffers are free too.
    struct Submission {
        size_t number;
        VkFence fence;
        uint64_t point;  ///< The point that append() will give the job.
    };

    explicit Timeline(VkDevice device) : device_(device) {}

    /// One caller at a time claims a Submission, submits its fence, and appends it.
    Submission claim();
    Fence append(const Submission& submission);
    bool wait(uint64_t point, std::chrono::nanoseconds timeout) override;
    /// As check(), and remembers a lost device.
    void note(VkResult result, const char* call);
    bool failed();
    /// Waits for every job and stops using the device, so that frames and their fences may outlive it.
    void close() noexcept;

private:
    struct Entry {
        FenceHandle fence;
        uint64_t point = 0;
        int waiters = 0;  ///< Threads that wait for the fence, which may not be reset meanwhile.
    };

    VkDevice device_;
    std::mutex mutex_;
    std::condition_variable waiterLeft_;
    std::deque<Entry> entries_;
    uint64_t appended_ = 0;
    uint64_t completed_ = 0;
    VkResult failure_ = VK_SUCCESS;
};

}  // namespace framelane::compute::vulkan
