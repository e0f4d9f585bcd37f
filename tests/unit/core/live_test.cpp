// SPDX-License-Identifier: MIT
// Live pipelines: fresh frames, recordings, branches that fail alone, and what the report says of time.
#include <sys/mman.h>
#include <unistd.h>

#include <nlohmann/json.hpp>
#include <set>
#include <thread>

#include "base/system.h"
#include "tests/unit/core/fixtures.h"

namespace framelane::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

VideoFormat smallAt(uint32_t fps) {
    VideoFormat format = kSmall;
    format.rate = {fps, 1};
    return format;
}

/// A live source that sends frame 0, waits until `entered` says that a stage is standing still in it, sends
/// the rest a frame period apart, and then opens `gate`.
StageSpec burstBehind(Counter& entered, Counter& gate, uint64_t frames, const VideoFormat& format,
                      const std::function<void(Metadata&)>& describe = {}) {
    return scripted({true,
                     [&, frames, format](uint64_t sequence) -> std::optional<VideoFormat> {
                         EXPECT_TRUE(entered.reaches(std::min<uint64_t>(sequence, 1)));
                         std::this_thread::sleep_for(std::chrono::microseconds(1'000'000 / format.rate.num));
                         if (sequence < frames)
                             return format;
                         gate.add();
                         return std::nullopt;
                     },
                     describe});
}

StageSpec standingStill(Counter& entered, Counter& gate, std::vector<int>& numbers) {
    return inspect([&](const Frame& frame) {
               entered.add();
               EXPECT_TRUE(gate.reaches(1));
               numbers.push_back(int(frame.metadata().sequence));
           })
        .set("name", "slow");
}

TEST(Live, ASlowConsumerGoesOnWithTheNewestFrameAndIsChargedTheDrops) {
    Counter entered;
    Counter gate;
    Counter never;
    std::vector<int> numbers;
    Pipeline pipeline(burstBehind(entered, never, 12, smallAt(200)));
    pipeline.then("convert format=rgb").then(standingStill(entered, gate, numbers)).start();
    const auto accountedFor = [&] {
        const Report report = pipeline.report();
        return stageOf(report, "convert").frames + linkTo(report, "convert").dropped == 12 &&
               linkTo(report, "slow").dropped + 3 == stageOf(report, "convert").frames;
    };
    ASSERT_TRUE(eventually(accountedFor));
    gate.add();
    EXPECT_GT(linkTo(pipeline.wait(), "slow").dropped, 0U);
    EXPECT_THAT(numbers, ElementsAre(0, 11));
}

TEST(Live, AProgramThatPullsSlowlyGetsTheNewestFrame) {
    for (const int hold : {1, 8}) {
        Input input(true);
        Output output(hold);
        Pipeline pipeline(input.stage());
        pipeline.then(output.stage()).start();
        Frame inHand;
        for (uint8_t number = 0; number < 5; ++number) {
            std::this_thread::sleep_for(std::chrono::milliseconds(2));
            input.push(filledFrame(number, smallAt(1000)));
            ASSERT_TRUE(eventually([&] { return stageOf(pipeline.report(), "output").frames > number; }));
            if (number == 0)
                inHand = output.pull();
        }
        inHand = {};
        EXPECT_EQ(valueOf(output.pull()), 4);
        EXPECT_EQ(pipeline.report().dropped, 3U);
    }
}

TEST(Live, ABranchThatCannotTakeANewFormatEndsAlone) {
    Counter small;
    Counter large;
    EventLog log;
    Pipeline pipeline(scripted({true, [&](uint64_t sequence) -> std::optional<VideoFormat> {
                                    EXPECT_TRUE(large.reaches(std::min<uint64_t>(sequence, 1)));
                                    if (sequence < 2)
                                        return sequence == 0 ? kSmall : VideoFormat{PixelFormat::Gray8, 8, 6};
                                    EXPECT_TRUE(
                                        eventually([&] { return !log.of(EventKind::BranchFailed).empty(); }));
                                    return std::nullopt;
                                }}));
    pipeline.then("tee name=t ! convert crop=16,0,32,6 ! discard  t. ! queue");
    pipeline.then([&](const Frame& frame) { (frame.format().width == 8 ? small : large).add(); });
    EXPECT_TRUE(fails([&] { pipeline.run(log.options()); }, ErrorCode::BadInput, {"convert: "}));
    EXPECT_EQ(small.value(), 1U);
}

