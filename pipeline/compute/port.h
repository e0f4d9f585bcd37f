// SPDX-License-Identifier: MIT
// Makes the frames of one link accessible to a device: directly, by DMA, or by a declared copy.
#pragma once

#include <numeric>

#include <framelane/stage_context.h>
#include <framelane/stream_config.h>
#include "compute/importer.h"

namespace framelane::compute {

/// A device stage's Contract::inFlight: enough that the queue never runs dry.
inline constexpr int kFramesInFlight = 2;

/// What the code on the device demands of a frame's layout.
struct LayoutDemand {
    size_t pitchAlignment = 1;  ///< Of each plane's offset and stride.
    size_t spareBytes = 0;

    /// Kernels take any layout, and are fastest where they can use whole words.
    size_t preferredAlignment() const { return std::lcm(pitchAlignment, sizeof(uint32_t)); }
};

/// What all the ports of one stage have in common.
struct PortSettings {
    Device& device;
    StageContext& context;
    LayoutDemand demand;
    /// Jobs work on device memory only, and frames in host memory are transferred.
    bool dma = false;
    std::string accessNote;  ///< Why `dma` was or was not chosen.
    /// The reasons for copying a frame that does not meet `demand`.
    std::string pitchReason;
    std::string spareReason;
};

/// One input or output of a stage. For one thread at a time.
class Port {
public:
    enum class Use : uint8_t { Read, Write, ReadWrite };

    /// `input` is the number of the stage's input, unless the port is its output.
    Port(const PortSettings& settings, Use use, int input = 0)
        : settings_(settings), use_(use), input_(input), importer_(settings.device) {}

    /// Imports every buffer that `config` names, and allocates what its frames will need. Call it once.
    Route prepare(const StreamConfig& config, int history);

    /// Appends the planes of `frame`, and then those of each past frame, for the next job on the compute
    /// queue. Returns false if the run was cancelled. With `again`, the last job had `frame` too.
    bool bind(const Frame& frame, std::span<const Frame> history, std::vector<Binding>& bindings,
              bool again = false);
    /// Records the job that uses the bindings from the last bind().
    void submitted(const Fence& job);
    /// Brings that job's result into `frame`, unless the job wrote it there. Returns the fence for the
    /// frame's pixels, or nothing if the run was cancelled. With `edited`, the result lies in what that port
    /// was last bound to.
    std::optional<Fence> deliver(Frame& frame, const Fence& job, const Port* edited = nullptr);

    /// Waits for every transfer and job that uses this port's memory, whether it succeeds or not.
    void drain() noexcept;

private:
    using Planes = std::array<Binding, kMaxPlanes>;
    /// Identifies a frame for as long as it is held. The pointer is never dereferenced.
    using FrameKey = std::pair<const Buffer*, size_t>;

    /// How the device gets at one frame.
    struct Plan {
        enum class Method : uint8_t { Direct, Dma, Copy };

        Method method = Method::Direct;
        Planes planes{};                      ///< The frame's own memory. Unused for a copy.
        const std::string* reason = nullptr;  ///< Why it is a copy.
        bool inDeviceMemory = false;
    };

    /// Memory that jobs use in place of a frame's own.
    struct Slot {
        std::unique_ptr<Memory> memory;
        /// Host memory between the CPU and `memory`, where the CPU cannot reach that.
        std::unique_ptr<Memory> staging;
        FrameKey holds{};
        Fence busy;            ///< The last transfer or job that uses `memory`.
        Fence stagingBusy;     ///< The last transfer that reads `staging`.
        uint64_t lastJob = 0;  ///< The number of the last job that was given this slot.
    };

    Plan plan(const Layout& layout, std::span<const std::shared_ptr<Buffer>> buffers, bool idle);
    bool copiesThroughStaging() const;
    void allocate(Slot& slot, Plan::Method method);
    Slot& takeSlot(const Frame& current, std::span<const Frame> history);
    Planes planesIn(const Memory& memory) const;
    Planes boundPlanes() const { return slot_ ? planesIn(*slot_->memory) : plan_.planes; }
    bool bindFrame(const Frame& frame, const Frame& current, std::span<const Frame> history,
                   std::vector<Binding>& bindings);
    bool awaitWriters(const Frame& frame, Queue queue);
    bool fill(Slot& slot, const Frame& frame, const Plan& plan);
    /// `counted` is false for a transfer that stays within device memory.
    Fence transfer(Queue queue, const Planes& from, const Planes& to, bool counted);
    void countCopy(const std::string& reason) const;
    void countDma() const;

    const PortSettings& settings_;
    Use use_;
    int input_;
    Importer importer_;
    VideoFormat format_;
    Layout slotLayout_;
    std::vector<Slot> slots_;
    uint64_t jobs_ = 0;
    /// The newest frame's plan, and its slot if it has one.
    Plan plan_;
    Slot* slot_ = nullptr;
};

/// Waits for a fence whose failure somebody else reports.
void waitQuietly(const Fence& fence) noexcept;

}  // namespace framelane::compute
