// SPDX-License-Identifier: MIT
// Makes all of a stage's frames accessible to a device, and orders the stage's jobs and transfers.
#pragma once

#include <framelane/interop.h>

#include <deque>

#include "compute/dma_buf_allocator.h"
#include "compute/port.h"
#include "compute/word_alignment.h"
#include "frame/downstream_allocator.h"

namespace framelane::compute {

inline constexpr int kMaxHistory = 8;

/// Each stage has one binder. One thread at a time may use it, but any may ask for its requirements.
class Binder : private DownstreamAllocator {
public:
    Binder(std::shared_ptr<Device> device, StageContext& context, DeviceAccess access = DeviceAccess::Auto,
           LayoutDemand demand = {});
    Binder(const Binder&) = delete;
    Binder& operator=(const Binder&) = delete;
    /// Waits for the last job.
    ~Binder() override;

    Device& device() const { return *device_; }
    BufferRequirements inputRequirements() const;
    /// With these requirements, the stage's frames stay in device memory if all its consumers accept that.
    BufferRequirements outputRequirements() const;
    ExecutionInfo executionInfo() const;
    /// Whether jobs will probably get whole words of frames that come in this layout.
    bool expectsWordAligned(const Layout& layout) const { return settings_.dma || wordAligned(layout); }

    /// Imports every buffer that the configurations name. Without `output`, the stage works in place on
    /// input 0. With `inPlace` it does so too, in device memory, and the result is then transferred to
    /// `output`. Only input 0 has a history.
    Routes prepare(std::span<const StreamConfig> inputs, const StreamConfig* output, int history,
                   bool inPlace = false);

    /// Calls `submit(bindings)`, which returns its job's fence, once the frames are ready or will be by
    /// the time that job runs. The bindings are the planes of input 0, of each past frame, of each further
    /// input, and then of the output unless the stage works in place. Returns the fence for the output's
    /// pixels. If the run is cancelled during a wait, `output` is emptied.
    template <class Submit>
    Fence run(std::span<const Frame> inputs, Frame& output, std::span<const Frame> history, Submit&& submit) {
        std::optional<Fence> done;
        try {
            if (bind(inputs, output, history))
                done = finish(output, submit(std::span<const Binding>(bindings_)));
        } catch (...) {
            // The caller is about to release frames that a transfer may be using.
            drain();
            throw;
        }
        if (!done) {
            drain();
            output = {};
        }
        return done.value_or(Fence());
    }

    /// The next run() has the inputs of the last one, which were held since. They are not transferred again.
    void reuseInputs() { reusesInputs_ = true; }

    /// Waits for every job and transfer, whether it succeeds or not.
    void drain() noexcept;

private:
    std::optional<DownstreamMemory> memoryFor(const VideoFormat& format,
                                              const BufferRequirements& requirements) const override;
    BufferRequirements layoutRequirements() const;
    bool bind(std::span<const Frame> inputs, const Frame& output, std::span<const Frame> history);
    std::optional<Fence> finish(Frame& output, const Fence& job);

    std::shared_ptr<Device> device_;
    PortSettings settings_;
    DmaBufAllocator dmaBufAllocator_{device_};
    /// One for each input, and then the output's if there is an output frame.
    std::deque<Port> ports_;
    size_t inputCount_ = 0;
    size_t history_ = 0;
    bool inPlace_ = false;
    bool reusesInputs_ = false;
    std::vector<Binding> bindings_;
    Fence lastJob_;
};

}  // namespace framelane::compute
