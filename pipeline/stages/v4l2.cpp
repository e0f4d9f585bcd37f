// SPDX-License-Identifier: MIT
// The `v4l2` stage: a live source on any capture device.
#include <framelane/stages.h>

#include "stages/table.h"
#include "v4l2/capture.h"

namespace framelane::stages {
namespace {

constexpr std::string_view kControlPrefix = "control.";

v4l2::Settings captureSettings(const Properties& properties) {
    v4l2::Settings settings{
        .input = properties.find<std::string>("input"),
        .controls = properties.withPrefix(kControlPrefix),
        .format = properties.find<PixelFormat>("format"),
        .width = properties.find<int>("width"),
        .height = properties.find<int>("height"),
        .fps = properties.find<Fraction>("fps"),
        .matrix = properties.find<Matrix>("matrix"),
        .range = properties.find<Range>("range"),
        .field = properties.find<Field>("field"),
        .buffers = properties.find<int>("buffers"),
        .import = properties.find<Allocator>("allocator"),
        .reconnect = properties.find<bool>("reconnect"),
    };
    settings.device = properties.required("device", "/dev/video0");

    const std::optional<stage::Memory> memory = properties.find<stage::Memory>("memory");
    if (memory == stage::Memory::Export && settings.import)
        throw Error(ErrorCode::BadInput, "with memory=export the driver allocates, so `allocator` has no use",
                    "remove it, or use memory=import");
    if (memory == stage::Memory::Import && !settings.import)
        settings.import = Allocator::Default;
    settings.alwaysExport = memory == stage::Memory::Export;
    return settings;
}

class V4l2Source : public graph::Source {
public:
    explicit V4l2Source(const Properties& properties) : settings_(captureSettings(properties)) {}

    bool live() const override { return true; }
    ExecutionInfo executionInfo() const override {
        return {.path = capture_ ? capture_->method() : lastMethod_};
    }

    void open(graph::SourceContext& context) override {
        auto capture = std::make_unique<v4l2::Capture>(
            settings_,
            v4l2::Downstream{
                .context = context,
                .downstreamRequirements =
                    [&context](const VideoFormat& format) { return context.downstreamRequirements(format); },
                .announce = [&context](const StreamConfig& config,
                                       const Route& route) { context.announce(config, route); },
            });
        replaceCapture(std::move(capture));
    }

    Frame next() override { return capture_->next(); }

    void set(std::string_view key, const Properties& properties) override {
        const std::lock_guard lock(captureMutex_);
        if (!capture_)
            throw Error(ErrorCode::Failed, "a control can change only while the device is open",
                        "give it in the description");
        const std::string_view name = key.substr(kControlPrefix.size());
        if (properties.has(key))
            capture_->changeControl(name, properties.get<std::string>(key));
        else
            capture_->restoreControl(name);
    }

    void finish() override {
        lastMethod_ = executionInfo().path;
        replaceCapture(nullptr);
    }
    void abandon() noexcept override { replaceCapture(nullptr); }

private:
    void replaceCapture(std::unique_ptr<v4l2::Capture> capture) {
        const std::lock_guard lock(captureMutex_);
        capture_.swap(capture);
    }

    v4l2::Settings settings_;
    std::mutex captureMutex_;  ///< Keeps `capture_` alive during set(), which another thread calls.
    std::unique_ptr<v4l2::Capture> capture_;
    std::string lastMethod_;
};

}  // namespace

graph::StageType v4l2Type() {
    return {
        .name = "v4l2",
        .role = graph::Role::Source,
        .summary = "Captures from a camera or a capture card",
        .example = "v4l2 device=/dev/video0 frames=100 ! convert format=i420 ! write path=out.y4m",
        .properties =
            {
                {"device", value::text("PATH"), "/dev/video0",
                 "The capture node; `framelane devices` lists them"},
                {"input", value::text("N|NAME"), "",
                 "Which of the device's inputs; by default its current one"},
                {"format", value::pixelFormat(), "",
                 "By default the device's current one, if later stages take it and it keeps the rate"},
                {"width", value::side(), "",
                 "By default the signal's, or the device's current one if it keeps the rate"},
                {"height", value::side(), "", "As width"},
                {"fps", value::rate(), "", "By default the signal's, or the device's current one"},
                {"buffers", value::integer(2, 1024), "",
                 "How many; by default what the pipeline can hold, and two more"},
                {"memory",
                 value::choice<stage::Memory>(
                     {{"export", stage::Memory::Export}, {"import", stage::Memory::Import}}),
                 "",
                 "The driver's buffers, or ours; by default the driver's, unless they are uncached and the "
                 "CPU reads them"},
                {"allocator", value::allocator(), "", "Where our buffers come from; implies memory=import"},
                {"reconnect", value::flag(), "",
                 "Wait for a missing device; by default only for one that was unplugged while running"},
                {"matrix", value::matrix(), "", "Corrects the driver's tag"},
                {"range", value::range(), "", "Corrects the driver's tag"},
                {"field", value::field(), "",
                 "Corrects the driver's tag; progressive also passes separate fields on unwoven"},
                {"control.NAME", value::text("VALUE"), "", "Sets a control, named as by `framelane devices`",
                 FileUse::None, Mutability::BetweenFrames},
            },
        .make = graph::makeStage<V4l2Source>,
    };
}

}  // namespace framelane::stages
