// SPDX-License-Identifier: MIT
// Messages on their way to stderr. A thread of their own writes them, so a pipe that nobody reads or a
// suspended terminal never holds up a pipeline. Any thread may call these functions.
#pragma once

#include <chrono>
#include <string>

namespace framelane::apps {

/// Never waits. If 256 KiB are queued already, the message is dropped, and a later one gives the count.
void queueMessage(std::string text);
/// As queueMessage(), for messages that a device or another process can cause at any rate. After a burst of
/// 100, at most 10 a second get through.
void queueRateLimitedMessage(std::string text);

/// Waits until the queue is empty, or stderr has taken nothing for `patience`.
void flushMessages(std::chrono::milliseconds patience);

}  // namespace framelane::apps
