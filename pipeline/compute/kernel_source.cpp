// SPDX-License-Identifier: MIT
#include "compute/kernel_source.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <utility>

#include "base/text.h"
#include "compute/kernel_file.h"
#include "compute/kernel_runner.h"
#include "compute/sources.h"
#include "kernels/formats.h"

namespace framelane::compute {
namespace {

using kernels::FormatInfo;
using kernels::Model;

/// Stands for the file's name, which is the user's text and so stays out of the source.
constexpr std::string_view kFileMarker = "fl_kernel_file";
/// Appended to a component's name where a frame has no such component, so that it does not compile.
constexpr std::string_view kWrongComponent = "_IS_NOT_IN_THIS_FORMAT";

std::string defineNumber(std::string_view name, int64_t value) {
    return fmt::format("#define FL_{} {}\n", name, value);
}

std::string upperIdentifier(std::string_view name) {
    std::string text;
    for (const unsigned char letter : name)
        text += std::isalnum(letter) ? char(std::toupper(letter)) : '_';
    return text;
}

/// Whether fl_get() and fl_set() work on the format.
bool hasComponents(const FormatInfo& info) {
    return info.componentCount > 0 && !info.isFloat && !info.isMosaic();
}

/// Whether no sample of the plane straddles two words, and a word holds a fixed set of components.
bool fitsWords(const FormatInfo& info, int plane) {
    return std::has_single_bit(unsigned(info.planes[plane].groupBytes));
}

/// Whether samples share bytes, so that they can only be stored as parts of words.
bool sharesBytes(const FormatInfo& info) {
    return info.format == PixelFormat::V210 || info.hasBitFields();
}

/// What the device code knows of one frame's format.
struct FormatConstants {
    /// Kernels set an output's spare bits as they would set alpha.
    FormatConstants(const VideoFormat& format, bool isOutput) : info(kernels::formatInfo(format.pixels)) {
        if (isOutput)
            info = info.withSpareAsAlpha();
        const int count = hasComponents(info) ? info.componentCount : 0;
        numbers = {
            {"WIDTH", format.width},
            {"HEIGHT", format.height},
            {"INTERLACED", format.field != Field::Progressive},
            {"RGB_MODEL", info.model == Model::Rgb},
            {"YUV_MODEL", info.model == Model::Yuv},
            {"PLANES", info.planeCount},
            {"MAX", count > 0 ? (1 << info.depth) - 1 : 0},
            {"COMPONENTS", count},
            {"SAMPLE_BYTES", info.hasBitFields() ? info.components[0].step : info.sampleBytes()},
            {"SHARES_BYTES", sharesBytes(info)},
            {"PAD_BITS", info.padBits},
            // Several components share each word, and rows are whole words.
            {"PACKED",
             info.planeCount == 1 && count > 1 && fitsWords(info, 0) && info.planes[0].groupBytes >= 4},
        };
        const auto list = [&](std::string_view name, int size, auto valueAt) {
            std::array<int, 4>& values = lists[name];
            for (int index = 0; index < size; ++index)
                values[index] = int(valueAt(index));
        };
        const auto chroma = [](int component) { return component == 1 || component == 2; };
        list("ROW_BYTES", info.planeCount, [&](int plane) { return info.rowBytes(plane, format.width); });
        list("ROWS", info.planeCount, [&](int plane) { return info.rows(plane, format.height); });
        list("PLANE", count, [&](int c) { return info.components[c].plane; });
        list("FIRST", count, [&](int c) { return info.components[c].offset; });
        list("STEP", count, [&](int c) { return info.components[c].step; });
        list("FIELD_BIT", count, [&](int c) { return info.components[c].firstBit; });
        list("FIELD_MAX", count, [&](int c) { return (1 << info.components[c].bits) - 1; });
        list("SHIFT_X", count, [&](int c) { return chroma(c) ? info.chromaShiftX : 0; });
        list("SHIFT_Y", count, [&](int c) { return chroma(c) ? info.chromaShiftY : 0; });
    }

    /// Defines each constant as FL_`side`_NAME.
    std::string define(std::string_view side) const {
        std::string text = defineNumber(fmt::format("{}_{}", side, upperIdentifier(info.name)), 1);
        for (const auto& [name, value] : numbers)
            if (name != "MAX" || hasComponents(info))
                text += defineNumber(fmt::format("{}_{}", side, name), value);
        for (const auto& [name, values] : lists)
            text += fmt::format("#define FL_{}_{}(n) FL_PICK(n, {})\n", side, name, fmt::join(values, ", "));
        return text;
    }

