// SPDX-License-Identifier: MIT
// A module whose one stage sleeps on each frame, and so is as slow as a test wants at no cost in CPU time.
#include <framelane/plugin.h>

#include <thread>

namespace {

using namespace framelane;

class Nap : public graph::Filter {
public:
    explicit Nap(const Properties& properties) { Nap::set("time", properties); }

    void set(std::string_view /*key*/, const Properties& properties) override {
        time_ = properties.get<std::chrono::milliseconds>("time");
    }

    Fence process(graph::Work& /*work*/) override {
        std::this_thread::sleep_for(time_);
        return {};
    }

private:
    std::chrono::milliseconds time_{};
};

graph::StageType napType() {
    return {.name = "nap",
            .summary = "Sleeps on each frame",
            .example = "pattern ! nap ! discard",
            .properties = {{"time", value::duration(), "100ms", "How long", FileUse::None,
                            Mutability::BetweenFrames}},
            .make = graph::makeStage<Nap>};
}

}  // namespace

FRAMELANE_MODULE(napType());
