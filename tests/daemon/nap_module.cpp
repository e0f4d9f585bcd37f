// SPDX-License-Identifier: MIT
// A module for the tests. `nap` sleeps on each frame, and so is as slow as a test wants at no cost in CPU
// time. `dial` stands for a camera with no signal: only it knows which values its control takes.
#include <framelane/plugin.h>

#include <condition_variable>
#include <mutex>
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

class Dial : public graph::Source {
public:
    explicit Dial(const Properties& /*properties*/) {}

    bool live() const override { return true; }
    void open(graph::SourceContext& context) override { context_ = &context; }

    void set(std::string_view key, const Properties& properties) override {
        if (properties.get<int>(key) > 10)
            throw properties.wrong(key, "a level up to 10");
    }

    Frame next() override {
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any().wait(lock, context_->stopToken(), [] { return false; });
        return {};
    }

private:
    StageContext* context_ = nullptr;
};

graph::StageType dialType() {
    return {
        .name = "dial",
        .role = graph::Role::Source,
        .summary = "Gives no frames",
        .example = "dial ! discard",
        .properties = {{"level", value::integer(0), "0", "Any", FileUse::None, Mutability::BetweenFrames}},
        .make = graph::makeStage<Dial>};
}

graph::StageType napType() {
    return {.name = "nap",
            .summary = "Sleeps on each frame",
            .example = "pattern ! nap ! discard",
            .properties = {{"time", value::duration(), "100ms", "How long", FileUse::None,
                            Mutability::BetweenFrames}},
            .make = graph::makeStage<Nap>};
}

}  // namespace

FRAMELANE_MODULE(dialType(), napType());
