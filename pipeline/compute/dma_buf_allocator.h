// SPDX-License-Identifier: MIT
// Frames in host memory that a GPU's driver allocates, for a machine where the GPU can import no other.
#pragma once

#include "compute/device.h"
#include "frame/downstream_allocator.h"

namespace framelane::compute {

/// AMD's Mesa driver imports no memfd, and a user may have no access to /dev/udmabuf or a dma-heap. The
/// driver's own dma-bufs need no such access.
class DmaBufAllocator : public DownstreamAllocator {
public:
    explicit DmaBufAllocator(std::shared_ptr<Device> device) : device_(std::move(device)) {}

    std::optional<DownstreamMemory> memoryFor(const VideoFormat& format,
                                              const BufferRequirements& requirements) const override;

private:
    bool avoidsACopy() const;

    std::shared_ptr<Device> device_;
    mutable std::once_flag tried_;
    mutable bool useful_ = false;
};

}  // namespace framelane::compute
