// SPDX-License-Identifier: MIT
#include "frame/downstream_allocator.h"

#include <framelane/error.h>

#include "base/free_memory.h"

namespace framelane {
namespace {

Pool filledPool(const VideoFormat& format, const DownstreamMemory& memory, int frames) {
    Pool pool(format, memory.layout);
    for (int slot = 0; slot < frames; ++slot) {
        const std::shared_ptr<Buffer> buffer = memory.allocate();
        pool.add({&buffer, 1});
    }
    return pool;
}

std::optional<Pool> devicePool(const VideoFormat& format, const BufferRequirements& requirements) {
    if (!requirements.deviceAllocator || requirements.memory.kind != MemoryUse::Kind::Device)
        return std::nullopt;
    const std::optional<DownstreamMemory> memory =
        requirements.deviceAllocator->memoryFor(format, requirements);
    try {
        return memory ? std::optional(filledPool(format, *memory, requirements.frames)) : std::nullopt;
    } catch (const Error&) {
        // The GPU is short of memory. Its stages also take frames in host memory, and report the transfers.
        return std::nullopt;
    }
}

}  // namespace

std::optional<DownstreamMemory> downstreamMemory(const VideoFormat& format,
                                                 const BufferRequirements& requirements,
                                                 Allocator allocator) {
    if (!requirements.allocator || allocator != Allocator::Default)
        return std::nullopt;
    return requirements.allocator->memoryFor(format, requirements);
}

Pool poolOf(const VideoFormat& format, const DownstreamMemory& memory, int frames) {
    checkPoolFits(frames, memory.layout.extent());
    return filledPool(format, memory, frames);
}

std::optional<Pool> downstreamPool(const VideoFormat& format, const BufferRequirements& requirements,
                                   Allocator allocator) {
    const std::optional<DownstreamMemory> memory = downstreamMemory(format, requirements, allocator);
    try {
        return memory ? std::optional(poolOf(format, *memory, requirements.frames)) : std::nullopt;
    } catch (const Error&) {
        // The downstream stage declares the copy that this causes.
        return std::nullopt;
    }
}

Pool poolFor(const VideoFormat& format, const BufferRequirements& requirements, Allocator allocator) {
    if (std::optional<Pool> pool = devicePool(format, requirements))
        return std::move(*pool);
    if (std::optional<Pool> pool = downstreamPool(format, requirements, allocator))
        return std::move(*pool);
    return Pool(format, poolOptions(requirements, allocator));
}

}  // namespace framelane
