// SPDX-License-Identifier: MIT
// The public API: function stages, declared copies, pushing and pulling, and the Processor.
#include <unistd.h>

#include <thread>

#include "memory/allocators.h"
#include "tests/unit/core/fixtures.h"

namespace framelane::test {
namespace {

constexpr uint64_t kSmallBytes = uint64_t{kSmall.width} * kSmall.height;

StageSpec addInPlace(int amount) {
    return edit([amount](Frame& frame) { fill(frame, uint8_t(valueOf(frame) + amount)); });
}

StageSpec addToNew(int amount) {
    return transform(
        [amount](const Frame& input, Frame& output) { fill(output, uint8_t(valueOf(input) + amount)); });
}

RunOptions keepingEvents(std::vector<Event>& events) {
    return {.onEvent = [&events](const Event& event) { events.push_back(event); }};
}

TEST(Copies, AnEditorThatIsAloneWritesTheSourcesOwnMemory) {
    Input input;
    Pipeline pipeline(input.stage());
    pipeline.then(addInPlace(1)).then("queue").then(addInPlace(2)).start({.copies = Copies::Forbid});
    std::vector<uint8_t> mine(kSmallBytes, 10);
    ASSERT_TRUE(input.push(Frame::wrap(kSmall, Layout::packed(kSmall), Buffer::wrap(mine))));
    input.close();
    EXPECT_EQ(pipeline.wait().copiedBytes, 0U);
    EXPECT_EQ(mine, std::vector<uint8_t>(kSmallBytes, 13));
}

TEST(Copies, AnEditorBehindATeeGetsADeclaredCopyAndItsSiblingTheOriginal) {
    std::vector<int> edited;
    std::vector<int> original;
    std::vector<Event> events;
    Pipeline pipeline(counting(20));
    pipeline.then("tee name=t ! queue").then(addInPlace(100)).then(addInPlace(1)).then(record(edited));
    const Report report = pipeline.branch("t").then(record(original)).run(keepingEvents(events));
    EXPECT_EQ(edited, upTo(20, 101));
    EXPECT_EQ(original, upTo(20));
    EXPECT_EQ(report.copiedBytes, 20 * kSmallBytes);
    const LinkReport link = linkTo(report, "edit");
    EXPECT_EQ(link.route, "copy");
    EXPECT_EQ(link.copiedBytes, report.copiedBytes);
    EXPECT_NE(link.reason.find("before the tee"), std::string::npos) << link.reason;
    ASSERT_EQ(events.size(), 1U);
    EXPECT_EQ(events[0].kind, EventKind::Copy);
}

TEST(Copies, AForbiddenCopyIsRefusedBeforeTheFirstFrame) {
    Pipeline pipeline(counting(5));
    pipeline.then(inspect([](const Frame&) { ADD_FAILURE(); }, 1)).then(addInPlace(1));
    EXPECT_TRUE(fails([&] { pipeline.start({.copies = Copies::Forbid}); }, ErrorCode::CopyForbidden,
                      {"edit: frames from inspect to edit need a copy", "inspect still holds"}));
}

TEST(Copies, OneThatThePlanCouldNotForeseeIsDeclaredToo) {
    for (const Copies copies : {Copies::Warn, Copies::Forbid}) {
        const Frame kept = filledFrame(5);
        Input input;
        Pipeline pipeline(input.stage());
        pipeline.then(addInPlace(1)).start({.copies = copies, .onEvent = [](const Event&) {}});
        input.push(kept);
        input.close();
        if (copies == Copies::Warn)
            EXPECT_EQ(pipeline.wait().copiedBytes, kSmallBytes);
        else
            EXPECT_TRUE(fails([&] { pipeline.wait(); }, ErrorCode::CopyForbidden, {"std::move"}));
        EXPECT_EQ(valueOf(kept), 5);
    }
}

TEST(Pipeline, ExplainGivesThePlanAndMovesNoFrame) {
    Pipeline pipeline(
        scripted({false, [](uint64_t) -> std::optional<VideoFormat> { throw std::logic_error("it ran"); }}));
    pipeline.then("tee name=t ! discard").branch("t").then(addInPlace(1));
    const Report plan = pipeline.explain({.onEvent = [](const Event&) {}});
    EXPECT_EQ(linkTo(plan, "edit").route, "copy");
    EXPECT_EQ(linkTo(plan, "t").format, kSmall);
    EXPECT_EQ(plan.stages.front().pool->frames, 1 + 3 + 3 + 3);
    EXPECT_TRUE(fails([&] { pipeline.run(); }, ErrorCode::BadInput, {"already"}));
}

TEST(Pipeline, MetadataAndAttachmentsSurviveEveryKindOfStage) {
    const std::array<uint8_t, 2> box = {4, 2};
    int checked = 0;
    Pipeline pipeline(counting(6));
    pipeline.then(annotate([&](Frame& frame) {
        frame.attach("box", box);
        frame.metadata().timestampNs = 77;
        if (frame.metadata().sequence % 2)
            frame = {};
    }));
    pipeline.then(addToNew(0))
        .then("tee name=t ! discard")
        .branch("t")
        .then(addInPlace(0))
        .then([&](const Frame& frame) {
            EXPECT_TRUE(std::ranges::equal(*frame.attachment("box"), box));
            EXPECT_EQ(frame.metadata().timestampNs, 77);
            EXPECT_EQ(frame.metadata().sequence, uint64_t(2 * checked++));
        });
    pipeline.run({.onEvent = [](const Event&) {}});
    EXPECT_EQ(checked, 3);
}

TEST(Pipeline, ATiledFrameIsRefusedByNameAtALinearStageAndPassesOthers) {
    VideoFormat tiled = kSmall;
    tiled.modifier = 0x0100000000000002;
    const auto run = [&](const StageSpec& stage) {
        Input input;
        Pipeline pipeline(input.stage());
        pipeline.then(stage).start();
        input.push(Frame::wrap(tiled, Layout::packed(kSmall), Buffer::allocate(4096)));
        input.close();
        return pipeline.wait();
    };
    EXPECT_TRUE(
        fails([&] { run(addToNew(1)); }, ErrorCode::BadInput, {"transform:", "0x100000000000002", "LINEAR"}));
    EXPECT_EQ(run(stage::Discard{}).stages.back().frames, 1U);
}

TEST(Endpoints, APushedFdIsMappedOnceAliasedAndGivenBack) {
    const Fd memfd = createMemfd(4096);
    Input input;
    Output output;
    Pipeline pipeline(input.stage());
    pipeline.then(output.stage()).start({.copies = Copies::Forbid});
    Counter released;
    std::weak_ptr<Buffer> first;
    for (uint8_t round = 0; round < 5; ++round) {
        const Fd anotherNumber = Fd::duplicate(memfd.get());
        ASSERT_TRUE(input.push(anotherNumber.get(), kSmall, Layout::packed(kSmall), {.sequence = round},
                               [&] { released.add(); }));
        Frame frame = output.pull();
        ASSERT_EQ(pwrite(memfd.get(), &round, 1, 0), 1);
        EXPECT_EQ(frame.read().plane(0).data[0], round);
        EXPECT_EQ(frame.metadata().sequence, round);
        if (round == 0)
            first = frame.buffers()[0];
        EXPECT_EQ(first.lock(), frame.buffers()[0]);
        EXPECT_EQ(released.value(), round);
        frame = {};
        EXPECT_TRUE(released.reaches(round + 1));
    }
    input.close();
    EXPECT_FALSE(output.pull());
}

TEST(Endpoints, AProgramThatHoardsFramesStarvesNoOtherBranch) {
    Counter healthySaw;
    Output output(2);
    Pipeline pipeline(scripted({true, [&](uint64_t sequence) {
                                    // Later frames may be abandoned by cancel().
                                    EXPECT_TRUE(healthySaw.reaches(std::min<uint64_t>(sequence, 200)));
                                    return kSmall;
                                }}));
    pipeline.then("tee name=t")
        .then(output.stage())
        .branch("t")
        .then([&](const Frame&) { healthySaw.add(); })
        .start();
    const std::array hoard = {output.pull(), output.pull()};
    EXPECT_TRUE(healthySaw.reaches(200));
    std::stop_source stop;
    stop.request_stop();
    EXPECT_FALSE(output.pull(stop.get_token()));
    for (const Frame& frame : hoard)
        EXPECT_EQ(valueOf(frame), uint8_t(frame.metadata().sequence));
    pipeline.cancel();
    pipeline.wait();
}

TEST(Endpoints, PushTellsWhenThePipelineHasEnded) {
    Input input;
    Pipeline pipeline(input.stage().set("frames", "2"));
    pipeline.then("discard").start();
    EXPECT_TRUE(input.push(filledFrame(0)));
    EXPECT_TRUE(input.push(filledFrame(1)));
    EXPECT_FALSE(input.push(filledFrame(2)));
    EXPECT_EQ(pipeline.wait().frames, 2U);
}

TEST(Processor, RunsOnTheCallersThreadAndBuffers) {
    std::thread::id ranOn;
    Processor processor(transform([&](const Frame& input, Frame& output) {
        ranOn = std::this_thread::get_id();
        fill(output, uint8_t(valueOf(input) * 2));
    }));
    std::vector<uint8_t> mine(kSmallBytes);
    Frame output = Frame::wrap(kSmall, Layout::packed(kSmall), Buffer::wrap(mine));
    processor.process(filledFrame(21), output);
    EXPECT_EQ(mine, std::vector<uint8_t>(kSmallBytes, 42));
    EXPECT_EQ(output.metadata().sequence, 21U);
    EXPECT_EQ(ranOn, std::this_thread::get_id());
    EXPECT_EQ(processor.report().copiedBytes, 0U);
}

TEST(Processor, ItsPoolGrowsToWhatTheCallerHoldsAndFollowsTheFormat) {
    Processor processor(addToNew(1));
    std::vector<Frame> held;
    held.reserve(10);
    for (uint8_t value = 0; value < 10; ++value)
        held.push_back(processor.process(filledFrame(value)));
    for (int round = 0; round < 20; ++round)
        processor.process(filledFrame(99));
    EXPECT_EQ(processor.report().stages[0].pool->frames, 11);
    EXPECT_EQ(processor.process(filledFrame(0, {PixelFormat::Bgra, 7, 3})).format().width, 7);
    for (int value = 0; value < 10; ++value)
        EXPECT_EQ(valueOf(held[value]), value + 1);
}

TEST(Processor, FillingAFrameFromAStageThatMakesNoneIsADeclaredCopy) {
    Frame output = filledFrame(0);
    Processor processor(addInPlace(1), {.onEvent = [](const Event&) {}});
    processor.process(filledFrame(4), output);
    EXPECT_EQ(valueOf(output), 5);
    EXPECT_EQ(processor.report().copiedBytes, kSmallBytes);
    EXPECT_EQ(processor.report().links[0].route, "copy");
    EXPECT_TRUE(
        fails([&] { Processor(addInPlace(1), {.copies = Copies::Forbid}).process(filledFrame(4), output); },
              ErrorCode::CopyForbidden, {"edit:"}));
}

TEST(Processor, RefusesWhatItCannotRun) {
    Frame wrongSize = filledFrame(0, {PixelFormat::Gray8, 8, 8});
    EXPECT_TRUE(fails([&] { Processor(addToNew(1)).process(filledFrame(1), wrongSize); }, ErrorCode::BadInput,
                      {"48x6", "8x8"}));
    EXPECT_TRUE(fails([] { Processor("queue ! discard"); }, ErrorCode::BadInput, {"one stage"}));
    EXPECT_TRUE(fails([] { Processor("tee"); }, ErrorCode::BadInput, {"use a Pipeline"}));
    EXPECT_TRUE(fails([] { Processor("discard").set("name", "x"); }, ErrorCode::BadInput, {"cannot change"}));
}

}  // namespace
}  // namespace framelane::test
