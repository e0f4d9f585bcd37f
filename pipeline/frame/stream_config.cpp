// SPDX-License-Identifier: MIT
#include <framelane/stream_config.h>

#include <algorithm>
#include <numeric>

#include "frame/lease.h"
#include "frame/supply.h"

namespace framelane {

BufferRequirements& BufferRequirements::operator+=(const BufferRequirements& other) {
    anyCpuAccess = cpuAccess() || other.cpuAccess();
    pitchAlignment = std::lcm(pitchAlignment, other.pitchAlignment);
    planeAlignment = std::lcm(planeAlignment, other.planeAlignment);
    spareBytes = std::max(spareBytes, other.spareBytes);
    frames += other.frames;
    kept += other.kept;
    dmaBuf |= other.dmaBuf;
    published |= other.published;
    // The downstream stage wins, as a display has stricter requirements than a GPU stage before it.
    allocator = other.allocator ? other.allocator : allocator;
    memory += other.memory;
    deviceAllocator = deviceAllocator ? deviceAllocator : other.deviceAllocator;
    return *this;
}

Allocator allocatorFor(const BufferRequirements& requirements, Allocator chosen) {
    // A dma-heap's buffer has no memfd to seal, so it is of no use for frames that other processes get.
    const bool heapSuits = requirements.dmaBuf && !requirements.published;
    return chosen == Allocator::Default && heapSuits ? Allocator::PreferDmaBuf : chosen;
}

PoolOptions poolOptions(const BufferRequirements& requirements, Allocator allocator) {
    return {.frames = requirements.frames,
            .allocator = allocatorFor(requirements, allocator),
            .pitchAlignment = requirements.pitchAlignment,
            .planeAlignment = requirements.planeAlignment,
            .spareBytes = requirements.spareBytes};
}

StreamConfig StreamConfig::of(const Pool& pool) {
    return {.format = pool.format(),
            .layout = pool.layout(),
            .buffers = pool.buffers(),
            .idle = true,
            .supply = supplyOf(pool),
            .wholePictureBytes = framelane::wholePictureBytes(pool)};
}

StreamConfig StreamConfig::of(const Frame& frame) {
    return {.format = frame.format(),
            .layout = frame.layout(),
            .buffers = {frame.buffers().begin(), frame.buffers().end()},
            .supply = sharedSupplyOf(frame),
            .wholePictureBytes = framelane::wholePictureBytes(frame)};
}

}  // namespace framelane