TEST(Live, ARecordingBranchRidesOutAHiccupOfAQuarterSecond) {
    const TempDir folder;
    for (const std::string& recorder :
         {"checksum path=" + folder / "sums", std::string("queue policy=queue ! discard")}) {
        Counter entered;
        Counter gate;
        std::vector<int> numbers;
        Pipeline pipeline(burstBehind(entered, gate, 16, smallAt(60)));
        const Report report = pipeline.then(standingStill(entered, gate, numbers)).then(recorder).run();
        EXPECT_EQ(numbers, upTo(16)) << recorder;
        EXPECT_EQ(linkTo(report, "slow").dropped, 0U);
    }
}

TEST(Live, AfterADropCodedFramesResumeAtAKeyFrame) {
    for (const char* queue : {"queue hold=3", "queue hold=3 policy=latest", "tee"}) {
        Counter entered;
        Counter gate;
        std::vector<int> numbers;
        Pipeline pipeline(burstBehind(entered, gate, 11, smallAt(1000), [](Metadata& metadata) {
            metadata.keyFrame = metadata.sequence % 9 == 0;
        }));
        const Report report = pipeline.then(queue).then(standingStill(entered, gate, numbers)).run();
        for (size_t index = 1; index < numbers.size(); ++index)
            EXPECT_TRUE(numbers[index] == numbers[index - 1] + 1 || numbers[index] == 9) << queue;
        EXPECT_GT(numbers.size(), 2U) << queue;
        EXPECT_EQ(numbers.size() + report.dropped, 11U) << queue;
    }
}

TEST(Live, AQueueThatHasRoomAgainStillWaitsForAKeyFrame) {
    Counter entered;
    Counter gate;
    std::vector<int> numbers;
    // Frame 1 fills the queue, frame 2 is dropped, and the queue is empty again for frames 3 and 4.
    Pipeline pipeline(scripted({true,
                                [&](uint64_t sequence) {
                                    gate.add(sequence == 3 ? 1 : 0);
                                    EXPECT_TRUE(
                                        entered.reaches(sequence >= 3 ? 2 : std::min<uint64_t>(sequence, 1)));
                                    return kSmall;
                                },
                                [](Metadata& metadata) { metadata.keyFrame = metadata.sequence % 4 == 0; }})
                          .set("frames", "5"));
    pipeline.then("queue hold=1").then(standingStill(entered, gate, numbers)).run();
    EXPECT_THAT(numbers, ElementsAre(0, 1, 4));
}

TEST(Live, AFailedBranchEndsAloneAndFailsTheRunAtItsEnd) {
    Counter healthy;
    EventLog log;
    Pipeline pipeline = Pipeline::parse(
        "pattern live=true fps=200 format=gray8 width=64 height=64 ! tee name=t "
        "! convert format=rgb ! write path=/dev/full  t. ! queue");
    pipeline.then([&](const Frame&) { healthy.add(); }).start(log.options());
    ASSERT_TRUE(eventually([&] { return !log.of(EventKind::BranchFailed).empty(); }));
    EXPECT_TRUE(healthy.reaches(healthy.value() + 10));
    EXPECT_THAT(stageOf(pipeline.report(), "write").error, HasSubstr("No space left"));
    pipeline.stop();
    EXPECT_TRUE(fails([&] { pipeline.wait(); }, ErrorCode::Failed, {"write: ", "No space left"}));
    EXPECT_THAT(log.of(EventKind::BranchFailed), ElementsAre(HasSubstr("the others go on")));
}

TEST(Live, TheRunEndsWithItsLastBranch) {
    Pipeline pipeline = Pipeline::parse(
        "pattern live=true fps=200 width=64 height=64 ! tee name=t ! write path=/dev/full  t. ! queue");
    pipeline.then([](const Frame&) { throw std::runtime_error("mine"); });
    EventLog log;
    EXPECT_THROW(pipeline.run(log.options({.retryBranches = true})), Error);
}

TEST(Live, AFailedBranchIsTriedAgainIfThatWasAskedFor) {
    Counter calls;
    EventLog log;
    Pipeline pipeline =
        Pipeline::parse("pattern live=true fps=100 width=8 height=8 ! tee name=t ! discard  t. ! queue");
    pipeline.then([&](const Frame&) {
        calls.add();
        if (calls.value() == 2)
            throw std::runtime_error("once");
    });
    pipeline.start(log.options({.retryBranches = true}));
    EXPECT_TRUE(calls.reaches(4));
    pipeline.stop();
    EXPECT_EQ(stageOf(pipeline.wait(), "inspect").error, "");
    EXPECT_EQ(log.of(EventKind::BranchRestarted).size(), 1U);
}

