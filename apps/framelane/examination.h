// SPDX-License-Identifier: MIT
// The checks of `framelane doctor`, which try each kind of memory with each user of memory.
#pragma once

#include <framelane/catalog.h>

#include "commands.h"

namespace framelane::apps {

struct Finding {
    /// The labels of the memory and its user. One is empty if the other cannot be used at all.
    std::string memory{};
    std::string user{};
    std::string result{};  ///< "yes", "accepted", "slow", "no", "crashed" or "hung".
    std::string route{};
    double bytesPerSecond = 0;
    std::string cause{};
    std::string remedy{};
};

struct Examination {
    std::vector<DeviceInfo> devices;  ///< The devices that were probed.
    std::vector<Finding> findings;
};

/// Returns a label such as "udmabuf", "read-only", "/dev/video0", "vulkan 0", "display", "O_DIRECT" or
/// "RDMA".
std::string labelOf(const DeviceInfo& device);

/// Runs all the checks. The calling process uses no driver, as each listing and each probe runs in a child.
Examination examine(const DoctorOptions& options);

}  // namespace framelane::apps
