// SPDX-License-Identifier: MIT
// A user's kernel as a stage.
#include "stages/kernel_stage.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "base/standard_output.h"
#include "base/text.h"
#include "compute/devices.h"
#include "compute/kernel_file.h"
#include "compute/kernel_runner.h"
#include "compute/kernel_source.h"
#include "graph/tags.h"
#include "kernels/formats.h"
#include "stages/common_properties.h"
#include "stages/device_contract.h"
#include "stages/placement.h"

namespace framelane::stages {
namespace {

constexpr std::string_view kParamPrefix = "param.";
constexpr std::string_view kDataPrefix = "data.";
/// Each is two values: itself as a float, and as an integer.
constexpr size_t kMaxParams = compute::kMaxValues / 2;

void checkKernelName(std::string_view property, std::string_view name) {
    if (!compute::isIdentifier(name))
        throw Error(ErrorCode::BadInput,
                    fmt::format("{} is not a name that a kernel can use", quote(property)),
                    "use up to 64 letters, digits and underscores, with a letter first");
}

std::array<uint32_t, 2> parseParam(std::string_view key, std::string_view text) {
    const std::string word = lowerCase(trim(text));
    std::optional<double> number = parseNumber(word);
    if (const std::optional<int64_t> integer = parseInteger(word))
        number = double(*integer);
    else if (word == "true" || word == "false")
        number = word == "true";
    if (!number || std::abs(*number) > std::numeric_limits<float>::max())
        throw Error(ErrorCode::BadInput,
                    fmt::format("{}={} is not a number that fits a float", key, quote(text)),
                    "give one such as 1.5, -3 or 0xff00ff00; a list belongs in a table, as data.NAME=FILE");
    // Integers keep all 32 bits, whether they are meant as signed or not.
    const auto integer = std::llround(std::clamp<double>(*number, INT32_MIN, UINT32_MAX));
    return {std::bit_cast<uint32_t>(float(*number)), uint32_t(integer)};
}

class KernelStage : public graph::Filter {
public:
    KernelStage(std::string_view api, const Properties& properties)
        : api_(api),
          selector_(properties.find<std::string>("device").value_or("")),
          access_(properties.get<DeviceAccess>("access")),
          inPlace_(properties.get<bool>("in-place")),
          pixels_(properties.find<PixelFormat>("format")),
          width_(properties.find<int>("width")),
          height_(properties.find<int>("height")),
          tags_(properties),
          tableFiles_(properties.withPrefix(kDataPrefix)) {
        kernel_.fileName = properties.required("file", api == "opencl" ? "invert.cl" : "invert.comp");
        kernel_.entry = properties.get<std::string>("entry");
        kernel_.inPlace = inPlace_;
        kernel_.history = properties.get<int>("history");
        block_ = properties.get<std::vector<int64_t>>("block");
        if (!properties.get<bool>("checks"))
            kernel_.defines += "#define FL_UNCHECKED\n";
        checkKernelName("entry=" + kernel_.entry, kernel_.entry);
        if (inPlace_ && kernel_.history > 0)
            throw Error(ErrorCode::BadInput, "a kernel that works in place overwrites its own history",
                        "leave out in-place or history");
        for (const auto& [name, path] : tableFiles_)
            checkKernelName(std::string(kDataPrefix) + name, name);
        for (const auto& [name, value] : properties.withPrefix(kParamPrefix))
            addParam(name, value);
    }

    void open(StageContext& context) override {
        kernel_.source = compute::readKernelFile(kernel_.fileName);
        for (const auto& [name, path] : tableFiles_)
            kernel_.tables.push_back({name, tableBytes_.emplace_back(compute::readTableFile(path))});
        warnOfUnusedNames(context);
        prints_ = compute::hasWord(kernel_.source, "printf");
        runner_.emplace(compute::deviceForStage(api_, selector_, context), context, access_);
    }

    graph::Contract negotiateInputs(std::span<const VideoFormat> inputs) const override {
        graph::Contract contract = deviceContract(inputs, outputFormat(inputs.front()), runner_->binder(),
                                                  inPlace_, kernel_.history);
        contract.output = tags_.appliedTo(contract.output);
        return contract;
    }

    Routes prepareInputs(std::span<const StreamConfig> inputs, const StreamConfig* output) override {
        const VideoFormat& result = (output ? *output : inputs.front()).format;
        kernel_.grid = {int((result.width + block_[0] - 1) / block_[0]),
                        int((result.height + block_[1] - 1) / block_[1])};
        return runner_->prepare(kernel_, inputs, output);
    }

    Fence process(graph::Work& work) override {
        if (prints_ && !diversion_)
            diversion_ = divertStandardOutput();
        stretchPlacement(work.input.format(), work.output);
        if (inPlace_)
            work.output.reinterpret(tags_.appliedTo(work.output.format()), work.output.layout());
        return runner_->run(work.inputs, work.output, work.history, values_);
    }

