// SPDX-License-Identifier: MIT
// A process of the daemon's.
#pragma once

#include <sys/types.h>

#include <string>

#include "framelaned/channel.h"

namespace framelane::apps {

/// Make it on the main thread: the kernel kills the process when the thread that made it ends. Destroy it
/// as soon as the process has been reaped, since its number may then be given to another.
class Process {
public:
    /// Runs `framelaned FLAG VERSION ARGUMENT...`.
    Process(std::string_view flag, const std::vector<std::string>& arguments);

    pid_t pid() const { return pid_; }
    Channel& channel() { return channel_; }
    const Channel& channel() const { return channel_; }

    /// Asks it to drain its pipeline and close its files.
    void stop() const;
    /// The same, and an editor frees its position.
    void stopForGood() const;
    void kill() const;
    /// Kills what is left of its process group, if it made one.
    void killGroup() const;

private:
    Process(std::vector<std::string> commandLine, std::pair<Channel, Channel> ends);

    Channel channel_;
    pid_t pid_ = -1;
};

/// The first call inside a Process. Returns its arguments. Throws if this is no such process.
std::vector<std::string> becomeChild(const std::vector<std::string>& commandLine, size_t fewest, size_t most);

/// The strings as exec() takes them, with a null pointer at the end.
std::vector<char*> pointersTo(std::vector<std::string>& strings);

/// For a status from waitpid(): "exited with status 1", "was killed by SIGSEGV".
std::string describeExit(int status);

}  // namespace framelane::apps