TEST(Live, AHoleInCaptureIsReportedAsLostTime) {
    EventLog log;
    Pipeline pipeline(scripted({true, [](uint64_t) { return smallAt(25); },
                                [](Metadata& metadata) {
                                    metadata.timestampNs =
                                        int64_t(metadata.sequence * 40 + (metadata.sequence > 1 ? 4000 : 0)) *
                                        kMillisecond;
                                }})
                          .set("frames", "4"));
    EXPECT_EQ(stageOf(pipeline.then("discard").run(log.options()), "source").lostUs, 4'000'000U);
    EXPECT_THAT(log.of(EventKind::Warning), ElementsAre("source: no frames for 4.0 s"));
}

/// A device that takes this long over each job, one after another.
class SlowDevice : public Fence::Timeline {
public:
    static constexpr int64_t kJobNs = 40 * kMillisecond;

    uint64_t submit() {
        const std::lock_guard lock(mutex_);
        endsNs_.push_back(std::max(monotonicNs(), endsNs_.empty() ? 0 : endsNs_.back()) + kJobNs);
        return endsNs_.size() - 1;
    }
    bool wait(uint64_t point, std::chrono::nanoseconds timeout) override {
        std::unique_lock lock(mutex_);
        const std::chrono::nanoseconds left(endsNs_[point] - monotonicNs());
        lock.unlock();
        std::this_thread::sleep_for(std::min(left, timeout));
        return left <= timeout;
    }

private:
    std::mutex mutex_;
    std::vector<int64_t> endsNs_;
};

TEST(Timing, ASlowKernelBetweenTwoConvertsIsTheBottleneckAndIsChargedItsOwnTime) {
    const auto device = std::make_shared<SlowDevice>();
    Counter done;
    Pipeline pipeline =
        Pipeline::parse("pattern live=true fps=100 width=16 height=16 ! convert name=before format=rgb");
    pipeline.then(filterWith({.flow = graph::Flow::Produce, .inFlight = 2},
                             [&](graph::Work&) { return Fence(device, device->submit()); }));
    pipeline.then("convert name=after format=i420").then([&](const Frame&) { done.add(); }).start();
    // The device is kept busy by the jobs that overlap, whatever else the machine is doing.
    ASSERT_TRUE(eventually([&] { return done.value() >= 3 && pipeline.report().bottleneck == "custom"; }));
    ASSERT_TRUE(done.reaches(8));
    pipeline.stop();
    const Report report = pipeline.wait();
    EXPECT_LT(stageOf(report, "after").p50Us, stageOf(report, "custom").p50Us / 2);
    EXPECT_GE(stageOf(report, "after").ageP50Us, uint64_t(SlowDevice::kJobNs / 1000 * 9 / 10));
    EXPECT_GT(linkTo(report, "custom").dropped, 0U);
}

TEST(Timing, APipelineThatKeepsUpHasNoBottleneck) {
    const Report report =
        Pipeline::parse("pattern live=true fps=20 frames=4 width=8 height=8 ! discard").run();
    EXPECT_EQ(report.bottleneck, "");
    EXPECT_TRUE(nlohmann::json::parse(toJson(report))["bottleneck"].is_null());
}

TEST(Timing, TheTraceHasEveryFrameOfEveryStageAndKeepsNamesAsText) {
    const TempDir folder;
    const std::string name = "a\"b\\<c>";
    Pipeline(counting(5))
        .then(StageSpec("convert").set("format", "rgb").set("name", name))
        .then("discard")
        .run({.tracePath = folder / "t.json"});
    std::map<std::string, std::vector<int>> numbers;
    const auto trace = nlohmann::json::parse(readFile(folder / "t.json"));
    for (const auto& event : trace["traceEvents"])
        if (event["ph"] == "X" && event["dur"] >= 0 && event["ts"] >= 0)
            numbers[event["name"]].push_back(event["args"]["sequence"]);
    EXPECT_EQ(numbers, (std::map<std::string, std::vector<int>>{
                           {"source", upTo(5)}, {name, upTo(5)}, {"discard", upTo(5)}}));
}

TEST(Threads, AQuickStageJoinsItsNeighbourAndAUsersFunctionNeverDoes) {
    struct Quick : graph::Filter {
        std::function<void()> call;
        Fence process(graph::Work&) override {
            call();
            return {};
        }
    };
    std::atomic<std::thread::id> source;
    std::atomic<bool> shared = false;
    std::set<std::thread::id> users;
    Pipeline pipeline(scripted({false, [&](uint64_t) {
                                    source = std::this_thread::get_id();
                                    return shared ? std::nullopt : std::optional(kSmall);
                                }}));
    pipeline.then(graph::customStage({.name = "quick",
                                      .make =
                                          [&](const Properties&) {
                                              auto stage = std::make_unique<Quick>();
                                              stage->call = [&] {
                                                  shared = shared || source == std::this_thread::get_id();
                                              };
                                              return stage;
                                          },
                                      .sharesThread = true}));
    pipeline.then([&](const Frame&) { users.insert(std::this_thread::get_id()); }).run();
    EXPECT_EQ(users.size(), 1U);
    EXPECT_FALSE(users.contains(source));
}

