// SPDX-License-Identifier: MIT
// `publish` and `subscribe` in pipelines, and in processes that stop and die.
#include <framelane/endpoints.h>

#include <csignal>
#include <latch>
#include <semaphore>
#include <thread>

#include "frame/pool_growth.h"
#include "tests/unit/share/fixture.h"

namespace framelane::test {
namespace {

using Stages = Sharing;
using Processes = Sharing;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kCounter = "pattern kind=counter width=64 height=48 ";

TEST_F(Stages, BadPropertiesAreNamed) {
    const auto refused = [&](const std::string& description, std::string_view part) {
        return fails([&] { parse(description); }, ErrorCode::BadInput, {part});
    };
    EXPECT_TRUE(refused("pattern ! publish", "stream"));
    EXPECT_TRUE(refused("pattern ! publish stream=a/b", "not a stream name"));
    EXPECT_TRUE(refused("pattern ! publish stream=a deadline=soon", "250ms"));
    EXPECT_TRUE(refused("pattern ! publish stream=a timeout=0", "timeout"));
    EXPECT_TRUE(refused("subscribe stream=a hold=0 ! discard", "hold"));
    EXPECT_TRUE(refused("subscribe stream=a edit=1 policy=latest", "policy"));
    EXPECT_NO_THROW(parse("pattern ! publish stream=a deadline=0.25S timeout=300ms editors=-1,2"));
}

TEST_F(Stages, ExplainPublishesNothing) {
    const Report plan = parse("pattern width=100 ! publish stream=STREAM").explain(run);
    EXPECT_EQ(plan.links.at(0).route, "reference");
    EXPECT_EQ(plan.stages.at(0).pool->stride, 256);
    EXPECT_TRUE(std::filesystem::is_empty(directory.path()));
}

TEST_F(Stages, WithoutReconnectAnAbsentStreamIsAnError) {
    EXPECT_TRUE(fails([&] { parse("subscribe stream=STREAM reconnect=false ! discard").run(run); },
                      ErrorCode::Failed, {"subscribe:", "nobody publishes", stream}));
}

TEST_F(Stages, StopEndsEveryWaitForOthers) {
    for (const char* description :
         {"pattern ! publish stream=STREAM wait=1", "pattern ! publish stream=STREAM editors=1",
          "subscribe stream=STREAM ! discard"}) {
        Pipeline pipeline = parse(description);
        pipeline.start(run);
        pipeline.stop();
        EXPECT_NO_THROW(pipeline.wait());
    }
}

TEST_F(Stages, ALiveSourceStartsOnlyOnceItsAudienceIsThere) {
    Pipeline source =
        parse(std::string(kCounter) + "live=true fps=1000 frames=3 ! publish stream=STREAM wait=1");
    source.start(run);
    ASSERT_TRUE(awaitSubscribers(0));
    EXPECT_EQ(source.report().frames, 0);
    Subscriber reader(stream, {.hold = 3, .policy = Policy::Queue}, run);
    EXPECT_EQ(valueOf(reader.next()), 0);
}

TEST_F(Stages, AnEditorThatWaitsForItsStreamIsNoBottleneck) {
    Pipeline source = parse(std::string(kCounter) + "live=true fps=20 ! publish stream=STREAM");
    source.start(run);
    const Report report = parse("subscribe stream=STREAM edit=1 frames=5 ! discard").run(run);
    EXPECT_LT(report.stages.at(0).busy, 0.5);
}

TEST_F(Stages, OnlyACleanEndEndsSubscribers) {
    Subscriber reader(stream, {}, run);
    const auto outlives = [&](const std::function<void(Pipeline&)>& end) {
        Input input;
        Pipeline source(input.stage());
        source.then("publish stream=" + stream).start(run);
        EXPECT_TRUE(eventually([&] { return !reader.tryNext() && query().subscribers.size() == 1; }));
        end(source);
        source.wait();
        EXPECT_FALSE(reader.tryNext());
        return !reader.ended();
    };
    EXPECT_TRUE(outlives(&Pipeline::cancel));
    run.share.supervised = true;
    EXPECT_TRUE(outlives(&Pipeline::stop));
    run.share.supervised = false;
    EXPECT_FALSE(outlives(&Pipeline::stop));
}

TEST_F(Stages, AFailedRunDeliversItsFramesAndIsNoEnd) {
    Pipeline source = parse(kCounter);
    source.then([](const Frame& frame) {
        if (frame.metadata().sequence == 2)
            throw std::runtime_error("broken");
    });
    source.then("publish wait=1 stream=" + stream).start(run);
    Subscriber reader = queueReader();
    EXPECT_THROW(source.wait(), Error);
    EXPECT_THAT(takeAll(reader), ElementsAre(0, 1));
    EXPECT_FALSE(reader.ended());
}

TEST_F(Stages, ASlowStageBehindLatestGetsTheNewestFrame) {
    Publisher source = publisher();
    Pool pool = source.makePool(kSmall);
    std::vector<int> seen;
    std::atomic<bool> busy = false;
    std::counting_semaphore<> proceed(0);
    Pipeline reader = parse("subscribe stream=STREAM");
    reader.then([&](const Frame& frame) {
        busy = true;
        proceed.acquire();
        seen.push_back(valueOf(frame));
    });
    reader.start(run);
    ASSERT_TRUE(awaitSubscribers(1));
    source.publish(numbered(pool, 0));
    EXPECT_TRUE(eventually([&] { return busy.load(); }));
    for (int sequence = 1; sequence <= 40; ++sequence)
        source.publish(numbered(pool, sequence));
    EXPECT_TRUE(eventually([&] { return reader.report().dropped == 39; }));
    source.close();
    proceed.release(41);
    reader.wait();
    EXPECT_THAT(seen, ElementsAre(0, 40));
}

TEST_F(Stages, ARelayCopiesNothingAndGrowsItsHoldForItsOwnReaders) {
    run.copies = Copies::Forbid;
    Publisher source = publisher();
    Pool pool = source.makePool(kSmall);
    Pipeline relay = parse("subscribe stream=STREAM policy=queue ! publish stream=relayed");
    relay.start(run);
    Subscriber hoarder("relayed", {.hold = 20, .policy = Policy::Queue}, run);
    Subscriber healthy("relayed", {.hold = 4, .policy = Policy::Queue}, run);
    ASSERT_TRUE(hoarder.join() && healthy.join() && awaitSubscribers(1));
    for (int sequence = 0; sequence < 60; ++sequence) {
        Frame sent = numbered(pool, sequence);
        const ino_t inode = inodeOf(sent.buffers().front()->file());
        source.publish(std::move(sent));
        const Frame got = healthy.next();
        ASSERT_EQ(valueOf(got), sequence);
        ASSERT_EQ(inodeOf(got.buffers().front()->file()), inode);
    }
    EXPECT_EQ(source.status().subscribers.at(0).hold, 8 + 24);
    EXPECT_EQ(takeAll(hoarder).back(), 19);
    source.close();
    EXPECT_FALSE(healthy.next());
    relay.wait();
}

TEST_F(Stages, AMappedFileIsCopiedAndThePlanSaysWhy) {
    writeFile(directory / "in.raw", std::string(64 * 48, 'x'));
    const Report plan = parse("read map=true format=gray8 width=64 height=48 path=" + directory / "in.raw" +
                              " ! publish stream=STREAM")
                            .explain(run);
    EXPECT_EQ(plan.links.at(0).route, "copy");
    EXPECT_THAT(plan.links.at(0).reason, HasSubstr("do not map a file"));
}

TEST_F(Stages, SixtyFourReadersSeeNoTornFrameAndCountEveryDrop) {
    constexpr uint64_t kFrames = 300;
    Pipeline source = parse(
        "pattern kind=counter width=320 height=240 live=true fps=500 frames=300 ! publish stream=STREAM "
        "wait=64");
    source.start(run);
    std::atomic<uint64_t> missed = 0;
    std::vector<uint64_t> accounted(64);
    {
        std::vector<std::jthread> readers;
        readers.reserve(accounted.size());
        for (size_t index = 0; index < accounted.size(); ++index) {
            readers.emplace_back([&, index] {
                Subscriber reader(stream, {.hold = 1, .policy = index % 2 ? Policy::Queue : Policy::Latest},
                                  run);
                // The first is far too slow: it keeps one frame until the stream is over.
                while (const Frame frame = reader.next()) {
                    EXPECT_TRUE(index != 0 || eventually([&] { return source.report().frames == kFrames; }));
                    EXPECT_EQ(valueOf(frame), frame.metadata().sequence % 256);
                }
                missed += reader.missed();
                accounted[index] = reader.report().frames + reader.missed();
            });
        }
    }
    const Report report = source.wait();
    EXPECT_GT(missed, 0);
    EXPECT_THAT(accounted, testing::Each(report.stages.at(1).frames));
}

TEST_F(Processes, StoppedHoardingAndKilledReadersCostOthersNoFrames) {
    Publisher source = publisher();
    Pool pool =
        source.makePool({.pixels = PixelFormat::Nv12, .width = 1920, .height = 1080, .rate = {60, 1}});
    Subscriber healthy = queueReader(8);
    Subscriber hoarder = queueReader(8);
    const Child stopped(command("subscribe stream=STREAM ! discard"));
    ASSERT_TRUE(awaitSubscribers(3));
    stopped.signal(SIGSTOP);

    int sequence = 0;
    std::vector<Frame> hoard;
    const auto step = [&] {
        source.publish(numbered(pool, sequence));
        ASSERT_EQ(valueOf(healthy.tryNext()), sequence++ % 256);
        if (Frame frame = hoarder.tryNext())
            hoard.push_back(std::move(frame));
    };
    while (sequence < 20)
        step();
    const int frames = pool.size();
    const int fds = countFds();
    const int mappings = countMappings("memfd:");

    for (int round = 0; round < 100; ++round) {
        Child victim(command("subscribe stream=STREAM policy=queue hold=2 ! discard"));
        ASSERT_TRUE(awaitSubscribers(4));
        // It dies idle, in the middle of frames, or holding all that it may.
        if (round % 3 == 2)
            victim.signal(SIGSTOP);
        for (int count = 0; count < round % 3 * 2; ++count)
            step();
        victim.signal(SIGKILL);
        step();
        victim.wait();
        ASSERT_TRUE(awaitSubscribers(3));
    }
    EXPECT_EQ(healthy.missed(), 0);
    for (size_t index = 0; index < 8; ++index)
        EXPECT_EQ(valueOf(hoard.at(index)), index);
    // The readers in this process may have met a few more of the pool's buffers by now.
    healthy = Subscriber("other", {}, run);
    healthy = queueReader(8);
    EXPECT_TRUE(eventually(
        [&] { return pool.size() == frames && countFds() <= fds && countMappings("memfd:") <= mappings; }));
}

TEST_F(Processes, AKilledPublisherLeavesFramesReadableAndTheStreamResumes) {
    Subscriber reader(stream, {.hold = 1}, run);
    std::vector<Frame> held;
    for (int life = 0; life < 5; ++life) {
        // From the second on, over the socket that the last one left.
        Child source(command(std::string(kCounter) + "live=true fps=200 ! publish stream=STREAM"));
        held.push_back(reader.next());
        EXPECT_THAT(shell(command("pattern ! publish stream=STREAM")).err, HasSubstr("already published"));
        source.signal(SIGKILL);
        source.wait();
        EXPECT_TRUE(std::filesystem::is_socket(directory / stream));
        EXPECT_TRUE(listStreams(run.share.directory).empty());
    }
    for (const Frame& frame : held)
        EXPECT_EQ(valueOf(frame), frame.metadata().sequence % 256);
    EXPECT_TRUE(heard("has gone; reconnecting"));
}

TEST_F(Processes, AHeldFrameOutlastsTheRelayThatItCameThrough) {
    for (const int signal : {SIGKILL, SIGTERM}) {
        Publisher source = publisher();
        Pool pool = source.makePool(kSmall);
        const int frames = pool.size();
        Child relay(command("subscribe stream=STREAM ! publish stream=relayed"));
        Subscriber reader("relayed", {}, run);
        ASSERT_TRUE(reader.join() && awaitSubscribers(1));
        source.publish(numbered(pool, 1));
        const Frame held = reader.next();
        relay.signal(signal);
        relay.wait();
        ASSERT_TRUE(eventually([&] { return pool.size() == frames && pool.available() == frames; }));
        std::vector<Frame> all;
        while (pool.available() > 0)
            all.push_back(numbered(pool, 2));
        EXPECT_EQ(valueOf(held), 1) << signal;
        EXPECT_NE(inodeOf(held.buffers().front()->file()), inodeOf(all.back().buffers().front()->file()));
    }
}

TEST_F(Processes, APoolThatCannotSpareBuffersRestsADeadRelaysUntilItHasNoOthers) {
    constexpr int kFrames = 24;
    Publisher source = publisher();
    Pool pool(kSmall, Layout::packed(kSmall));
    while (pool.size() < kFrames)
        pool.add(std::array{Buffer::allocate(pool.layout().extent(), Allocator::Memfd)});
    source.publish(numbered(pool, 0));
    Child relay(command("subscribe stream=STREAM ! publish stream=relayed"));
    Subscriber reader("relayed", {}, run);
    ASSERT_TRUE(reader.join() && awaitSubscribers(1));
    source.publish(numbered(pool, 1));
    const Frame held = reader.next();
    relay.signal(SIGKILL);
    relay.wait();
    ASSERT_TRUE(awaitSubscribers(0));
    queueReader(1);
    for (std::vector<Frame> all; pool.available() > 0;)
        all.push_back(numbered(pool, 2));
    EXPECT_EQ(valueOf(held), 1);

    ASSERT_TRUE(awaitSubscribers(0));
    const Subscriber greedy = queueReader(kFrames - 1);
    EXPECT_EQ(pool.available(), kFrames);
}

TEST_F(Stages, ALiveStreamGoesOnWhileItsNewPoolGrows) {
    Pool first(kSmall, {.frames = 2});
    Pool second(kSmall, {.frames = 2});
    std::latch allowed(1);
    setGrowth(second, {.add = [&] {
                  allowed.wait();
                  return PoolGrowth::Buffers{Buffer::allocate(second.layout().extent())};
              }});
    Input input(/*live=*/true);
    Pipeline source(input.stage());
    source.then("publish stream=" + stream).start(run);
    Subscriber reader = queueReader();
    input.push(numbered(first, 1));
    EXPECT_EQ(valueOf(reader.next()), 1);
    input.push(numbered(second, 2));
    EXPECT_TRUE(eventually([&] { return valueOf(reader.tryNext()) == 2; }));
    allowed.count_down();
}

TEST_F(Stages, AFilesPoolGrowsForItsReaders) {
    writeFile(directory / "in.raw", std::string(64 * 48, 'x'));
    Pipeline source =
        parse("read loop=true frames=50 format=gray8 width=64 height=48 path=" + directory / "in.raw" +
              " ! publish stream=STREAM wait=1");
    source.start(run);
    Subscriber reader = queueReader(50);
    source.wait();
    EXPECT_EQ(takeAll(reader), std::vector<int>(50, 'x'));
}

TEST_F(Stages, ARelayThatWaitsForItsOwnLaggardIsNotEvicted) {
    Pipeline source = parse(std::string(kCounter) + "frames=60 ! publish stream=STREAM wait=1 timeout=3s");
    Pipeline relay = parse("subscribe stream=STREAM policy=queue ! publish stream=relayed wait=2 timeout=4s");
    source.start(run);
    relay.start(run);
    const Subscriber stuck("relayed", {.policy = Policy::Queue}, run);
    Subscriber healthy("relayed", {.policy = Policy::Queue}, run);
    for (int sequence = 0; sequence < 60; ++sequence)
        ASSERT_EQ(valueOf(healthy.next()), sequence);
}

TEST_F(Processes, AStoppedPublisherIsListedAsSuch) {
    const Child source(command(std::string(kCounter) + "live=true ! publish stream=STREAM"));
    ASSERT_TRUE(awaitSubscribers(0));
    source.signal(SIGSTOP);
    EXPECT_TRUE(eventually([&] {
        return listStreams(run.share.directory, std::chrono::milliseconds(10)).at(0).problem ==
               "its publisher does not answer";
    }));
}

TEST_F(Processes, AChainOfThreeEndsCleanlyWithTheSameChecksums) {
    const std::string pattern = "pattern kind=noise format=uyvy width=322 height=242 frames=50 ";
    Child first(command(pattern + "! publish stream=STREAM wait=1 timeout=3600s"));
    ASSERT_TRUE(awaitSubscribers(0));
    Child second(
        command("subscribe stream=STREAM policy=queue ! convert format=nv12 ! publish stream=STREAM-2 wait=1 "
                "timeout=3600s"));
    ASSERT_TRUE(eventually([&] { return std::filesystem::exists(directory / (stream + "-2")); }));
    const Outcome third = shell(command("subscribe stream=STREAM-2 policy=queue ! checksum"));
    EXPECT_EQ(third.out, shell(command(pattern + "! convert format=nv12 ! checksum")).out);
    EXPECT_THAT(third.err, HasSubstr("50 frames"));
    EXPECT_THAT((std::array{first.wait().status, second.wait().status, third.status}), testing::Each(0));
}

TEST_F(Processes, ARunningStreamMapsNothingAndSendsNoFd) {
    Publisher source = publisher({.live = false, .timeout = kNever, .wait = 1});
    Pool pool = source.makePool(kSmall);
    Child reader("FRAMELANE_DIR=. exec " + kStrace +
                     " -o calls -e trace=mmap,recvmsg framelane run subscribe stream=" + stream +
                     " policy=queue hold=2 ! discard",
                 directory.path());
    for (int sequence = 0; sequence < 1000; ++sequence)
        source.publish(numbered(pool, sequence));
    const int buffers = pool.size();
    source.close();
    EXPECT_EQ(reader.wait().status, 0);
    for (const std::string call : {"SCM_RIGHTS", "MAP_SHARED, "}) {
        const int count = std::stoi(shell("grep -c '" + call + "' calls", directory.path()).out);
        EXPECT_THAT(count, testing::AllOf(testing::Ge(2), testing::Le(buffers + 3))) << call;
    }
}

}  // namespace
}  // namespace framelane::test
