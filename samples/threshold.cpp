// SPDX-License-Identifier: MIT
// A module: `threshold level=128` makes each pixel of a grey picture black or white, in place.
#include <framelane/plugin.h>

using namespace framelane;

struct Threshold : graph::Filter {
    explicit Threshold(const Properties& properties) : level(properties.get<int>("level")) {}

    graph::Contract negotiate(const VideoFormat& input) const override {
        if (input.pixels != PixelFormat::Gray8)
            throw Error(ErrorCode::BadInput, "it takes gray8", "put 'convert format=gray8' before it");
        return {.flow = graph::Flow::InPlace, .output = input};
    }

    Fence process(graph::Work& work) override {
        const WriteView view = work.output.write();
        for (int y = 0; y < view.plane(0).rows; ++y)
            for (uint8_t& pixel : view.plane(0).row(y))
                pixel = pixel > level ? 255 : 0;
        return {};
    }

    int level;
};

FRAMELANE_MODULE({.name = "threshold",
                  .summary = "Makes each pixel black or white",
                  .properties = {{"level", value::integer(0, 255), "128", "The lightest grey that is black"}},
                  .make = graph::makeStage<Threshold>});
