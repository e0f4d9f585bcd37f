// SPDX-License-Identifier: MIT
// A config that has been read, and is tried out before any running pipeline is stopped for it.
#pragma once

#include <set>

#include "framelaned/dry_run.h"
#include "framelaned/stream.h"

namespace framelane::apps {

using Streams = std::map<std::string, Stream>;

/// First each new or changed pipeline is planned. Then the running ones get their new live values on trial,
/// because only a device knows which values it takes. Only the supervisor's thread uses it. No call waits.
class PendingConfig {
public:
    PendingConfig(Config config, const Streams& streams);

    const Config& config() const { return config_; }
    /// When to call again, or nothing once the config has passed. Throws if it has not. Either way, the
    /// caller must end the streams' trials.
    std::optional<AwakeTime> advance(Streams& streams);
    /// Takes what waitpid() gave, for any child.
    void exited(pid_t pid, int status) { dryRun_.exited(pid, status); }

private:
    std::deque<Setting> chooseStandIns(const Streams& streams);
    void checkAnswer(const std::string& name, const ChangeAnswer& answer) const;

    Config config_;
    /// The tables that subscribe to a stream whose format this config may change.
    std::set<std::string> downstreamOfChange_;
    std::set<std::string> planned_;
    DryRun dryRun_;
    bool onTrial_ = false;
};

}  // namespace framelane::apps
