// SPDX-License-Identifier: MIT
#include "base/system.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <fstream>

namespace framelane {
namespace {

/// Blocks asynchronous signals, so that a new thread inherits the mask. Fault signals stay unblocked.
class SignalsBlocked {
public:
    SignalsBlocked() {
        sigset_t blocked;
        sigfillset(&blocked);
        for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF})
            sigdelset(&blocked, fault);
        pthread_sigmask(SIG_BLOCK, &blocked, &previous_);
    }
    ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

private:
    sigset_t previous_{};
};

}  // namespace

Fd Fd::duplicate(int fd) {
    Fd copy(fcntl(fd, F_DUPFD_CLOEXEC, 3));
    if (!copy) {
        const int number = errno;
        throw systemError(number == EBADF ? ErrorCode::BadInput : ErrorCode::Failed,
                          fmt::format("cannot duplicate fd {}", fd), number);
    }
    return copy;
}

void Fd::reset(int fd) noexcept {
    const int number = errno;
    if (const int old = std::exchange(fd_, fd); old >= 0)
        close(old);
    errno = number;
}

std::string describeErrno(int number) {
    const char* name = strerrorname_np(number);
    return name ? fmt::format("{} ({})", strerrordesc_np(number), name) : fmt::format("error {}", number);
}

Error systemError(ErrorCode code, const std::string& what, int number, const std::string& remedy) {
    // Whatever the caller was doing, running out of fds has one remedy.
    return {code, what + ": " + describeErrno(number),
            number == EMFILE ? "raise the limit on open files: ulimit -n" : remedy};
}

std::string oneLine(const Error& error) {
    const std::string remedy = error.remedy();
    return remedy.empty() ? error.cause() : error.cause() + "; " + remedy;
}

int writeAll(int fd, std::string_view text) {
    while (!text.empty()) {
        const ssize_t written = retryInterrupted([&] { return write(fd, text.data(), text.size()); });
        if (written < 0)
            return errno;
        text.remove_prefix(size_t(written));
    }
    return 0;
}

bool awaitReadable(int fd, int64_t deadlineNs) {
    pollfd wanted{.fd = fd, .events = POLLIN};
    const int ready = retryInterrupted([&] {
        const timespec left = toTimespec(std::chrono::nanoseconds(deadlineNs - monotonicNs()));
        return ppoll(&wanted, 1, &left, nullptr);
    });
    return ready > 0;
}

uint64_t stableHash(std::string_view text) {
    uint64_t hash = 0xcbf29ce484222325;
    for (const char c : text)
        hash = (hash ^ uint8_t(c)) * 0x100000001b3;
    return hash;
}

size_t hugetlbPageSize(int fd) {
    struct statfs system {};
    return fstatfs(fd, &system) == 0 && system.f_type == HUGETLBFS_MAGIC ? size_t(system.f_bsize) : 0;
}

size_t pageSize() {
    static const auto size = size_t(sysconf(_SC_PAGESIZE));
    return size;
}

int64_t monotonicNs() {
    return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

int64_t clockNs(clockid_t clock) {
    timespec time{};
    clock_gettime(clock, &time);
    return int64_t{time.tv_sec} * 1'000'000'000 + time.tv_nsec;
}

uint64_t monotonicClockId() {
    static const uint64_t kId = [] {
        std::string bootId;
        std::ifstream("/proc/sys/kernel/random/boot_id") >> bootId;
        return stableHash(bootId) | 1;
    }();
    return kId;
}

int64_t wallClockOffsetNs() {
    return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count() -
           monotonicNs();
}

timespec toTimespec(std::chrono::nanoseconds time) {
    const int64_t ns = std::max<int64_t>(time.count(), 0);
    return {.tv_sec = time_t(ns / 1'000'000'000), .tv_nsec = long(ns % 1'000'000'000)};
}

std::jthread startThread(const std::string& name, std::function<void()> body) {
    constexpr size_t kLongestName = 15;
    const SignalsBlocked blocked;
    return std::jthread([name = name.substr(0, kLongestName), body = std::move(body)] {
        pthread_setname_np(pthread_self(), name.c_str());
        body();
    });
}

PollFlag::PollFlag() : fd_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (!fd_) {
        const int number = errno;
        throw systemError(ErrorCode::Failed, "cannot create an eventfd", number);
    }
}

void PollFlag::raise() const noexcept {
    eventfd_write(fd_.get(), 1);
}

void PollFlag::lower() const noexcept {
    eventfd_t count = 0;
    eventfd_read(fd_.get(), &count);
}

}  // namespace framelane
