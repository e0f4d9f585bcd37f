// SPDX-License-Identifier: MIT
#include "graph/in_flight.h"

#include "frame/fence_wait.h"

namespace framelane::graph {

InFlight::InFlight(Node& node, const Contract& contract, size_t inputs)
    : node_(node), jobs_(size_t(contract.inFlight) + 1) {
    for (Job& job : jobs_)
        job.frames.reserve(size_t(contract.history) + inputs);
    thread_ = startThread(node.name + "-fence", [this] { retireJobs(); });
}

InFlight::~InFlight() {
    {
        const std::lock_guard lock(mutex_);
        closing_ = true;
    }
    changed_.notify_all();
}

void InFlight::add(Fence fence, Fence inputFence, const FrameTiming& timing,
                   std::initializer_list<std::span<const Frame>> framesInUse) {
    Job& job = jobs_[added_ % jobs_.size()];
    job.fence = std::move(fence);
    job.inputFence = std::move(inputFence);
    job.timing = timing;
    for (const std::span<const Frame> frames : framesInUse)
        job.frames.insert(job.frames.end(), frames.begin(), frames.end());
    {
        const std::lock_guard lock(mutex_);
        ++added_;
    }
    changed_.notify_all();
}

void InFlight::waitUntilPending(size_t count) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return added_ - retired_ <= count; });
    if (failure_)
        std::rethrow_exception(failure_);
}

void InFlight::await(Job& job) {
    // Time spent behind the job before, or behind the stage before, is not this job's.
    FrameTiming& timing = job.timing;
    timing.startNs = std::max(timing.startNs, previousEndNs_);
    if (job.inputFence.timeline() && !job.inputFence.signalled() && awaitFence(job.inputFence))
        timing.startNs = monotonicNs();

    const WorkInProgress working(node_, timing.startNs);
    if (!awaitFence(job.fence)) {
        node_.unfinishedWork = job.fence;
        releaseAfter(job.fence, std::make_shared<std::vector<Frame>>(std::move(job.frames)));
        node_.countDropped(1);
        return;
    }
    previousEndNs_ = timing.endNs = monotonicNs();
    node_.countFrame(timing);
}

void InFlight::retireJobs() {
    const FenceWaitLimit::Scope limited(node_.run().fenceWaitLimit);
    std::unique_lock lock(mutex_);
    for (;;) {
        changed_.wait(lock, [&] { return closing_ || retired_ < added_; });
        if (retired_ == added_)
            return;
        Job& job = jobs_[retired_ % jobs_.size()];
        lock.unlock();

        std::exception_ptr failure;
        try {
            node_.guarded([&] { await(job); });
        } catch (const Error&) {
            failure = std::current_exception();
        }
        job.frames.clear();
        job.fence = job.inputFence = {};

        lock.lock();
        if (!failure_)
            failure_ = failure;
        ++retired_;
        changed_.notify_all();
    }
}

}  // namespace framelane::graph
