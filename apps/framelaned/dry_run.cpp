// SPDX-License-Identifier: MIT
// Plans a config's new pipelines before any running one is touched.
#include "framelaned/dry_run.h"

#include <framelane/pipeline.h>
#include <sys/wait.h>

#include "base/system.h"
#include "framelaned/log.h"

namespace framelane::apps {

void planStandIn(const Setting& pipeline) {
    try {
        Pipeline::parse(pipeline.value).explain({.threads = 1, .onEvent = [](const Event&) {}});
    } catch (const Error& error) {
        if (error.code() == ErrorCode::BadInput)
            throw pipeline.blame(error);
    }
}

int runDryRunProcess(const std::vector<std::string>& commandLine) {
    const std::vector<std::string> arguments = becomeChild(commandLine, 2, 2);
    try {
        planStandIn({arguments[0], arguments[1]});
        return 0;
    } catch (const Error& error) {
        log(Level::Error, oneLine(error));
        return int(error.code());
    }
}

DryRun::~DryRun() {
    if (process_)
        process_->kill();
}

std::optional<AwakeTime> DryRun::advance() {
    if (refused_)
        throw pipelines_.front().blame(Error(ErrorCode::BadInput, "that pipeline cannot run"));
    if (process_ && AwakeClock::now() >= deadline_) {
        log(Level::Warning, pipelines_.front().place + ": the pipeline is slow to plan, and goes unchecked");
        process_->kill();
        process_.reset();
        pipelines_.pop_front();
    }
    if (pipelines_.empty())
        return std::nullopt;
    if (!process_) {
        process_.emplace(kDryRunFlag, std::vector{pipelines_.front().value, pipelines_.front().place});
        deadline_ = AwakeClock::now() + timeout_;
    }
    return deadline_;
}

void DryRun::exited(pid_t pid, int status) {
    if (!process_ || process_->pid() != pid)
        return;
    process_.reset();
    refused_ = WIFEXITED(status) && WEXITSTATUS(status) == int(ErrorCode::BadInput);
    if (!refused_)
        pipelines_.pop_front();
}

}  // namespace framelane::apps