    FormatInfo info;
    std::map<std::string_view, int> numbers;
    /// Indexed by plane or by component.
    std::map<std::string_view, std::array<int, 4>> lists;
};

std::string inputSide(size_t input) {
    return input == 0 ? "IN" : fmt::format("IN{}", input);
}

/// Defines each input's constants, and FL_INPUT_NAME(n), which chooses among them while the kernel runs.
std::string defineInputs(std::span<const FormatConstants> inputs, std::span<const int> slots) {
    std::string text = defineNumber("INPUTS", std::ssize(inputs));
    const auto choose = [&](std::string_view name, std::string_view parameters, auto valueOf) {
        text += fmt::format("#define FL_INPUT_{}({}) (", name, parameters);
        for (size_t input = 1; input < inputs.size(); ++input)
            text += fmt::format("(n) == {} ? {} : ", input, valueOf(input));
        text += fmt::format("{})\n", valueOf(0));
    };
    for (size_t input = 0; input < inputs.size(); ++input)
        text += inputs[input].define(inputSide(input));
    choose("SLOT", "n", [&](size_t input) { return slots[input]; });
    for (const auto& number : inputs[0].numbers)
        choose(number.first, "n", [&](size_t input) { return inputs[input].numbers.at(number.first); });
    for (const auto& list : inputs[0].lists)
        choose(list.first, "n, k",
               [&](size_t input) { return fmt::format("FL_{}_{}(k)", inputSide(input), list.first); });
    return text + defineNumber("INPUTS_HAVE_COMPONENTS",
                               std::ranges::all_of(inputs, hasComponents, &FormatConstants::info));
}

/// A bit for each plane of the output in which one call, for `blockWidth` pixels, covers whole words.
int combinedPlanes(const FormatInfo& info, int blockWidth) {
    if (sharesBytes(info))
        return 1;
    int planes = 0;
    for (int plane = 0; plane < info.planeCount && hasComponents(info); ++plane) {
        const kernels::PlaneInfo& shape = info.planes[plane];
        if (fitsWords(info, plane) && blockWidth % shape.groupPixels == 0 &&
            blockWidth / shape.groupPixels * shape.groupBytes % 4 == 0)
            planes |= 1 << plane;
    }
    return planes;
}

/// Marks the other colour model's names where they are written as the component in a call of `function`.
/// FL_R and FL_Y have one value, so such a call would silently give the wrong colours.
void markWrongComponents(std::string& source, std::string_view function, Model model) {
    if (model != Model::Rgb && model != Model::Yuv)
        return;
    using Names = std::array<std::string_view, 3>;
    const Names wrong = model == Model::Yuv ? Names{"FL_R", "FL_G", "FL_B"} : Names{"FL_Y", "FL_CB", "FL_CR"};
    // A call's first two arguments are short, and a bound keeps the search linear.
    constexpr size_t kReach = 100;
    for (size_t at = 0; (at = findWord(source, function, at)) != std::string::npos;) {
        at += function.size();
        const std::string_view call = std::string_view(source).substr(at, kReach);
        const size_t first = call.find(',');
        const size_t second = call.find(',', first + 1);
        if (second == std::string_view::npos || !trim(call).starts_with('('))
            continue;
        const std::string_view component = trim(call.substr(first + 1, second - first - 1));
        if (std::ranges::count(wrong, component) > 0)
            source.insert(size_t(component.data() - source.data()) + component.size(), kWrongComponent);
    }
}

/// Whether the source may use OpenCL's functions that take each call to be a work item of its own.
bool usesWorkItems(std::string_view source) {
    return std::ranges::any_of(std::array{"get_global", "get_local", "_group", "barrier"},
                               [&](const char* part) { return source.find(part) != std::string_view::npos; });
}

}  // namespace

Source kernelSource(const Kernel& kernel, std::span<const VideoFormat> inputs, const VideoFormat* output) {
    const VideoFormat& result = output ? *output : inputs.front();
    const FormatConstants out(result, true);
    std::vector<FormatConstants> in;
    std::vector<int> slots;
    int buffers = 0;
    for (const VideoFormat& format : inputs) {
        slots.push_back(buffers);
        const int frames = in.empty() ? kernel.history + 1 : 1;
        buffers += frames * in.emplace_back(format, false).info.planeCount;
    }
    const int outputSlot = output ? std::exchange(buffers, buffers + out.info.planeCount) : 0;

    // A kernel that tests a colour model may name both models' components, in branches that never run.
    const bool testsModel = kernel.source.find("_MODEL") != std::string::npos;
    const auto allAre = [&](Model model) {
        return !testsModel && out.info.model == model &&
               std::ranges::all_of(in, [&](const FormatConstants& one) { return one.info.model == model; });
    };
    std::string text = kernel.source;
    if (!testsModel) {
        markWrongComponents(text, "fl_get", in.front().info.model);
        markWrongComponents(text, "fl_set", out.info.model);
    }

    const Grid grid = kernel.grid.value_or(Grid{result.width, result.height});
    const bool setsComponents = hasWord(text, "fl_set");
    const int blockWidth = (result.width + grid.width - 1) / grid.width;
    Source source{.buffers = buffers + int(kernel.tables.size()), .gridWidth = grid.width};
    // A CPU's own prefetcher keeps up with a kernel that reads one row at a time, and not with several. One
    // that works by components is limited by its arithmetic instead.
    source.prefetches =
        inputs.front().height >= 2 * grid.height - 1 && !usesWorkItems(text) && !setsComponents;
    // Device::compile() refuses a program with more buffers than this has bits.
    source.written = outputSlot < kMaxBuffers ? ((1U << out.info.planeCount) - 1) << outputSlot : 0;
    source.defines =
        kernel.defines + defineInputs(in, slots) + out.define("OUT") +
        defineNumber("SAME_FORMAT", inputs.front().pixels == result.pixels) +
        defineNumber("IN_PLACE", !output) + defineNumber("HISTORY", kernel.history) +
        defineNumber("GRID_HEIGHT", grid.height) + defineNumber("OUT_SLOT", outputSlot) +
        defineNumber("TABLE_SLOT", buffers) + defineNumber("HAS_RGB", !allAre(Model::Yuv)) +
        defineNumber("HAS_YUV", !allAre(Model::Rgb)) +
        defineNumber("COMBINED_PLANES", setsComponents ? combinedPlanes(out.info, blockWidth) : 0);
    for (size_t index = 0; index < kernel.tables.size(); ++index)
        source.defines += defineNumber("DATA_" + kernel.tables[index].name, int64_t(index));
    // The declaration makes OpenCL compilers inline the entry, and puts a wrong signature on the user's line.
    source.text = fmt::format(
        "{frames}FL_FUNCTION void {entry}(fl_job job, int x, int y);\n"
        "FL_FUNCTION void fl_main(fl_job job, int x, int y) {{\n"
        "    if (y >= 0 && y < FL_GRID_HEIGHT) {{  // True, and it lets the compiler drop the checks on "
        "rows.\n"
        "        fl_begin_call(job);\n"
        "        {entry}(job, x, y);\n"
        "        fl_end_call(job);\n"
        "    }}\n"
        "}}\n"
        // PoCL keeps calls to the user's helpers, and can then resolve nothing that `job` holds.
        "#ifdef POCL_DEVICE_ADDRESS_BITS\n"
        "#pragma clang attribute push(__attribute__((always_inline)), apply_to = function)\n"
        "#endif\n"
        "#line 1 \"{file}\"\n{source}\n\n"
        "#ifdef POCL_DEVICE_ADDRESS_BITS\n"
        "#pragma clang attribute pop\n"
        "#endif\n",
        fmt::arg("frames", kFramesSource), fmt::arg("entry", kernel.entry), fmt::arg("file", kFileMarker),
        fmt::arg("source", text));
    return source;
}

Error explainCompileError(std::string log, const std::string& fileName) {
    const auto mentions = [&](std::string_view word) { return log.find(word) != std::string::npos; };
    const char* remedy =
        mentions(kWrongComponent)
            ? "FL_R, FL_G and FL_B are for RGB frames, and FL_Y, FL_CB and FL_CR for YUV ones; use the "
              "other names, or put `convert format=bgra` or `convert format=nv12` before the kernel"
        : mentions("FL_FORMAT_HAS_NO_COMPONENTS")
            ? "fl_get() and fl_set() do not work on float or Bayer frames, nor fl_set() on rows of v210, "
              "rgb565 or 10-bit RGB that are not aligned to 4 bytes; use fl_load32() and its kin, or convert "
              "the frames"
        : mentions("FL_PARAM_") ? "give each parameter that the kernel reads as param.NAME=VALUE"
        : mentions("FL_DATA_")  ? "give each table that the kernel reads as data.NAME=FILE"
                                : "a kernel defines void process(fl_job job, int x, int y), or the "
                                  "function that entry=NAME names; see docs/kernels.md";
    for (size_t at = log.find(kFileMarker); at != std::string::npos;
         at = log.find(kFileMarker, at + fileName.size()))
        log.replace(at, kFileMarker.size(), fileName);
    return {ErrorCode::BadInput, fmt::format("{} does not compile:\n{}", fileName, trim(log)), remedy};
}

}  // namespace framelane::compute
