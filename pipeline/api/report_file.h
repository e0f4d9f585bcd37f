// SPDX-License-Identifier: MIT
// The files that a run writes about itself: its report and its trace.
#pragma once

#include <framelane/fd.h>
#include <framelane/report.h>

#include "files/path_lock.h"

namespace framelane {

/// Throws BadInput if the file could not be written. It changes nothing. `what` is "report" or "trace".
void checkOutputPath(std::string_view what, const std::string& path);
/// Keeps other runs from writing to the path, and throws if one is doing that. Nothing for a device, a pipe
/// or an empty path.
std::optional<files::PathLock> lockOutputPath(const std::string& path);
/// Empties the file. "-" is stdout.
Fd openOutputPath(std::string_view what, const std::string& path);

void writeReport(const Report& report, const std::string& path);

}  // namespace framelane
