// SPDX-License-Identifier: MIT
// The `compose` stage: several pictures in one frame, each converted straight into its tile.
#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "base/text.h"
#include "compute/mjpeg/converter.h"
#include "compute/mjpeg/plan.h"
#include "frame/layout.h"
#include "stages/common_properties.h"
#include "stages/compose_layout.h"
#include "stages/table.h"

namespace framelane::stages {
namespace {

constexpr uint8_t kSlateGrey = 40;

/// A small grey picture. Each '#' of `text` is a light pixel, and it lies in the middle.
Frame greyPicture(int width, int height, uint8_t grey, std::span<const std::string_view> text = {}) {
    constexpr uint8_t kLetterGrey = 170;
    constexpr size_t kDeviceSpareBytes = 4096;
    Frame frame = Pool({.pixels = PixelFormat::Gray8, .width = width, .height = height},
                       PoolOptions{.frames = 1, .pitchAlignment = 256, .spareBytes = kDeviceSpareBytes})
                      .tryAcquire();
    const WriteView view = frame.write();
    for (int y = 0; y < height; ++y)
        std::ranges::fill(view.plane(0).row(y), grey);
    for (size_t y = 0; y < text.size(); ++y)
        for (size_t x = 0; x < text[y].size(); ++x)
            if (text[y][x] == '#')
                view.plane(0).row(int((size_t(height) - text.size()) / 2 +
                                      y))[(size_t(width) - text[y].size()) / 2 + x] = kLetterGrey;
    return frame;
}

Frame slatePicture() {
    constexpr std::array<std::string_view, 7> kNoSignal{"#   #  ###      ####  ###   ###  #   #  ###  #    ",
                                                        "##  # #   #    #       #   #   # ##  # #   # #    ",
                                                        "##  # #   #    #       #   #     ##  # #   # #    ",
                                                        "# # # #   #     ###    #   # ### # # # ##### #    ",
                                                        "#  ## #   #        #   #   #   # #  ## #   # #    ",
                                                        "#  ## #   #        #   #   #   # #  ## #   # #    ",
                                                        "#   #  ###     ####   ###   ###  #   # #   # #####"};
    return greyPicture(128, 72, kSlateGrey, kNoSignal);
}

ComposeOptions composeOptions(const Properties& properties) {
    ComposeOptions options{.columns = properties.find<int>("columns"),
                           .format = properties.find<PixelFormat>("format"),
                           .width = properties.find<int>("width"),
                           .height = properties.find<int>("height"),
                           .rate = properties.find<Fraction>("fps")};
    for (const auto& [number, text] : properties.withPrefix("tile.")) {
        const std::optional<int64_t> input = parseInteger(number);
        if (!input || *input < 0 || *input >= graph::kMaxInputs || options.tiles.contains(size_t(*input)))
            throw Error(ErrorCode::BadInput,
                        fmt::format("{} does not name an input of its own", quote("tile." + number)),
                        "number the tiles as the inputs are written: tile.0, tile.1");
        const auto sides = properties.get<std::vector<int64_t>>("tile." + number);
        options.tiles[size_t(*input)] = {int(sides[0]), int(sides[1]), int(sides[2]), int(sides[3])};
    }
    if (options.columns && !options.tiles.empty())
        throw Error(ErrorCode::BadInput, "columns and tile.N each lay the inputs out", "keep one of them");
    return options;
}

/// Passes a converter's counts on as those of one input.
class InputContext : public StageContext {
public:
    InputContext(StageContext& stage, int input) : stage_(stage), input_(input) {}

    void countCopy(Side side, size_t bytes, std::string_view reason) override {
        side == Side::Input ? stage_.countInputCopy(input_, bytes, reason)
                            : stage_.countCopy(side, bytes, reason);
    }
    void countDma(Side side, size_t bytes) override {
        side == Side::Input ? stage_.countInputDma(input_, bytes) : stage_.countDma(side, bytes);
    }
    void countIo(size_t bytes) override { stage_.countIo(bytes); }
    void countDropped(uint64_t frames) override { stage_.countDropped(frames); }
    /// Every converter would say the same as the first.
    void notify(EventKind /*kind*/, std::string /*message*/) override {}
    const Cancel& cancel() const override { return stage_.cancel(); }
    Workers& workers() override { return stage_.workers(); }

private:
    StageContext& stage_;
    int input_;
};

/// Converts one kind of picture into one rectangle of the output.
class TilePainter {
public:
    TilePainter(const ConverterDevice& device, StageContext& stage, int input, const Rect& tile)
        : stage_(stage), context_(stage, input), tile_(tile), converter_(device.makeConverter(context_)) {}

