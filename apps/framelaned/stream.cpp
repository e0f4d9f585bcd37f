// SPDX-License-Identifier: MIT
// One table of the config, and the life of the process that runs it.
#include "framelaned/stream.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include "base/system.h"
#include "framelaned/worker.h"

namespace framelane::apps {
namespace {

double inSeconds(std::chrono::milliseconds time) {
    return std::chrono::duration<double>(time).count();
}

}  // namespace

void Stream::configure(const std::optional<StreamConfig>& config) {
    const bool same = config && config_ && config->launch == config_->launch;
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
    if (!same)
        figures_.clear();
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
    readHeartbeats();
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
    figures_.clear();
    busyFor_ = {};
    // The process reads these files as they are now, and the next reload must compare with that.
    config_->launch.loadedFilesHash = hashOfFiles(config_->loadedFiles);
    try {
        process_.emplace(workerArguments(name_, config_->launch));
        log(Level::Info, fmt::format("{}: started as process {}", name_, process_->pid()));
    } catch (const Error& error) {
        scheduleRestart(Level::Error, oneLine(error));
    }
}

void Stream::readHeartbeats() {
    std::optional<Status> status = process_->channel().receive();
    if (!status || toldToStop())
        return;
    const AwakeTime before = std::exchange(heardAt_, AwakeClock::now());
    busyFor_ = std::min<AwakeClock::duration>(status->busyFor, busyFor_ + (heardAt_ - before));
    busyStage_ = status->busyStage < config_->stages.size() ? config_->stages[status->busyStage] : "";
    state_ = status->state;
    figures_ = std::move(status->stages);
}

void Stream::kill(const std::string& why) {
    if (!process_ || std::exchange(killed_, true))
        return;
    log(Level::Error, fmt::format("{}: process {} {}; killing it", name_, process_->pid(), why));
    process_->kill();
}

bool Stream::exited(int status) {
    readHeartbeats();
    const std::string failure = fmt::format("process {} {}", process_->pid(), describeExit(status));
    process_.reset();
    killed_ = false;
    const bool ended = WIFEXITED(status) && WEXITSTATUS(status) == 0;
    const bool stopped = WIFEXITED(status) && WEXITSTATUS(status) == kStoppedStatus;

    if (state_ == State::Stopping) {
        const bool clean = ended || stopped;
        log(clean ? Level::Info : Level::Error, name_ + ": " + (clean ? "stopped" : failure));
        state_ = State::Starting;
        backoff_ = {};
        return clean;
    }
    if (state_ == State::Restarting) {
        scheduleRestart(Level::Error, failure);
    } else if (ended && !config_->restartAtEnd) {
        log(Level::Info, name_ + ": finished");
        state_ = State::Finished;
    } else if (ended || stopped) {
        scheduleRestart(Level::Info, ended ? "finished" : "stopped by a signal");
    } else {
        scheduleRestart(Level::Error, failure);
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
    return {name_, state_, restarts_, *config_, figures_};
}

}  // namespace framelane::apps
