// SPDX-License-Identifier: MIT
// The `overlay` stage: boxes, text and an image, drawn in place in the frame's own format.
#include <fmt/core.h>
#include <framelane/plugin.h>

#include <algorithm>

#include "box_painter.h"
#include "caption.h"

namespace framelane::overlay {
namespace {

class OverlayStage : public graph::Filter {
public:
    explicit OverlayStage(const Properties& properties) : caption_(properties) {}

    void open(StageContext& context) override { context_ = &context; }
    void set(std::string_view /*key*/, const Properties& properties) override {
        caption_ = Caption(properties);
    }

    graph::Contract negotiate(const VideoFormat& input) const override {
        Painter::packingFor(input.pixels);
        caption_.checkFits(input);
        return {.flow = graph::Flow::InPlace, .output = input};
    }

    Routes prepareInputs(std::span<const StreamConfig> inputs, const StreamConfig* /*output*/) override {
        detections_.resize(inputs.size());
        if (!painter_ || painter_->format() != inputs[0].format) {
            boxPainter_.reset();
            boxPainter_.emplace(painter_.emplace(inputs[0].format));
            caption_.forgetFormat();
        }
        return {};
    }

    Fence process(graph::Work& work) override {
        bool anyBoxes = false;
        for (size_t input = 0; input < work.inputs.size(); ++input) {
            update(detections_[input], work.inputs[input]);
            anyBoxes |= !detections_[input].boxes.empty();
        }
        if (!anyBoxes && caption_.empty())
            return {};
        const std::optional<Placement> placement = work.output.metadata().placement;
        const WriteView frame = work.output.write();
        for (const Detections& detections : detections_)
            boxPainter_->draw(frame, detections.boxes, placement);
        caption_.draw(frame, *painter_);
        return {};
    }

private:
    /// The last `boxes` of one input.
    struct Detections {
        std::vector<uint8_t> json;
        std::vector<Box> boxes;
    };

    void update(Detections& detections, const Frame& frame) {
        const auto attached = frame ? frame.attachment("boxes") : std::nullopt;
        const std::span<const uint8_t> json = attached.value_or(std::span<const uint8_t>());
        if (std::ranges::equal(json, detections.json))
            return;
        detections.json.assign(json.begin(), json.end());
        detections.boxes.clear();
        try {
            if (!json.empty())
                parseBoxes(json, detections.boxes);
        } catch (const Error& error) {
            // One bad result of another program must not end a preview or a recording.
            detections.boxes.clear();
            if (std::exchange(lastComplaint_, error.cause()) != error.cause())
                context_->notify(EventKind::Warning, fmt::format("{}, so no boxes are drawn from it\n  {}",
                                                                 error.cause(), error.remedy()));
        }
    }

    StageContext* context_ = nullptr;
    Caption caption_;
    std::optional<Painter> painter_;
    std::optional<BoxPainter> boxPainter_;
    std::vector<Detections> detections_;
    std::string lastComplaint_;
};

graph::StageType overlayType() {
    return {
        .name = "overlay",
        .summary = "Draws boxes with labels, text and an image, in place",
        .example = "pattern frames=30 ! overlay text=Hello position=bottom-right ! write path=hello.y4m",
        .properties =
            {
                {"image", value::text("FILE"), "", "A PNG, drawn at its own size with its alpha",
                 FileUse::Reads, Mutability::Replans},
                {"text", value::text(), "", "Drawn below the image", FileUse::None, Mutability::Replans},
                {"position", value::text("CORNER|X,Y"), "top-left",
                 "Of the image and the text: top-left, top-right, bottom-left, bottom-right, centre, or a "
                 "pixel",
                 FileUse::None, Mutability::Replans},
            },
        .make = graph::makeStage<OverlayStage>,
        .inputs = {.min = 1, .max = graph::kMaxInputs, .othersOptional = true},
        // The other inputs give only their attachments.
        .accepts = graph::anyKind(),
        .sharesThread = true,
    };
}

}  // namespace
}  // namespace framelane::overlay

FRAMELANE_MODULE(framelane::overlay::overlayType());
