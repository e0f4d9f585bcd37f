// SPDX-License-Identifier: MIT
// What the parts of a publisher have in common, and the lock that guards it.
#pragma once

#include <framelane/share.h>

#include <condition_variable>

#include <framelane/stage_context.h>
#include "frame/lease.h"
#include "frame/run_state.h"
#include "share/client.h"
#include "share/poller.h"

namespace framelane::share {

/// Whoever is waiting goes next, so that a flood of messages cannot keep a frame out.
class FairMutex {
public:
    void lock() {
        const std::lock_guard turn(turnstile_);
        mutex_.lock();
    }
    void unlock() { mutex_.unlock(); }

private:
    std::mutex turnstile_;
    std::mutex mutex_;
};

/// A frame on its way to the readers.
struct Outgoing {
    /// Whether it has been to a required editor, or to an in-place stage of the publisher's.
    enum class Masking : uint8_t { None, InPlace, Copied };

    Frame frame;
    Catalog::Entries entries;
    int64_t bornNs = 0;        ///< Where its latency starts.
    bool followsDrop = false;  ///< The frame before it was dropped.
    Masking masking = Masking::None;
};

/// One StreamLock guards everything below `mutex`, and every part that is built on this state, unless that
/// part says otherwise.
struct StreamState {
    StreamState(std::string streamName, PublisherOptions publisherOptions, StageContext& stageContext,
                RunState& runState)
        : name(std::move(streamName)),
          options(std::move(publisherOptions)),
          context(stageContext),
          run(runState) {}

    /// Null if it has gone.
    Client* find(uint64_t id) const;
    /// Counts a frame as dropped, for the stream and for each reader.
    void countDrop();
    /// The same, for one that the stage's accounts already have.
    void countMissed();
    /// Ends the stream with this error, unless it has one.
    void fail(const std::exception& error);
    void throwIfFailed() const;
    bool copiesForbidden() const { return run.options().copies == Copies::Forbid; }

    const std::string name;
    const PublisherOptions options;
    StageContext& context;
    RunState& run;
    Poller poller;    ///< What the connection thread waits for.
    PollFlag wakeUp;  ///< Wakes the connection thread.
    std::function<void()> wakeAdmission;

    FairMutex mutex;
    std::condition_variable_any changed;
    Catalog catalog;
    std::vector<std::unique_ptr<Client>> clients;  ///< Oldest first. Only the connection thread erases.
    std::optional<VideoFormat> format;
    /// The frames' only fds can write, so some readers would need a copy.
    bool onlyWritableFds = false;
    /// A reader that is not trusted has been sent buffers of the present generation.
    bool seenByUntrusted = false;
    bool closing = false;
    std::optional<Error> failure;
    uint64_t delivered = 0;
    uint64_t dropped = 0;

    // These run other people's code, so StreamLock sees to them once it has unlocked.
    FrameList pendingRelease;
    std::vector<std::string> pendingWarnings;
};

/// Holds a stream's mutex. After each unlock, it releases the pending frames and raises the pending warnings.
class StreamLock {
public:
    explicit StreamLock(StreamState& state) : state_(state) { lock(); }
    StreamLock(const StreamLock&) = delete;
    StreamLock& operator=(const StreamLock&) = delete;
    ~StreamLock() { unlock(); }

    /// Runs `work` without the lock.
    template <class Work>
    auto unlocked(Work&& work) {
        const std::unique_ptr<StreamLock, void (*)(StreamLock*)> relock(
            this, [](StreamLock* self) { self->lock(); });
        unlock();
        return work();
    }
    /// Waits for `condition`, or for the stream to fail. False if `stop` ended the wait.
    template <class Condition>
    bool await(const std::stop_token& stop, Condition condition) {
        const auto done = [&] { return state_.failure || condition(); };
        if (done())
            return true;
        runPending();
        return state_.changed.wait(state_.mutex, stop, done);
    }
    /// As await(), for a limited time.
    template <class Condition>
    void awaitFor(const std::stop_token& stop, std::chrono::nanoseconds time, Condition condition) {
        runPending();
        state_.changed.wait_for(state_.mutex, stop, time, [&] { return state_.failure || condition(); });
    }

private:
    void lock() { state_.mutex.lock(); }
    void unlock() noexcept;
    void runPending();

    StreamState& state_;
};

}  // namespace framelane::share
