// SPDX-License-Identifier: MIT
// The sharing tests' helpers.
#include "tests/unit/share/fixture.h"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

namespace framelane::test {
namespace {

std::string withStream(std::string text, const std::string& stream) {
    for (size_t at = 0; (at = text.find("STREAM")) != std::string::npos;)
        text.replace(at, std::strlen("STREAM"), stream);
    return text;
}

}  // namespace

void fill(Frame& frame, uint8_t value) {
    const WriteView view = frame.write();
    for (int index = 0; index < view.planeCount(); ++index)
        for (int y = 0; y < view.plane(index).rows; ++y)
            std::memset(view.plane(index).row(y).data(), value, view.plane(index).rowBytes);
}

int valueOf(const Frame& frame) {
    if (!frame)
        return -1;
    const ReadView view = frame.read();
    const uint8_t value = view.plane(0).data[0];
    for (int index = 0; index < view.planeCount(); ++index) {
        for (int y = 0; y < view.plane(index).rows; ++y) {
            const std::span<const uint8_t> row = view.plane(index).row(y);
            if (row[0] != value || std::memcmp(row.data(), row.data() + 1, row.size() - 1) != 0)
                return -1;
        }
    }
    return value;
}

Frame numbered(Pool& pool, uint64_t sequence) {
    Frame frame = pool.tryAcquire();
    if (!frame)
        throw std::runtime_error("the pool is starved at frame " + std::to_string(sequence));
    fill(frame, uint8_t(sequence));
    frame.metadata().sequence = sequence;
    return frame;
}

ino_t inodeOf(int fd) {
    struct stat status {};
    return fstat(fd, &status) == 0 ? status.st_ino : 0;
}

bool readable(int fd, int timeoutMs) {
    pollfd wanted{.fd = fd, .events = POLLIN};
    return poll(&wanted, 1, timeoutMs) == 1;
}

std::vector<int> takeAll(Subscriber& subscriber) {
    std::vector<int> values;
    while (const Frame frame = subscriber.tryNext())
        values.push_back(valueOf(frame));
    return values;
}

Sharing::Sharing() : stream("test-" + std::to_string(getpid())) {
    run.share.directory = directory.path();
    run.onEvent = [this](const Event& event) {
        const std::lock_guard lock(mutex_);
        events_ += event.message + "\n";
    };
}

Subscriber Sharing::joined(const SubscriberOptions& options) const {
    Subscriber subscriber(stream, options, run);
    EXPECT_TRUE(subscriber.join());
    return subscriber;
}

Pipeline Sharing::parse(const std::string& description) const {
    return Pipeline::parse(withStream(description, stream));
}

std::string Sharing::command(const std::string& description) const {
    return "FRAMELANE_DIR='" + run.share.directory + "' exec framelane run '" +
           withStream(description, stream) + "'";
}

StreamStatus Sharing::query() const {
    return statusOf(stream, run.share.directory);
}

bool Sharing::awaitSubscribers(size_t count) const {
    return eventually([&] {
        const StreamStatus status = query();
        return !status.name.empty() && status.subscribers.size() == count;
    });
}

bool Sharing::heard(const std::string& text) {
    const std::lock_guard lock(mutex_);
    return events_.find(text) != std::string::npos;
}

}  // namespace framelane::test
