// SPDX-License-Identifier: MIT
// What `framelane` and `framelaned` both do around their work.
#pragma once

#include <chrono>
#include <functional>

namespace framelane::apps {

/// Prepares the process, and runs `body`. Returns its exit status, or that of what it throws, which is
/// printed after the program's `name`. At the end it waits for queued messages, while stderr takes some
/// within `patience`.
int runProgram(const char* name, std::chrono::milliseconds patience, const std::function<int()>& body);

}  // namespace framelane::apps
