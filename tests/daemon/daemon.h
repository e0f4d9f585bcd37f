// SPDX-License-Identifier: MIT
// A framelaned under test, in a folder of its own.
#pragma once

#include <framelane/streams.h>

#include "tests/support/streams.h"
#include "tests/support/support.h"

namespace framelane::test {

/// The start of a config under which a loaded machine is not taken for a stuck pipeline.
inline const std::string kPatient = "timeout = 120\n";

/// How often `part` occurs in `text`.
int occurrences(const std::string& text, const std::string& part);

/// The letter that /proc gives, such as 'T' or 'Z'; 0 if there is no such process.
char processState(pid_t pid);

class Daemon {
public:
    /// `prefix` goes before the command: "VARIABLE=value".
    void start(const std::string& config, const std::string& prefix = {});
    /// As start(), and waits until it is ready.
    void startReady(const std::string& config);
    /// Waits until the reload is done or refused, and says which.
    bool reload(const std::string& config);
    Outcome stop(int signal);

    Child& process() { return *process_; }
    std::string log() const { return process_->err(); }
    /// Waits until the log has had `part` that many times.
    [[nodiscard]] testing::AssertionResult logs(const std::string& part, int times = 1) const;
    /// The newest process of that table.
    pid_t worker(const std::string& name) const;

    const TempDir& folder() const { return folder_; }
    std::string directory() const { return folder_ / "streams"; }
    ShareOptions share() const { return {.directory = directory()}; }
    /// A command for Child or shell(), in the daemon's folder and stream directory.
    std::string beside(const std::string& command) const;

    /// Empty, with no name, if nothing publishes the stream.
    StreamStatus status(const std::string& stream) const;
    /// Waits until the stream has published another frame.
    [[nodiscard]] testing::AssertionResult flows(const std::string& stream) const;
    /// The metrics, from the newest address in the log.
    std::string scrape() const;

private:
    TempDir folder_;
    std::optional<Child> process_;
};

/// A table whose pipeline is a small live pattern, with `more` behind that.
std::string patternTable(const std::string& name, const std::string& more = {});

}  // namespace framelane::test
