// SPDX-License-Identifier: MIT
// `framelane streams`: the status that each publisher reports for itself and its subscribers.
#include <fmt/format.h>
#include <framelane/streams.h>
#include <poll.h>
#include <pwd.h>
#include <unistd.h>

#include <csignal>

#include "commands.h"
#include "common/printing.h"
#include "common/signals.h"
#include "json.h"

namespace framelane::apps {
namespace {

const char* policyName(Policy policy) {
    return policy == Policy::Queue ? "queue" : "latest";
}

Json streamsJson() {
    return Json::parse(toJson(listStreams()));
}

std::string latencyText(const Latency& latency, uint64_t frames) {
    return frames == 0
               ? "-"
               : fmt::format("{:.2f}/{:.2f} ms", double(latency.p50Us) / 1000, double(latency.p99Us) / 1000);
}

std::string userName(uint32_t uid) {
    const passwd* entry = getpwuid(uid);
    return entry ? printable(entry->pw_name) : std::to_string(uid);
}

std::string pidText(int pid) {
    return pid == 0 ? "-" : std::to_string(pid);
}

std::vector<std::string> subscriberRow(const StreamStatus& stream, const SubscriberStatus& subscriber) {
    const std::string role = subscriber.edit ? fmt::format("editor {}{}", *subscriber.edit,
                                                           subscriber.optional ? ", optional" : "")
                                             : fmt::format("reader, {}", policyName(subscriber.policy));
    return {stream.name,
            printable(subscriber.name),
            pidText(subscriber.pid),
            userName(subscriber.uid),
            subscriber.evicted ? "evicted" : role,
            fmt::format("{} of {}", subscriber.held, subscriber.hold),
            std::to_string(subscriber.frames),
            std::to_string(subscriber.dropped),
            latencyText(subscriber.handOff, subscriber.frames),
            subscriber.canWrite ? "yes" : "no"};
}

std::vector<std::string> streamRow(const StreamStatus& stream) {
    const std::optional<VideoFormat>& format = stream.format;
    return {stream.name,
            pidText(stream.pid),
            format ? fmt::format("{} {}x{}", toString(format->pixels), format->width, format->height) : "-",
            stream.memory.empty() ? "-" : fmt::format("{} {}", stream.buffers, printable(stream.memory)),
            fmt::format("{:.1f}", stream.framesPerSecond),
            std::to_string(stream.frames),
            std::to_string(stream.dropped),
            byteCount(stream.copiedBytes),
            latencyText(stream.latency, stream.frames)};
}

std::string streamsText() {
    using Rows = std::vector<std::vector<std::string>>;
    const std::vector<StreamStatus> list = listStreams();
    if (list.empty())
        return fmt::format(
            "No stream is published in {}.\n"
            "FRAMELANE_DIR names another directory. To publish one:\n"
            "  framelane run pattern live=true ! publish stream=bars\n",
            printable(streamDirectory()));

    Rows streams = {{"STREAM", "PID", "FORMAT", "BUFFERS", "FPS", "FRAMES", "DROPPED", "COPIED", "LATENCY"}};
    Rows subscribers = {
        {"STREAM", "PROGRAM", "PID", "USER", "ROLE", "HOLDS", "FRAMES", "DROPPED", "LATENCY", "CAN WRITE"}};
    Rows notes;
    for (const StreamStatus& stream : list) {
        if (!stream.problem.empty()) {
            notes.push_back({printable(stream.name), printable(stream.problem)});
            continue;
        }
        streams.push_back(streamRow(stream));
        for (const SubscriberStatus& subscriber : stream.subscribers) {
            subscribers.push_back(subscriberRow(stream, subscriber));
            if (subscriber.droppedByReader > 0)
                notes.push_back({stream.name, fmt::format("{} (pid {}) dropped {} frames in its own pipeline",
                                                          printable(subscriber.name), pidText(subscriber.pid),
                                                          subscriber.droppedByReader)});
        }
        if (!stream.absentEditors.empty())
            notes.push_back({stream.name, fmt::format("readers get nothing until there is an editor at {}",
                                                      fmt::join(stream.absentEditors, " and "))});
        if (stream.refusals + stream.evictions > 0)
            notes.push_back({stream.name, fmt::format("subscribers refused: {}; evicted: {}", stream.refusals,
                                                      stream.evictions)});
    }
    return fmt::format("Streams\n{}\nSubscribers\n{}{}", streams.size() > 1 ? columns(streams) : "  none\n",
                       subscribers.size() > 1 ? columns(subscribers) : "  none\n",
                       notes.empty() ? "" : "\nNotes\n" + columns(notes));
}

}  // namespace

void showStreams(Style style) {
    style == Style::Json ? printJson(streamsJson()) : printResult(streamsText());
}

void watchStreams(Style style) {
    constexpr int kIntervalMs = 1000;
    constexpr const char* kClearScreen = "\033[H\033[J";
    const Signals signals{SIGINT, SIGTERM};
    // poll() reports an error on stdout when its reader exits, as `head` does.
    std::array<pollfd, 2> fds = {{{.fd = signals.fd(), .events = POLLIN}, {.fd = STDOUT_FILENO}}};
    do {
        if (style == Style::Json)
            printJson(streamsJson(), -1);
        else
            printResult(isatty(STDOUT_FILENO) == 1 ? kClearScreen + streamsText() : streamsText() + "\n");
    } while (poll(fds.data(), fds.size(), kIntervalMs) <= 0);
}

}  // namespace framelane::apps
