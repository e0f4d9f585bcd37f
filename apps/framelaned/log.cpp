// SPDX-License-Identifier: MIT
// The daemon's messages, on stderr.
#include "framelaned/log.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "base/text.h"
#include "common/message_queue.h"

namespace framelane::apps {
namespace {

bool stderrIsJournal() {
    const char* journal = std::getenv("JOURNAL_STREAM");
    struct stat status {};
    return journal && fstat(STDERR_FILENO, &status) == 0 &&
           journal == fmt::format("{}:{}", status.st_dev, status.st_ino);
}

std::string logLine(Level level, std::string_view text) {
    static const bool journal = stderrIsJournal();
    const std::string prefix = journal ? fmt::format("<{}>", int(level)) : "framelaned: ";
    return prefix + printable(text) + "\n";
}

}  // namespace

void log(Level level, std::string_view text) {
    queueMessage(logLine(level, text));
}

void logRateLimited(Level level, std::string_view text) {
    queueRateLimitedMessage(logLine(level, text));
}

}  // namespace framelane::apps
