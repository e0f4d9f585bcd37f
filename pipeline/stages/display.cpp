// SPDX-License-Identifier: MIT
// The `display` sink: frames on a monitor, with no desktop.
#include "config.h"
#include "stages/table.h"

#if FRAMELANE_HAVE_KMS
#include "kms/screen.h"
#endif

namespace framelane::stages {
#if FRAMELANE_HAVE_KMS
namespace {

class DisplayStage : public graph::Filter {
public:
    explicit DisplayStage(const Properties& properties)
        : device_(properties.has("device") ? properties.required("device", "/dev/dri/card0") : ""),
          connector_(properties.has("connector") ? properties.required("connector", "HDMI-A-1") : "") {}

    void open(StageContext& context) override {
        screen_.emplace(kms::findHead(device_, connector_), context);
    }

    graph::Contract negotiate(const VideoFormat& input) const override {
        return {.output = input, .inputRequirements = screen_->requirements(input)};
    }

    Routes prepare(const StreamConfig& input, const StreamConfig* /*output*/) override {
        return {screen_->prepare(input)};
    }

    Fence process(graph::Work& work) override {
        screen_->show(std::move(work.input));
        return {};
    }

    ExecutionInfo executionInfo() const override { return {.path = screen_->describe()}; }

    void finish() override { abandon(); }
    void abandon() noexcept override {
        if (screen_)
            screen_->release();
    }

private:
    std::string device_;
    std::string connector_;
    std::optional<kms::Screen> screen_;
};

}  // namespace
#endif

graph::StageType displayType() {
    return {
        .name = "display", .role = graph::Role::Sink,
        .summary = "Shows frames on a monitor through KMS, with no desktop",
        .example = "v4l2 ! convert format=bgrx ! display",
        .properties =
            {
                {"device", value::text("PATH"), "",
                 "A /dev/dri/card node; by default the first that has a monitor"},
                {"connector", value::text("NAME"), "",
                 "Such as HDMI-A-1; by default the first that has a monitor"},
            },
#if FRAMELANE_HAVE_KMS
        .make = graph::makeStage<DisplayStage>,
#endif
        .feature = "kms",
    };
}

}  // namespace framelane::stages
