// SPDX-License-Identifier: MIT
// The `convert` stage: format, size and colour coding in one pass, or a view where that will do.
#include <algorithm>

#include "compute/converter.h"
#include "compute/mjpeg/converter.h"
#include "compute/mjpeg/plan.h"
#include "frame/layout.h"
#include "graph/lookahead.h"
#include "stages/common_properties.h"
#include "stages/cube_file.h"
#include "stages/placement.h"
#include "stages/table.h"

namespace framelane::stages {
namespace {

kernels::Turn turnOf(const Properties& properties) {
    const auto flip = properties.get<stage::Flip>("flip");
    return kernels::Turn::of(properties.get<Orientation>("rotate"))
        .then({.reversesX = flip == stage::Flip::Horizontal, .reversesY = flip == stage::Flip::Vertical});
}

std::shared_ptr<const kernels::ColourTable> colourTableOf(const Properties& properties) {
    const std::optional<std::string> path = properties.find<std::string>("lut");
    return path ? readCubeFile(*path) : nullptr;
}

kernels::ConvertOptions convertOptions(const Properties& properties,
                                       std::shared_ptr<const kernels::ColourTable> table) {
    kernels::ConvertOptions options{
        .format = properties.find<PixelFormat>("format"),
        .width = properties.find<int>("width"),
        .height = properties.find<int>("height"),
        .fit = properties.get<kernels::Fit>("fit"),
        .pad = properties.get<int>("pad"),
        .filter = properties.find<kernels::Filter>("filter").value_or(kernels::Filter::Default),
        .matrix = properties.find<Matrix>("matrix").value_or(Matrix::Unspecified),
        .range = properties.find<Range>("range").value_or(Range::Unspecified),
        .align = properties.get<kernels::Align>("align"),
        .black = properties.get<int>("black"),
        .turn = turnOf(properties),
        .transfer = properties.find<Transfer>("transfer").value_or(Transfer::Unspecified),
        .primaries = properties.find<Primaries>("primaries").value_or(Primaries::Unspecified),
        .table = std::move(table),
    };
    // Whoever gives a grey expects bars, and would not notice that a network is fed stretched pictures.
    if (options.pad != 0 && !properties.has("fit"))
        throw Error(ErrorCode::BadInput,
                    "pad is the grey of a letterbox's bars, and the default fit stretches",
                    "add fit=letterbox, or leave pad out");
    if (options.align != kernels::Align::Centre && !properties.has("fit"))
        throw Error(ErrorCode::BadInput, "align places a letterbox or a fill, and the default fit stretches",
                    "add fit=letterbox or fit=fill, or leave align out");
    if (const auto crop = properties.find<std::vector<int64_t>>("crop"))
        options.crop = Rect{int((*crop)[0]), int((*crop)[1]), int((*crop)[2]), int((*crop)[3])};
    std::ranges::copy(properties.get<std::vector<double>>("mean"), options.mean.begin());
    std::ranges::copy(properties.get<std::vector<double>>("std"), options.std.begin());
    std::ranges::copy(properties.get<std::vector<double>>("gains"), options.gains.begin());
    return options;
}

class ConvertStage : public graph::Filter, public graph::Lookahead {
public:
    explicit ConvertStage(const Properties& properties)
        : options_(convertOptions(properties, colourTableOf(properties))), device_(properties) {}

    void open(StageContext& context) override {
        context_ = &context;
        converter_ = device_.makeConverter(context);
    }

    void set(std::string_view /*key*/, const Properties& properties) override {
        options_ = convertOptions(properties, options_.table);
    }

    graph::Contract negotiate(const VideoFormat& input) const override {
        const kernels::Conversion conversion = compute::mjpeg::planConversion(input, options_);
        if (conversion.kind != kernels::ConversionKind::Compute)
            return {.output = conversion.output, .inputRequirements = BufferRequirements::none()};
        compute::ConverterRequirements requirements = converter_->requirements(conversion);
        if (input.pixels == PixelFormat::Mjpeg)
            requirements.input = {.frames = compute::mjpeg::Converter::usefulDepth(*context_) - 1};
        return {.flow = graph::Flow::Produce,
                .output = conversion.output,
                .inputRequirements = requirements.input,
                .outputRequirements = requirements.output,
                .inFlight = requirements.inFlight};
    }

    Routes prepare(const StreamConfig& input, const StreamConfig* output) override {
        mjpeg_.reset();
        conversion_ = compute::mjpeg::planConversion(input.format, options_);
        if (input.format.pixels == PixelFormat::Mjpeg) {
            mjpeg_.emplace(*converter_, *context_, conversion_,
                           compute::mjpeg::Converter::usefulDepth(*context_));
            return mjpeg_->prepare(*output);
        }
        if (conversion_.kind != kernels::ConversionKind::None && kernels::matrixIsGuessed(input.format) &&
            !std::exchange(warnedOfGuess_, true))
            context_->notify(
                EventKind::Warning,
                "full-range YUV with no matrix is read as bt601, as JPEG is; at this size that is a "
                "guess, so put matrix=bt601 or matrix=bt709 on the source");
        if (conversion_.kind == kernels::ConversionKind::Compute)
            return converter_->prepare(conversion_, input, *output);
        if (conversion_.kind == kernels::ConversionKind::View)
            return {.view = viewOf(input.layout)};
        return {};
    }

