// SPDX-License-Identifier: MIT
// What the tests of sharing have in common: a stream directory, and frames that say which they are.
#pragma once

#include <framelane/pipeline.h>
#include <framelane/share.h>
#include <gmock/gmock.h>

#include <mutex>

#include "share/status.h"
#include "tests/support/streams.h"
#include "tests/support/support.h"

namespace framelane::test {

inline constexpr VideoFormat kSmall{.pixels = PixelFormat::Gray8, .width = 64, .height = 48};
inline constexpr std::chrono::hours kNever{1};

/// Sets every byte of the rows.
void fill(Frame& frame, uint8_t value);
/// The value of every byte of the rows; -1 if they differ, or there is no frame.
int valueOf(const Frame& frame);
/// The pool's next frame, with every byte the sequence number. Throws if subscribers have starved it.
Frame numbered(Pool& pool, uint64_t sequence);
ino_t inodeOf(int fd);
bool readable(int fd, int timeoutMs = 0);
/// Everything that is waiting, as the frames' values.
std::vector<int> takeAll(Subscriber& subscriber);

class Sharing : public testing::Test {
protected:
    Sharing();

    Publisher publisher(const PublisherOptions& options = {}) const {
        return Publisher(stream, options, run);
    }
    /// Admitted.
    Subscriber joined(const SubscriberOptions& options) const;
    Subscriber queueReader(int hold = 8) const { return joined({.hold = hold, .policy = Policy::Queue}); }
    /// With STREAM standing for the stream's name.
    Pipeline parse(const std::string& description) const;
    /// The same, as the command line of a child.
    std::string command(const std::string& description) const;
    /// Of the stream, asked through its socket; empty if it has no publisher.
    StreamStatus query() const;
    bool awaitSubscribers(size_t count) const;
    /// Whether an event has had this text.
    bool heard(const std::string& text);

    TempDir directory;
    const std::string stream;
    RunOptions run;

private:
    std::mutex mutex_;
    std::string events_;
};

}  // namespace framelane::test
