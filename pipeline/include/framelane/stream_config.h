// SPDX-License-Identifier: MIT
// How the producers and consumers of frames agree on memory.
#pragma once

#include <framelane/pool.h>
#include <framelane/report.h>

#include <string>

namespace framelane {

class DownstreamAllocator;
class Supply;

/// What a user of a pool asks of it. A pool that is not ours may not comply: check the StreamConfig.
struct FRAMELANE_API BufferRequirements {
    size_t pitchAlignment = 1;
    size_t planeAlignment = 1;
    size_t spareBytes = 0;
    int frames = 0;  ///< Held at once.
    int kept = 0;    ///< Of those, the ones that are let go only after another has arrived.
    /// A device would import the dma-buf, so another process's stream must send it.
    bool dmaBuf = false;
    /// They go to other processes, which seals them.
    bool published = false;
    /// A stage below that has memory of its own for these frames.
    const DownstreamAllocator* allocator = nullptr;
    /// Whether the frames may be in a GPU's own memory.
    MemoryUse memory{};
    /// Set by a stage that makes its frames on a GPU. It provides the pool if `memory` asks for that GPU.
    const DownstreamAllocator* deviceAllocator = nullptr;
    /// Set by operator+=, so that cpuAccess() stays true when a device's requirements are added.
    bool anyCpuAccess = false;

    /// True if some stage may reach the pixels with the CPU.
    bool cpuAccess() const { return anyCpuAccess || (memory.kind == MemoryUse::Kind::Host && !dmaBuf); }

    /// What no stage at all requires. A sum over several stages starts from this.
    static BufferRequirements none() { return {.memory = {.kind = MemoryUse::Kind::Any}}; }

    /// What satisfies both, side by side.
    BufferRequirements& operator+=(const BufferRequirements& other);
};

/// The user's choice, or else the default that suits these requirements.
FRAMELANE_API Allocator allocatorFor(const BufferRequirements& requirements, Allocator chosen);
FRAMELANE_API PoolOptions poolOptions(const BufferRequirements& requirements,
                                      Allocator allocator = Allocator::Default);

/// The frames that will come along a link. Their format, strides and kind of memory hold until the next
/// StreamConfig; their buffers, offsets and lengths may be new with any frame.
struct FRAMELANE_API StreamConfig {
    VideoFormat format;
    Layout layout;
    /// Every buffer known so far, and at least one frame's: `layout` describes the first of them.
    /// Keeping these pointers would keep retired buffers alive.
    std::vector<std::shared_ptr<Buffer>> buffers;
    /// No device, stage or process uses the buffers now and their contents mean nothing, so that a probe
    /// may write to those that are writable.
    bool idle = false;
    /// Why a stage may not work in place on these frames. Empty if it may.
    std::string sharedBecause{};
    /// Null for foreign buffers.
    std::shared_ptr<Supply> supply{};
    /// The size of the picture that the buffers are filled with, if they hold nothing else; otherwise 0. A
    /// stage that passes on a view leaves it as it is.
    size_t wholePictureBytes = 0;

    /// For a pool whose frames are all at rest.
    static StreamConfig of(const Pool& pool);
    /// For frames like this one, which is in use.
    static StreamConfig of(const Frame& frame);
};

/// How a stage reaches a link's pixels.
struct Route {
    std::string name = "cpu-map";
    std::string reason{};  ///< For a copy: the cause, then the remedy.
    std::string note{};    ///< Why this route was chosen, where there was a choice.

    static Route copy(std::string reason) { return {"copy", std::move(reason)}; }
    bool copies() const { return name == "copy"; }
};

struct Routes {
    Route input{};
    Route output{};
    /// For a stage that passes on a view of its input, such as a crop: the view's layout.
    std::optional<Layout> view{};
    /// From input 1 on. Those that are left out are read by the CPU.
    std::vector<Route> otherInputs{};
};

/// Where a stage computes, for the report.
struct ExecutionInfo {
    std::string on = "cpu";
    std::string path{};
    std::optional<RegistrationReport> registered{};
};

}  // namespace framelane
