// SPDX-License-Identifier: MIT
// `rate`: which frames it drops and repeats, and when.
#include "tests/unit/core/fixtures.h"

namespace framelane::test {
namespace {

const std::string kCountingPattern = "pattern kind=counter format=gray8 width=8 height=2";

TEST(Rate, EachOutputFrameIsTheNearestInputAndTheDurationIsKept) {
    for (const auto& [from, to] : {std::pair(60, 25), {30, 60}, {24, 60}, {50, 10}, {25, 25}}) {
        std::vector<Frame> frames;
        Pipeline pipeline = Pipeline::parse(kCountingPattern + " fps=" + std::to_string(from) + " frames=" +
                                            std::to_string(from) + " ! rate fps=" + std::to_string(to));
        const Report report = pipeline.then(inspect([&](const Frame& frame) { frames.push_back(frame); }, to))
                                  .run({.copies = Copies::Forbid});
        ASSERT_EQ(frames.size(), size_t(to)) << from << " to " << to;
        for (int slot = 0; slot < to; ++slot) {
            const Metadata& metadata = frames[slot].metadata();
            EXPECT_EQ(metadata.sequence, uint64_t(slot));
            EXPECT_EQ(metadata.timestampNs, slot * int64_t{1'000'000'000} / to);
            EXPECT_EQ(frames[slot].format().rate, (Fraction{uint32_t(to), 1}));
            // It is shown while it is the nearest frame, or for as long as it lasts.
            const double late = double(slot) * from / to - valueOf(frames[slot]);
            EXPECT_TRUE(late > -0.501 && late < (to > from ? 1 : 0.501))
                << from << " to " << to << " at " << slot;
        }
        EXPECT_EQ(report.frames - report.dropped + report.repeated, uint64_t(to));
    }
}

TEST(Rate, ARepeatIsTheSameMemory) {
    std::vector<const uint8_t*> pixels;
    Pipeline::parse(kCountingPattern + " fps=10 frames=1 ! rate fps=30")
        .then([&](const Frame& frame) { pixels.push_back(frame.read().plane(0).data); })
        .run();
    EXPECT_EQ(pixels, std::vector(3, pixels.at(0)));
}

TEST(Rate, AGapIsFilledOrLeft) {
    std::vector<int> filled;
    const Report report =
        Pipeline(framesAtMs({0, 100, 400}, 100)).then("rate fps=10").then(record(filled)).run();
    EXPECT_EQ(filled, (std::vector{0, 1, 1, 1, 2}));
    EXPECT_EQ(report.repeated, 2U);

    std::vector<uint64_t> numbers;
    const Report skipped =
        Pipeline(framesAtMs({0, 100, 400}, 100))
            .then("rate fps=10 gap=skip")
            .then([&](const Frame& frame) { numbers.push_back(frame.metadata().sequence); })
            .run();
    EXPECT_EQ(numbers, (std::vector<uint64_t>{0, 1, 4}));
    EXPECT_EQ(stageOf(skipped, "rate").lostUs, 200'000U);
}

TEST(Rate, TimeThatJumpsBackIsADiscontinuityAndNoLoss) {
    std::vector<bool> breaks;
    Pipeline(framesAtMs({5000, 5100, 0, 100}, 100))
        .then("rate fps=10")
        .then([&](const Frame& frame) { breaks.push_back(frame.metadata().discontinuity); })
        .run();
    EXPECT_EQ(breaks, (std::vector{false, false, true, false}));
}

TEST(Rate, ALiveStreamGoesOnWhileItsInputStalls) {
    Input input(true);
    Output output;
    Pipeline pipeline(input.stage());
    pipeline.then("rate fps=200 ! queue policy=queue").then(output.stage()).start();
    input.push(filledFrame(7));
    for (int count = 0; count < 5; ++count)
        EXPECT_EQ(valueOf(output.pull()), 7);
}

TEST(Rate, OnlyDroppingLeavesFramesFreeToBeEditedInPlace) {
    const Report report = Pipeline::parse(kCountingPattern + " frames=30 ! rate fps=10 gap=skip")
                              .then(edit([](Frame& frame) { fill(frame, 1); }))
                              .run({.copies = Copies::Forbid});
    EXPECT_EQ(report.stages.back().frames, 10U);
}

TEST(Rate, TimestampsAtTheEndsOfTheirRangeGiveEachFrameOnce) {
    for (const int64_t timestampNs : {INT64_MIN, INT64_MAX}) {
        for (const char* stage : {"rate fps=10", "compose fps=10"}) {
            std::vector<int> values;
            Pipeline(scripted({.step = [](uint64_t) { return kSmall; },
                               .describe = [=](Metadata& metadata) { metadata.timestampNs = timestampNs; }})
                         .set("frames", "1"))
                .then(stage)
                .then(record(values))
                .run();
            EXPECT_EQ(values, std::vector{0}) << stage << " at " << timestampNs;
        }
    }
}

TEST(Rate, AnEarlierStageThatCannotOpenFailsTheRunWithItsOwnError) {
    struct Unopenable : graph::Filter {
        void open(StageContext&) override { throw Error(ErrorCode::BadInput, "no device"); }
        Fence process(graph::Work&) override { return {}; }
    };
    Pipeline pipeline(counting(1));
    pipeline.then(graph::customStage(
        {.name = "first", .make = [](const Properties&) { return std::make_unique<Unopenable>(); }}));
    EXPECT_TRUE(fails([&] { pipeline.then("rate fps=3 ! compose ! discard").run(); }, ErrorCode::BadInput,
                      {"first: no device"}));
}

}  // namespace
}  // namespace framelane::test
