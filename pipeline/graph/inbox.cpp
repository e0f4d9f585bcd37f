// SPDX-License-Identifier: MIT
// Letting go of a frame can wait for a fence or call its lender, so that never happens under the lock.
#include "graph/inbox.h"

#include <poll.h>

#include <algorithm>

namespace framelane::graph {
namespace {

std::chrono::steady_clock::time_point steadyTime(int64_t monotonicTimeNs) {
    return std::chrono::steady_clock::time_point(std::chrono::nanoseconds(monotonicTimeNs));
}

}  // namespace

Inbox::Inbox(Node& node) : node_(node) {
    queues_.reserve(node.inputs.size());
    for (Link* link : node.inputs)
        queues_.emplace_back(*link);
}

bool Inbox::waits(const Queue& queue) const {
    using enum QueueRule::Kind;
    const QueueRule::Kind kind = queue.link.queue.kind;
    return kind != Latest && (kind == Wait || !queue.link.from->live());
}

void Inbox::awaitRoom(Queue& queue, std::unique_lock<std::mutex>& lock) {
    const auto ready = [&] { return abandoned_ || discarding_ || !queue.full(); };
    if (waits(queue)) {
        queue.producerWaits = true;
        room_.wait(lock, ready);
        queue.producerWaits = false;
    } else if (queue.link.queue.kind == QueueRule::Kind::Fresh) {
        // A burst is worth waiting out. A stage that has spent a whole period on one frame is not.
        const int64_t fromNs = takenNs_ != 0 ? takenNs_ : monotonicNs();
        if (!behind_ || takenNs_ == 0)
            room_.wait_until(lock, steadyTime(fromNs + queue.periodNs), ready);
    }
}

bool Inbox::push(int input, Frame frame, bool claim) {
    Queue& queue = queues_[size_t(input)];
    Frame displaced;
    std::unique_lock lock(mutex_);
    queue.capacity = size_t(queue.link.queue.capacityFor(frame.format()));
    if (queue.link.from->live()) {
        const int64_t nowNs = monotonicNs();
        const int64_t intervalNs = nowNs - std::exchange(queue.lastPushNs, nowNs);
        constexpr int64_t kLongestPeriodNs = 1'000'000'000;
        const int64_t durationNs = frame.metadata().durationNs;
        queue.periodNs =
            std::min(durationNs > 0 ? durationNs
                                    : (3 * queue.periodNs + std::min(intervalNs, kLongestPeriodNs / 10)) / 4,
                     kLongestPeriodNs);
    }
    if (queue.full())
        awaitRoom(queue, lock);

    queue.skipArriving &= !frame.metadata().keyFrame;
    if (abandoned_ || discarding_ || queue.skipArriving ||
        (queue.full() && queue.link.queue.kind == QueueRule::Kind::DropNewest)) {
        queue.skipArriving = true;
        lock.unlock();
        node_.countDroppedOn(queue.link, 1);
        return false;
    }
    if (queue.full()) {
        displaced = queue.frames.pop();
        queue.skipQueued = true;
        node_.countDroppedOn(queue.link, 1);
    }
    queue.frames.push(std::move(frame));
    if (claim && !claimed_ && !signalled_ && queue.frames.size() == 1)
        return claimed_ = true;
    notifyConsumer(lock);
    return false;
}

bool Inbox::takesAtOnce(int input) const {
    const Queue& queue = queues_[size_t(input)];
    const std::lock_guard lock(mutex_);
    return !queue.full() || !(waits(queue) || queue.link.queue.kind == QueueRule::Kind::Fresh);
}

void Inbox::close(int input, bool failed) {
    std::unique_lock lock(mutex_);
    queues_[size_t(input)].closed = true;
    queues_[size_t(input)].failed = failed;
    notifyConsumer(lock);
}

void Inbox::notifyConsumer(std::unique_lock<std::mutex>& lock) {
    signalled_ = true;
    if (polling_)
        dueFlag_->raise();
    lock.unlock();
    due_.notify_one();
}

void Inbox::wake() {
    std::unique_lock lock(mutex_);
    notifyConsumer(lock);
}

void Inbox::sleep(std::unique_lock<std::mutex>& lock, const Wake& wake) {
    const auto due = [&] { return signalled_ || abandoned_; };
    if (due())
        return;
    if (wake.readableFd < 0) {
        if (wake.atNs)
            due_.wait_until(lock, steadyTime(*wake.atNs), due);
        else
            due_.wait(lock, due);
        return;
    }
    if (!dueFlag_)
        dueFlag_.emplace();
    polling_ = true;
    lock.unlock();
    std::array<pollfd, 2> fds{{{dueFlag_->fd(), POLLIN}, {wake.readableFd, POLLIN}}};
    const timespec limit =
        toTimespec(std::chrono::nanoseconds(std::max<int64_t>(wake.atNs.value_or(0) - monotonicNs(), 0)));
    ppoll(fds.data(), fds.size(), wake.atNs ? &limit : nullptr, nullptr);
    lock.lock();
    polling_ = false;
    dueFlag_->lower();
}

bool Inbox::claimWhenDue(const Wake& wake) {
    std::unique_lock lock(mutex_);
    if (wake.atNs != 0) {
        claimed_ = false;
        sleep(lock, wake);
        due_.wait(lock, [&] { return !claimed_; });
        claimed_ = true;
    }
    signalled_ = false;
    return !abandoned_;
}

void Inbox::release() {
    std::unique_lock lock(mutex_);
    claimed_ = false;
    takenNs_ = 0;
    awaited_ = 0;
    if (signalled_ || abandoned_ || !queues_.front().frames.empty())
        notifyConsumer(lock);
}

size_t Inbox::framesToSkip(const Queue& queue) const {
    using enum QueueRule::Kind;
    const QueueRule::Kind kind = queue.link.queue.kind;
    const bool toNewest = behind_ && queue.link.port == 0 && (kind == DropOldest || kind == Fresh);
    size_t firstKey = queue.frames.size();
    size_t lastKey = 0;
    for (size_t index = 0; (toNewest || queue.skipQueued) && index < queue.frames.size(); ++index) {
        if (queue.frames.at(index).metadata().keyFrame) {
            firstKey = std::min(firstKey, index);
            lastKey = index;
        }
    }
    return std::max(queue.skipQueued ? firstKey : 0, toNewest ? lastKey : 0);
}

Frame Inbox::take(int input) {
    Queue& queue = queues_[size_t(input)];
    std::unique_lock lock(mutex_);
    const bool timed = input == 0 && queue.link.from->live();
    if (timed && takenNs_ != 0)
        behind_ = monotonicNs() - std::exchange(takenNs_, 0) > queue.periodNs;
    while (framesToSkip(queue) > 0) {
        Frame skipped = queue.frames.pop();
        queue.skipQueued = true;
        lock.unlock();
        node_.countDroppedOn(queue.link, 1);
        skipped = {};
        lock.lock();
    }
    Frame frame;
    if (!queue.frames.empty()) {
        frame = queue.frames.pop();
        queue.skipQueued = false;
        awaited_ = -1;
        takenNs_ = timed ? monotonicNs() : takenNs_;
    }
    lock.unlock();
    room_.notify_all();
    return frame;
}

Frame Inbox::peek(int input) const {
    const Queue& queue = queues_[size_t(input)];
    const std::lock_guard lock(mutex_);
    return queue.frames.empty() ? Frame() : queue.frames.at(0);
}

bool Inbox::ended(int input) const {
    const std::lock_guard lock(mutex_);
    return queues_[size_t(input)].closed && queues_[size_t(input)].frames.empty();
}

bool Inbox::failed(int input) const {
    const std::lock_guard lock(mutex_);
    return queues_[size_t(input)].failed;
}

bool Inbox::nearlyFull(int input, size_t limit) const {
    const std::lock_guard lock(mutex_);
    return queues_[size_t(input)].frames.size() + 1 >=
           std::clamp<size_t>(queues_[size_t(input)].capacity, 2, limit);
}

void Inbox::beginWork() {
    const std::lock_guard lock(mutex_);
    if (takenNs_ != 0)
        takenNs_ = monotonicNs();
}

bool Inbox::behind() const {
    const std::lock_guard lock(mutex_);
    const QueueRule::Kind kind = queues_.front().link.queue.kind;
    return behind_ && kind != QueueRule::Kind::Wait && kind != QueueRule::Kind::DropNewest;
}

void Inbox::dropQueued(std::unique_lock<std::mutex>& lock) {
    room_.notify_all();
    for (Queue& queue : queues_) {
        queue.skipArriving = true;
        while (!queue.frames.empty()) {
            Frame dropped = queue.frames.pop();
            lock.unlock();
            node_.countDroppedOn(queue.link, 1);
            dropped = {};
            lock.lock();
        }
    }
}

void Inbox::abandon() {
    std::unique_lock lock(mutex_);
    abandoned_ = true;
    room_.notify_all();
    notifyConsumer(lock);
}

void Inbox::dropAll() {
    abandon();
    std::unique_lock lock(mutex_);
    dropQueued(lock);
}

bool Inbox::discardUntil(int64_t untilNs) {
    std::unique_lock lock(mutex_);
    discarding_ = true;
    takenNs_ = 0;
    dropQueued(lock);
    return !due_.wait_until(lock, steadyTime(untilNs),
                            [&] { return abandoned_ || std::ranges::all_of(queues_, &Queue::closed); });
}

void Inbox::stopDiscarding() {
    const std::lock_guard lock(mutex_);
    discarding_ = false;
}

bool Inbox::blocksProducer(int input) const {
    const std::lock_guard lock(mutex_);
    const Queue& queue = queues_[size_t(input)];
    return queue.producerWaits && queue.full() && !abandoned_ && !discarding_;
}

bool Inbox::starved(int input) const {
    const std::lock_guard lock(mutex_);
    const Queue& queue = queues_[size_t(input)];
    return awaited_ == input && queue.frames.empty() && !queue.closed;
}

void Inbox::setAwaited(int input) {
    const std::lock_guard lock(mutex_);
    awaited_ = input;
}

}  // namespace framelane::graph
