// SPDX-License-Identifier: MIT
// Our buffers as GstMemory. Each is wrapped once, and its wrapper is used again for every frame in it.
#pragma once

#include <framelane/frame.h>

#include "owned.h"

namespace framelane::gst {

/// A frame in GStreamer's hands. It ends with the last reference to any of its memories, on any thread.
struct SharedFrame {
    Frame frame;  ///< Empty once an element of ours has taken it back.
    std::array<std::shared_ptr<Buffer>, kMaxPlanes> buffers;
    /// Lets the source count the frames that are downstream.
    std::shared_ptr<void> token;
    /// A decoder renders into the frame, and does not write to it after pushing it.
    bool decoded = false;
};

/// A reference to dma-buf, fd or plain memory that shows `size` bytes from `offset` of one of the frame's
/// buffers. It can be mapped for writing only while the frame is exclusive.
GstMemory* wrapMemory(const std::shared_ptr<SharedFrame>& shared, int buffer, size_t offset, size_t size);

/// Where the first byte of a GstMemory lies.
struct MemoryLocation {
    std::shared_ptr<Buffer> buffer;
    size_t offset = 0;
    /// Null unless wrapMemory() made it.
    SharedFrame* shared = nullptr;
};

/// Imports fd memory, once for as long as the GstMemory lives. No buffer for memory that has no fd.
MemoryLocation locate(GstMemory* memory, Access access);
/// As locate(), for memory that has no fd and stays mapped while the result is in use.
MemoryLocation locate(const GstMapInfo& mapped, Access access);

}  // namespace framelane::gst
