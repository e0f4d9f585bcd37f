// SPDX-License-Identifier: MIT
// The files that a run writes about itself: its report and its trace.
#pragma once

#include <framelane/fd.h>
#include <framelane/report.h>

#include "files/path_lock.h"

namespace framelane {

/// Throws BadInput if the file is not writable, without changing it. `what` is "report" or "trace".
void checkOutputPath(std::string_view what, const std::string& path);
/// Locks the path against other runs, and throws if another run holds it. Returns no lock for a device, a
/// pipe or an empty path.
std::optional<files::PathLock> lockOutputPath(const std::string& path);
/// Opens the file and truncates it. The path "-" means stdout.
Fd openOutputPath(std::string_view what, const std::string& path);

void writeReport(const Report& report, const std::string& path);

}  // namespace framelane
