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
#include <filesystem>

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

/// Where this executable was when the daemon started. After an upgrade that path has the one that matches the
/// installed library and modules, which /proc/self/exe would not.
const std::string kExecutable = [] {
    std::error_code ignored;
    return std::filesystem::read_symlink("/proc/self/exe", ignored).string();
}();

constexpr size_t kFirstArgument = 3;

std::vector<std::string> commandLineOf(std::string_view flag, const std::vector<std::string>& arguments) {
    std::vector<std::string> words = {"framelaned", std::string(flag), std::string(kChannelVersion)};
    words.insert(words.end(), arguments.begin(), arguments.end());
    return words;
}

}  // namespace

std::vector<char*> pointersTo(std::vector<std::string>& strings) {
    std::vector<char*> pointers;
    pointers.reserve(strings.size() + 1);
    for (std::string& text : strings)
        pointers.push_back(text.data());
    pointers.push_back(nullptr);
    return pointers;
}

Process::Process(std::string_view flag, const std::vector<std::string>& arguments)
    : Process(commandLineOf(flag, arguments), Channel::makePair()) {}

Process::Process(std::vector<std::string> commandLine, std::pair<Channel, Channel> ends)
    : channel_(std::move(ends.first)) {
    std::vector<std::string> environment = workerEnvironment();
    const std::vector<char*> argv = pointersTo(commandLine);
    const std::vector<char*> envp = pointersTo(environment);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends.second.fd(), kChannelFd);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    // A module, or whatever started the daemon, may have left fds that are not close-on-exec.
    posix_spawn_file_actions_addclosefrom_np(&actions, kChannelFd + 1);
    // The worker inherits our blocked signals, so one that comes before it is ready waits for it.
    const int number = posix_spawn(&pid_, kExecutable.c_str(), &actions, nullptr, argv.data(), envp.data());
    posix_spawn_file_actions_destroy(&actions);
    if (number != 0)
        throw systemError(ErrorCode::Failed, "cannot start " + kExecutable, number);
}

void Process::stopForGood() const {
    ::kill(pid_, SIGUSR1);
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

void Process::killGroup() const {
    ::kill(-pid_, SIGKILL);
}

std::vector<std::string> becomeChild(const std::vector<std::string>& commandLine, size_t fewest,
                                     size_t most) {
    if (fcntl(kChannelFd, F_SETFD, FD_CLOEXEC) != 0)
        throw Error(ErrorCode::BadInput, commandLine.at(1) + " is how the daemon starts its own processes",
                    "'framelane run' runs one pipeline");
    if (commandLine.size() < kFirstArgument + fewest || commandLine.size() - kFirstArgument > most ||
        commandLine[kFirstArgument - 1] != kChannelVersion)
        throw Error(ErrorCode::BadInput,
                    "the installed framelaned is of another release than the running daemon",
                    "restart the daemon");
    // Nothing gentler ends a process that is stopped or stuck, and its device must come free.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "framelaned");
    // A reload that is sent by name, or to the process group, is the supervisor's.
    std::signal(SIGHUP, SIG_IGN);
    return {commandLine.begin() + kFirstArgument, commandLine.end()};
}

std::string describeExit(int status) {
    if (WIFEXITED(status))
        return fmt::format("exited with status {}", WEXITSTATUS(status));
    const char* name = sigabbrev_np(WTERMSIG(status));
    return name ? fmt::format("was killed by SIG{}", name)
                : fmt::format("was killed by signal {}", WTERMSIG(status));
}

}  // namespace framelane::apps
