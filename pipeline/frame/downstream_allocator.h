// SPDX-License-Identifier: MIT
// Pools made of a downstream stage's memory, so that the stage before it writes where the frames must be.
#pragma once

#include <framelane/stream_config.h>

namespace framelane {

struct DownstreamMemory {
    Layout layout;
    /// Allocates one frame's buffer. Throws if the memory is exhausted.
    std::function<std::shared_ptr<Buffer>()> allocate;
    /// False if a capture device must not import the memory, because that would move it out of its owner's
    /// reach.
    bool importable = true;
};

/// A stage that can allocate such memory sets BufferRequirements::allocator. The planner passes that upstream
/// to the stage that produces the frames, unless the frames also go to another branch: the memory may be slow
/// to read, and cannot be sealed.
class DownstreamAllocator {
public:
    virtual ~DownstreamAllocator() = default;

    /// Returns memory that meets `requirements`, or nothing if the stage has none or the default allocator
    /// would do as well. Any thread may call this, at any time.
    virtual std::optional<DownstreamMemory> memoryFor(const VideoFormat& format,
                                                      const BufferRequirements& requirements) const = 0;
};

/// Returns nothing if no downstream stage provides memory, or if the user chose an allocator.
std::optional<DownstreamMemory> downstreamMemory(const VideoFormat& format,
                                                 const BufferRequirements& requirements, Allocator allocator);
/// As downstreamMemory(), but makes a pool. Also returns nothing if there is too little of that memory.
std::optional<Pool> downstreamPool(const VideoFormat& format, const BufferRequirements& requirements,
                                   Allocator allocator);
/// Returns a pool in the producer's device memory if every consumer accepts that, else a pool of a downstream
/// stage's memory, else an ordinary pool.
Pool poolFor(const VideoFormat& format, const BufferRequirements& requirements,
             Allocator allocator = Allocator::Default);

Pool poolOf(const VideoFormat& format, const DownstreamMemory& memory, int frames);

}  // namespace framelane
