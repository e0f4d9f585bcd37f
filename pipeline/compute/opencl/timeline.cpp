// SPDX-License-Identifier: MIT
#include "compute/opencl/timeline.h"

#include <algorithm>
#include <condition_variable>

namespace framelane::compute::opencl {
namespace {

/// Wakes every waiter in the process when any event completes. It is never destroyed, because a driver may
/// call back at any time.
class CompletionSignal {
public:
    static CompletionSignal& instance() {
        static auto& signal = *new CompletionSignal;
        return signal;
    }

    static void CL_CALLBACK raise(cl_event /*event*/, cl_int /*status*/, void* /*data*/) noexcept {
        CompletionSignal& self = instance();
        {
            const std::lock_guard lock(self.mutex_);
            ++self.count_;
        }
        self.raised_.notify_all();
    }

    uint64_t count() {
        const std::lock_guard lock(mutex_);
        return count_;
    }

    void waitForMoreThan(uint64_t count, std::chrono::nanoseconds timeout) {
        std::unique_lock lock(mutex_);
        raised_.wait_for(lock, timeout, [&] { return count_ != count; });
    }

private:
    std::mutex mutex_;
    std::condition_variable raised_;
    uint64_t count_ = 0;
};

}  // namespace

Fence Timeline::append(EventHandle done) {
    if (callbacks_)
        check(clSetEventCallback(done.get(), CL_COMPLETE, CompletionSignal::raise, nullptr),
              "clSetEventCallback");
    const std::lock_guard lock(mutex_);
    collectLocked();
    pending_.push_back(std::move(done));
    return {shared_from_this(), completed_ + pending_.size()};
}

void Timeline::collect() {
    const std::lock_guard lock(mutex_);
    collectLocked();
}

void Timeline::collectLocked() {
    auto event = pending_.begin();
    for (; event != pending_.end(); ++event) {
        cl_int status = CL_COMPLETE;
        const cl_int asked =
            clGetEventInfo(event->get(), CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
        if (asked != CL_SUCCESS)
            status = asked;
        if (status > CL_COMPLETE)
            break;
        ++completed_;
        if (status < CL_COMPLETE && failure_ == CL_SUCCESS) {
            firstFailed_ = completed_;
            failure_ = status;
        }
    }
    pending_.erase(pending_.begin(), event);
}

void Timeline::checkUpstream() const {
    // OpenCL does not promise that a failure spreads to other queues, and only a frame's last fence is
    // waited for. A download would otherwise deliver whatever a failed kernel had left in the buffer.
    for (Timeline* other = upstream_.get(); other; other = other->upstream_.get()) {
        const std::lock_guard lock(other->mutex_);
        other->collectLocked();
        check(other->failure_, "a job on the OpenCL device");
    }
}

bool Timeline::wait(uint64_t point, std::chrono::nanoseconds timeout) {
    using namespace std::chrono_literals;
    using std::chrono::nanoseconds;
    CompletionSignal& signal = CompletionSignal::instance();
    const auto start = std::chrono::steady_clock::now();
    for (;;) {
        const uint64_t signalled = signal.count();
        {
            const std::lock_guard lock(mutex_);
            if (completed_ < point)
                collectLocked();
            if (point >= firstFailed_ && completed_ >= point)
                check(failure_, "a job on the OpenCL device");
            if (completed_ >= point) {
                checkUpstream();
                return true;
            }
        }
        const nanoseconds waited = std::chrono::steady_clock::now() - start;
        if (waited >= timeout)
            return false;
        // Polling adds at most an eighth to the wait, and never more than half a millisecond.
        const nanoseconds interval = callbacks_ ? 4ms : std::clamp<nanoseconds>(waited / 8, 20us, 500us);
        signal.waitForMoreThan(signalled, std::min(interval, timeout - waited));
    }
}

EventHandle Timeline::pendingEvent(uint64_t point) {
    const std::lock_guard lock(mutex_);
    if (point <= completed_)
        return nullptr;
    cl_event event = pending_.at(point - completed_ - 1).get();
    check(clRetainEvent(event), "clRetainEvent");
    return EventHandle(event);
}

bool Timeline::failed() {
    const std::lock_guard lock(mutex_);
    collectLocked();
    return failure_ != CL_SUCCESS;
}

}  // namespace framelane::compute::opencl
