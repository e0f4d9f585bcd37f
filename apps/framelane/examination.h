// SPDX-License-Identifier: MIT
// What `framelane doctor` finds out: each kind of memory against each user of memory.
#pragma once

#include <framelane/catalog.h>

#include "commands.h"

namespace framelane::apps {

struct Finding {
    /// Labels. One is empty if the other is of no use with anything.
    std::string memory{};
    std::string user{};
    std::string result{};  ///< "yes", "accepted", "slow", "no", "crashed" or "hung".
    std::string route{};
    double bytesPerSecond = 0;
    std::string cause{};
    std::string remedy{};
};

struct Examination {
    std::vector<DeviceInfo> devices;  ///< Those that were probed.
    std::vector<Finding> findings;
};

/// "udmabuf", "read-only", "/dev/video0", "vulkan 0", "display", "O_DIRECT", "RDMA".
std::string labelOf(const DeviceInfo& device);

/// This process calls no driver: each listing and each probe has a process of its own.
Examination examine(const DoctorOptions& options);

}  // namespace framelane::apps
