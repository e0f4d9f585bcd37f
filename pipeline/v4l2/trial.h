// SPDX-License-Identifier: MIT
// For `framelane doctor`: a capture device's memory. These set no format and start no stream, and leave a
// device that is in use alone. Each throws the cause and the remedy.
#pragma once

#include <framelane/buffer.h>

#include <string>

namespace framelane::v4l2 {

/// Throws if a process that we can see has the node open.
void checkUnused(const std::string& path);

/// Returns one of the driver's own buffers, in its current format. The device is free again on return.
std::shared_ptr<Buffer> borrowBuffer(const std::string& path);

/// Checks that the driver maps that allocator's memory without bouncing. Returns "import" or "userptr".
std::string tryImport(const std::string& path, Allocator allocator);

}  // namespace framelane::v4l2
