// SPDX-License-Identifier: MIT
// The `v4l2` stage: a live source on any capture device.
#include "memory/allocators.h"
#include "stages/table.h"
#include "v4l2/capture.h"

namespace framelane::stages {
namespace {

constexpr std::string_view kControlPrefix = "control.";

v4l2::Settings captureSettings(const graph::Properties& properties) {
    v4l2::Settings settings{
        .input = properties.text("input"),
        .controls = properties.withPrefix(kControlPrefix),
        .format = properties.format(),
        .width = properties.side("width"),
        .height = properties.side("height"),
        .fps = properties.fraction("fps"),
        .matrix = properties.matrix(),
        .range = properties.range(),
        .field = properties.field(),
        .buffers = properties.integer("buffers", 2, 1024),
        .import = properties.allocator(),
        .reconnect = properties.flag("reconnect"),
    };
    if (properties.has("device"))
        settings.device = properties.required("device", "/dev/video0");

    const std::optional<bool> imports =
        properties.choice<bool>("memory", {{"export", false}, {"import", true}});
    if (imports == false && settings.import)
        throw Error(ErrorCode::BadInput, "with memory=export the driver allocates, so `allocator` has no use",
                    "remove it, or use memory=import");
    if (imports == true && !settings.import)
        settings.import = Allocator::Default;
    settings.alwaysExport = imports == false;
    return settings;
}

class V4l2Source : public graph::Source {
public:
    explicit V4l2Source(const graph::Properties& properties) : settings_(captureSettings(properties)) {}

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

    void set(std::string_view key, std::string_view value) override {
        if (!key.starts_with(kControlPrefix))
            return Source::set(key, value);
        const std::lock_guard lock(captureMutex_);
        if (!capture_)
            throw Error(ErrorCode::Failed, "a control can change only while the device is open",
                        "give it in the description");
        capture_->changeControl(key.substr(kControlPrefix.size()), std::string(value));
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
                {"device", "PATH", "/dev/video0", "The capture node; `framelane devices` lists them"},
                {"input", "N|NAME", "", "Which of the device's inputs; by default its current one"},
                {"format", "FORMAT", "", "By default the device's current one"},
                {"width", "N", "", "By default the signal's, or the device's current one"},
                {"height", "N", "", "As width"},
                {"fps", "RATE", "", "As width"},
                {"buffers", "N", "", "How many; by default what the pipeline can hold, and two more"},
                {"memory", "export|import", "",
                 "The driver's buffers, or ours; by default the driver's, unless they are uncached and the "
                 "CPU reads them"},
                {"allocator", kAllocatorChoices, "", "Where our buffers come from; implies memory=import"},
                {"reconnect", "true|false", "",
                 "Wait for a missing device; by default only for one that was unplugged while running"},
                {"matrix", "bt601|bt709|bt2020", "", "Corrects the driver's tag"},
                {"range", "limited|full", "", "Corrects the driver's tag"},
                {"field", "progressive|top-first|bottom-first", "",
                 "Corrects the driver's tag; progressive also passes separate fields on unwoven"},
                {"control.NAME", "VALUE", "", "Sets a control, named as by `v4l2-ctl --list-ctrls`"},
            },
        .make = graph::makeStage<V4l2Source>,
    };
}

}  // namespace framelane::stages