    static kernels::Conversion plan(const VideoFormat& input, const VideoFormat& output, const Rect& tile,
                                    kernels::ConvertOptions options) {
        const bool yuv = kernels::formatInfo(output.pixels).model == kernels::Model::Yuv;
        options.format = output.pixels;
        options.width = tile.width;
        options.height = tile.height;
        options.matrix = yuv ? output.colour.matrix : Matrix::Unspecified;
        options.range = output.colour.range;
        if (kernels::isHdr(input.colour.transfer) || kernels::isHdr(output.colour.transfer)) {
            options.transfer = kernels::assumedTransfer(output);
            options.primaries = kernels::assumedPrimaries(output);
        }
        kernels::Conversion conversion = compute::mjpeg::planConversion(input, options);
        // A picture that needs no change still has to be put in its place.
        kernels::checkComputable(conversion.input, output.pixels);
        conversion.kind = kernels::ConversionKind::Compute;
        conversion.output.colour = kernels::resolvedColour(conversion.output);
        return conversion;
    }

    Routes prepare(const StreamConfig& input, StreamConfig output, const kernels::ConvertOptions& options) {
        const kernels::Conversion conversion = plan(input.format, output.format, tile_, options);
        format_ = conversion.output;
        output.layout = croppedLayout(output.format, output.layout, tile_);
        output.format = format_;
        if (input.format.pixels == PixelFormat::Mjpeg)
            return mjpeg_.emplace(*converter_, stage_, conversion, 1).prepare(output);
        return converter_->prepare(conversion, input, output);
    }

    /// Starts to decode an MJPEG frame, unless that has been done for an earlier output.
    void begin(const Frame& input) {
        const std::pair identity(input.buffers().front().get(), input.metadata());
        if (mjpeg_ && std::exchange(lastBegun_, identity) != identity)
            mjpeg_->begin(input);
    }

    /// Returns false if there is nothing to show. In place of a damaged frame, the one before it is shown.
    bool awaitPicture(const Frame& input) {
        if (mjpeg_ && mjpeg_->begun() > 0)
            mjpeg_->decode(input);
        return !mjpeg_ || mjpeg_->hasPicture();
    }

    /// Empties `output` if the run was cancelled.
    Fence paint(const Frame& input, Frame& output) {
        const VideoFormat whole = output.format();
        const Layout layout = output.layout();
        output.reinterpret(format_, croppedLayout(whole, layout, tile_));
        Fence fence = mjpeg_ ? mjpeg_->convert(output) : converter_->convert(input, output);
        if (output)
            output.reinterpret(whole, layout);
        return fence;
    }

    ExecutionInfo executionInfo() const { return converter_->executionInfo(); }

private:
    StageContext& stage_;
    InputContext context_;
    Rect tile_;
    VideoFormat format_;
    std::unique_ptr<compute::Converter> converter_;
    std::optional<compute::mjpeg::Converter> mjpeg_;
    std::pair<Buffer*, Metadata> lastBegun_;
};

class ComposeStage : public graph::Filter {
public:
    explicit ComposeStage(const Properties& properties)
        : options_(composeOptions(properties)),
          fitted_{.fit = properties.get<kernels::Fit>("fit")},
          device_(properties) {}

    void open(StageContext& context) override {
        context_ = &context;
        converter_ = device_.makeConverter(context);
    }

    graph::Contract negotiateInputs(std::span<const VideoFormat> inputs) const override {
        const ComposeLayout layout = planComposition(inputs, options_);
        graph::Contract contract{.flow = graph::Flow::Produce, .output = layout.output};
        for (size_t input = 0; input < inputs.size(); ++input) {
            if (inputs[input].width == 0)
                continue;
            const auto requirements = converter_->requirements(
                TilePainter::plan(inputs[input], layout.output, layout.tiles[input], fitted_));
            contract.inputRequirements = requirements.input;
            // The CPU decodes MJPEG, so no input may stay in a GPU's memory.
            if (std::ranges::count(inputs, PixelFormat::Mjpeg, &VideoFormat::pixels) > 0)
                contract.inputRequirements.memory = {};
            contract.outputRequirements = requirements.output;
            contract.inFlight = requirements.inFlight;
        }
        return contract;
    }

