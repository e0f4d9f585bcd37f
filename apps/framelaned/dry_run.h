// SPDX-License-Identifier: MIT
// Plans a config's new pipelines before any running one is touched. Planning loads GPU drivers and compiles
// kernels, so each gets a process of its own.
#pragma once

#include <deque>

#include "framelaned/awake_clock.h"
#include "framelaned/config.h"
#include "framelaned/process.h"

namespace framelane::apps {

inline constexpr std::string_view kDryRunFlag = "--dry-run";

/// Plans the pipeline in this process. Throws only for a fault in it, and not for one of the machine.
void planStandIn(const Setting& pipeline);
/// The process that a DryRun starts. Returns the exit status.
int runDryRunProcess(const std::vector<std::string>& commandLine);

/// The supervisor's thread alone uses it. No call waits.
class DryRun {
public:
    /// A pipeline that takes longer than `timeout` to plan passes unchecked.
    DryRun(std::deque<Setting> pipelines, std::chrono::milliseconds timeout)
        : pipelines_(std::move(pipelines)), timeout_(timeout) {}
    DryRun(const DryRun&) = delete;
    DryRun& operator=(const DryRun&) = delete;
    ~DryRun();

    /// When to call again, or nothing once all have passed. Throws if one has not.
    std::optional<AwakeTime> advance();
    /// Takes what waitpid() gave, for any child.
    void exited(pid_t pid, int status);

private:
    std::deque<Setting> pipelines_;  ///< The first is the one under way.
    std::chrono::milliseconds timeout_;
    std::optional<Process> process_;
    AwakeTime deadline_;
    bool refused_ = false;
};

}  // namespace framelane::apps
