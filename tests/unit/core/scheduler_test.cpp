// SPDX-License-Identifier: MIT
// Queues, pools, fences and failures in a running graph.
#include "frame/run_state.h"
#include "tests/unit/core/fixtures.h"

namespace framelane::test {
namespace {

using graph::Flow;

/// Stands still in its first frame until `gate` reaches 1.
StageSpec stalled(Counter& entered, Counter& gate, std::vector<int>& values) {
    return inspect([&](const Frame& frame) {
        entered.add();
        EXPECT_TRUE(gate.reaches(1));
        values.push_back(valueOf(frame));
    });
}

TEST(Scheduler, ASourceThatIsNotLiveLosesNothing) {
    std::vector<int> left;
    std::vector<int> right;
    Pipeline pipeline(counting(1000));
    pipeline.then("tee name=t").then(record(left)).branch("t").then("queue hold=1").then(record(right));
    const Report report = pipeline.run();
    EXPECT_EQ(left, upTo(1000));
    EXPECT_EQ(right, upTo(1000));
    EXPECT_EQ(report.frames, 1000U);
    EXPECT_EQ(report.dropped + report.copiedBytes, 0U);
}

TEST(Scheduler, StagesOverlap) {
    Counter firstSaw;
    Pipeline pipeline(counting(2));
    pipeline.then([&](const Frame&) { firstSaw.add(); }).then([&](const Frame&) {
        EXPECT_TRUE(firstSaw.reaches(2));
    });
    pipeline.run();
}

TEST(Scheduler, BranchesSeeTheSameMemory) {
    std::array<std::vector<const uint8_t*>, 2> seen;
    const auto addresses = [&](int branch) {
        return inspect(
            [&, branch](const Frame& frame) { seen[branch].push_back(frame.read().plane(0).data); });
    };
    Pipeline(counting(20)).then("tee name=t").then(addresses(0)).branch("t").then(addresses(1)).run();
    EXPECT_EQ(seen[0].size(), 20U);
    EXPECT_EQ(seen[0], seen[1]);
}

TEST(Scheduler, AStalledBranchCostsALiveSourcesOtherBranchNothing) {
    Counter healthySaw;
    Counter entered;
    Counter gate;
    std::vector<int> healthy;
    std::vector<int> slow;
    Pipeline pipeline(scripted({true, [&](uint64_t sequence) -> std::optional<VideoFormat> {
                                    EXPECT_TRUE(healthySaw.reaches(sequence));
                                    EXPECT_TRUE(entered.reaches(std::min<uint64_t>(sequence, 1)));
                                    if (sequence < 100)
                                        return kSmall;
                                    gate.add();
                                    return std::nullopt;
                                }}));
    pipeline.then("tee name=t ! queue hold=3").then(stalled(entered, gate, slow).set("name", "slow"));
    pipeline.branch("t").then(record(healthy)).then([&](const Frame&) { healthySaw.add(); });
    const Report report = pipeline.run();
    EXPECT_EQ(healthy, upTo(100));
    EXPECT_EQ(slow, upTo(4));
    EXPECT_EQ(linkTo(report, "slow").dropped, 96U);
    EXPECT_EQ(report.dropped, 96U);
}

TEST(Scheduler, LatestNeverMakesTheSourceWaitAndEndsOnTheNewestFrame) {
    Counter entered;
    Counter gate;
    std::vector<int> values;
    Pipeline pipeline(scripted({false, [&](uint64_t sequence) -> std::optional<VideoFormat> {
                                    EXPECT_TRUE(entered.reaches(std::min<uint64_t>(sequence, 1)));
                                    if (sequence < 50)
                                        return kSmall;
                                    gate.add();
                                    return std::nullopt;
                                }}));
    const Report report = pipeline.then("queue policy=latest").then(stalled(entered, gate, values)).run();
    EXPECT_EQ(values, (std::vector{0, 49}));
    EXPECT_EQ(report.dropped, 48U);
}

TEST(Scheduler, EveryFrameOfALiveSourceIsDeliveredOrCounted) {
    std::vector<int> values;
    const Report report =
        Pipeline(counting(5000, true)).then(inspect([](const Frame&) {})).then(record(values)).run();
    EXPECT_EQ(values.size() + report.dropped, 5000U);
    EXPECT_EQ(std::ranges::count(values, -1), 0);
}

TEST(Scheduler, HistoryIsNewestFirstAndStartsWithTheFirstFrame) {
    std::vector<std::vector<int>> seen;
    Pipeline(counting(4))
        .then(filterWith(
            {.flow = Flow::Produce, .history = 2},
            [&](graph::Work& work) {
                seen.push_back({valueOf(work.input), valueOf(work.history[0]), valueOf(work.history[1])});
                return Fence();
            }))
        .run();
    EXPECT_EQ(seen, (std::vector<std::vector<int>>{{0, 0, 0}, {1, 0, 0}, {2, 1, 0}, {3, 2, 1}}));
}

TEST(Scheduler, NoInputIsReusedBeforeTheDeviceHasReadIt) {
    constexpr int kFrames = 60;
    constexpr int kPending = 3;
    const auto device = std::make_shared<Counter>();
    Counter submitted;
    std::array<std::array<uint8_t*, 3>, kFrames> jobs{};
    std::vector<int> values;
    Pipeline pipeline(counting(kFrames));
    pipeline.then(
        filterWith({.flow = Flow::Produce, .history = 1, .inFlight = kPending - 1}, [&](graph::Work& work) {
            const uint64_t job = submitted.value();
            EXPECT_LT(job - device->value(), uint64_t{kPending});
            jobs[job] = {work.input.buffers()[0]->mapping(), work.history[0].buffers()[0]->mapping(),
                         work.output.buffers()[0]->mapping()};
            submitted.add();
            return Fence(device, job);
        }));
    pipeline.then(record(values)).start();

    // The device runs each job as late as it can.
    for (int job = 0; job < kFrames; ++job) {
        ASSERT_TRUE(submitted.reaches(std::min(job + kPending, kFrames)));
        const auto [input, past, output] = jobs[job];
        EXPECT_EQ(*past, std::max(job - 1, 0));
        std::copy_n(input, kSmall.width * kSmall.height, output);
        device->add();
    }
    pipeline.wait();
    EXPECT_EQ(values, upTo(kFrames));
}

TEST(Scheduler, DeviceStagesChainInPlaceWithoutWaitingOrCopying) {
    const auto device = std::make_shared<Counter>();
    Pipeline pipeline(counting(1));
    pipeline.then(
        filterWith({.flow = Flow::InPlace, .inFlight = 1}, [&](graph::Work&) { return Fence(device, 0); }));
    pipeline.then(filterWith({.flow = Flow::InPlace, .inFlight = 1}, [&](graph::Work& work) {
        EXPECT_EQ(work.input.fence().timeline(), device);
        EXPECT_FALSE(work.input.fence().signalled());
        device->add(2);
        return Fence(device, 1);
    }));
    EXPECT_EQ(pipeline.run({.copies = Copies::Forbid}).stages.back().frames, 1U);
}

TEST(Scheduler, ADevicesFailureEndsTheRunUnderItsStagesName) {
    struct Lost : Fence::Timeline {
        bool wait(uint64_t, std::chrono::nanoseconds) override {
            throw Error(ErrorCode::Failed, "device lost");
        }
    };
    Pipeline pipeline(counting(1000));
    pipeline.then(filterWith({.flow = Flow::Produce, .inFlight = 2},
                             [](graph::Work&) { return Fence(std::make_shared<Lost>(), 0); }));
    EXPECT_TRUE(fails([&] { pipeline.then("discard").run(); }, ErrorCode::Failed, {"custom: device lost"}));
}

TEST(Scheduler, AModeChangeStartsNewPoolsWhileAnOldFrameStaysReadable) {
    const VideoFormat larger{PixelFormat::Nv12, 96, 32};
    std::vector<Event> events;
    std::vector<int> widths;
    Frame old;
    Pipeline pipeline(scripted({false, [&](uint64_t sequence) { return sequence < 5 ? kSmall : larger; }})
                          .set("frames", "40"));
    pipeline.then(
        transform([](const Frame& input, Frame& output) { fill(output, uint8_t(valueOf(input) + 1)); }));
    pipeline.then(inspect(
        [&](const Frame& frame) {
            EXPECT_EQ(uint64_t(valueOf(frame)), frame.metadata().sequence + 1);
            widths.push_back(frame.format().width);
            if (frame.metadata().sequence == 4)
                old = frame;
        },
        1));
    const Report report = pipeline.run({.onEvent = [&](const Event& event) { events.push_back(event); }});
    EXPECT_EQ(std::ranges::count(widths, 48), 5);
    EXPECT_EQ(std::ranges::count(widths, 96), 35);
    EXPECT_EQ(valueOf(old), 5);
    EXPECT_EQ(report.links.back().format, larger);
    ASSERT_EQ(events.size(), 1U);
    EXPECT_EQ(events[0].kind, EventKind::FormatChanged);
}

TEST(Scheduler, FramesBeforeASourcesFailureAreDelivered) {
    std::vector<int> values;
    Pipeline pipeline(scripted({false, [](uint64_t sequence) {
                                    return sequence < 30
                                               ? kSmall
                                               : throw Error(ErrorCode::BadInput, "cut short", "mend it");
                                }}));
    pipeline.then("queue hold=64").then(record(values));
    EXPECT_TRUE(fails([&] { pipeline.run(); }, ErrorCode::BadInput, {"source: cut short\n  mend it"}));
    EXPECT_EQ(values, upTo(30));
    EXPECT_EQ(pipeline.report().error, "source: cut short; mend it");
}

TEST(Scheduler, WhatAFunctionThrowsStopsAnEndlessSource) {
    std::vector<int> values;
    Pipeline pipeline(scripted({false, [](uint64_t) { return kSmall; }}));
    pipeline.then([](const Frame& frame) {
        if (frame.metadata().sequence == 7)
            throw std::out_of_range("mine");
    });
    EXPECT_TRUE(fails([&] { pipeline.then(record(values)).run(); }, ErrorCode::Failed, {"inspect: mine"}));
    EXPECT_EQ(values, upTo(7));
}

TEST(Scheduler, StopDeliversTheFramesOnTheirWay) {
    Counter entered;
    Counter gate;
    std::vector<int> values;
    Pipeline pipeline(counting(1'000'000));
    pipeline.then("queue hold=8").then(stalled(entered, gate, values)).start();
    ASSERT_TRUE(eventually([&] { return pipeline.report().frames >= 10; }));
    pipeline.stop();
    gate.add();
    EXPECT_EQ(pipeline.wait().frames, 10U);
    EXPECT_EQ(values, upTo(10));
}

TEST(Scheduler, CancelCountsTheFramesThatItAbandons) {
    Counter entered;
    Counter gate;
    std::vector<int> values;
    Pipeline pipeline(counting(1'000'000));
    pipeline.then("queue hold=8").then(stalled(entered, gate, values)).start();
    ASSERT_TRUE(eventually([&] { return pipeline.report().frames >= 10; }));
    pipeline.cancel();
    gate.add();
    EXPECT_EQ(pipeline.wait().dropped, 9U);
    EXPECT_EQ(values, upTo(1));
}

TEST(Scheduler, ARunThatIsCutShortSaysSoBeforeItsSourceEnds) {
    for (const auto end : {&framelane::RunState::cancel, &framelane::RunState::fail}) {
        framelane::RunState run;
        bool saidSo = false;
        const std::stop_callback onStop(run.stop.token(), [&] { saidSo = run.willRestart(); });
        (run.*end)();
        EXPECT_TRUE(saidSo);
    }
}

TEST(Scheduler, DestroyingABlockedPipelineEndsEveryWait) {
    Output output(1);
    {
        Pipeline pipeline(counting(1'000'000));
        pipeline.then(transform([](const Frame&, Frame& out) { fill(out, 3); })).then(output.stage()).start();
        ASSERT_TRUE(eventually([&] { return pipeline.report().frames >= 8; }));
    }
    EXPECT_EQ(valueOf(output.pull()), 3);
    EXPECT_FALSE(output.pull());
}

TEST(Scheduler, ManyRunsLeaveNoFdOrMappingBehind) {
    const int fds = countFds();
    const int mappings = countMappings("memfd:framelane");
    for (int round = 0; round < 200; ++round) {
        Pipeline pipeline(counting(round % 2 ? 3 : 1'000'000));
        pipeline.then(transform([](const Frame&, Frame&) {}))
            .then("tee name=t ! discard t. ! discard")
            .start();
        if (round % 2)
            pipeline.wait();
    }
    EXPECT_EQ(countFds(), fds);
    EXPECT_EQ(countMappings("memfd:framelane"), mappings);
}

TEST(Planner, APoolGivesEveryUserItsPitchAndSparePage) {
    const auto check = [](graph::Work& work) {
        EXPECT_EQ(work.input.layout().planes[0].stride, 768U);
        EXPECT_GE(work.input.buffers()[0]->size(), work.input.layout().extent() + 4096);
        return Fence();
    };
    Pipeline pipeline(counting(1));
    pipeline.then(filterWith({.inputRequirements = {.pitchAlignment = 96}}, check))
        .then("tee name=t ! discard")
        .branch("t");
    pipeline.then(filterWith({.inputRequirements = {.pitchAlignment = 256, .spareBytes = 4096}}, check));
    EXPECT_EQ(pipeline.run().stages.back().frames, 1U);
}

// The threads of a decoder do so, since they end only with their stage.
TEST(Scheduler, AStageThatAsksThoseBehindItAfterTheyHaveGoneGetsAnError) {
    class Late : public graph::Source {
    public:
        explicit Late(bool& refused) : refused_(refused) {}
        ~Late() override {
            if (context_)
                refused_ = fails([&] { context_->downstreamRequirements(kSmall); }, ErrorCode::Failed,
                                 {"the run has ended"});
        }
        bool live() const override { return false; }
        void open(graph::SourceContext& context) override { context_ = &context; }
        Frame next() override { return {}; }

    private:
        bool& refused_;
        graph::SourceContext* context_ = nullptr;
    };
    bool refused = false;
    Pipeline(graph::customStage({.name = "source",
                                 .role = graph::Role::Source,
                                 .make = [&](const Properties&) { return std::make_unique<Late>(refused); }}))
        .then("discard")
        .run();
    EXPECT_TRUE(refused);
}

}  // namespace
}  // namespace framelane::test