    Fence process(graph::Work& work) override {
        if (conversion_.kind == kernels::ConversionKind::None)
            return {};
        if (mjpeg_ && !mjpeg_->decode(work.input)) {
            work.output = {};
            return {};
        }
        std::optional<Placement>& placement = work.output.metadata().placement;
        placement = placementAfter(placement, conversion_.input, conversion_.output,
                                   {conversion_.source, conversion_.picture, conversion_.turn.orientation()});
        if (conversion_.kind == kernels::ConversionKind::Compute)
            return mjpeg_ ? mjpeg_->convert(work.output) : converter_->convert(work.input, work.output);
        work.output.reinterpret(conversion_.output, viewOf(work.input.layout()));
        return {};
    }

    void finish() override { mjpeg_.reset(); }
    void abandon() noexcept override { mjpeg_.reset(); }

    int depth() const override { return mjpeg_ ? mjpeg_->depth() : 1; }
    void begin(const Frame& input) override { mjpeg_->begin(input); }
    int begun() const override { return mjpeg_->begun(); }
    int pendingFd() override { return mjpeg_->pendingFd(); }
    int64_t readyAfterNs() const override { return mjpeg_->decodingNs(); }

    ExecutionInfo executionInfo() const override {
        if (conversion_.kind == kernels::ConversionKind::Compute)
            return converter_ ? converter_->executionInfo() : ExecutionInfo{.on = std::string(device_.on())};
        return {.path = conversion_.kind == kernels::ConversionKind::View ? "view" : "unchanged"};
    }

private:
    Layout viewOf(const Layout& layout) const {
        return croppedLayout(conversion_.input, layout, conversion_.source);
    }

    kernels::ConvertOptions options_;
    ConverterDevice device_;
    std::unique_ptr<compute::Converter> converter_;
    std::optional<compute::mjpeg::Converter> mjpeg_;  ///< While the input is MJPEG.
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
                {"format", value::pixelFormat(), "",
                 "The output's pixel format, such as nv12, bgra or rgbp-f32"},
                {"width", value::side(), "",
                 "The output's width; by default the crop's, or in proportion to height"},
                {"height", value::side(), "",
                 "The output's height; by default the crop's, or in proportion to width"},
                {"crop", value::integers("X,Y,W,H", 4, 0, kMaxSide), "",
                 "The part of the input to use, in its pixels", FileUse::None, Mutability::Replans},
                {"rotate",
                 value::choice<Orientation>({{"0", Orientation::Upright},
                                             {"90", Orientation::Rotated90},
                                             {"180", Orientation::Rotated180},
                                             {"270", Orientation::Rotated270}}),
                 "0", "Degrees clockwise, after cropping"},
                {"flip",
                 value::choice<stage::Flip>({{"none", stage::Flip::None},
                                             {"horizontal", stage::Flip::Horizontal},
                                             {"vertical", stage::Flip::Vertical}}),
                 "none", "Mirrors the picture, after rotating"},
                {"fit", fitChoice(), "stretch", "What to do when the proportions differ"},
                {"align",
                 value::choice<kernels::Align>({{"centre", kernels::Align::Centre},
                                                {"center", kernels::Align::Centre},
                                                {"top-left", kernels::Align::TopLeft}}),
                 "centre", "Where a letterbox's picture lies, or which part a fill keeps"},
                {"pad", value::integer(0, 255), "0", "The grey of a letterbox's bars, 0 to 255"},
                {"filter",
                 value::choice<kernels::Filter>({{"area", kernels::Filter::Area},
                                                 {"bilinear", kernels::Filter::Bilinear},
                                                 {"nearest", kernels::Filter::Nearest}}),
                 "", "By default area when shrinking, bilinear when enlarging"},
                {"matrix", value::matrix(), "", "The output's YUV matrix"},
                {"range", value::range(), "", "The output's range"},
                {"transfer", value::transfer(), "",
                 "The output's transfer; by default HDR is tone-mapped for 8-bit RGB and tensors"},
                {"primaries", value::primaries(), "", "The output's primaries"},
                {"lut", value::text("FILE"), "",
                 "A .cube table for R'G'B'; transfer and primaries then only tag its result", FileUse::Reads},
                {"black", value::integer(0, 65535), "0", "The black level of Bayer input, in its code values",
                 FileUse::None, Mutability::Replans},
                {"gains", value::numbers("R,G,B", 3), "1,1,1", "The white balance of Bayer input",
                 FileUse::None, Mutability::Replans},
                {"mean", value::numbers("R,G,B", 3), "0,0,0", "Subtracted from float output, on 0..1"},
                {"std", value::numbers("R,G,B", 3), "1,1,1", "Divides float output, after the mean"},
                ConverterDevice::onProperty(),
                ConverterDevice::deviceProperty(),
                accessProperty(),
            },
        .make = graph::makeStage<ConvertStage>,
        // It says itself which coded formats it lacks.
        .accepts = {StreamKind::RawVideo, StreamKind::CodedVideo},
        .sharesThread = true,
    };
}

}  // namespace framelane::stages
