// SPDX-License-Identifier: MIT
// Editors: their order, their failures, and the pipelines that they may run.
#include <csignal>

#include "tests/unit/share/fixture.h"

namespace framelane::test {
namespace {

using Editors = Sharing;
using testing::ElementsAre;

/// Takes the next frame, which must have the value `expected`, and passes it on with another.
void change(Subscriber& editor, int expected, uint8_t value) {
    Frame frame = editor.next();
    ASSERT_EQ(valueOf(frame), expected);
    fill(frame, value);
    editor.pass(std::move(frame));
}

/// Its work always fails.
struct FailingDevice : Fence::Timeline {
    bool wait(uint64_t /*point*/, std::chrono::nanoseconds /*timeout*/) override {
        throw Error(ErrorCode::Failed, "the device was lost");
    }
};

TEST_F(Editors, GetEachFrameByPositionAloneAndBeforeReaders) {
    Publisher source = publisher({.deadline = kNever});
    Pool pool = source.makePool(kSmall);
    Subscriber reader = queueReader();
    Subscriber second = joined({.edit = 10});
    Subscriber first = joined({.edit = -3});
    Frame sent = numbered(pool, 1);
    const ino_t inode = inodeOf(sent.buffers().front()->file());
    source.publish(std::move(sent));

    Frame frame = first.next();
    EXPECT_FALSE(second.tryNext());
    fill(frame, 2);
    frame.attach("found", std::vector<uint8_t>{42});
    first.pass(std::move(frame));
    EXPECT_FALSE(reader.tryNext());
    change(second, 2, 3);

    const Frame got = reader.next();
    EXPECT_EQ(valueOf(got), 3);
    EXPECT_EQ(got.attachment("found").value()[0], 42);
    EXPECT_EQ(inodeOf(got.buffers().front()->file()), inode);
    EXPECT_EQ(source.status().generations, 0);
}

TEST_F(Editors, FramesKeepTheirOrderThoughTheyComeBackInAnother) {
    Publisher source = publisher({.deadline = kNever});
    Pool pool = source.makePool(kSmall);
    Subscriber reader = queueReader();
    Subscriber editor = joined({.edit = 1});
    source.publish(numbered(pool, 1));
    source.publish(numbered(pool, 2));
    Frame earlier = editor.next();
    editor.pass(editor.next());
    editor.pass(std::move(earlier));
    EXPECT_EQ(valueOf(reader.next()), 1);
    EXPECT_EQ(valueOf(reader.next()), 2);
}

TEST_F(Editors, AFrameThatIsNotFinishedIsDropped) {
    Publisher source = publisher({.deadline = kNever});
    Pool pool = source.makePool(kSmall);
    Subscriber reader = queueReader();
    Subscriber editor = joined({.hold = 3, .edit = 1});
    for (int sequence = 1; sequence <= 3; ++sequence)
        source.publish(numbered(pool, sequence));
    editor.next();
    Frame failed = editor.next();
    failed.setFence(Fence(std::make_shared<FailingDevice>(), 0));
    editor.pass(std::move(failed));
    change(editor, 3, 30);
    EXPECT_EQ(valueOf(reader.next()), 30);
    EXPECT_EQ(reader.missed(), 2);
    EXPECT_EQ(source.status().dropped, 2);
}

TEST_F(Editors, OneThatJoinsLateStartsANewGeneration) {
    Publisher source = publisher({.deadline = kNever});
    Pool pool = source.makePool(kSmall);
    Subscriber reader = queueReader();
    source.publish(numbered(pool, 1));
    const Frame before = reader.next();
    Subscriber editor = joined({.edit = 1});
    for (int sequence = 2; sequence < 30; ++sequence) {
        source.publish(numbered(pool, sequence));
        change(editor, sequence, 100 + sequence);
        ASSERT_EQ(valueOf(reader.next()), 100 + sequence);
    }
    EXPECT_EQ(valueOf(before), 1);
    EXPECT_EQ(source.status().generations, 1);
}

TEST_F(Editors, OneThatMissesItsDeadlineIsEvictedAndComesBack) {
    Publisher source = publisher({.deadline = std::chrono::milliseconds(20)});
    Pool pool = source.makePool(kSmall);
    Subscriber reader = queueReader();
    Subscriber editor = joined({.edit = 1, .optional = true});
    source.publish(numbered(pool, 1));
    ASSERT_TRUE(eventually([&] { return source.status().generations == 1 && heard("deadline of 20 ms"); }));
    source.publish(numbered(pool, 2));
    EXPECT_THAT(takeAll(reader), ElementsAre(2));
    EXPECT_TRUE(eventually([&] { return !editor.tryNext() && heard("connected to"); }));
}

TEST_F(Editors, ReadersGetNothingWhileARequiredOneIsAbsent) {
    Publisher source = publisher({.editors = {1}, .deadline = kNever});
    Pool pool = source.makePool(kSmall);
    Subscriber reader = queueReader();
    for (const int first : {0, 10}) {
        source.publish(numbered(pool, first));
        EXPECT_THAT(takeAll(reader), ElementsAre());
        {
            Subscriber editor = joined({.edit = 1});
            source.publish(numbered(pool, first + 1));
            change(editor, first + 1, 200);
            EXPECT_EQ(valueOf(reader.next()), 200);
        }
        ASSERT_TRUE(awaitSubscribers(1));
    }
    EXPECT_EQ(source.status().dropped, 2);
}

TEST_F(Editors, ReplacingARequiredOneCostsAFileNoFrame) {
    constexpr int kFrames = 60;
    Pipeline source = parse(
        "pattern kind=counter format=gray8 width=64 height=48 frames=60 ! publish stream=STREAM editors=1 "
        "wait=2 timeout=3600s");
    source.start(run);
    Subscriber reader(stream, {.hold = 1, .policy = Policy::Queue}, run);
    for (int sequence = 0; sequence < kFrames;) {
        Subscriber editor = joined({.hold = 1, .edit = 1});
        ASSERT_TRUE(reader.join());
        for (const int end = sequence + 20; sequence < end; ++sequence) {
            Frame frame = editor.next();
            ASSERT_EQ(valueOf(frame), sequence);
            fill(frame, 100 + sequence);
            editor.pass(std::move(frame));
            ASSERT_EQ(valueOf(reader.next()), 100 + sequence);
        }
    }
    const Report report = source.wait();
    EXPECT_EQ(report.dropped, 0);
    // Only those that were waiting, and it says so.
    EXPECT_THAT(report.copiedBytes / (64 * 48), testing::AllOf(testing::Ge(1), testing::Le(12)));
    EXPECT_THAT(report.links.at(0).reason, testing::HasSubstr("required editor"));
}

TEST_F(Editors, OneThatLeavesJustBeforeItsPublisherDoesNotStayRequired) {
    for (int round = 0; round < 100; ++round) {
        Publisher source = publisher({.deadline = kNever});
        ASSERT_THAT(source.status().absentEditors, testing::IsEmpty()) << round;
        Pool pool = source.makePool(kSmall);
        Subscriber editor = joined({.edit = 1});
        source.publish(numbered(pool, 1));
        change(editor, 1, 2);
    }
}

/// A live stream with a reader, and an editor at position 1 that a test brings to its end.
class Masks : public Sharing {
protected:
    /// Whether the next frame reaches the reader, once the editor has gone.
    bool leaks() {
        EXPECT_TRUE(eventually([&] {
            return std::ranges::none_of(source.status().subscribers,
                                        [](const SubscriberStatus& row) { return row.edit && !row.evicted; });
        }));
        takeAll(reader);
        source.publish(numbered(pool, 9));
        return !takeAll(reader).empty();
    }

