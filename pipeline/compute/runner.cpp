// SPDX-License-Identifier: MIT
#include "compute/runner.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/system.h"
#include "base/text.h"
#include "compute/sources.h"
#include "compute/word_alignment.h"
#include "kernels/formats.h"

namespace framelane::compute {
namespace {

/// Stands for the file's name, which is the user's text and so stays out of the source.
constexpr std::string_view kFileMarker = "fl_kernel_file";

std::string defineNumber(std::string_view name, int64_t value) {
    return fmt::format("#define FL_{} {}\n", name, value);
}

std::string upperIdentifier(std::string_view name) {
    std::string text;
    for (const unsigned char letter : name)
        text += std::isalnum(letter) ? char(std::toupper(letter)) : '_';
    return text;
}

/// The FL_IN_ or FL_OUT_ constants.
std::string describeFormat(std::string_view side, const VideoFormat& format) {
    kernels::FormatInfo info = kernels::formatInfo(format.pixels);
    std::string text;
    const auto number = [&](std::string_view name, int64_t value) {
        text += defineNumber(fmt::format("{}_{}", side, name), value);
    };
    const auto list = [&](std::string_view name, int count, auto valueAt) {
        std::array<int64_t, 4> values{};
        for (int index = 0; index < count; ++index)
            values[index] = int64_t(valueAt(index));
        text += fmt::format("#define FL_{}_{}(n) FL_PICK(n, {}, {}, {}, {})\n", side, name, values[0],
                            values[1], values[2], values[3]);
    };

    number(upperIdentifier(info.name), 1);
    number("WIDTH", format.width);
    number("HEIGHT", format.height);
    number("INTERLACED", format.field != Field::Progressive);
    number("RGB_MODEL", info.model == kernels::Model::Rgb);
    number("YUV_MODEL", info.model == kernels::Model::Yuv);
    number("PLANES", info.planeCount);
    list("ROW_BYTES", info.planeCount, [&](int plane) { return info.rowBytes(plane, format.width); });
    list("ROWS", info.planeCount, [&](int plane) { return info.rows(plane, format.height); });
    if (info.componentCount == 0 || info.components[0].step == 0 || info.depth > 16)
        return text;

    // Kernels set the spare byte as they would set alpha.
    if (format.pixels == PixelFormat::Bgrx && side == "OUT")
        info.components[info.componentCount++] = {.offset = 3, .step = 4};
    const int count = info.componentCount;
    const auto chroma = [](int component) { return component == 1 || component == 2; };
    number("MAX", (1 << info.depth) - 1);
    number("COMPONENTS", count);
    number("SAMPLE_BYTES", info.sampleBytes());
    number("PAD_BITS", info.padBits);
    list("PLANE", count, [&](int c) { return info.components[c].plane; });
    list("FIRST", count, [&](int c) { return info.components[c].offset / info.sampleBytes(); });
    list("STEP", count, [&](int c) { return info.components[c].step / info.sampleBytes(); });
    list("SHIFT_X", count, [&](int c) { return chroma(c) ? info.chromaShiftX : 0; });
    list("SHIFT_Y", count, [&](int c) { return chroma(c) ? info.chromaShiftY : 0; });
    return text;
}

Error explainCompileError(std::string log, const std::string& fileName) {
    for (size_t at = log.find(kFileMarker); at != std::string::npos;
         at = log.find(kFileMarker, at + fileName.size()))
        log.replace(at, kFileMarker.size(), fileName);
    const auto mentions = [&](std::string_view word) { return log.find(word) != std::string::npos; };
    const char* remedy =
        mentions("FL_PARAM_")  ? "give each parameter that the kernel reads as param.NAME=VALUE"
        : mentions("FL_DATA_") ? "give each table that the kernel reads as data.NAME=FILE"
                               : "a kernel defines void process(fl_job job, int x, int y), or the "
                                 "function that entry=NAME names; see docs/kernels.md";
    return {ErrorCode::BadInput, fmt::format("{} does not compile:\n{}", fileName, trim(log)), remedy};
}

}  // namespace

Routes Runner::prepare(const Kernel& kernel, const StreamConfig& input, const StreamConfig* output) {
    binder_.drain();
    Device& device = binder_.device();
    const StreamConfig& result = output ? *output : input;
    grid_ = kernel.grid.value_or(Grid{result.format.width, result.format.height});
    fileName_ = kernel.fileName;
    inputBindings_ = size_t(input.layout.planeCount) * size_t(kernel.history + 1);
    outputSlot_ = output ? inputBindings_ : 0;
    const size_t tableSlot = outputSlot_ + size_t(result.layout.planeCount);

    source_ = {.buffers = int(tableSlot + kernel.tables.size()),
               .written = ((1U << result.layout.planeCount) - 1) << outputSlot_,
               .defines = kernel.defines + describeFormat("IN", input.format) +
                          describeFormat("OUT", result.format) +
                          defineNumber("SAME_FORMAT", input.format.pixels == result.format.pixels) +
                          defineNumber("IN_PLACE", !output) + defineNumber("HISTORY", kernel.history) +
                          defineNumber("OUT_SLOT", int64_t(outputSlot_)) +
                          defineNumber("TABLE_SLOT", int64_t(tableSlot))};
    source_.gridWidth = grid_.width;
    // The declaration makes OpenCL compilers inline the entry, and puts a wrong signature on the user's line.
    source_.text = fmt::format(
        "{frames}FL_FUNCTION void {entry}(fl_job job, int x, int y);\n"
        "FL_FUNCTION void fl_main(fl_job job, int x, int y) {{\n"
        "    if (y >= 0 && y < {height})  // True, and it lets the compiler drop the checks on rows.\n"
        "        {entry}(job, x, y);\n"
        "}}\n"
        "#line 1 \"{file}\"\n{source}\n",
        fmt::arg("frames", kFramesSource), fmt::arg("entry", kernel.entry), fmt::arg("height", grid_.height),
        fmt::arg("file", kFileMarker), fmt::arg("source", kernel.source));

    bindings_.assign(tableSlot, {});
    tableMemory_.clear();
    for (const Table& table : kernel.tables) {
        source_.defines += defineNumber("DATA_" + table.name, int64_t(tableMemory_.size()));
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
        source.defines +=
            defineNumber("IN_ALIGNED", inputAligned) + defineNumber("OUT_ALIGNED", outputAligned);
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
