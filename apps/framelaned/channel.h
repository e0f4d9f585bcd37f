// SPDX-License-Identifier: MIT
// What a pipeline's process tells the supervisor. Both are one executable, so plain structs do.
#pragma once

#include <framelane/fd.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <vector>

namespace framelane::apps {

/// Where a worker finds its end of the channel.
inline constexpr int kChannelFd = 3;
/// A worker's exit status when it was asked to stop, and did. 0 means that its source ended.
inline constexpr int kStoppedStatus = 75;

enum class State : uint8_t {
    Starting,
    Running,
    Waiting,  ///< For a device, a signal or another stream.
    Stopping,
    Restarting,  ///< In its back-off.
    Finished,
};

const char* toString(State state);

/// `dropped` and `copiedBytes` are those of the link that leads to the stage.
struct StageFigures {
    uint64_t frames = 0;
    uint64_t dropped = 0;
    uint64_t copiedBytes = 0;
    uint64_t ioBytes = 0;
    uint64_t p50Us = 0;
    uint64_t p99Us = 0;
};

/// A worker's heartbeat.
struct Status {
    State state = State::Starting;
    std::vector<StageFigures> stages;
    size_t busyStage = 0;  ///< The filter that has been on one frame for longest.
    std::chrono::microseconds busyFor{};
};

/// One end of a packet socket. No call waits: what does not fit is not sent.
class Channel {
public:
    explicit Channel(Fd socket) : socket_(std::move(socket)) {}
    static std::pair<Channel, Channel> makePair();

    /// -1 once a receive has found that the other end is closed.
    int fd() const { return socket_.get(); }

    /// False if the other end is closed.
    bool send(const Status& status) const;
    /// The newest, if any has come.
    std::optional<Status> receive();

private:
    Fd socket_;
};

}  // namespace framelane::apps
