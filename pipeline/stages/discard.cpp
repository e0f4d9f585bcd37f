// SPDX-License-Identifier: MIT
#include "stages/table.h"

namespace framelane::stages {
namespace {

class Discard : public graph::Filter {
public:
    explicit Discard(const Properties& /*properties*/) {}

    graph::Contract negotiate(const VideoFormat& input) const override {
        return {.output = input, .takesPendingFrames = true};
    }
    Routes prepare(const StreamConfig& /*input*/, const StreamConfig* /*output*/) override {
        return {.input = {"reference"}};
    }
    Fence process(graph::Work& /*work*/) override { return {}; }
};

}  // namespace

graph::StageType discardType() {
    return {
        .name = "discard",
        .role = graph::Role::Sink,
        .summary = "Lets frames go without looking at them",
        .example = "pattern frames=300 ! convert format=nv12 ! discard",
        .make = graph::makeStage<Discard>,
        .anyModifier = true,
        .accepts = graph::anyKind(),
        .sharesThread = true,
    };
}

}  // namespace framelane::stages
