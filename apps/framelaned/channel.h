// SPDX-License-Identifier: MIT
// The messages between the supervisor and a pipeline's process. Each is one packet of JSON.
#pragma once

#include <framelane/fd.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace framelane::apps {

/// Raise it when these messages or a child's arguments change. After an upgrade, a running supervisor starts
/// children from the new executable.
inline constexpr std::string_view kChannelVersion = "2";
/// Where a worker finds its end of the channel.
inline constexpr int kChannelFd = 3;
/// A worker's exit status when it was asked to stop, and did. 0 means that its source ended.
inline constexpr int kStoppedStatus = 75;

enum class State : uint8_t {
    Starting,
    Running,
    Waiting,  ///< For a device, a signal or another stream.
    Stopping,
    Restarting,  ///< In its back-off, or being ended because it hangs.
    Finished,
};

const char* toString(State state);

/// From a worker, several times a second.
struct Heartbeat {
    State state = State::Starting;
    std::string busyStage{};  ///< The filter that has been on one frame for longest, if any is working.
    std::chrono::microseconds busyFor{};
    /// By each source's name: a description of a `pattern` that has the format of its frames.
    std::map<std::string, std::string> sourceFormats{};
};

/// From the supervisor: new values for live properties.
struct ChangeRequest {
    /// It takes back the previous request, if that was accepted, and gets no answer.
    bool undo = false;
    std::vector<std::string> assignments{};  ///< Each is "STAGE.PROPERTY=VALUE".
};

/// From a worker, for each ChangeRequest in turn.
struct ChangeAnswer {
    enum class Verdict : uint8_t {
        Accepted,
        Unavailable,      ///< The pipeline has not started, or its device is away. A new run is the way.
        RefusedByPlan,    ///< The running stages cannot go on with the values. A new run perhaps could.
        RefusedByDevice,  ///< The plan was good, and a source would not take a value.
    };

    Verdict verdict = Verdict::Accepted;
    std::string cause{};
    std::string remedy{};
};

using ChannelMessage = std::variant<Heartbeat, ChangeRequest, ChangeAnswer>;

/// One end of a packet socket.
class Channel {
public:
    explicit Channel(Fd socket) : socket_(std::move(socket)) {}
    static std::pair<Channel, Channel> makePair();

    /// -1 once a receive has found that the other end is closed.
    int fd() const { return socket_.get(); }

    /// False if the other end is closed, or has no room. Only a ChangeAnswer waits for room.
    bool send(const ChannelMessage& message) const;
    /// The next message, if one has come. It never waits. A malformed one closes the channel.
    std::optional<ChannelMessage> receive();

private:
    Fd socket_;
};

}  // namespace framelane::apps
