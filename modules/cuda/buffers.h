// SPDX-License-Identifier: MIT
// The two ways in which CUDA reaches a buffer: registered host memory, and imported Vulkan memory.
#pragma once

#include "context.h"

namespace framelane::cuda {

/// The host buffers that are registered with the driver. It takes each range only once in a process, so all
/// stages share one of these. Any thread may use it.
class Registrations {
public:
    /// Buffers stay registered until they go, or until the last holder of the result does.
    static std::shared_ptr<Registrations> shared();

    /// Registers the buffer if it is new. Returns why that is impossible, with the remedy, or else an empty
    /// text. The result lives as long as the buffer.
    const std::string& add(const Buffer& buffer, const std::shared_ptr<const Context>& context);

private:
    struct Registration {
        Registration(const Buffer& buffer, const std::shared_ptr<const Context>& context);

        Owned<void*, &Driver::memHostUnregister> range;
        std::string refusal;
    };

    std::mutex mutex_;
    BufferCache<Registration> buffers_;
};

/// A buffer in Vulkan's memory on the same GPU, at an address of CUDA's.
class ImportedBuffer {
public:
    ImportedBuffer(const DeviceMemory& memory, const std::shared_ptr<const Context>& context);

    DeviceAddress address() const { return mapping_.get() + offset_; }

private:
    Owned<Handle, &Driver::destroyExternalMemory> memory_;
    Owned<DeviceAddress, &Driver::memFree> mapping_;
    size_t offset_;
};

}  // namespace framelane::cuda
