// SPDX-License-Identifier: MIT
#include "common/program.h"

#include <fmt/core.h>
#include <framelane/error.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>

#include "common/message_queue.h"

namespace framelane::apps {
namespace {

/// Each buffer and each subscriber takes fds. The usual soft limit of 1024 exists only to protect select().
void raiseOpenFileLimit() {
    // Some containers allow a billion, and some libraries loop over every possible fd.
    constexpr rlim_t kEnough = 1 << 19;
    if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = std::clamp(kEnough, limit.rlim_cur, limit.rlim_max);
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

}  // namespace

int runProgram(const char* name, std::chrono::milliseconds patience, const std::function<int()>& body) {
    // A closed pipe and a file size limit become errors that can be explained.
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
    raiseOpenFileLimit();

    int status = 0;
    try {
        status = body();
    } catch (const std::exception& failure) {
        queueMessage(fmt::format("{}: {}\n", name, failure.what()));
        const auto* error = dynamic_cast<const Error*>(&failure);
        status = int(error ? error->code() : ErrorCode::Failed);
    }
    flushMessages(patience);
    return status;
}

}  // namespace framelane::apps
