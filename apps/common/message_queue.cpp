// SPDX-License-Identifier: MIT
#include "common/message_queue.h"

#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>

#include "base/system.h"
#include "common/signals.h"

namespace framelane::apps {
namespace {

/// Uses no stdio, whose lock a blocked thread would keep from the rest of the program.
void writeToStderr(std::string_view text) {
    while (!text.empty()) {
        const ssize_t written = write(STDERR_FILENO, text.data(), text.size());
        if (written >= 0) {
            text.remove_prefix(size_t(written));
        } else if (errno == EAGAIN) {
            pollfd room{.fd = STDERR_FILENO, .events = POLLOUT};
            poll(&room, 1, -1);
        } else if (errno != EINTR) {
            return;
        }
    }
}

bool stderrIsFull() {
    pollfd room{.fd = STDERR_FILENO, .events = POLLOUT};
    return poll(&room, 1, 0) == 0;
}

class MessageQueue {
public:
    /// It is never destroyed, because its thread may still be blocked in a write when the program exits.
    static MessageQueue& instance() {
        static MessageQueue& queue = *new MessageQueue;
        return queue;
    }

    void add(std::string text, bool rateLimited) {
        const std::lock_guard lock(mutex_);
        if (!started_) {
            try {
                startThread("messages", [this] { writeForEver(); }).detach();
            } catch (const std::system_error&) {
                return writeToStderr(text);  // It may well be the error about the limit on threads.
            }
            started_ = true;
        }
        if (bytes_ >= kMaxBytes || (rateLimited && !takeTurn())) {
            ++dropped_;
        } else {
            bytes_ += text.size();
            messages_.push_back(std::move(text));
        }
        changed_.notify_all();
    }

    void flush(std::chrono::milliseconds patience) {
        std::unique_lock lock(mutex_);
        queueDropCount();
        changed_.notify_all();
        while (!messages_.empty())
            if (changed_.wait_for(lock, patience) == std::cv_status::timeout && stderrIsFull())
                return;
    }

private:
    static constexpr size_t kMaxBytes = 256 << 10;
    static constexpr int kBurst = 100;
    static constexpr std::chrono::milliseconds kInterval{100};

    /// A token bucket, kept as the time at which the bucket will be full again.
    bool takeTurn() {
        const Time now = Clock::now();
        if (fullAt_ >= now + kBurst * kInterval)
            return false;
        fullAt_ = std::max(fullAt_, now) + kInterval;
        return true;
    }

    void queueDropCount() {
        if (dropped_ == 0)
            return;
        messages_.push_back(fmt::format("{}: dropped {} messages that came too fast for stderr\n",
                                        program_invocation_short_name, std::exchange(dropped_, 0)));
        bytes_ += messages_.back().size();
    }

    [[noreturn]] void writeForEver() {
        std::unique_lock lock(mutex_);
        for (Time countAt = Clock::now();;) {
            if (dropped_ > 0 && Clock::now() >= countAt) {
                queueDropCount();
                countAt = Clock::now() + std::chrono::seconds(1);
            }
            if (!messages_.empty())
                writeFirst(lock);
            else if (dropped_ > 0)
                changed_.wait_until(lock, countAt);
            else
                changed_.wait(lock);
        }
    }

    /// The message stays in the queue until it is written, so that flush() waits for it.
    void writeFirst(std::unique_lock<std::mutex>& lock) {
        const std::string& text = messages_.front();
        lock.unlock();
        writeToStderr(text);
        lock.lock();
        bytes_ -= text.size();
        messages_.pop_front();
        changed_.notify_all();
    }

    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<std::string> messages_;
    size_t bytes_ = 0;
    uint64_t dropped_ = 0;
    Time fullAt_;
    bool started_ = false;
};

}  // namespace

void queueMessage(std::string text) {
    MessageQueue::instance().add(std::move(text), false);
}

void queueRateLimitedMessage(std::string text) {
    MessageQueue::instance().add(std::move(text), true);
}

void flushMessages(std::chrono::milliseconds patience) {
    MessageQueue::instance().flush(patience);
}

}  // namespace framelane::apps
