// SPDX-License-Identifier: MIT
// Stages made of the user's functions.
#include <fmt/core.h>
#include <framelane/adapter.h>
#include <framelane/plugin.h>

#include <algorithm>

#include "frame/lease.h"
#include "graph/node.h"
#include "stages/placement.h"

namespace framelane {
namespace {

struct StageFunctions {
    std::function<graph::Contract(std::span<const VideoFormat>)> negotiate;
    std::function<void(graph::Work&)> process;
    int hold = 0;
};

/// While this object exists, it counts the references that a user's function keeps to the frames it is given.
class CopyTracking {
public:
    CopyTracking(graph::Work& work, const std::shared_ptr<void>& tracker) : work_(work) { mark(tracker); }
    CopyTracking(const CopyTracking&) = delete;
    CopyTracking& operator=(const CopyTracking&) = delete;
    ~CopyTracking() { mark(nullptr); }

private:
    void mark(const std::shared_ptr<void>& tracker) {
        for (const Frame& input : work_.inputs)
            if (input)
                Internals::of(input).copyTracker = tracker;
        if (work_.output)
            Internals::of(work_.output).copyTracker = tracker;
    }

    graph::Work& work_;
};

class FunctionStage : public graph::Filter {
public:
    explicit FunctionStage(StageFunctions functions) : functions_(std::move(functions)) {}

    void open(StageContext& context) override {
        context_ = &context;
        // A Processor has no source whose pool could run dry.
        mayStall_ = !dynamic_cast<graph::Node&>(context).inputs.empty();
    }

    graph::Contract negotiateInputs(std::span<const VideoFormat> inputs) const override {
        return functions_.negotiate(inputs);
    }

    Fence process(graph::Work& work) override {
        {
            const CopyTracking tracking(work, tracker_);
            functions_.process(work);
        }
        // Every pool has one frame to spare while its queue is not full.
        const long kept = (tracker_.use_count() - 1) / long(work.inputs.size());
        if (kept > functions_.hold + 1 && std::exchange(mayStall_, false))
            context_->notify(
                EventKind::Warning,
                fmt::format("its function is keeping {} frames, and its hold is {}, so the pipeline will "
                            "stall once the pool is empty; keep frames with inspect(function, hold)",
                            kept, functions_.hold));
        return {};
    }

private:
    StageFunctions functions_;
    StageContext* context_ = nullptr;
    std::shared_ptr<void> tracker_ = std::make_shared<char>();
    bool mayStall_ = false;  ///< And no warning has said so yet.
};

StageSpec functionStage(std::string_view name, bool readsOnly, StageFunctions functions, int maxInputs = 1) {
    return graph::customStage({
        .name = name,
        .make = [functions = std::move(functions)](
                    const Properties&) { return std::make_unique<FunctionStage>(functions); },
        .anyModifier = readsOnly,
        .inputs = {.max = maxInputs},
        .accepts = graph::anyKind(),
    });
}

StageSpec inspectingStage(std::function<void(graph::Work&)> process, int hold, int maxInputs) {
    if (hold < 0 || hold > graph::kMaxHold)
        throw Error(ErrorCode::BadInput, fmt::format("inspect: hold must be from 0 to {}", graph::kMaxHold));
    const auto negotiate = [hold](std::span<const VideoFormat> inputs) {
        return graph::Contract{.output = inputs[0], .inputRequirements = {.frames = hold}};
    };
    return functionStage("inspect", true, {negotiate, std::move(process), hold}, maxInputs);
}

}  // namespace

void scalePlacement(const VideoFormat& input, Frame& output) {
    stages::stretchPlacement(input, output);
}

bool isLive(const StageContext& context) {
    const auto* node = dynamic_cast<const graph::Node*>(&context);
    return node &&
           std::ranges::any_of(node->inputs, [](const graph::Link* link) { return link->from->live(); });
}

StageSpec inspect(std::function<void(const Frame&)> function, int hold) {
    return inspectingStage([function = std::move(function)](graph::Work& work) { function(work.input); },
                           hold, 1);
}

StageSpec inspectInputs(std::function<void(std::span<const Frame>)> function, int hold) {
    return inspectingStage([function = std::move(function)](graph::Work& work) { function(work.inputs); },
                           hold, graph::kMaxInputs);
}

StageSpec annotate(std::function<void(Frame&)> function) {
    return functionStage(
        "annotate", true,
        {[](std::span<const VideoFormat> inputs) { return graph::Contract{.output = inputs[0]}; },
         [function = std::move(function)](graph::Work& work) { function(work.output); }});
}

StageSpec edit(std::function<void(Frame&)> function) {
    return functionStage("edit", false,
                         {[](std::span<const VideoFormat> inputs) {
                              return graph::Contract{graph::Flow::InPlace, inputs[0]};
                          },
                          [function = std::move(function)](graph::Work& work) { function(work.output); }});
}

StageSpec transform(std::function<void(const Frame&, Frame&)> function,
                    std::function<VideoFormat(const VideoFormat&)> format) {
    return functionStage(
        "transform", false,
        {[format = std::move(format)](std::span<const VideoFormat> inputs) {
             return graph::Contract{graph::Flow::Produce, format ? format(inputs[0]) : inputs[0]};
         },
         [function = std::move(function)](graph::Work& work) {
             stages::stretchPlacement(work.input.format(), work.output);
             function(work.input, work.output);
         }});
}

StageSpec combine(std::function<void(std::span<const Frame>, Frame&)> function,
                  std::function<VideoFormat(std::span<const VideoFormat>)> format) {
    return functionStage(
        "combine", false,
        {[format = std::move(format)](std::span<const VideoFormat> inputs) {
             return graph::Contract{graph::Flow::Produce, format ? format(inputs) : inputs[0]};
         },
         [function = std::move(function)](graph::Work& work) {
             stages::stretchPlacement(work.input.format(), work.output);
             function(work.inputs, work.output);
         }},
        graph::kMaxInputs);
}

}  // namespace framelane
