// SPDX-License-Identifier: MIT
// Puts a stage's frames within a device's reach: as they lie where a route aliases, else by a declared copy.
#pragma once

#include "compute/importer.h"
#include "frame/stage_context.h"
#include "frame/stream_config.h"

namespace framelane::compute {

inline constexpr int kMaxHistory = 8;
/// A device stage's Contract::inFlight: enough that the queue never runs dry.
inline constexpr int kFramesInFlight = 2;

/// What the code on the device demands of a frame's layout. A frame that falls short is copied.
struct LayoutDemand {
    size_t pitchAlignment = 1;  ///< Of each plane's offset and stride.
    size_t spareBytes = 0;
};

/// Serves one stage. For one thread at a time, apart from needs().
class Binder {
public:
    Binder(std::shared_ptr<Device> device, StageContext& context, LayoutDemand demand = {});
    Binder(const Binder&) = delete;
    Binder& operator=(const Binder&) = delete;
    /// Waits for the last job.
    ~Binder();

    Device& device() const { return *device_; }
    /// What to ask of the pools on both sides.
    BufferRequirements requirements() const;
    ExecutionInfo executionInfo() const;

    /// Imports every buffer that the feeds name. Without `output`, the stage works in place.
    Routes prepare(const StreamConfig& input, const StreamConfig* output, int history);

    /// Calls `submit(bindings)`, which returns its job's fence, once the frames are ready or will be by
    /// the time that job runs. The bindings are the input's planes, each past frame's, and then the
    /// output's unless it is the input. If the host cancels a wait, `output` is emptied.
    template <class Submit>
    Fence run(const Frame& input, Frame& output, std::span<const Frame> history, Submit&& submit) {
        if (!bind(input, output, history)) {
            output = {};
            return {};
        }
        last_ = submit(std::span<const Binding>(bindings_));
        return finish(output);
    }

    /// Waits for the last job, whether it succeeds or not.
    void drain() noexcept;

private:
    /// Device memory that holds a copy of one frame.
    struct Staging {
        std::unique_ptr<Memory> memory;
        /// Tells a past frame that is here already. Never dereferenced.
        std::pair<const Buffer*, size_t> holds{};
    };

    struct Port {
        Port(Device& device, Side which) : importer(device), side(which) {}

        Importer importer;
        Side side;
        Layout stagedLayout;
        std::vector<Staging> stagings;
    };

    Route preparePort(Port& port, const StreamConfig& config, int frames);
    /// Appends the frame's planes to bindings_. If it must be copied, appends nothing and says why.
    const std::string* bindInPlace(Port& port, const Layout& layout,
                                   std::span<const std::shared_ptr<Buffer>> buffers, bool idle);
    void bindStaging(const Port& port, Staging& staging);
    bool bindInput(const Frame& frame, const Frame& input, std::span<const Frame> history);
    bool bind(const Frame& input, const Frame& output, std::span<const Frame> history);
    bool awaitWriters(const Frame& frame, Access access);
    Fence finish(Frame& output);

    std::shared_ptr<Device> device_;
    StageContext& context_;
    LayoutDemand demand_;
    std::string pitchReason_;
    std::string spareReason_;
    Port input_;
    Port output_;
    bool inPlace_ = false;
    std::vector<Binding> bindings_;
    const std::string* copyReason_ = nullptr;  ///< Set while the result has to be copied back.
    Fence last_;
};

}  // namespace framelane::compute
