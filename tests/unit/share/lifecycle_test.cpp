// SPDX-License-Identifier: MIT
// How a stream starts, ends and comes back: nothing is lost without the reader being told.
#include <csignal>
#include <future>
#include <semaphore>

#include "tests/unit/share/fixture.h"

namespace framelane::test {
namespace {

using Starts = Sharing;
using Losses = Sharing;
using testing::ElementsAre;
using testing::HasSubstr;

const std::string kTwoHundred = "pattern kind=counter format=gray8 width=64 height=64 frames=200 ";

bool says(const Child& child, const std::string& text) {
    return eventually([&] { return child.err().find(text) != std::string::npos; });
}

TEST_F(Starts, ReadersThatWereWaitingGetEveryFrameOfAStreamThatIsNotLive) {
    const std::string whole = shell(command(kTwoHundred + "! write path=-")).out;
    ASSERT_EQ(whole.size(), 200 * 64 * 64);
    // Neither `wait=0` nor another sink makes it skip them, and the directory need not exist yet.
    int round = 0;
    for (const char* sink : {"publish stream=STREAM", "publish stream=STREAM wait=0",
                             "tee name=t ! discard t. ! publish stream=STREAM"}) {
        run.share.directory = directory / ("new/" + std::to_string(++round));
        Child first(command("subscribe stream=STREAM ! write path=-"));
        Child second(command("subscribe stream=STREAM ! write path=-"));
        ASSERT_TRUE(says(first, "waiting for it") && says(second, "waiting for it"));
        EXPECT_EQ(shell(command(kTwoHundred + "! " + sink)).status, 0);
        for (Child* reader : {&first, &second}) {
            const Outcome outcome = reader->wait();
            EXPECT_EQ(outcome.status, 0);
            EXPECT_TRUE(outcome.out == whole) << sink << ": " << outcome.err;
        }
    }
}

TEST_F(Starts, APublisherAdmitsASubscriberThatWasWaiting) {
    Subscriber reader(stream, {}, run);
    auto count = std::async(std::launch::async, [&] {
        int frames = 0;
        while (const Frame frame = reader.next())
            frames += valueOf(frame) == frames;
        return frames;
    });
    Publisher source = publisher({.live = false, .timeout = kNever});
    Pool pool = source.makePool(kSmall);
    for (int sequence = 0; sequence < 200; ++sequence)
        source.publish(numbered(pool, sequence));
    source.close();
    EXPECT_EQ(count.get(), 200);
}

TEST_F(Starts, AnOnlySinkThatIsNotLiveAwaitsAReaderAndSaysSo) {
    Pipeline source = parse(kTwoHundred + "! publish stream=STREAM");
    source.start(run);
    ASSERT_TRUE(eventually([&] { return heard("waiting for a reader") || source.report().frames > 0; }));
    ASSERT_EQ(source.report().frames, 0);
    // It does not record, and chooses no policy.
    int frames = 0;
    parse("subscribe stream=STREAM")
        .then([&](const Frame& frame) { frames += valueOf(frame) == frames; })
        .run(run);
    EXPECT_EQ(frames, 200);
}

TEST_F(Starts, NoOtherStreamAwaitsAReader) {
    for (const char* rest : {"! publish stream=STREAM wait=0", "live=true fps=10000 ! publish stream=STREAM",
                             "! tee name=t ! discard t. ! publish stream=STREAM"})
        EXPECT_GT(parse(kTwoHundred + rest).run(run).frames, 0);
    EXPECT_FALSE(heard("waiting for a reader"));
}

TEST_F(Starts, AnEmptyStreamEndsTheReadersThatWereWaiting) {
    Subscriber reader(stream, {}, run);
    auto frame = std::async(std::launch::async, [&] { return reader.next(std::chrono::minutes(1)); });
    publisher().close();
    EXPECT_FALSE(frame.get());
    EXPECT_TRUE(reader.ended());
}

TEST_F(Starts, AnUnsetPolicyIsQueueForARecorderAndLatestForOtherReadersOfALiveStream) {
    Publisher source = publisher();
    const Pool pool = source.makePool(kSmall);
    Pipeline recorder = parse("subscribe stream=STREAM ! write path=/dev/null");
    recorder.start(run);
    ASSERT_TRUE(awaitSubscribers(1));
    Pipeline viewer = parse("subscribe stream=STREAM ! discard");
    viewer.start(run);
    ASSERT_TRUE(awaitSubscribers(2));
    EXPECT_EQ(query().subscribers.at(0).policy, Policy::Queue);
    EXPECT_EQ(query().subscribers.at(1).policy, Policy::Latest);
}

TEST_F(Starts, ALateJoinerIsToldWhatItMissed) {
    Publisher source = publisher({.live = false});
    Pool pool = source.makePool(kSmall);
    for (int sequence = 0; sequence < 7; ++sequence)
        source.publish(numbered(pool, sequence));
    Subscriber reader = queueReader();
    source.publish(numbered(pool, 7));
    EXPECT_THAT(takeAll(reader), ElementsAre(7));
    EXPECT_EQ(reader.missed(), 7);
    EXPECT_EQ(reader.report().dropped, 7);
    EXPECT_TRUE(heard("missed its first 7 frames"));
}

TEST_F(Starts, APublisherListensAgainWhenItsFilesAreRemoved) {
    run.share.directory = directory / "streams";
    Publisher source = publisher();
    Pool pool = source.makePool(kSmall);
    Subscriber early = queueReader();
    for (const std::string& path : {run.share.directory, run.share.directory + "/" + stream,
                                    run.share.directory + "/" + stream + ".lock"}) {
        std::filesystem::rename(path, directory / "removed");
        std::filesystem::remove_all(directory / "removed");
        ASSERT_TRUE(eventually([&] { return std::filesystem::exists(path) && !query().name.empty(); }));
        Subscriber late = queueReader();
        source.publish(numbered(pool, 1));
        EXPECT_THAT(takeAll(early), ElementsAre(1));
        EXPECT_THAT(takeAll(late), ElementsAre(1));
        EXPECT_TRUE(fails([&] { publisher(); }, ErrorCode::Failed, {"already published"}));
    }
    EXPECT_TRUE(heard("listening again"));
}

TEST_F(Losses, AReaderThatIsEvictedFromAStreamThatIsNotLiveExitsWith1) {
    Publisher source = publisher({.live = false, .timeout = std::chrono::milliseconds(100)});
    Pool pool = source.makePool(kSmall);
    Child reader(command("subscribe stream=STREAM policy=queue hold=2 ! write path=/dev/null"));
    ASSERT_TRUE(awaitSubscribers(1));
    reader.signal(SIGSTOP);
    for (int sequence = 0; source.status().evictions == 0; ++sequence)
        source.publish(numbered(pool, sequence));
    source.close();
    reader.signal(SIGCONT);
    const Outcome outcome = reader.wait();
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr("evicted"));
}

TEST_F(Losses, FramesThatAClosingPublisherTakesBackAreAnError) {
    Subscriber reader(stream, {.hold = 4, .policy = Policy::Queue}, run);
    {
        Publisher source = publisher({.live = false, .timeout = std::chrono::milliseconds(20)});
        ASSERT_TRUE(reader.join());
        // They are not a pool's, so they go back to their owner.
        for (int count = 0; count < 3; ++count)
            source.publish(Frame::wrap(kSmall, Layout::packed(kSmall), Buffer::allocate(4096)));
        source.close();
    }
    EXPECT_TRUE(fails([&] { reader.next(); }, ErrorCode::Failed, {"last 3 frames", "`timeout`"}));
}

TEST_F(Losses, ARestartIsADiscontinuityAndComingLateToItIsAnError) {
    Subscriber reader(stream, {.policy = Policy::Queue}, run);
    const auto liveOnce = [&](int missed) {
        Publisher source = publisher({.live = false, .timeout = std::chrono::milliseconds(20)});
        Pool pool = source.makePool(kSmall);
        for (int sequence = 0; sequence < missed; ++sequence)
            source.publish(numbered(pool, sequence));
        EXPECT_TRUE(reader.join());
        source.publish(numbered(pool, missed));
        return reader.next().metadata();
    };
    EXPECT_FALSE(liveOnce(0).discontinuity);
    EXPECT_TRUE(liveOnce(0).discontinuity);
    EXPECT_TRUE(fails([&] { liveOnce(5); }, ErrorCode::Failed, {"frames are missing"}));
}

TEST_F(Losses, DropsInsideAReadersPipelineAreListed) {
    Publisher source = publisher();
    Pool pool = source.makePool(kSmall);
    std::counting_semaphore<> proceed(0);
    Pipeline reader = parse("subscribe stream=STREAM policy=queue hold=16 ! queue policy=latest hold=1");
    reader.then([&](const Frame&) { proceed.acquire(); }).start(run);
    ASSERT_TRUE(awaitSubscribers(1));
    for (int sequence = 0; sequence < 12; ++sequence)
        source.publish(numbered(pool, sequence));
    EXPECT_TRUE(eventually([&] { return query().subscribers.at(0).dropped >= 10; }));
    EXPECT_THAT(shell("FRAMELANE_DIR='" + run.share.directory + "' framelane streams").out,
                HasSubstr("frames in its own pipeline"));
    proceed.release(12);
}

TEST_F(Losses, AReaderOfH264GetsNothingAfterADropUntilAKeyFrame) {
    for (const Policy policy : {Policy::Queue, Policy::Latest}) {
        Publisher source = publisher();
        const auto send = [&](int first, int last) {
            for (int number = first; number <= last; ++number) {
                Frame frame = Frame::wrap({.pixels = PixelFormat::H264, .width = 64, .height = 48},
                                          {1, {{{.length = 100}}}}, Buffer::allocate(100));
                fill(frame, uint8_t(number));
                frame.metadata().keyFrame = number % 10 == 0;
                source.publish(std::move(frame));
            }
        };
        // Either has room for three frames.
        Subscriber reader = joined({.hold = policy == Policy::Queue ? 3 : 2, .policy = policy});
        send(8, 14);
        EXPECT_THAT(takeAll(reader), ElementsAre(10, 11, 12));
        send(15, 21);
        EXPECT_THAT(takeAll(reader), ElementsAre(20, 21));
        EXPECT_EQ(reader.missed(), 9);
    }
}

TEST_F(Losses, NextGivesUpAfterItsTimeout) {
    using std::chrono::milliseconds;
    Subscriber reader(stream, {}, run);
    const auto timesOut = [&] {
        const auto start = std::chrono::steady_clock::now();
        return !reader.next(milliseconds(30)) &&
               std::chrono::steady_clock::now() - start >= milliseconds(30) && !reader.ended();
    };
    EXPECT_TRUE(timesOut());
    Publisher source = publisher();
    Pool pool = source.makePool(kSmall);
    ASSERT_TRUE(reader.join());
    EXPECT_TRUE(timesOut());
    source.publish(numbered(pool, 5));
    EXPECT_EQ(valueOf(reader.next(std::chrono::hours::max())), 5);
}

}  // namespace
}  // namespace framelane::test
