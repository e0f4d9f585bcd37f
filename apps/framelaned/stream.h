// SPDX-License-Identifier: MIT
// One table of the config, and the life of the process that runs it.
#pragma once

#include "framelaned/awake_clock.h"
#include "framelaned/backoff.h"
#include "framelaned/config.h"
#include "framelaned/live_changes.h"
#include "framelaned/log.h"
#include "framelaned/process.h"

namespace framelane::apps {

/// What the metrics say of a stream. A plain value.
struct StreamSnapshot {
    std::string name;
    State state = State::Starting;
    uint64_t restarts = 0;
    pid_t pid = 0;  ///< 0 if it has no process.
    std::vector<std::string> published;
};

/// Only the supervisor's thread uses it. No call waits.
class Stream {
public:
    explicit Stream(std::string name) : name_(std::move(name)) {}

    /// If `next` only changes live properties, gives the process their values on trial. The trial lasts until
    /// configure() or undoTrial().
    void startTrial(const StreamConfig& next);
    /// True until the process has answered, or has gone.
    bool awaitsAnswer() const { return unanswered_ > 0; }
    /// The answer to the present trial, if there is one.
    const ChangeAnswer* trialAnswer() const { return trial_ && !awaitsAnswer() ? &answer_ : nullptr; }
    void undoTrial();

    /// Gives the stream a config, or none to end it. A process that runs another pipeline is stopped, unless
    /// it has accepted this config on trial.
    void configure(const std::optional<StreamConfig>& config);
    /// Handles what the process has sent.
    void readMessages();
    /// Ends the process if it is silent or hangs. Starts a process if one is due
    /// and `mayStart`. Returns when to call again.
    AwakeTime advance(std::chrono::milliseconds timeout, bool mayStart);
    /// Takes the status that waitpid() gave. False if the process was told to stop, and failed instead.
    bool exited(int status);
    void kill(const std::string& why);

    const std::optional<StreamConfig>& config() const { return config_; }
    const Process* process() const { return process_ ? &*process_ : nullptr; }
    State state() const { return state_; }
    /// As Heartbeat::sourceFormats. Empty if no process runs.
    const std::map<std::string, std::string>& sourceFormats() const { return sourceFormats_; }
    /// True while an old process may still hold a device, a file or a stream's name that a new one needs.
    bool draining() const { return state_ == State::Stopping && !killed_; }
    /// Only while it has a config.
    StreamSnapshot snapshot() const;

private:
    void start();
    void handle(const Heartbeat& heartbeat);
    void stopProcess(State next);
    void scheduleRestart(Level level, const std::string& why);
    bool toldToStop() const { return state_ == State::Stopping || state_ == State::Restarting; }

    std::string name_;
    std::optional<StreamConfig> config_;
    std::optional<Process> process_;
    State state_ = State::Starting;
    bool killed_ = false;
    bool runsCommand_ = false;  ///< The process is a user's program, which sends no heartbeat.
    std::optional<LiveChanges> trial_;
    int unanswered_ = 0;   ///< More than one if a reload has replaced another.
    ChangeAnswer answer_;  ///< The newest.
    std::map<std::string, std::string> sourceFormats_;
    /// The filter that has been on one frame for longest, and for how much of the time that we were awake.
    std::string busyStage_;
    AwakeClock::duration busyFor_{};
    Backoff backoff_;
    uint64_t restarts_ = 0;
    AwakeTime startAt_;  ///< When the process started, or is to start.
    AwakeTime heardAt_;  ///< When its last heartbeat came, or when it was told to stop.
};

}  // namespace framelane::apps
