// SPDX-License-Identifier: MIT
#include "isolation.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <framelane/error.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <optional>

#include "common/signals.h"

namespace framelane::apps {
namespace {

constexpr size_t kLastOutputBytes = 200;
/// A process that is stuck in the kernel outlives SIGKILL.
constexpr std::chrono::seconds kKillTimeout{2};

Error cannotIsolate() {
    return {ErrorCode::Failed, fmt::format("cannot start a probe: {}", std::strerror(errno)),
            "raise the limits on processes and open files: ulimit -u, ulimit -n"};
}

/// A file for a child's output. Unlike a pipe, it never makes the child wait.
Fd memoryFile() {
    const Fd file(memfd_create("framelane-probe", MFD_CLOEXEC));
    if (!file)
        throw cannotIsolate();
    return Fd::duplicate(file.get());
}

std::string tailOf(const Fd& file, size_t most) {
    const auto size = size_t(std::max<off_t>(lseek(file.get(), 0, SEEK_END), 0));
    std::string text(std::min(size, most), '\0');
    text.resize(
        size_t(std::max<ssize_t>(pread(file.get(), text.data(), text.size(), off_t(size - text.size())), 0)));
    return text;
}

std::string lastOutputLine(const Fd& log) {
    std::string text = tailOf(log, kLastOutputBytes);
    text.erase(text.find_last_not_of(" \r\n") + 1);
    return text.empty() ? "" : fmt::format(", after printing '{}'", text.substr(text.rfind('\n') + 1));
}

/// noexcept, as an exception must not unwind into the parent's code.
// NOLINTNEXTLINE(bugprone-exception-escape)
[[noreturn]] void workAsChild(const std::function<std::string()>& work, pid_t parent, const Fd& result,
                              const Fd& log) noexcept {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(1);
    const rlimit none{};
    setrlimit(RLIMIT_CORE, &none);
    dup2(log.get(), STDOUT_FILENO);
    dup2(log.get(), STDERR_FILENO);
    const std::string text = work();
    // Destructors are skipped, so that a driver that fails only at exit does not spoil the result.
    _exit(write(result.get(), text.data(), text.size()) == ssize_t(text.size()) ? 0 : 1);
}

sigset_t childSignal() {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    return set;
}

/// Waits without reaping the child, so that its process ID still names its process group.
std::optional<siginfo_t> awaitEnd(pid_t child, std::chrono::seconds limit) {
    const sigset_t set = childSignal();
    for (const Time deadline = Clock::now() + limit;;) {
        if (siginfo_t end{};
            waitid(P_PID, child, &end, WEXITED | WNOHANG | WNOWAIT) == 0 && end.si_pid == child)
            return end;
        const int64_t leftNs = std::chrono::nanoseconds(deadline - Clock::now()).count();
        if (leftNs <= 0)
            return std::nullopt;
        const timespec left{leftNs / 1'000'000'000, leftNs % 1'000'000'000};
        sigtimedwait(&set, nullptr, &left);
    }
}

}  // namespace

Isolated isolate(const std::function<std::string()>& work, std::chrono::seconds limit) {
    const Fd result = memoryFile();
    const Fd log = memoryFile();
    const sigset_t set = childSignal();
    std::signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &set, nullptr);

    const pid_t parent = getpid();
    const pid_t child = fork();
    if (child < 0)
        throw cannotIsolate();
    if (child == 0) {
        sigprocmask(SIG_UNBLOCK, &set, nullptr);
        workAsChild(work, parent, result, log);
    }
    setpgid(child, child);

    const std::optional<siginfo_t> end = awaitEnd(child, limit);
    kill(-child, SIGKILL);
    if (end || awaitEnd(child, kKillTimeout))
        waitpid(child, nullptr, 0);

    if (!end)
        return {Isolated::End::Hung,
                fmt::format("it gave no answer in {} s{}", limit.count(), lastOutputLine(log))};
    if (end->si_code != CLD_EXITED)
        return {Isolated::End::Crashed, fmt::format("it was killed by signal {} ({}){}", end->si_status,
                                                    strsignal(end->si_status), lastOutputLine(log))};
    if (std::string text = tailOf(result, SIZE_MAX); end->si_status == 0 && !text.empty())
        return {Isolated::End::Returned, std::move(text)};
    return {Isolated::End::Crashed,
            fmt::format("it exited with status {}{}", end->si_status, lastOutputLine(log))};
}

}  // namespace framelane::apps
