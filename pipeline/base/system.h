// SPDX-License-Identifier: MIT
// Operating system helpers that every layer uses.
#pragma once

#include <framelane/error.h>
#include <framelane/fd.h>

#include <cerrno>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <functional>
#include <string>
#include <thread>

namespace framelane {

/// Returns text such as "Permission denied (EACCES)".
std::string describeErrno(int number);

/// Returns an error such as "`what`: Permission denied (EACCES)". Save errno before building `what`, which
/// may change it.
Error systemError(ErrorCode code, const std::string& what, int number, const std::string& remedy = {});

/// Formats an error as "cause; remedy", for a field of the report.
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

/// Returns false if the fd has had nothing to read by that time on the monotonic clock.
bool awaitReadable(int fd, int64_t deadlineNs);

/// The 64-bit FNV-1a hash, which is the same in every build.
uint64_t stableHash(std::string_view text);

size_t pageSize();
/// Returns the page size of a file on hugetlbfs, or 0 for any other.
size_t hugetlbPageSize(int fd);
int64_t monotonicNs();
/// Reads a clock that std::chrono lacks, such as CLOCK_BOOTTIME.
int64_t clockNs(clockid_t clock);
/// Returns a number, never 0, that tells this boot's monotonic clock from that of any other boot or host.
uint64_t monotonicClockId();
/// Returns the offset to add to a monotonic time to get nanoseconds since 1970.
int64_t wallClockOffsetNs();
timespec toTimespec(std::chrono::nanoseconds time);

constexpr size_t roundUp(size_t value, size_t multiple) {
    return (value + multiple - 1) / multiple * multiple;
}

/// Starts a thread that receives none of the program's signals. There, writing to a closed pipe gives EPIPE
/// and not SIGPIPE.
std::jthread startThread(const std::string& name, std::function<void()> body);

/// A flag whose state poll() can wait for. Any thread may use it.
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
