// SPDX-License-Identifier: MIT
// What a pipeline's process tells the supervisor.
#include "framelaned/channel.h"

#include <sys/socket.h>

#include <algorithm>
#include <array>

#include <framelane/description.h>
#include "base/system.h"

namespace framelane::apps {
namespace {

/// Only as many stages as there are get sent.
struct StatusPacket {
    uint64_t state = 0;
    uint64_t busyStage = 0;
    int64_t busyUs = 0;
    std::array<StageFigures, kMaxStages> stages;
};

}  // namespace

const char* toString(State state) {
    constexpr std::array kNames = {"starting", "running", "waiting", "stopping", "restarting", "finished"};
    return kNames.at(size_t(state));
}

std::pair<Channel, Channel> Channel::makePair() {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
        throw systemError(ErrorCode::Failed, "cannot make a socket", errno);
    return {Channel(Fd(ends[0])), Channel(Fd(ends[1]))};
}

bool Channel::send(const Status& status) const {
    StatusPacket packet{
        .state = uint64_t(status.state), .busyStage = status.busyStage, .busyUs = status.busyFor.count()};
    std::ranges::copy(status.stages, packet.stages.begin());
    const size_t size = offsetof(StatusPacket, stages) + status.stages.size() * sizeof(StageFigures);
    return ::send(fd(), &packet, size, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0 || errno != EPIPE;
}

std::optional<Status> Channel::receive() {
    std::optional<Status> newest;
    StatusPacket packet;
    while (socket_) {
        const ssize_t size = recv(fd(), &packet, sizeof packet, MSG_DONTWAIT);
        if (size < 0 && errno == EAGAIN)
            break;
        if (size < ssize_t(offsetof(StatusPacket, stages))) {
            socket_.reset();
        } else {
            const size_t count = (size_t(size) - offsetof(StatusPacket, stages)) / sizeof(StageFigures);
            newest = {State(packet.state),
                      {packet.stages.begin(), packet.stages.begin() + count},
                      packet.busyStage,
                      std::chrono::microseconds(packet.busyUs)};
        }
    }
    return newest;
}

}  // namespace framelane::apps
