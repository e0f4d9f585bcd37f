// SPDX-License-Identifier: MIT
// Runs one kernel, written to the interface of docs/kernels.md, on each of a stage's frames.
#pragma once

#include "compute/binder.h"

namespace framelane::compute {

struct Table {
    std::string name;  ///< The identifier that a kernel passes to fl_data32() and the like.
    std::span<const uint8_t> bytes;
};

struct Kernel {
    /// Defines `void ENTRY(fl_job job, int x, int y)`, which is called once for each point of the grid.
    std::string source;
    std::string entry = "process";
    /// What the compiler's messages call the source.
    std::string fileName = "kernel";
    /// Lines that go before everything else, such as "#define FL_UNCHECKED\n".
    std::string defines{};
    /// By default the output's size.
    std::optional<Grid> grid{};
    int history = 0;
    /// It works on input 0 even if there is an output; see Binder::prepare().
    bool inPlace = false;
    /// prepare() copies them to the device.
    std::vector<Table> tables{};
};

/// Each kernel stage has one runner. One thread at a time may use it, but any may ask its binder for
/// requirements.
class KernelRunner {
public:
    KernelRunner(std::shared_ptr<Device> device, StageContext& context,
                 DeviceAccess access = DeviceAccess::Auto)
        : binder_(std::move(device), context, access) {}
    /// Waits for the last job.
    ~KernelRunner() { binder_.drain(); }

    const Binder& binder() const { return binder_; }
    Binder& binder() { return binder_; }
    ExecutionInfo executionInfo() const { return binder_.executionInfo(); }

    /// Compiles the kernel, and imports the buffers. Without `output`, the kernel works in place on input 0.
    Routes prepare(const Kernel& kernel, std::span<const StreamConfig> inputs, const StreamConfig* output);
    /// Starts the kernel, which reads `values` by fl_value(). See Binder::run().
    Fence run(std::span<const Frame> inputs, Frame& output, std::span<const Frame> history = {},
              std::span<const uint32_t> values = {});

private:
    /// Offsets can change with any frame, and code for whole words is several times faster.
    const Program& program(bool inputAligned, bool outputAligned);

    Binder binder_;
    Source source_;
    std::string fileName_;
    Grid grid_;
    size_t inputBindings_ = 0;
    size_t outputSlot_ = 0;
    size_t outputBindings_ = 0;
    std::array<std::shared_ptr<const Program>, 4> programs_;
    std::vector<std::unique_ptr<Memory>> tableMemory_;
    /// The frames' planes, which each run fills in, and then the tables.
    std::vector<Binding> bindings_;
};

}  // namespace framelane::compute
