// SPDX-License-Identifier: MIT
// Stages with several inputs: which frames are paired, and what becomes of the rest.
#include "tests/unit/core/fixtures.h"

namespace framelane::test {
namespace {

using Sets = std::vector<std::vector<int>>;

StageSpec recordSets(Sets& sets) {
    return inspectInputs([&sets](std::span<const Frame> inputs) {
               sets.emplace_back();
               for (const Frame& input : inputs)
                   sets.back().push_back(valueOf(input));
           })
        .set("name", "j");
}

std::vector<uint64_t> dropsInto(const Report& report, const std::string& stage) {
    std::vector<uint64_t> drops;
    for (const LinkReport& link : report.links)
        if (link.to == stage)
            drops.push_back(link.dropped);
    return drops;
}

TEST(Join, PairsEachFrameWithTheNearestAndCountsThoseLeftOver) {
    Sets sets;
    Pipeline pipeline(framesAtMs({0, 40, 80, 120, 160}, 40));
    pipeline.then(recordSets(sets)).add(framesAtMs({3, 30, 44, 135, 158}, 40)).join("j");
    const Report report = pipeline.run();
    EXPECT_EQ(sets, (Sets{{0, 0}, {1, 2}, {3, 3}, {4, 4}}));
    EXPECT_THAT(dropsInto(report, "j"), testing::ElementsAre(1, 1));
}

TEST(Join, FramesWithoutTimestampsArePairedInOrder) {
    Sets sets;
    Pipeline pipeline(counting(4));
    EXPECT_EQ(pipeline.then(recordSets(sets)).add(counting(4)).join("j").run().dropped, 0U);
    EXPECT_EQ(sets, (Sets{{0, 0}, {1, 1}, {2, 2}, {3, 3}}));
}

TEST(Join, AnInputThatIsNeverPairedIsWarnedOf) {
    for (const int64_t startMs : {0, 9000}) {
        EventLog log;
        Pipeline pipeline(framesAtMs({0, 40}, 40));
        pipeline.then("compose name=c ! discard").add(framesAtMs({startMs}, 40)).join("c").run(log.options());
        const std::vector<std::string> warnings = log.of(EventKind::Warning);
        if (startMs == 0)
            EXPECT_THAT(warnings, testing::IsEmpty());
        else
            EXPECT_THAT(warnings, testing::ElementsAre(testing::ContainsRegex("source-2 .* 9.000 s apart")));
    }
}

TEST(Join, ToleranceNarrowsWhatIsPaired) {
    Sets sets;
    Pipeline pipeline(framesAtMs({0, 40, 80}, 40));
    pipeline.then(recordSets(sets).set("tolerance", "5ms")).add(framesAtMs({5, 46, 75}, 40)).join("j").run();
    EXPECT_EQ(sets, (Sets{{0, 0}, {2, 2}}));
}

TEST(Join, ASlowerInputsFramesArePairedAgain) {
    Sets sets;
    Pipeline pipeline(framesAtMs({0, 20, 40, 60, 80}, 20));
    const Report report = pipeline.then(recordSets(sets)).add(framesAtMs({0, 40, 80}, 40)).join("j").run();
    EXPECT_EQ(sets, (Sets{{0, 0}, {1, 0}, {2, 1}, {3, 1}, {4, 2}}));
    EXPECT_EQ(report.dropped, 0U);
}

TEST(Join, InputsAreNumberedInTheOrderWrittenWhereverTheStageStands) {
    std::vector<int> widths;
    Pipeline pipeline = Pipeline::parse("pattern format=gray8 width=8 height=2 frames=1 ! j.");
    pipeline.add("pattern format=gray8 width=16 height=2 frames=1")
        .then(inspectInputs([&](std::span<const Frame> inputs) {
                  for (const Frame& input : inputs)
                      widths.push_back(input.format().width);
              }).set("name", "j"))
        .add("pattern format=gray8 width=24 height=2 frames=1 ! j.")
        .run();
    EXPECT_EQ(widths, (std::vector{8, 16, 24}));
}

TEST(Join, CombineComputesFromEveryInputWithoutACopy) {
    std::vector<int> values;
    Pipeline pipeline(framesAtMs({0, 10, 20}, 10));
    pipeline.then(combine([](std::span<const Frame> inputs, Frame& output) {
                      fill(output, uint8_t(10 * valueOf(inputs[0]) + valueOf(inputs[1])));
                  }).set("name", "j"));
    pipeline.then(record(values))
        .add(framesAtMs({-10, 0, 10, 20}, 10))
        .join("j")
        .run({.copies = Copies::Forbid});
    EXPECT_EQ(values, (std::vector{1, 12, 23}));
}

TEST(Join, EndsOnceNoMorePairsArePossibleAndStopsAnEndlessSource) {
    for (const bool endlessFirst : {true, false}) {
        Sets sets;
        const std::string pattern = "pattern kind=counter format=gray8 width=8 height=2";
        Pipeline pipeline = Pipeline::parse(pattern + (endlessFirst ? "" : " frames=3"));
        pipeline.then(recordSets(sets)).add(pattern + (endlessFirst ? " frames=3" : "")).join("j");
        const Report report = pipeline.run();
        EXPECT_EQ(sets, (Sets{{0, 0}, {1, 1}, {2, 2}}));
        EXPECT_EQ(report.frames, 6 + report.dropped);
    }
}

TEST(Join, BranchesOfOneTeeMeetAgainAtDifferentRates) {
    for (const char* slow : {"t. ! j.  t. ! rate fps=1 ! j.", "t. ! rate fps=1 ! j.  t. ! j."}) {
        Sets sets;
        Pipeline pipeline =
            Pipeline::parse("pattern kind=counter format=gray8 width=8 height=2 frames=61 ! tee name=t");
        pipeline.then(slow).add(recordSets(sets)).run();
        for (const std::vector<int>& both : Sets{{0, 0}, {30, 30}, {60, 60}})
            EXPECT_THAT(sets, testing::Contains(both)) << slow;
    }
}

TEST(Join, LatestStartsInputsThatAreNotLiveTogether) {
    Sets sets;
    Pipeline pipeline(framesAtMs({0, 40, 80}, 40));
    pipeline.then(recordSets(sets).set("match", "latest"))
        .add(framesAtMs({9000, 9040, 9080}, 40))
        .join("j")
        .run();
    EXPECT_EQ(sets, (Sets{{0, 0}, {1, 1}, {2, 2}}));
}

TEST(Join, LatestTakesTheNewestThatEachLiveInputHas) {
    Input lead(true);
    Input other(true);
    Output output;
    Pipeline pipeline(lead.stage());
    pipeline.then(
        combine([](std::span<const Frame> inputs, Frame& out) { fill(out, uint8_t(valueOf(inputs[1]))); })
            .set("name", "j")
            .set("match", "latest"));
    pipeline.then(output.stage()).add(other.stage().set("name", "other")).join("j").start();
    for (const uint8_t value : {1, 2, 3})
        other.push(filledFrame(value));
    // The source takes a frame only once it has sent the one before.
    other.push(filledFrame(3));
    for (int round = 0; round < 2; ++round) {
        lead.push(filledFrame(0));
        EXPECT_EQ(valueOf(output.pull()), 3);
    }
}

TEST(Join, ClocksThatCannotBeComparedAreRefusedForTimestamps) {
    const auto onClock = [](Clock clock, uint64_t id) {
        return scripted({.step = [](uint64_t) { return kSmall; },
                         .describe =
                             [=](Metadata& metadata) {
                                 metadata.clock = clock;
                                 metadata.clockId = id;
                             }})
            .set("frames", "3");
    };
    const auto run = [](const StageSpec& first, const StageSpec& second) {
        Sets sets;
        Pipeline(first).then(recordSets(sets)).add(second).join("j").run();
    };
    EXPECT_TRUE(fails([&] { run(onClock(Clock::Monotonic, 1), onClock(Clock::Monotonic, 3)); },
                      ErrorCode::BadInput,
                      {"j: the timestamps of source and source-2", "different hosts", "match=latest"}));
    EXPECT_TRUE(fails([&] { run(onClock(Clock::Monotonic, 1), onClock(Clock::Stream, 0)); },
                      ErrorCode::BadInput, {"different kinds of clock"}));
    EXPECT_TRUE(fails(
        [] { Pipeline::parse("pattern live=true ! compose name=c match=timestamp  pattern ! c.").explain(); },
        ErrorCode::BadInput, {"c: the timestamps", "only one of them is live"}));
}

TEST(Join, AnInputThatIsNotJoinedIsRefusedAtPlanning) {
    struct Pair : graph::Filter {
        Fence process(graph::Work&) override { return {}; }
    };
    Pipeline pipeline(counting(1));
    pipeline.then(graph::customStage({.name = "pair",
                                      .make = [](const Properties&) { return std::make_unique<Pair>(); },
                                      .inputs = {2, 2}}));
    EXPECT_TRUE(fails([&] { pipeline.explain(); }, ErrorCode::BadInput,
                      {"pair: its input 1 is not joined", "! pair."}));
}

TEST(Join, AnAddedChainThatNothingFeedsIsRefusedAtPlanning) {
    Pipeline pipeline = Pipeline::parse("pattern frames=1 ! discard");
    EXPECT_TRUE(fails([&] { pipeline.add("convert ! discard").run(); }, ErrorCode::BadInput,
                      {"convert: it has no input", "start with a source"}));
}

TEST(Links, OneOfTheWrongKindIsRefusedAndADataStreamPasses) {
    const auto run = [](const char* rest) {
        Input input;
        Output output;
        Pipeline pipeline(input.stage());
        pipeline.then(rest).then(output.stage()).start();
        Frame frame = Frame::withoutPixels();
        frame.attach("boxes", std::array<uint8_t, 2>{'[', ']'});
        input.push(std::move(frame));
        input.close();
        const Frame result = output.pull();
        pipeline.wait();
        EXPECT_THAT(result.attachmentKeys(), testing::ElementsAre("boxes"));
    };
    run("rate fps=30");
    EXPECT_TRUE(fails([&] { run("compose"); }, ErrorCode::BadInput,
                      {"compose: it takes raw video or coded video, and input gives data"}));
}

TEST(Sources, EveryOneTagsItsOutput) {
    Colour colour;
    Pipeline(counting(1).set("transfer", "hlg").set("primaries", "bt2020").set("range", "limited"))
        .then([&](const Frame& frame) { colour = frame.format().colour; })
        .run();
    EXPECT_EQ(colour,
              (Colour{.range = Range::Limited, .transfer = Transfer::Hlg, .primaries = Primaries::Bt2020}));
}

}  // namespace
}  // namespace framelane::test
