// SPDX-License-Identifier: MIT
#pragma once

#include <condition_variable>
#include <exception>

#include "graph/node.h"

namespace framelane::graph {

/// Holds the frames that a device is reading until its fence signals, and times the job. It waits on a
/// thread of its own, so that the stage can submit more and the frames go back the moment they may. One
/// thread calls it. Its destructor waits for the device, but not for long once the run has been cancelled.
class InFlight {
public:
    InFlight(Node& node, const Contract& contract, size_t inputs);
    ~InFlight();

    /// Only after waitForRoom(). The job can begin once `inputFence` has signalled.
    void add(Fence fence, Fence inputFence, const FrameTiming& timing,
             std::initializer_list<std::span<const Frame>> framesInUse);
    /// These two throw if a job failed.
    void waitForRoom() { waitUntilPending(jobs_.size() - 1); }
    void drain() { waitUntilPending(0); }

private:
    struct Job {
        Fence fence;
        Fence inputFence;
        FrameTiming timing;
        std::vector<Frame> frames;
    };

    void waitUntilPending(size_t count);
    void retireJobs();
    void await(Job& job);

    Node& node_;
    std::mutex mutex_;
    std::condition_variable changed_;
    std::vector<Job> jobs_;  ///< Job n is at n modulo its size.
    uint64_t added_ = 0;
    uint64_t retired_ = 0;
    int64_t previousEndNs_ = 0;
    bool closing_ = false;
    std::exception_ptr failure_;
    std::jthread thread_;
};

}  // namespace framelane::graph
