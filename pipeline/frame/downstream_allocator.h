// SPDX-License-Identifier: MIT
// Pools made of a downstream stage's memory, so that the stage before it writes where the frames must be.
#pragma once

#include <framelane/stream_config.h>

namespace framelane {

struct DownstreamMemory {
    Layout layout;
    /// One frame's buffer. Throws if there is no more.
    std::function<std::shared_ptr<Buffer>()> allocate;
    /// False if a capture device must not import it, as that would move it out of its owner's reach.
    bool importable = true;
};

/// A stage that has such memory names itself in BufferRequirements::allocator. The planner carries that up to
/// whoever makes the frames, unless they also go elsewhere: the memory may be slow to read, and cannot be
/// sealed.
class DownstreamAllocator {
public:
    virtual ~DownstreamAllocator() = default;

    /// Memory that meets `requirements`. Nothing if it has none, or if the default allocator's would do as
    /// well. Any thread may call it, at any time.
    virtual std::optional<DownstreamMemory> memoryFor(const VideoFormat& format,
                                                      const BufferRequirements& requirements) const = 0;
};

/// Nothing if there is no offer, or if the user chose an allocator.
std::optional<DownstreamMemory> downstreamMemory(const VideoFormat& format,
                                                 const BufferRequirements& requirements, Allocator allocator);
/// As downstreamMemory(), and nothing if there is too little of it.
std::optional<Pool> downstreamPool(const VideoFormat& format, const BufferRequirements& requirements,
                                   Allocator allocator);
/// A pool in the producer's device memory if every consumer takes that; else the offered pool; else one of
/// our own.
Pool poolFor(const VideoFormat& format, const BufferRequirements& requirements,
             Allocator allocator = Allocator::Default);

Pool poolOf(const VideoFormat& format, const DownstreamMemory& memory, int frames);

}  // namespace framelane
