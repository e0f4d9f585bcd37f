// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/options.h>

#include <atomic>
#include <memory>
#include <mutex>

#include "base/cancel.h"
#include "frame/keep_alive.h"

namespace framelane {

/// The state of the whole run, for stages that report it to other processes. Any thread may use it.
class RunState {
public:
    const RunOptions& options() const { return options_; }

    /// Stops the source because a stage has thrown. Frames in flight are still delivered.
    void fail() {
        cutShort_ = true;
        stop.request();
    }

    /// Stops the source, and cancels every wait.
    void cancel() {
        fail();
        abort.request();
    }

    /// At its end: whether it was cut short or will be started again, so that its readers should wait for it.
    bool willRestart() const {
        return cutShort_ || (options_.share.supervised && stop.requested() && !stoppedForGood_);
    }

    /// Ends the source of a run that its supervisor will not start again.
    void stopForGood() {
        stoppedForGood_ = true;
        stop.request();
    }

    /// Ends the source in the way that `whole`, of which this run is a part, was ended.
    void stopLike(const RunState& whole) {
        stoppedForGood_ = whole.stoppedForGood_.load();
        whole.failed() ? fail() : stop.request();
    }

    /// True if a stage has thrown, or the run was cancelled.
    bool failed() const { return cutShort_; }

    /// Records the stream that the source relays, if that stream's publisher waits for us.
    void setUpstream(const std::shared_ptr<KeepAlive>& upstream) {
        const std::lock_guard lock(upstreamMutex_);
        upstream_ = upstream;
    }
    /// Sends a keep-alive to that publisher, if there is one.
    void sendKeepAlive() const {
        std::unique_lock lock(upstreamMutex_);
        const std::shared_ptr<KeepAlive> upstream = upstream_.lock();
        lock.unlock();
        if (upstream)
            upstream->sendKeepAlive();
    }

    Cancel stop;   ///< Ends the source.
    Cancel abort;  ///< Ends every other wait.
    /// True if the source must not be made to wait. A source that relays a stream copies this from the
    /// stream.
    std::atomic<bool> live = false;
    std::atomic<uint64_t> dropped = 0;
    std::atomic<uint64_t> copiedBytes = 0;

protected:
    RunOptions options_;

private:
    /// This is set before `stop` is requested, as the run may end immediately after that.
    std::atomic<bool> cutShort_ = false;
    std::atomic<bool> stoppedForGood_ = false;
    mutable std::mutex upstreamMutex_;
    std::weak_ptr<KeepAlive> upstream_;
};

}  // namespace framelane
