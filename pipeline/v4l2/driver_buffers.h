// SPDX-License-Identifier: MIT
// The calls on a driver's buffers that capture, metadata and output queues have in common.
#pragma once

#include <framelane/buffer.h>
#include <framelane/format.h>

#include <optional>

#include "v4l2/device.h"

namespace framelane::v4l2 {

/// A v4l2_buffer that has planes on a single-planar queue too.
class BufferCall {
public:
    BufferCall(const Device& device, v4l2_memory memory, int planeCount, int index = 0)
        : buffer{.index = uint32_t(index), .type = device.type(), .memory = memory},
          device_(device),
          planeCount_(planeCount) {}

    /// Returns 0 or the errno.
    int attempt(unsigned long request);
    /// Fills in `buffer` and `planes` with VIDIOC_QUERYBUF, or throws.
    void query();

    v4l2_buffer buffer;
    std::array<v4l2_plane, kMaxPlanes> planes{};

private:
    const Device& device_;
    int planeCount_;
};

/// Stops the device and frees the driver's side of the buffers, if `memory` says that it has any.
class DriverBuffers {
public:
    explicit DriverBuffers(const Device& device) : device_(device) {}
    DriverBuffers(const DriverBuffers&) = delete;
    DriverBuffers& operator=(const DriverBuffers&) = delete;
    ~DriverBuffers();

    std::optional<v4l2_memory> memory;

private:
    const Device& device_;
};

/// Maps one plane of a driver's buffer, as VIDIOC_QUERYBUF described it, through the device's node.
std::shared_ptr<Buffer> mapPlane(const Device& device, const v4l2_plane& plane, std::string note = {});

}  // namespace framelane::v4l2
