// SPDX-License-Identifier: MIT
// Small things about the operating system that every layer needs.
#pragma once

#include <framelane/error.h>
#include <framelane/fd.h>

#include <cerrno>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <thread>

namespace framelane {

/// "Permission denied (EACCES)".
std::string describeErrno(int number);

/// "`what`: Permission denied (EACCES)". Read errno before building the message, which may change it.
Error systemError(ErrorCode code, const std::string& what, int number, const std::string& remedy = {});

/// "cause; remedy", for a report's field.
std::string oneLine(const Error& error);

/// Repeats a system call that a signal interrupted.
template <class Call>
auto retryInterrupted(Call call) {
    auto result = call();
    while (result == -1 && errno == EINTR)
        result = call();
    return result;
}

/// Writes all of the text. Returns 0, or errno.
int writeAll(int fd, std::string_view text);

size_t pageSize();
int64_t monotonicNs();
/// Tells this boot's monotonic clock from that of any other boot or host. Never 0.
uint64_t monotonicClockId();
/// Added to a monotonic time, it gives nanoseconds since 1970.
int64_t wallClockOffsetNs();
timespec toTimespec(std::chrono::nanoseconds time);

constexpr size_t roundUp(size_t value, size_t multiple) {
    return (value + multiple - 1) / multiple * multiple;
}

/// A thread that takes none of the program's signals. On it, a closed pipe is EPIPE and not SIGPIPE.
std::jthread startThread(const std::string& name, std::function<void()> body);

/// A level that poll() can see. Any thread may use it.
class PollFlag {
public:
    PollFlag();
    void raise() const noexcept;
    void lower() const noexcept;
    int fd() const noexcept { return fd_.get(); }

private:
    Fd fd_;
};

}  // namespace framelane
