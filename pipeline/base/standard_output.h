// SPDX-License-Identifier: MIT
// Keeps text that a driver prints out of the data that a stage writes to standard output.
#pragma once

#include <framelane/fd.h>

#include <memory>

namespace framelane {

/// A duplicate of `fd`, for a stage's data. For standard output it is the real one, even during a diversion.
Fd duplicateForData(int fd);

/// If a stage has taken standard output for data, sends all else that is written there to standard error,
/// until the last such result is destroyed. Otherwise returns null. Any thread may call it.
std::shared_ptr<void> divertStandardOutput();

}  // namespace framelane
