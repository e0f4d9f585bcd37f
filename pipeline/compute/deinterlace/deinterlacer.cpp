// SPDX-License-Identifier: MIT
#include "compute/deinterlace/deinterlacer.h"

#include <fmt/core.h>

#include "base/workers.h"
#include "compute/cpu/converter.h"
#include "compute/cpu/planes.h"
#include "compute/deinterlace/source.h"
#include "compute/devices.h"
#include "compute/kernel_runner.h"
#include "frame/fence_wait.h"
#include "kernels/cpu/deinterlacer.h"

namespace framelane::compute {
namespace {

class CpuDeinterlacer : public Deinterlacer {
public:
    explicit CpuDeinterlacer(StageContext& context) : context_(context) {}

    ExecutionInfo executionInfo() const override {
        return {.path = kernel_ ? std::string(kernel_->target()) : ""};
    }

    Routes prepare(const StreamConfig& input, const StreamConfig& /*output*/) override {
        kernel_.emplace(input.format, cpu::tuningFor(context_));
        return {};
    }

    void run(const Frame& earlier, const Frame& later, bool /*laterIsNew*/, kernels::FieldChoice field,
             Frame& output) override {
        const ReadView earlierView = earlier.read();
        const ReadView laterView = later.read();
        const WriteView outputView = output.write();
        context_.workers().run(kernel_->bands(), [&](int band) {
            kernel_->run(cpu::planesOf(earlierView), cpu::planesOf(laterView), field,
                         cpu::planesOf(outputView), band);
        });
    }

private:
    StageContext& context_;
    std::optional<kernels::cpu::Deinterlacer> kernel_;
};

Kernel deinterlaceKernel(const VideoFormat& format) {
    const kernels::FormatInfo info = kernels::formatInfo(format.pixels);
    const kernels::SamplePacking packing = kernels::samplePacking(format.pixels);
    size_t longestRow = 0;
    bool wholeWords = true;
    for (int plane = 0; plane < info.planeCount; ++plane) {
        longestRow = std::max(longestRow, info.rowBytes(plane, format.width));
        wholeWords &= info.rowBytes(plane, format.width) % 4 == 0;
    }
    const int bytes = wholeWords ? 4 : packing.elementBytes;
    return {.source = std::string(kDeinterlaceSource),
            .fileName = "deinterlace",
            .defines = fmt::format("#define ELEMENT_BYTES {}\n#define SAMPLES {}\n#define BITS {}\n#define "
                                   "STEP {}\n#define SHIFT {}\n",
                                   bytes, packing.count * bytes / packing.elementBytes, packing.bits,
                                   8 * packing.elementBytes / packing.count, packing.shift),
            .grid = Grid{int(longestRow) / bytes, (format.height + 1) / 2},
            .history = 1};
}

class DeviceDeinterlacer : public Deinterlacer {
public:
    DeviceDeinterlacer(std::shared_ptr<Device> device, StageContext& context, DeviceAccess access)
        : runner_(std::move(device), context, access) {}

    ExecutionInfo executionInfo() const override { return runner_.executionInfo(); }

    ConverterRequirements requirements() const override {
        return {runner_.binder().inputRequirements(), runner_.binder().outputRequirements()};
    }

    Routes prepare(const StreamConfig& input, const StreamConfig& output) override {
        return runner_.prepare(deinterlaceKernel(input.format), {&input, 1}, &output);
    }

    void run(const Frame& earlier, const Frame& later, bool laterIsNew, kernels::FieldChoice field,
             Frame& output) override {
        const std::array<uint32_t, 3> values{uint32_t(field.parity), field.ofEarlierFrame, field.adaptive};
        if (!laterIsNew)
            runner_.binder().reuseInputs();
        const Fence fence = runner_.run({&later, 1}, output, {&earlier, 1}, values);
        if (!awaitFence(fence))
            releaseAfter(fence, std::make_shared<std::array<Frame, 3>>(
                                    std::array{earlier, later, std::exchange(output, {})}));
    }

private:
    KernelRunner runner_;
};

}  // namespace

std::unique_ptr<Deinterlacer> makeDeinterlacer(std::string_view on, std::string_view device,
                                               StageContext& context, DeviceAccess access) {
    if (on == "cpu")
        return std::make_unique<CpuDeinterlacer>(context);
    return std::make_unique<DeviceDeinterlacer>(deviceForStage(on, device, context), context, access);
}

}  // namespace framelane::compute
