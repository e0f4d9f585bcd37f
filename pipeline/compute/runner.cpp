// SPDX-License-Identifier: MIT
#include "compute/runner.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/system.h"
#include "compute/kernel_source.h"
#include "compute/word_alignment.h"

namespace framelane::compute {

Routes Runner::prepare(const Kernel& kernel, const StreamConfig& input, const StreamConfig* output) {
    binder_.drain();
    Device& device = binder_.device();
    const StreamConfig& result = output ? *output : input;
    grid_ = kernel.grid.value_or(Grid{result.format.width, result.format.height});
    fileName_ = kernel.fileName;
    inputBindings_ = size_t(input.layout.planeCount) * size_t(kernel.history + 1);
    outputSlot_ = output ? inputBindings_ : 0;
    const size_t tableSlot = outputSlot_ + size_t(result.layout.planeCount);

    source_ = kernelSource(kernel, {&input.format, 1}, output ? &output->format : nullptr);

    bindings_.assign(tableSlot, {});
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
    const Program& expected =
        program(binder_.expectsWordAligned(input.layout), binder_.expectsWordAligned(result.layout));
    // Drivers finish compiling at the first launch, which would otherwise delay the first frame.
    const std::unique_ptr<Memory> scratch = device.allocate(4);
    const std::vector<Binding> nothing(bindings_.size(), {scratch.get(), 0, 4});
    device.submit({expected, nothing, {}, {}}).wait();

    return binder_.prepare(input, output, kernel.history);
}

const Program& Runner::program(bool inputAligned, bool outputAligned) {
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

Fence Runner::run(const Frame& input, Frame& output, std::span<const Frame> history,
                  std::span<const uint32_t> values) {
    return binder_.run({&input, 1}, output, history, [&](std::span<const Binding> planes) {
        std::ranges::copy(planes, bindings_.begin());
        const Program& chosen =
            program(wordAligned(planes.first(inputBindings_)), wordAligned(planes.subspan(outputSlot_)));
        return binder_.device().submit({chosen, bindings_, values, grid_});
    });
}

}  // namespace framelane::compute
