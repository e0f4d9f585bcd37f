// SPDX-License-Identifier: MIT
// A process of the daemon's.
#include "framelaned/process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "base/system.h"

namespace framelane::apps {
namespace {

/// Only the supervisor speaks to systemd.
std::vector<std::string> workerEnvironment() {
    std::vector<std::string> variables;
    for (char** entry = environ; *entry; ++entry) {
        const std::string_view variable = *entry;
        if (!variable.starts_with("NOTIFY_SOCKET=") && !variable.starts_with("WATCHDOG_"))
            variables.emplace_back(variable);
    }
    return variables;
}

std::vector<char*> pointersTo(std::vector<std::string>& strings) {
    std::vector<char*> pointers;
    pointers.reserve(strings.size() + 1);
    for (std::string& text : strings)
        pointers.push_back(text.data());
    pointers.push_back(nullptr);
    return pointers;
}

}  // namespace

Process::Process(std::vector<std::string> arguments) : Process(std::move(arguments), Channel::makePair()) {}

Process::Process(std::vector<std::string> arguments, std::pair<Channel, Channel> ends)
    : channel_(std::move(ends.first)) {
    std::vector<std::string> environment = workerEnvironment();
    const std::vector<char*> argv = pointersTo(arguments);
    const std::vector<char*> envp = pointersTo(environment);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends.second.fd(), kChannelFd);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    // The web server marks its sockets close-on-exec only after it has accepted them.
    posix_spawn_file_actions_addclosefrom_np(&actions, kChannelFd + 1);
    // The worker inherits our blocked signals, so one that comes before it is ready waits for it.
    const int number = posix_spawn(&pid_, "/proc/self/exe", &actions, nullptr, argv.data(), envp.data());
    posix_spawn_file_actions_destroy(&actions);
    if (number != 0)
        throw systemError(ErrorCode::Failed, "cannot start a process", number);
}

void Process::stop() const {
    // In the other order, SIGCONT could reach a process that is already exiting. There it would cancel the
    // SIGSTOP with which a tracer attaches, and LeakSanitizer would wait for that for ever.
    ::kill(pid_, SIGCONT);
    ::kill(pid_, SIGTERM);
}

void Process::kill() const {
    ::kill(pid_, SIGKILL);
}

void becomeChild(const std::vector<std::string>& arguments, size_t count) {
    if (arguments.size() != count || fcntl(kChannelFd, F_SETFD, FD_CLOEXEC) != 0)
        throw Error(ErrorCode::BadInput, arguments.at(1) + " is how the daemon starts its own processes",
                    "'framelane run' runs one pipeline");
    // Nothing gentler ends a process that is stopped or stuck, and its device must come free.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "framelaned");
    // A reload that is sent by name, or to the process group, is the supervisor's.
    std::signal(SIGHUP, SIG_IGN);
}

std::string describeExit(int status) {
    if (WIFEXITED(status))
        return fmt::format("exited with status {}", WEXITSTATUS(status));
    const char* name = sigabbrev_np(WTERMSIG(status));
    return name ? fmt::format("was killed by SIG{}", name)
                : fmt::format("was killed by signal {}", WTERMSIG(status));
}

}  // namespace framelane::apps