TEST(Pools, AlternatingFieldOrderAllocatesNothingAndReachesTheOutput) {
    Input input;
    Output output;
    Pipeline pipeline(input.stage());
    pipeline.then("convert format=rgb").then(output.stage()).start();
    std::set<std::shared_ptr<Buffer>> buffers;
    for (int index = 0; index < 40; ++index) {
        VideoFormat format = kSmall;
        format.field = index % 2 ? Field::BottomFirst : Field::TopFirst;
        input.push(filledFrame(1, format));
        const Frame frame = output.pull();
        EXPECT_EQ(frame.format().field, format.field);
        buffers.insert(frame.buffers()[0]);
    }
    EXPECT_LE(buffers.size(),
              size_t(stageOf(pipeline.report(), "convert").pool.value_or(PoolReport{}).frames));
}

TEST(Pools, AFunctionThatKeepsFramesWithoutHoldIsWarnedOfByName) {
    for (const int hold : {0, 30}) {
        EventLog log;
        std::vector<Frame> kept;
        Pipeline pipeline = Pipeline::parse("pattern width=8 height=8 frames=30");
        pipeline.then(inspect([&](const Frame& frame) { kept.push_back(frame); }, hold).set("name", "mine"))
            .start(log.options());
        if (hold == 0) {
            ASSERT_TRUE(eventually([&] { return !log.of(EventKind::Warning).empty(); }));
            EXPECT_THAT(log.of(EventKind::Warning)[0], testing::ContainsRegex("^mine: .*hold"));
            pipeline.cancel();
        }
        pipeline.wait();
        EXPECT_EQ(log.of(EventKind::Warning).size(), hold == 0 ? 1U : 0U);
    }
}

TEST(Pools, AProcessorsFunctionMayKeepFrames) {
    EventLog log;
    std::vector<Frame> kept;
    Processor processor(inspect([&](const Frame& frame) { kept.push_back(frame); }), log.options());
    for (int count = 0; count < 5; ++count)
        processor.process(filledFrame(1));
    EXPECT_THAT(log.of(EventKind::Warning), testing::IsEmpty());
}

TEST(Pools, CancelReturnsFromAFenceThatNeverSignalsAndReusesNothing) {
    const auto device = std::make_shared<Counter>();
    const auto released = std::make_shared<Counter>();
    Counter submitted;
    Input input;
    Pipeline pipeline(input.stage());
    pipeline.then(filterWith({.flow = graph::Flow::Produce, .inFlight = 1}, [&](graph::Work&) {
        submitted.add();
        return Fence(device, 0);
    }));
    pipeline.then("convert format=rgb ! discard").start();
    input.push(
        Frame::wrap(kSmall, Layout::packed(kSmall), Buffer::allocate(4096), [released] { released->add(); }));
    ASSERT_TRUE(submitted.reaches(1));
    pipeline.cancel();
    pipeline.wait();
    EXPECT_EQ(released->value(), 0U);
    device->add();
    EXPECT_TRUE(released->reaches(1));
    EXPECT_TRUE(eventually([&] { return device.use_count() == 1; }));
}

TEST(Pools, OnlyTheSharedFrameIsCopiedForAnInPlaceProcessor) {
    Processor processor(edit([](Frame& frame) { fill(frame, 9); }), {.onEvent = [](const Event&) {}});
    const Frame held = filledFrame(1);
    for (int round = 0; round < 2; ++round) {
        EXPECT_EQ(valueOf(processor.process(held)), 9);
        Frame own = filledFrame(2);
        const Buffer* buffer = own.buffers()[0].get();
        EXPECT_EQ(processor.process(std::move(own)).buffers()[0].get(), buffer);
    }
    EXPECT_EQ(valueOf(held), 1);
    EXPECT_EQ(processor.report().copiedBytes, 2U * kSmall.width * kSmall.height);
}

TEST(Pools, BuffersThatArePushedOnceAndClosedAreReleased) {
    Input input;
    Output output;
    Pipeline pipeline(input.stage());
    pipeline.then(output.stage()).start();
    for (int index = 0; index < 20; ++index) {
        const Fd fd(memfd_create("pushed-once", MFD_CLOEXEC | MFD_ALLOW_SEALING));
        ASSERT_EQ(ftruncate(fd.get(), 4096), 0);
        input.push(fd.get(), kSmall, Layout::packed(kSmall));
        output.pull();
    }
    EXPECT_TRUE(eventually([] { return countMappings("pushed-once") <= 1; }));
}

}  // namespace
}  // namespace framelane::test
