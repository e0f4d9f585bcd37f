// SPDX-License-Identifier: MIT
#include "compute/kernel_runner.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/system.h"
#include "compute/kernel_source.h"
#include "compute/word_alignment.h"

namespace framelane::compute {

Routes KernelRunner::prepare(const Kernel& kernel, std::span<const StreamConfig> inputs,
                             const StreamConfig* output) {
    binder_.drain();
    Device& device = binder_.device();
    const bool separate = output && !kernel.inPlace;
    const StreamConfig& result = separate ? *output : inputs.front();
    grid_ = kernel.grid.value_or(Grid{result.format.width, result.format.height});
    fileName_ = kernel.fileName;

    std::vector<VideoFormat> formats;
    bool inputsAligned = true;
    inputBindings_ = size_t(inputs.front().layout.planeCount) * size_t(kernel.history);
    for (const StreamConfig& input : inputs) {
        formats.push_back(input.format);
        inputsAligned &= binder_.expectsWordAligned(input.layout);
        inputBindings_ += size_t(input.layout.planeCount);
    }
    outputSlot_ = separate ? inputBindings_ : 0;
    outputBindings_ = size_t(result.layout.planeCount);
    source_ = kernelSource(kernel, formats, separate ? &output->format : nullptr);

    bindings_.assign(inputBindings_ + (separate ? outputBindings_ : 0), {});
    tableMemory_.clear();
    for (const Table& table : kernel.tables) {
        std::vector<uint8_t> padded(roundUp(table.bytes.size() + 1, 4));
        std::ranges::copy(table.bytes, padded.begin());
        const Memory* memory = tableMemory_.emplace_back(device.allocate(padded.size())).get();
        device.upload({memory, 0, padded.size(), padded.size()},
                      {padded.data(), padded.size(), padded.size(), 1});
        bindings_.push_back({memory, 0, std::max<size_t>(table.bytes.size(), 1)});
    }

    programs_ = {};
    const Program& expected = program(inputsAligned, binder_.expectsWordAligned(result.layout));
    // Drivers finish compiling at the first launch, which would otherwise delay the first frame.
    const std::unique_ptr<Memory> scratch = device.allocate(4);
    const std::vector<Binding> nothing(bindings_.size(), {scratch.get(), 0, 4});
    device.submit({expected, nothing, {}, {}}).wait();

    return binder_.prepare(inputs, output, kernel.history, kernel.inPlace);
}

const Program& KernelRunner::program(bool inputAligned, bool outputAligned) {
    std::shared_ptr<const Program>& program = programs_[2 * inputAligned + outputAligned];
    if (!program) {
        Source source = source_;
        source.defines += fmt::format("#define FL_IN_ALIGNED {:d}\n#define FL_OUT_ALIGNED {:d}\n",
                                      inputAligned, outputAligned);
        try {
            program = binder_.device().compile(source);
        } catch (const CompileError& error) {
            throw explainCompileError(error.cause(), fileName_);
        }
    }
    return *program;
}

Fence KernelRunner::run(std::span<const Frame> inputs, Frame& output, std::span<const Frame> history,
                        std::span<const uint32_t> values) {
    return binder_.run(inputs, output, history, [&](std::span<const Binding> planes) {
        std::ranges::copy(planes, bindings_.begin());
        const Program& chosen = program(wordAligned(planes.first(inputBindings_)),
                                        wordAligned(planes.subspan(outputSlot_, outputBindings_)));
        return binder_.device().submit({chosen, bindings_, values, grid_});
    });
}

}  // namespace framelane::compute
