// SPDX-License-Identifier: MIT
// What RDMA can do on this host. In a build without libfabric, these say so.
#pragma once

#include <framelane/buffer.h>

#include <string>

namespace framelane::fabric {

/// "cause; remedy". Empty if `verbs` has a device.
std::string rdmaProblem();

struct RdmaProbe {
    std::string route;  ///< "fabric-dma-buf" or "fabric-pinned".
    double bytesPerSecond = 0;
};

/// Registers the buffer, and shows by one-sided reads from this host that the device sees what is written to
/// it afterwards. It overwrites the buffer. Throws the reason if any of that fails.
RdmaProbe probeRdma(const std::shared_ptr<Buffer>& buffer);

}  // namespace framelane::fabric