    void set(std::string_view key, const Properties& properties) override {
        const auto name = std::ranges::find(paramNames_, key.substr(kParamPrefix.size()));
        if (name == paramNames_.end())
            throw Error(ErrorCode::BadInput, fmt::format("the kernel was compiled without {}", quote(key)),
                        "give it a first value when you make the stage");
        std::ranges::copy(parseParam(key, properties.required(key, "1.5")),
                          values_.begin() + 2 * (name - paramNames_.begin()));
    }

    ExecutionInfo executionInfo() const override {
        return runner_ ? runner_->executionInfo() : ExecutionInfo{std::string(api_)};
    }

private:
    void addParam(const std::string& name, const std::string& value) {
        const std::string key = std::string(kParamPrefix) + name;
        checkKernelName(key, name);
        if (paramNames_.size() == kMaxParams)
            throw Error(ErrorCode::BadInput, fmt::format("a kernel takes at most {} parameters", kMaxParams),
                        "put the rest in a table, as data.NAME=FILE");
        kernel_.defines += fmt::format("#define FL_PARAM_{} {}\n", name, values_.size());
        paramNames_.push_back(name);
        std::ranges::copy(parseParam(key, value), std::back_inserter(values_));
    }

    /// A misspelt name would otherwise leave the kernel with its default, in silence.
    void warnOfUnusedNames(StageContext& context) const {
        const std::string& code = kernel_.source;
        const auto check = [&](std::string_view prefix, const std::string& macro, const std::string& name) {
            if (!compute::hasWord(code, name) && !compute::hasWord(code, macro + name))
                context.notify(EventKind::Warning, fmt::format("{} does not use {}{}; check its spelling",
                                                               kernel_.fileName, prefix, name));
        };
        for (const std::string& name : paramNames_)
            check(kParamPrefix, "FL_PARAM_", name);
        for (const compute::Table& table : kernel_.tables)
            check(kDataPrefix, "FL_DATA_", table.name);
    }

    VideoFormat outputFormat(const VideoFormat& input) const {
        VideoFormat output = input;
        output.pixels = pixels_.value_or(input.pixels);
        output.width = width_.value_or(input.width);
        output.height = height_.value_or(input.height);
        // Only the kernel knows what it does between models, so the output gets the defaults.
        if (kernels::formatInfo(output.pixels).model != kernels::formatInfo(input.pixels).model)
            output.colour = {.transfer = input.colour.transfer, .primaries = input.colour.primaries};
        // An untagged matrix depends on the height.
        else if (output.height != input.height)
            output.colour = kernels::resolvedColour(input);
        return output;
    }

    std::string_view api_;
    std::string selector_;
    DeviceAccess access_;
    bool inPlace_;
    std::optional<PixelFormat> pixels_;
    std::optional<int> width_;
    std::optional<int> height_;
    graph::Tags tags_;
    std::vector<int64_t> block_;
    std::vector<StageSpec::Property> tableFiles_;
    std::vector<std::vector<uint8_t>> tableBytes_;
    std::vector<std::string> paramNames_;
    std::vector<uint32_t> values_;
    compute::Kernel kernel_;
    /// OpenCL drivers send printf() to standard output, which may be carrying video.
    bool prints_ = false;
    std::shared_ptr<void> diversion_;  ///< Outlives the runner, which waits for the last job.
    std::optional<compute::KernelRunner> runner_;
};

}  // namespace

graph::StageType kernelStageType(std::string_view api, std::string_view summary, std::string_view example) {
    graph::StageType type{
        .name = api,
        .role = graph::Role::Filter,
        .summary = summary,
        .example = example,
        .properties =
            {
                {"file", value::text("FILE"), "", "The kernel's source; see docs/kernels.md", FileUse::Reads},
                {"entry", value::text("NAME"), "process",
                 "The function that is called for each output pixel"},
                {"block", value::integers("W,H", 2, 1, kMaxSide), "1,1",
                 "Call it once for each block of this many pixels instead"},
                {"checks", value::flag(), "true", "Clamp loads to the frame, and drop stores outside it"},
                {"in-place", value::flag(), "false", "Change each frame where it is"},
                {"device", value::text("N|NAME"), "",
                 "An index or a part of a name, from `framelane devices`; by default a GPU, if possible a "
                 "discrete one"},
                accessProperty(),
                {"format", value::pixelFormat(), "", "The output's pixel format; by default the input's"},
                {"width", value::side(), "", "The output's width; by default the input's"},
                {"height", value::side(), "", "The output's height; by default the input's"},
                {"history", value::integer(0, compute::kMaxHistory), "0",
                 "How many past input frames the kernel can read, up to 8"},
                {"param.NAME", value::text("NUMBER"), "", "A value for fl_param()", FileUse::None,
                 Mutability::BetweenFrames},
                {"data.NAME", value::text("FILE"), "", "A table for fl_data8() and its kin: the file's bytes",
                 FileUse::Reads},
            },
        .feature = api};
    type.inputs = {.max = compute::kMaxKernelInputs};
    std::ranges::move(graph::Tags::properties(), std::back_inserter(type.properties));
    if (compute::findBackend(api))
        type.make = [api](const Properties& properties) {
            return std::make_unique<KernelStage>(api, properties);
        };
    return type;
}

}  // namespace framelane::stages
