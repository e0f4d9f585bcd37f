// SPDX-License-Identifier: MIT
// What <framelane/opencl.h> and <framelane/vulkan.h> have in common. It needs neither API's headers.
#pragma once

#include <framelane/stage.h>

namespace framelane {

/// How a device's jobs reach frames that are in the host's memory.
enum class DeviceAccess : uint8_t {
    Auto,   ///< Dma on a discrete GPU, and Alias on any other device.
    Alias,  ///< Jobs read and write the frames where they are.
    Dma,    ///< Jobs use the device's own memory, and queued transfers move the frames in and out.
};

/// Row `y` starts `offset + y * stride` bytes into `memory`, which is borrowed for the call.
template <class Handle>
struct DevicePlane {
    Handle memory{};
    size_t offset = 0;
    size_t stride = 0;
    size_t rowBytes = 0;
    int rows = 0;
};

template <class Handle>
struct DeviceFrame {
    const Frame* frame = nullptr;  ///< For its format, metadata and attachments.
    int planeCount = 0;
    std::array<DevicePlane<Handle>, kMaxPlanes> planes{};
};

/// One frame's memory, imported and acquired. Only `output` may be written.
template <class Handle>
struct DeviceWork {
    const DeviceFrame<Handle>& input;
    const DeviceFrame<Handle>& output;  ///< The input itself, for a stage that works in place.
    /// Past input frames, newest first. At the start of a format, its first frame fills the missing places.
    std::span<const DeviceFrame<Handle>> history;
};

/// What your own device code does with frames, and what it needs of them. A plain value.
struct DeviceStageOptions {
    /// The output's format, by default the input's. It may be called at any time, on any thread, and
    /// refuses a format by throwing.
    std::function<VideoFormat(const VideoFormat&)> format{};
    int history = 0;  ///< Past input frames, up to 8.
    bool inPlace = false;
    /// Every offset and stride is a multiple of this, and `spareBytes` can be read after every plane.
    /// Framelane's pools provide both. A frame that falls short is copied, and that copy is declared.
    size_t pitchAlignment = 4;
    size_t spareBytes = 0;
    DeviceAccess access = DeviceAccess::Auto;
};

}  // namespace framelane
