// SPDX-License-Identifier: MIT
#include "framelaned/channel.h"

#include <sys/socket.h>

#include <array>
#include <nlohmann/json.hpp>

#include "base/system.h"

namespace framelane::apps {
namespace {

nlohmann::json encodeMessage(const ChannelMessage& message) {
    if (const auto* beat = std::get_if<Heartbeat>(&message))
        return {{"state", beat->state},
                {"busy_stage", beat->busyStage},
                {"busy_us", beat->busyFor.count()},
                {"source_formats", beat->sourceFormats}};
    if (const auto* request = std::get_if<ChangeRequest>(&message))
        return {{"undo", request->undo}, {"assignments", request->assignments}};
    const auto& answer = std::get<ChangeAnswer>(message);
    return {{"verdict", answer.verdict}, {"cause", answer.cause}, {"remedy", answer.remedy}};
}

ChannelMessage decodeMessage(const nlohmann::json& json) {
    if (json.contains("state"))
        return Heartbeat{json.at("state"), json.at("busy_stage"),
                         std::chrono::microseconds(json.at("busy_us").get<int64_t>()),
                         json.at("source_formats")};
    if (json.contains("assignments"))
        return ChangeRequest{json.at("undo"), json.at("assignments")};
    return ChangeAnswer{json.at("verdict"), json.at("cause"), json.at("remedy")};
}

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

bool Channel::send(const ChannelMessage& message) const {
    const std::string text =
        encodeMessage(message).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
    const int flags = MSG_NOSIGNAL | (std::holds_alternative<ChangeAnswer>(message) ? 0 : MSG_DONTWAIT);
    return retryInterrupted([&] { return ::send(fd(), text.data(), text.size(), flags); }) >= 0;
}

std::optional<ChannelMessage> Channel::receive() {
    const ssize_t size = recv(fd(), nullptr, 0, MSG_DONTWAIT | MSG_PEEK | MSG_TRUNC);
    if (size < 0 && errno == EAGAIN)
        return std::nullopt;
    try {
        if (std::string text(size_t(std::max<ssize_t>(size, 0)), '\0');
            size > 0 && recv(fd(), text.data(), text.size(), MSG_DONTWAIT) == size)
            return decodeMessage(nlohmann::json::parse(text));
    } catch (const nlohmann::json::exception&) {  // NOLINT(bugprone-empty-catch): it is closed below.
    }
    socket_.reset();
    return std::nullopt;
}

}  // namespace framelane::apps
