// SPDX-License-Identifier: MIT
// The `convert` stage: format, size and colour coding in one pass, or a view where that will do.
#include <algorithm>

#include "compute/converter.h"
#include "stages/device_contract.h"
#include "stages/placement.h"
#include "stages/table.h"

namespace framelane::stages {
namespace {

kernels::ConvertOptions convertOptions(const graph::Properties& properties) {
    using kernels::Filter;
    using kernels::Fit;
    kernels::ConvertOptions options{
        .format = properties.format(),
        .width = properties.side("width"),
        .height = properties.side("height"),
        .fit = properties
                   .choice<Fit>(
                       "fit", {{"stretch", Fit::Stretch}, {"letterbox", Fit::Letterbox}, {"fill", Fit::Fill}})
                   .value_or(Fit::Stretch),
        .pad = int(properties.integer("pad", 0, 255).value_or(0)),
        .filter = properties
                      .choice<Filter>("filter", {{"area", Filter::Area},
                                                 {"bilinear", Filter::Bilinear},
                                                 {"nearest", Filter::Nearest}})
                      .value_or(Filter::Default),
        .matrix = properties.matrix().value_or(Matrix::Unspecified),
        .range = properties.range().value_or(Range::Unspecified),
    };
    // Whoever gives a grey expects bars, and would not notice that a network is fed stretched pictures.
    if (options.pad != 0 && !properties.has("fit"))
        throw Error(ErrorCode::BadInput,
                    "pad is the grey of a letterbox's bars, and the default fit stretches",
                    "add fit=letterbox, or leave pad out");
    if (const auto crop = properties.integers("crop", 4, 0, kMaxSide))
        options.crop = Rect{int((*crop)[0]), int((*crop)[1]), int((*crop)[2]), int((*crop)[3])};
    if (const auto mean = properties.numbers("mean", 3))
        std::ranges::copy(*mean, options.mean.begin());
    if (const auto deviation = properties.numbers("std", 3))
        std::ranges::copy(*deviation, options.std.begin());
    return options;
}

class ConvertStage : public graph::Filter {
public:
    explicit ConvertStage(const graph::Properties& properties)
        : options_(convertOptions(properties)),
          on_(properties
                  .choice<std::string_view>("on",
                                            {{"cpu", "cpu"}, {"opencl", "opencl"}, {"vulkan", "vulkan"}})
                  .value_or("cpu")),
          device_(properties.text("device").value_or("")),
          access_(deviceAccess(properties)) {
        for (const std::string key : {"device", "access"})
            if (on_ == "cpu" && properties.has(key))
                throw Error(ErrorCode::BadInput, key + " does not apply on the CPU",
                            "add on=opencl or on=vulkan");
    }

    void open(StageContext& context) override {
        context_ = &context;
        converter_ = compute::makeConverter(on_, device_, context, access_);
    }

    graph::Contract negotiate(const VideoFormat& input) const override {
        const kernels::Conversion conversion = kernels::planConversion(input, options_);
        if (conversion.work != kernels::Work::Compute)
            return {.output = conversion.output, .inputRequirements = BufferRequirements::none()};
        const compute::ConverterNeeds requirements = converter_->requirements(conversion);
        return {.flow = graph::Flow::Produce,
                .output = conversion.output,
                .inputRequirements = requirements.input,
                .outputRequirements = requirements.output,
                .inFlight = requirements.inFlight};
    }

    Routes prepare(const StreamConfig& input, const StreamConfig* output) override {
        conversion_ = kernels::planConversion(input.format, options_);
        if (conversion_.work != kernels::Work::None && kernels::matrixIsGuessed(input.format) &&
            !std::exchange(warnedOfGuess_, true))
            context_->notify(
                EventKind::Warning,
                "full-range YUV with no matrix is read as bt601, as JPEG is; at this size that is a "
                "guess, so put matrix=bt601 or matrix=bt709 on the source");
        if (conversion_.work == kernels::Work::Compute)
            return converter_->prepare(conversion_, input, *output);
        if (conversion_.work == kernels::Work::View)
            return {.view = viewOf(input.layout)};
        return {};
    }

    Fence process(graph::Work& work) override {
        if (conversion_.work == kernels::Work::None)
            return {};
        std::optional<Placement>& placement = work.output.metadata().placement;
        placement = placementAfter(placement, conversion_.input, conversion_.output,
                                   {conversion_.source, conversion_.picture});
        if (conversion_.work == kernels::Work::Compute)
            return converter_->convert(work.input, work.output);
        work.output.reinterpret(conversion_.output, viewOf(work.input.layout()));
        return {};
    }

    ExecutionInfo executionInfo() const override {
        if (conversion_.work == kernels::Work::Compute)
            return converter_ ? converter_->executionInfo() : ExecutionInfo{.on = std::string(on_)};
        return {.path = conversion_.work == kernels::Work::View ? "view" : "unchanged"};
    }

private:
    Layout viewOf(Layout layout) const {
        const kernels::FormatInfo info = kernels::formatInfo(conversion_.output.pixels);
        for (int index = 0; index < layout.planeCount; ++index) {
            PlaneLayout& plane = layout.planes[index];
            plane.offset += conversion_.viewOffset(index, plane.stride);
            plane.length = size_t(info.rows(index, conversion_.output.height) - 1) * plane.stride +
                           info.rowBytes(index, conversion_.output.width);
        }
        return layout;
    }

    kernels::ConvertOptions options_;
    std::string_view on_;
    std::string device_;
    DeviceAccess access_;
    std::unique_ptr<compute::Converter> converter_;
    kernels::Conversion conversion_;
    StageContext* context_ = nullptr;
    bool warnedOfGuess_ = false;
};

}  // namespace

graph::StageType convertType() {
    return {
        .name = "convert",
        .role = graph::Role::Filter,
        .summary = "Changes format, size and colour coding in one pass",
        .example =
            "pattern frames=30 ! convert format=i420 width=640 height=640 fit=letterbox ! write path=out.y4m",
        .properties =
            {
                {"format", "FORMAT", "", "The output's pixel format, such as nv12, bgra or rgbp-f32"},
                {"width", "N", "", "The output's width; by default the crop's, or in proportion to height"},
                {"height", "N", "", "The output's height; by default the crop's, or in proportion to width"},
                {"crop", "X,Y,W,H", "", "The part of the input to use, in its pixels"},
                {"fit", "stretch|letterbox|fill", "stretch", "What to do when the proportions differ"},
                {"pad", "N", "0", "The grey of a letterbox's bars, 0 to 255"},
                {"filter", "area|bilinear|nearest", "",
                 "By default area when shrinking, bilinear when enlarging"},
                {"matrix", "bt601|bt709|bt2020", "", "The output's YUV matrix"},
                {"range", "limited|full", "", "The output's range"},
                {"mean", "R,G,B", "0,0,0", "Subtracted from rgbp-f32 output, on 0..1"},
                {"std", "R,G,B", "1,1,1", "Divides rgbp-f32 output, after the mean"},
                {"on", "cpu|opencl|vulkan", "cpu", "Where to compute"},
                {"device", "N|NAME", "", "The GPU: an index, or part of a name"},
                {"access", "auto|alias|dma", "auto",
                 "Work on frames in the host's memory, or move them to the GPU's; auto moves them on a "
                 "discrete GPU"},
            },
        .make = graph::makeStage<ConvertStage>,
    };
}

}  // namespace framelane::stages
