// SPDX-License-Identifier: MIT
// A pipeline's process, from the inside.
#include "framelaned/worker.h"

#include <fmt/core.h>
#include <framelane/catalog.h>
#include <framelane/pipeline.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>

#include "base/system.h"
#include "base/text.h"
#include "common/signals.h"
#include "framelaned/log.h"
#include "framelaned/process.h"

namespace framelane::apps {
namespace {

constexpr int kHeartbeatMs = 250;

std::vector<StageFigures> stageFigures(const Report& report) {
    std::vector<StageFigures> figures;
    for (const StageReport& stage : report.stages) {
        const auto link = std::ranges::find(report.links, stage.name, &LinkReport::to);
        const bool linked = link != report.links.end();
        figures.push_back({.frames = stage.frames,
                           .dropped = linked ? link->dropped : 0,
                           .copiedBytes = linked ? link->copiedBytes : 0,
                           .ioBytes = stage.ioBytes,
                           .p50Us = stage.p50Us,
                           .p99Us = stage.p99Us});
    }
    return figures;
}

/// Runs the pipeline on the caller's thread, and talks to the supervisor on another.
class Worker {
public:
    Worker(std::string name, const std::string& description)
        : name_(std::move(name)),
          pipeline_(Pipeline::parse(description)),
          thread_(startThread("heartbeat", [this] { converse(); })) {}
    ~Worker() {
        done_ = true;
        news_.raise();
    }

    int run(RunOptions options) {
        options.onEvent = [this](const Event& event) { note(event); };
        pipeline_.start(options);
        started_ = true;
        news_.raise();
        pipeline_.wait();
        return stopped_ ? kStoppedStatus : 0;
    }

private:
    void note(const Event& event) {
        const EventKind kind = event.kind;
        if (kind == EventKind::Disconnected || kind == EventKind::Connected)
            disconnected_ = kind == EventKind::Disconnected;
        if (kind == EventKind::SignalLost || kind == EventKind::SignalRestored)
            signalLost_ = kind == EventKind::SignalLost;
        news_.raise();
        const bool routine = kind == EventKind::Connected || kind == EventKind::SignalRestored ||
                             kind == EventKind::FormatChanged;
        logRateLimited(routine ? Level::Info : Level::Warning,
                       fmt::format("{}: {}: {}", name_, event.stage, joinRemedy(event.message)));
    }

    static std::string joinRemedy(std::string message) {
        constexpr std::string_view kBeforeRemedy = "\n  ";
        const size_t at = message.find(kBeforeRemedy);
        return at == std::string::npos ? message : message.replace(at, kBeforeRemedy.size(), "; ");
    }

    State state() const {
        if (disconnected_ || signalLost_)
            return State::Waiting;
        return started_ ? State::Running : State::Starting;
    }

    Status status() const {
        const Report report = pipeline_.report();
        Status status{.state = state(), .stages = stageFigures(report)};
        for (size_t index = 0; index < report.stages.size(); ++index) {
            // Sources and sinks may wait for a signal, a stream, a reader or an editor for as long as it
            // takes.
            const std::chrono::microseconds time(report.stages[index].currentFrameUs);
            if (time > status.busyFor && describeStage(report.stages[index].type).role == "filter") {
                status.busyStage = index;
                status.busyFor = time;
            }
        }
        return status;
    }

    void converse() {
        for (bool last = false; !last;) {
            std::array<pollfd, 2> fds = {
                {{.fd = news_.fd(), .events = POLLIN}, {.fd = signals_.fd(), .events = POLLIN}}};
            poll(fds.data(), fds.size(), kHeartbeatMs);
            news_.lower();
            last = done_;
            if (signals_.take() != 0) {
                stopped_ = true;
                pipeline_.stop();
            }
            // For a supervisor that died before the kernel was asked to watch it.
            if (!channel_.send(status()))
                _exit(int(ErrorCode::Failed));
        }
    }

    const std::string name_;
    Signals signals_{SIGINT, SIGTERM};
    Channel channel_{Fd(kChannelFd)};
    Pipeline pipeline_;
    PollFlag news_;
    std::atomic<bool> started_ = false;
    std::atomic<bool> disconnected_ = false;
    std::atomic<bool> signalLost_ = false;
    std::atomic<bool> stopped_ = false;
    std::atomic<bool> done_ = false;
    std::jthread thread_;
};

}  // namespace

std::vector<std::string> workerArguments(const std::string& name, const Launch& launch) {
    return {"framelaned",
            std::string(kWorkerFlag),
            name,
            launch.directory,
            launch.copies == Copies::Forbid ? "forbid" : "warn",
            std::to_string(launch.threads),
            launch.description};
}

int runWorker(const std::vector<std::string>& arguments) {
    becomeChild(arguments, 7);
    const std::string& name = arguments[2];
    const RunOptions options{.copies = arguments[4] == "forbid" ? Copies::Forbid : Copies::Warn,
                             .threads = int(parseInteger(arguments[5]).value_or(0)),
                             .share = {.directory = arguments[3], .supervised = true},
                             .keepFiles = true};

    try {
        return Worker(name, arguments[6]).run(options);
    } catch (const Error& error) {
        log(Level::Error, name + ": " + oneLine(error));
        return int(error.code());
    }
}

}  // namespace framelane::apps