    Routes prepareInputs(std::span<const StreamConfig> inputs, const StreamConfig* output) override {
        std::vector<VideoFormat> formats;
        for (const StreamConfig& input : inputs)
            formats.push_back(input.format);
        layout_ = planComposition(formats, options_);
        pictures_.clear();
        slates_.clear();
        backgrounds_.clear();
        pictures_.resize(inputs.size());
        slates_.resize(inputs.size());

        Routes routes{.otherInputs = std::vector<Route>(inputs.size() - 1)};
        for (size_t input = 0; input < inputs.size(); ++input) {
            if (inputs[input].buffers.empty())
                continue;
            pictures_[input] =
                std::make_unique<TilePainter>(device_, *context_, int(input), layout_.tiles[input]);
            const Routes tile = pictures_[input]->prepare(inputs[input], *output, fitted_);
            (input == 0 ? routes.input : routes.otherInputs[input - 1]) = tile.input;
            if (!routes.output.copies())
                routes.output = tile.output;
        }
        if (!layout_.background.empty() && !black_)
            black_ = greyPicture(16, 16, 0);
        for (const Rect& area : layout_.background)
            backgrounds_.emplace_back(device_, *context_, 0, area)
                .prepare(StreamConfig::of(black_), *output, {.filter = kernels::Filter::Nearest});
        return routes;
    }

    Fence process(graph::Work& work) override {
        work.output.metadata().placement.reset();
        // A device runs its jobs in order, so the last fence stands for them all.
        Fence fence;
        const auto paint = [&](TilePainter& painter, const Frame& picture) {
            if (!work.output)
                return;
            if (Fence painted = painter.paint(picture, work.output); painted.timeline())
                fence = std::move(painted);
        };
        for (size_t input = 0; input < work.inputs.size(); ++input)
            if (work.inputs[input])
                pictures_[input]->begin(work.inputs[input]);
        for (TilePainter& painter : backgrounds_)
            paint(painter, black_);
        for (size_t input = 0; input < work.inputs.size(); ++input) {
            if (work.inputs[input] && pictures_[input]->awaitPicture(work.inputs[input])) {
                paint(*pictures_[input], work.inputs[input]);
            } else if (work.output) {
                TilePainter& painter = slatePainter(input, work.output);
                paint(painter, slate_);
            }
        }
        return fence;
    }

    ExecutionInfo executionInfo() const override {
        const auto painter =
            std::ranges::find_if(pictures_, [](const auto& each) { return each != nullptr; });
        return painter == pictures_.end() ? ExecutionInfo{.on = std::string(device_.on())}
                                          : (*painter)->executionInfo();
    }

private:
    /// Most runs never show a slate, so it is prepared when it is first needed.
    TilePainter& slatePainter(size_t input, const Frame& output) {
        if (!slate_)
            slate_ = slatePicture();
        if (!slates_[input]) {
            slates_[input] =
                std::make_unique<TilePainter>(device_, *context_, int(input), layout_.tiles[input]);
            slates_[input]->prepare(StreamConfig::of(slate_), StreamConfig::of(output),
                                    {.fit = kernels::Fit::Letterbox, .pad = kSlateGrey});
        }
        return *slates_[input];
    }

    ComposeOptions options_;
    kernels::ConvertOptions fitted_;
    ConverterDevice device_;
    StageContext* context_ = nullptr;
    std::unique_ptr<compute::Converter> converter_;  ///< Only answers what the painters will require.
    ComposeLayout layout_;
    Frame slate_;
    Frame black_;
    std::vector<std::unique_ptr<TilePainter>> pictures_;  ///< By input; null for one that is absent.
    std::vector<std::unique_ptr<TilePainter>> slates_;
    std::deque<TilePainter> backgrounds_;
};

}  // namespace

graph::StageType composeType() {
    return {
        .name = "compose",
        .summary = "Lays several pictures out in one, and shows a slate for any that is missing",
        .example = "pattern frames=30 ! compose name=c ! write path=both.y4m  pattern kind=moving ! c.",
        .properties =
            {
                {"columns", value::integer(1, graph::kMaxInputs), "",
                 "Of a grid; by default it is about square"},
                {"tile.N", value::integers("X,Y,W,H", 4, 0, kMaxSide), "",
                 "Instead of a grid: the place of input N, in output pixels. Later inputs cover earlier "
                 "ones"},
                {"format", value::pixelFormat(), "", "The output's pixel format; by default that of input 0"},
                {"width", value::side(), "",
                 "The output's width; by default each tile has the size of input 0"},
                {"height", value::side(), "", "As width"},
                {"fps", value::rate(), "", "The output's rate; by default that of input 0"},
                {"fit", fitChoice(), "letterbox",
                 "What to do when a picture's proportions differ from its tile's"},
                ConverterDevice::onProperty(),
                ConverterDevice::deviceProperty(),
                accessProperty(),
            },
        .make = graph::makeStage<ComposeStage>,
        .inputs = {.min = 1, .max = graph::kMaxInputs, .continuous = true},
        .accepts = {StreamKind::RawVideo, StreamKind::CodedVideo},
    };
}

}  // namespace framelane::stages