    Publisher source = publisher({.deadline = kNever});
    Pool pool = source.makePool(kSmall);
    Subscriber reader = queueReader();
};

TEST_F(Masks, AKilledEditorsPositionStaysRequiredUntilAnotherTakesIt) {
    Child editor(command("subscribe stream=STREAM edit=1"));
    ASSERT_TRUE(awaitSubscribers(2));
    editor.signal(SIGKILL);
    EXPECT_FALSE(leaks());
    EXPECT_THAT(query().absentEditors, ElementsAre(1));
    EXPECT_TRUE(eventually([&] { return heard("until an editor takes position 1"); }));
    {
        Subscriber successor = joined({.edit = 1});
        source.publish(numbered(pool, 1));
        change(successor, 1, 2);
        EXPECT_EQ(valueOf(reader.next()), 2);
    }
    EXPECT_TRUE(leaks());
}

TEST_F(Masks, ACleanExitFreesThePositionAndSoDoesAnOptionalEditorsCrash) {
    for (const auto& [properties, signal] : {std::pair("", SIGINT), std::pair(" optional=true", SIGKILL)}) {
        Child editor(command(std::string("subscribe stream=STREAM edit=1") + properties));
        ASSERT_TRUE(awaitSubscribers(2));
        editor.signal(signal);
        editor.wait();
        EXPECT_TRUE(leaks()) << properties;
    }
}

TEST_F(Masks, APipelinesFailureIsACrash) {
    Pipeline editor = parse("subscribe stream=STREAM edit=1");
    editor.then(edit([](Frame&) { throw std::runtime_error("no model"); })).start(run);
    ASSERT_TRUE(awaitSubscribers(2));
    source.publish(numbered(pool, 1));
    EXPECT_THROW(editor.wait(), Error);
    EXPECT_FALSE(leaks());
}

TEST_F(Masks, AnExceptionThatDestroysTheSubscriberIsACrash) {
    const auto mask = [&] {
        const Subscriber editor = joined({.edit = 1});
        throw std::runtime_error("no model");
    };
    EXPECT_THROW(mask(), std::runtime_error);
    EXPECT_FALSE(leaks());
}

TEST_F(Masks, AnExceptionThatOnlyCostsTheLastFrameIsACrash) {
    {
        Subscriber editor = joined({.edit = 1});
        source.publish(numbered(pool, 1));
        const auto mask = [&] {
            const Frame frame = editor.next();
            throw std::runtime_error("no model");
        };
        EXPECT_THROW(mask(), std::runtime_error);
    }
    EXPECT_FALSE(leaks());
}

TEST_F(Masks, ASupervisedEditorKeepsItsPositionUnlessItIsStoppedForGood) {
    run.share.supervised = true;
    for (const bool forGood : {false, true}) {
        Pipeline editor = parse("subscribe stream=STREAM edit=1");
        editor.start(run);
        ASSERT_TRUE(awaitSubscribers(2));
        forGood ? editor.stopForGood() : editor.stop();
        editor.wait();
        EXPECT_EQ(leaks(), forGood);
    }
}

TEST_F(Editors, ARequiredPositionOutlastsItsPublisherUntilTheStreamEnds) {
    {
        std::optional<Subscriber> editor;
        Publisher crashing = publisher({.deadline = kNever});
        Pool pool = crashing.makePool(kSmall);
        editor = joined({.edit = -1});
        crashing.publish(numbered(pool, 1));
        change(*editor, 1, 2);
    }
    for (const bool required : {true, false}) {
        Publisher source = publisher();
        Pool pool = source.makePool(kSmall);
        Subscriber reader = queueReader();
        source.publish(numbered(pool, 3));
        EXPECT_EQ(takeAll(reader).empty(), required);
        source.close();
    }
}

TEST_F(Editors, AnEvictedOnesPositionStaysRequired) {
    Publisher source = publisher({.deadline = std::chrono::milliseconds(20)});
    Pool pool = source.makePool(kSmall);
    Subscriber reader = queueReader();
    const Subscriber editor = joined({.edit = 1});
    source.publish(numbered(pool, 1));
    ASSERT_TRUE(eventually([&] { return source.status().generations == 1; }));
    source.publish(numbered(pool, 2));
    EXPECT_THAT(takeAll(reader), ElementsAre());
}

TEST_F(Editors, APositionHasOne) {
    const Publisher source = publisher();
    const Subscriber first = joined({.edit = 1, .name = "blur"});
    EXPECT_TRUE(fails([&] { joined({.edit = 1}); }, ErrorCode::Failed, {"position 1", "blur"}));
}

TEST_F(Editors, NeverWriteAFrameThatThePublisherStillHolds) {
    Publisher source = publisher({.deadline = kNever});
    Pool pool = source.makePool(kSmall);
    Subscriber editor = joined({.edit = 1});
    const Frame kept = numbered(pool, 1);
    source.publish(kept);
    change(editor, 1, 2);
    EXPECT_EQ(valueOf(kept), 1);
    EXPECT_EQ(source.report().copiedBytes, 64 * 48);
}

TEST_F(Editors, CannotEndAStreamThatForbidsCopies) {
    run.copies = Copies::Forbid;
    Publisher source = publisher();
    Pool pool = source.makePool(kSmall);
    Subscriber reader = queueReader();
    Subscriber editor = joined({.edit = 1, .reconnect = false});
    const Frame kept = numbered(pool, 1);
    source.publish(kept);
    EXPECT_EQ(valueOf(reader.next()), 1);
    EXPECT_TRUE(fails([&] { editor.next(); }, ErrorCode::Failed, {"need a copy"}));
}

TEST_F(Editors, PipelinesEditAFileInTurnAndLoseNothing) {
    Pipeline source = parse(
        "pattern kind=counter width=64 height=48 frames=100 ! publish stream=STREAM editors=1,2 wait=3 "
        "timeout=3600s");
    run.copies = Copies::Forbid;
    source.start(run);
    std::vector<Pipeline> editors;
    for (const int position : {2, 1}) {
        editors.push_back(parse("subscribe stream=STREAM edit=" + std::to_string(position)));
        editors.back().then(edit([position](Frame& frame) {
            fill(frame, position == 1 ? valueOf(frame) + 1 : valueOf(frame) * 2);
        }));
        editors.back().start(run);
    }
    Subscriber reader(stream, {.policy = Policy::Queue}, run);
    int sequence = 0;
    while (const Frame frame = reader.next())
        ASSERT_EQ(valueOf(frame), 2 * ++sequence);
    EXPECT_EQ(sequence, 100);
    for (Pipeline& editor : editors)
        EXPECT_EQ(editor.wait().frames, 100);
    EXPECT_EQ(source.wait().dropped, 0);
}

TEST_F(Editors, APipelineThatFailsHalfWayDeliversNothingOfThatFrame) {
    Publisher source = publisher({.editors = {1}, .deadline = kNever});
    Pool pool = source.makePool(kSmall);
    Subscriber reader = queueReader();
    Pipeline editor = parse("subscribe stream=STREAM edit=1");
    editor.then(edit([](Frame& frame) {
        frame.write().plane(0).data[0] = 0;
        throw std::runtime_error("half done");
    }));
    editor.start(run);
    ASSERT_TRUE(awaitSubscribers(2));
    source.publish(numbered(pool, 1));
    EXPECT_TRUE(fails([&] { editor.wait(); }, ErrorCode::Failed, {"half done"}));
    source.close();
    EXPECT_FALSE(reader.next());
    EXPECT_EQ(reader.missed(), 1);
}

TEST_F(Editors, AStageThatIsNotInPlaceIsRefusedAtPlanning) {
    const auto editing = [&](const std::string& rest) {
        return parse("subscribe stream=STREAM edit=1 " + rest);
    };
    const auto refused = [&](Pipeline pipeline, std::string_view stage) {
        return fails([&] { pipeline.explain(run); }, ErrorCode::BadInput, {stage, "must work in place"});
    };
    EXPECT_TRUE(refused(editing("! convert format=nv12"), "convert:"));
    EXPECT_TRUE(refused(editing("! publish stream=other"), "publish:"));
    EXPECT_TRUE(refused(std::move(editing("").then(transform([](const Frame&, Frame&) {}))), "transform:"));
    EXPECT_TRUE(
        refused(std::move(editing("! tee name=t ! discard").branch("t").then(edit([](Frame&) {}))), "edit:"));
    EXPECT_NO_THROW(editing("! checksum").explain(run));
}

}  // namespace
}  // namespace framelane::test
