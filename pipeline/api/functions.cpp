// SPDX-License-Identifier: MIT
// Stages made of the user's functions.
#include <fmt/core.h>

#include "graph/stage.h"

namespace framelane {
namespace {

struct StageFunctions {
    std::function<graph::Contract(const VideoFormat&)> negotiate;
    std::function<void(graph::Work&)> process;
};

class FunctionStage : public graph::Filter {
public:
    explicit FunctionStage(StageFunctions functions) : functions_(std::move(functions)) {}

    graph::Contract negotiate(const VideoFormat& input) const override { return functions_.negotiate(input); }
    Fence process(graph::Work& work) override {
        functions_.process(work);
        return {};
    }

private:
    StageFunctions functions_;
};

StageSpec functionStage(std::string_view name, bool readsOnly, StageFunctions functions) {
    return graph::customStage({
        .name = name,
        .make = [functions = std::move(functions)](
                    const graph::Properties&) { return std::make_unique<FunctionStage>(functions); },
        .anyModifier = readsOnly,
    });
}

}  // namespace

StageSpec inspect(std::function<void(const Frame&)> function, int hold) {
    if (hold < 0 || hold > graph::kMaxHold)
        throw Error(ErrorCode::BadInput, fmt::format("inspect: hold must be from 0 to {}", graph::kMaxHold));
    return functionStage("inspect", true,
                         {[hold](const VideoFormat& input) {
                              return graph::Contract{.output = input, .inputRequirements = {.frames = hold}};
                          },
                          [function = std::move(function)](graph::Work& work) { function(work.input); }});
}

StageSpec annotate(std::function<void(Frame&)> function) {
    return functionStage("annotate", true,
                         {[](const VideoFormat& input) { return graph::Contract{.output = input}; },
                          [function = std::move(function)](graph::Work& work) { function(work.output); }});
}

StageSpec edit(std::function<void(Frame&)> function) {
    return functionStage("edit", false,
                         {[](const VideoFormat& input) {
                              return graph::Contract{graph::Flow::InPlace, input};
                          },
                          [function = std::move(function)](graph::Work& work) { function(work.output); }});
}

StageSpec transform(std::function<void(const Frame&, Frame&)> function,
                    std::function<VideoFormat(const VideoFormat&)> format) {
    return functionStage(
        "transform", false,
        {[format = std::move(format)](const VideoFormat& input) {
             return graph::Contract{graph::Flow::Produce, format ? format(input) : input};
         },
         [function = std::move(function)](graph::Work& work) { function(work.input, work.output); }});
}

}  // namespace framelane
