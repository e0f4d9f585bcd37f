// SPDX-License-Identifier: MIT
// One table of the config, and the life of the process that runs it.
#include "framelaned/stream.h"

#include <fmt/format.h>
#include <sys/wait.h>

#include <csignal>

#include "base/system.h"
#include "framelaned/command.h"
#include "framelaned/worker.h"

namespace framelane::apps {
namespace {

double inSeconds(std::chrono::milliseconds time) {
    return std::chrono::duration<double>(time).count();
}

}  // namespace

void Stream::startTrial(const StreamConfig& next) {
    if (!process_ || toldToStop() || config_->launch == next.launch)
        return;
    trial_ = liveChanges(*config_, next);
    if (trial_ && process_->channel().send(ChangeRequest{.assignments = trial_->assignments}))
        ++unanswered_;
    else
        trial_.reset();
}

void Stream::undoTrial() {
    if (const std::optional<LiveChanges> trial = std::exchange(trial_, std::nullopt))
        if (!process_->channel().send(ChangeRequest{.undo = true, .assignments = trial->undo}))
            stopProcess(State::Stopping);
}

void Stream::configure(const std::optional<StreamConfig>& config) {
    bool same = config && config_ && config->launch == config_->launch;
    if (const ChangeAnswer* answer = config ? trialAnswer() : nullptr) {
        same = answer->verdict == ChangeAnswer::Verdict::Accepted;
        log(Level::Info, same ? fmt::format("{}: set {}", name_, fmt::join(trial_->assignments, " "))
                              : fmt::format("{}: the new values need a restart: {}", name_, answer->cause));
    }
    trial_.reset();
    config_ = config;
    if (!process_) {
        if (same && state_ == State::Finished && !config_->restartAtEnd)
            return;
        // Whoever reloads may have mended what made it fail, so the back-off ends.
        startAt_ = AwakeClock::now();
        backoff_ = {};
        state_ = same && state_ != State::Starting ? State::Restarting : State::Starting;
    } else if (!same && state_ != State::Stopping) {
        stopProcess(State::Stopping);
    }
}

AwakeTime Stream::advance(std::chrono::milliseconds timeout, bool mayStart) {
    if (!process_) {
        if (!config_ || state_ == State::Finished || !mayStart)
            return AwakeTime::max();
        if (AwakeClock::now() >= startAt_)
            start();
        if (!process_)
            return startAt_;
    }
    if (runsCommand_ && !toldToStop())
        return AwakeTime::max();
    if (!toldToStop() && busyFor_ >= timeout) {
        log(Level::Error,
            fmt::format("{}: {} hangs: it has worked on one frame for {:g} s; stopping process {}", name_,
                        busyStage_, inSeconds(timeout), process_->pid()));
        stopProcess(State::Restarting);
    }
    // A process that hangs will never drain. It gets only the time that its other branches need to close
    // files.
    constexpr std::chrono::milliseconds kTimeToCloseFiles{3000};
    const std::chrono::milliseconds limit =
        state_ == State::Restarting ? std::min(timeout, kTimeToCloseFiles) : timeout;
    if (AwakeClock::now() >= heardAt_ + limit)
        kill(fmt::format("has not {} for {:g} s", toldToStop() ? "stopped" : "answered", inSeconds(limit)));
    return killed_ ? AwakeTime::max() : heardAt_ + limit;
}

void Stream::stopProcess(State next) {
    if (!toldToStop()) {
        process_->stop();
        heardAt_ = AwakeClock::now();
    }
    state_ = next;
}

void Stream::start() {
    if (state_ == State::Restarting)
        ++restarts_;
    state_ = State::Starting;
    startAt_ = heardAt_ = AwakeClock::now();
    busyFor_ = {};
    // The process reads these files as they are now, and the next reload must compare with that.
    config_->launch.loadedFilesHash = hashOfFiles(config_->loadedFiles);
    try {
        const Launch& launch = config_->launch;
        runsCommand_ = !launch.command.empty();
        if (runsCommand_) {
            process_.emplace(kCommandFlag, commandArguments(launch.directory, launch.command));
            state_ = State::Running;
        } else {
            process_.emplace(kWorkerFlag, workerArguments(name_, launch));
        }
        log(Level::Info, fmt::format("{}: started as process {}", name_, process_->pid()));
    } catch (const Error& error) {
        scheduleRestart(Level::Error, oneLine(error));
    }
}

void Stream::readMessages() {
    while (const std::optional<ChannelMessage> message =
               process_ ? process_->channel().receive() : std::nullopt) {
        if (const auto* heartbeat = std::get_if<Heartbeat>(&*message)) {
            handle(*heartbeat);
        } else if (const auto* answer = std::get_if<ChangeAnswer>(&*message)) {
            answer_ = *answer;
            --unanswered_;
        }
    }
}

void Stream::handle(const Heartbeat& heartbeat) {
    if (toldToStop())
        return;
    const AwakeTime before = std::exchange(heardAt_, AwakeClock::now());
    busyFor_ = std::min<AwakeClock::duration>(heartbeat.busyFor, busyFor_ + (heardAt_ - before));
    busyStage_ = heartbeat.busyStage;
    sourceFormats_ = heartbeat.sourceFormats;
    state_ = heartbeat.state;
}

void Stream::kill(const std::string& why) {
    if (!process_ || std::exchange(killed_, true))
        return;
    log(Level::Error, fmt::format("{}: process {} {}; killing it", name_, process_->pid(), why));
    process_->kill();
}

bool Stream::exited(int status) {
    const std::string failure = fmt::format("process {} {}", process_->pid(), describeExit(status));
    if (runsCommand_)
        process_->killGroup();
    process_.reset();
    killed_ = false;
    trial_.reset();
    unanswered_ = 0;
    sourceFormats_.clear();
    const bool ended = WIFEXITED(status) && WEXITSTATUS(status) == 0;
    // A shell passes on the death of its program by a signal as this status.
    const bool terminated =
        WIFSIGNALED(status) ? WTERMSIG(status) == SIGTERM : WEXITSTATUS(status) == 128 + SIGTERM;
    const bool stopped =
        runsCommand_ ? terminated : WIFEXITED(status) && WEXITSTATUS(status) == kStoppedStatus;

    if (state_ == State::Stopping) {
        const bool clean = ended || stopped;
        log(clean ? Level::Info : Level::Error, name_ + ": " + (clean ? "stopped" : failure));
        state_ = State::Starting;
        backoff_ = {};
        return clean;
    }
    if (state_ == State::Restarting || !(ended || stopped)) {
        scheduleRestart(Level::Error, failure);
    } else if (ended && !config_->restartAtEnd) {
        log(Level::Info, name_ + ": finished");
        state_ = State::Finished;
    } else {
        scheduleRestart(Level::Info, ended ? "finished" : "stopped by a signal");
    }
    return true;
}

void Stream::scheduleRestart(Level level, const std::string& why) {
    const Backoff::Duration wait =
        backoff_.after(std::chrono::duration_cast<Backoff::Duration>(AwakeClock::now() - startAt_));
    log(level, fmt::format("{}: {}; restarting in {:g} s", name_, why, inSeconds(wait)));
    state_ = State::Restarting;
    startAt_ = AwakeClock::now() + wait;
}

StreamSnapshot Stream::snapshot() const {
    return {name_, state_, restarts_, process_ ? process_->pid() : 0, config_->published};
}

}  // namespace framelane::apps
