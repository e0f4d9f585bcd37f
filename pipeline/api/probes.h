// SPDX-License-Identifier: MIT
// The probes behind `framelane doctor`. The library exports them for that tool alone, and this header is not
// installed. Each may crash or hang in a vendor's driver.
#pragma once

#include <framelane/catalog.h>

namespace framelane::probes {

/// As listDevices(), for one kind. There are more kinds: "read-only" for a sealed memfd as a subscriber has
/// it, "cpu", "cuda", "display", "rdma", and "disk" for the one that holds `folder`. A kind with no device
/// has one entry, whose problem says so.
FRAMELANE_API std::vector<DeviceInfo> list(const std::string& kind, const std::string& folder);

struct Success {
    std::string route;
    /// False if the driver accepted the memory, but the probe could not show that it is shared.
    bool aliases = true;
    double bytesPerSecond = 0;
    /// The CPU reads the memory many times slower than ordinary memory.
    bool uncached = false;
};

/// Hands memory from an allocator or a capture device to `user`. Throws the cause and the remedy if that
/// takes a copy.
FRAMELANE_API Success run(const DeviceInfo& memory, const DeviceInfo& user);

/// Times a GPU stage from host memory to host memory, with `access` set to "alias" or "dma". Throws as run()
/// does.
FRAMELANE_API Success timeAccess(const DeviceInfo& gpu, const std::string& access);

}  // namespace framelane::probes
