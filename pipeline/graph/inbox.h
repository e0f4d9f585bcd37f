// SPDX-License-Identifier: MIT
#pragma once

#include <condition_variable>

#include "base/ring.h"
#include "graph/node.h"

namespace framelane::graph {

/// The bounded queues in front of a stage, one for each input, and the right to run that stage. Each queue
/// has one thread that pushes. Whoever holds the right takes frames. It counts every frame that it drops.
class Inbox {
public:
    explicit Inbox(Node& node);

    // For the stages before it.
    /// Waits or drops, as the link's rule says. With `claim`, it returns true if the stage was idle and had
    /// nothing else queued; then the caller has the right to run it, and its thread is left asleep.
    bool push(int input, Frame frame, bool claim = false);
    /// Whether push() is sure not to wait.
    bool takesAtOnce(int input) const;
    /// No more frames will come. `failed` tells that from a clean end.
    void close(int input, bool failed);

    // For whoever runs the stage.
    /// Waits until the stage should be activated, and takes the right to run it. False once abandoned.
    bool claimWhenDue(const Wake& wake);
    /// Gives that right up.
    void release();
    /// The next frame, or an empty one.
    Frame take(int input);
    /// The next frame, left where it is. It may be dropped before take() is called.
    Frame peek(int input) const;
    /// Whether the input is closed and empty.
    bool ended(int input) const;
    bool failed(int input) const;
    /// Whether the queue is about to drop frames, or would be if it held no more than `limit`.
    bool nearlyFull(int input, size_t limit = SIZE_MAX) const;
    /// The work on the frame of input 0 begins only now, as the stage had to wait for its other inputs.
    void beginWork();
    /// Whether the last frame of input 0 took the stage longer than a live source allows.
    bool behind() const;
    /// As abandon(), and drops the queued frames too.
    void dropAll();
    /// Drops the queued frames, and all that come until stopDiscarding(). It returns at `untilNs`, or with
    /// false if the inputs have ended.
    bool discardUntil(int64_t untilNs);
    void stopDiscarding();

    // For any thread.
    /// Has the stage's thread activate it.
    void wake();
    /// Drops all later frames, and has the stage's thread end.
    void abandon();

    /// Whether the input's producer is waiting for room.
    bool blocksProducer(int input) const;
    /// Whether the stage has nothing to do until this input has a frame.
    bool starved(int input) const;
    /// Says which input the stage has nothing to do without; -1 if there is none.
    void setAwaited(int input);

private:
    struct Queue {
        explicit Queue(Link& to) : link(to), frames(size_t(to.queue.largestCapacity())) {}

        bool full() const { return frames.size() >= capacity; }

        Link& link;
        Ring<Frame> frames;
        size_t capacity = SIZE_MAX;  ///< For the format of the newest frame.
        bool closed = false;
        bool failed = false;
        bool producerWaits = false;
        // After a drop, coded frames are useless until the next key frame. These two skip to it.
        bool skipArriving = false;
        bool skipQueued = false;
        int64_t lastPushNs = 0;
        int64_t periodNs = 0;
    };

    bool waits(const Queue& queue) const;
    void awaitRoom(Queue& queue, std::unique_lock<std::mutex>& lock);
    size_t framesToSkip(const Queue& queue) const;
    void dropQueued(std::unique_lock<std::mutex>& lock);
    void sleep(std::unique_lock<std::mutex>& lock, const Wake& wake);
    void notifyConsumer(std::unique_lock<std::mutex>& lock);

    Node& node_;
    mutable std::mutex mutex_;
    std::condition_variable due_;
    std::condition_variable room_;
    std::optional<PollFlag> dueFlag_;  ///< Takes the place of `due_` for a stage that waits for an fd.
    bool polling_ = false;
    std::vector<Queue> queues_;
    bool signalled_ = false;
    bool claimed_ = true;  ///< Until the stage's thread first waits.
    bool discarding_ = false;
    bool abandoned_ = false;
    int awaited_ = -1;
    int64_t takenNs_ = 0;  ///< When the frame of input 0 that the stage is working on was taken, or 0.
    bool behind_ = false;
};

}  // namespace framelane::graph
