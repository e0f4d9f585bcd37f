// SPDX-License-Identifier: MIT
// A pipeline's process, from the inside.
#include "framelaned/worker.h"

#include <fmt/core.h>
#include <framelane/catalog.h>
#include <framelane/pipeline.h>
#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <mutex>
#include <set>

#include "base/system.h"
#include "base/text.h"
#include "common/signals.h"
#include "framelaned/log.h"
#include "framelaned/process.h"
#include "framelaned/stand_in.h"

namespace framelane::apps {
namespace {

constexpr int kHeartbeatMs = 250;

std::string withRemedyOnSameLine(std::string message) {
    constexpr std::string_view kBeforeRemedy = "\n  ";
    const size_t at = message.find(kBeforeRemedy);
    return at == std::string::npos ? message : message.replace(at, kBeforeRemedy.size(), "; ");
}

Level levelOf(EventKind kind) {
    if (kind == EventKind::BranchFailed)
        return Level::Error;
    const bool routine = kind == EventKind::Connected || kind == EventKind::SignalRestored ||
                         kind == EventKind::FormatChanged || kind == EventKind::BranchRestarted;
    return routine ? Level::Info : Level::Warning;
}

/// The stages that can be said to hang. Sources and sinks may wait for a signal, a stream, a reader or an
/// editor for as long as it takes.
std::set<std::string> filtersOf(const Pipeline& pipeline) {
    std::set<std::string> names;
    for (const StageReport& stage : pipeline.report().stages)
        if (describeStage(stage.type).role == "filter")
            names.insert(stage.name);
    return names;
}

/// Runs the pipeline on the caller's thread, and talks to the supervisor on another.
class Worker {
public:
    explicit Worker(const std::string& description)
        : pipeline_(Pipeline::parse(description)),
          filters_(filtersOf(pipeline_)),
          thread_(startThread("heartbeat", [this] { talkToSupervisor(); })) {}
    ~Worker() {
        done_ = true;
        wakeUp_.raise();
    }

    int run(RunOptions options) {
        options.onEvent = [this, name = options.name](const Event& event) {
            trackWaiting(event);
            logRateLimited(levelOf(event.kind),
                           fmt::format("{}: {}: {}", name, event.stage, withRemedyOnSameLine(event.message)));
        };
        pipeline_.start(options);
        started_ = true;
        wakeUp_.raise();
        pipeline_.wait();
        return stopped_ ? kStoppedStatus : 0;
    }

private:
    void trackWaiting(const Event& event) {
        const std::lock_guard lock(mutex_);
        if (event.kind == EventKind::Disconnected || event.kind == EventKind::SignalLost)
            waiting_.emplace(event.stage, event.kind);
        else if (event.kind == EventKind::Connected)
            waiting_.erase({event.stage, EventKind::Disconnected});
        else if (event.kind == EventKind::SignalRestored)
            waiting_.erase({event.stage, EventKind::SignalLost});
        else
            return;
        wakeUp_.raise();
    }

    State state() const {
        const std::lock_guard lock(mutex_);
        if (!waiting_.empty())
            return State::Waiting;
        return started_ ? State::Running : State::Starting;
    }

    Heartbeat heartbeat() const {
        const Report report = pipeline_.report();
        Heartbeat beat{.state = state(), .sourceFormats = sourcePatterns(report)};
        for (const StageReport& stage : report.stages) {
            const std::chrono::microseconds time(stage.currentFrameUs);
            if (time > beat.busyFor && filters_.contains(stage.name)) {
                beat.busyStage = stage.name;
                beat.busyFor = time;
            }
        }
        return beat;
    }

    ChangeAnswer change(const std::vector<std::string>& assignments) {
        using Verdict = ChangeAnswer::Verdict;
        if (!started_)
            return {Verdict::Unavailable, "the pipeline has not started yet"};
        Verdict ifRefused = Verdict::RefusedByPlan;
        try {
            pipeline_.checkSet(assignments);
            ifRefused = Verdict::RefusedByDevice;
            pipeline_.set(assignments);
            return {};
        } catch (const Error& error) {
            return {error.code() == ErrorCode::Failed ? Verdict::Unavailable : ifRefused, error.cause(),
                    error.remedy()};
        }
    }

    void handle(const ChangeRequest& request) {
        if (!request.undo) {
            const ChangeAnswer answer = change(request.assignments);
            changed_ = answer.verdict == ChangeAnswer::Verdict::Accepted;
            channel_.send(answer);
        } else if (changed_ && change(request.assignments).verdict != ChangeAnswer::Verdict::Accepted) {
            stop();  // The next process has the old values.
        }
    }

    void stop(bool forGood = false) {
        stopped_ = true;
        forGood ? pipeline_.stopForGood() : pipeline_.stop();
    }

    void talkToSupervisor() {
        while (!done_) {
            std::array<pollfd, 3> fds = {{{.fd = wakeUp_.fd(), .events = POLLIN},
                                          {.fd = signals_.fd(), .events = POLLIN},
                                          {.fd = channel_.fd(), .events = POLLIN}}};
            poll(fds.data(), fds.size(), kHeartbeatMs);
            wakeUp_.lower();
            if (const int signal = signals_.take())
                stop(/*forGood=*/signal == SIGUSR1);
            if (const std::optional<ChannelMessage> message = channel_.receive())
                handle(std::get<ChangeRequest>(*message));
            // The supervisor may have died before the kernel was asked to watch it.
            if (channel_.fd() < 0)
                _exit(int(ErrorCode::Failed));
            channel_.send(heartbeat());
        }
    }

    Signals signals_{SIGINT, SIGTERM, SIGUSR1};
    Channel channel_{Fd(kChannelFd)};
    PollFlag wakeUp_;
    mutable std::mutex mutex_;
    /// Each stage that waits, with the event that said so.
    std::set<std::pair<std::string, EventKind>> waiting_;
    std::atomic<bool> started_ = false;
    std::atomic<bool> stopped_ = false;
    std::atomic<bool> done_ = false;
    bool changed_ = false;  ///< True if the last ChangeRequest was accepted.
    Pipeline pipeline_;     ///< After all that its events use.
    const std::set<std::string> filters_;
    std::jthread thread_;
};

}  // namespace

std::vector<std::string> workerArguments(const std::string& name, const Launch& launch) {
    return {name,
            launch.directory,
            launch.controlGroup,
            launch.copies == Copies::Forbid ? "forbid" : "warn",
            std::to_string(launch.threads),
            launch.description};
}

int runWorker(const std::vector<std::string>& commandLine) {
    const size_t count = workerArguments({}, {}).size();
    const std::vector<std::string> arguments = becomeChild(commandLine, count, count);
    const RunOptions options{.copies = arguments[3] == "forbid" ? Copies::Forbid : Copies::Warn,
                             .threads = int(parseInteger(arguments[4]).value_or(0)),
                             .share = {.directory = arguments[1], .supervised = true},
                             .name = arguments[0],
                             .controlGroup = arguments[2],
                             .retryBranches = true,
                             .keepFiles = true};
    try {
        return Worker(arguments[5]).run(options);
    } catch (const Error& error) {
        log(Level::Error, options.name + ": " + oneLine(error));
        return int(error.code());
    }
}

}  // namespace framelane::apps
