// SPDX-License-Identifier: MIT
// Fences for the jobs on one queue.
#pragma once

#include <framelane/fence.h>

#include <mutex>

#include "compute/opencl/api.h"

namespace framelane::compute::opencl {

/// OpenCL has no timed wait, so this asks each job's event for its status. Any thread may use it.
class Timeline : public Fence::Timeline, public std::enable_shared_from_this<Timeline> {
public:
    /// With `callbacks`, the driver wakes waiters, so that they need not poll often. That suits a device that
    /// shares the CPU with them. On GPUs, a callback may come many milliseconds late, or cost a spinning
    /// thread. `upstream` is the timeline of the queue whose results this queue's jobs use, if there is one.
    Timeline(bool callbacks, std::shared_ptr<Timeline> upstream)
        : callbacks_(callbacks), upstream_(std::move(upstream)) {}

    /// `done` must not complete before the previous one.
    Fence append(EventHandle done);
    bool wait(uint64_t point, std::chrono::nanoseconds timeout) override;
    /// The event of that job, or null if the job is known to have ended.
    EventHandle pendingEvent(uint64_t point);
    bool failed();
    /// Releases the events of the jobs that have ended. Once all have, frames and their fences may outlive
    /// the device.
    void collect();

private:
    void collectLocked();
    /// Throws if a job has failed on any queue that is upstream of this one.
    void checkUpstream() const;

    const bool callbacks_;
    const std::shared_ptr<Timeline> upstream_;
    std::mutex mutex_;
    std::vector<EventHandle> pending_;  ///< Of the jobs after `completed_`, in order.
    uint64_t completed_ = 0;
    uint64_t firstFailed_ = UINT64_MAX;
    cl_int failure_ = CL_SUCCESS;
};

}  // namespace framelane::compute::opencl
