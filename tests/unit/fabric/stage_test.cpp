// SPDX-License-Identifier: MIT
// `serve` and `pull` on loopback: with one-sided reads over libfabric's tcp provider, and encrypted.
#include <fcntl.h>
#include <fmt/core.h>
#include <framelane/arrival.h>
#include <framelane/endpoints.h>
#include <framelane/pipeline.h>
#include <framelane/stages.h>
#include <unistd.h>

#include <csignal>
#include <semaphore>

#include "frame/pool_growth.h"
#include "tests/unit/fabric/hosts_fixture.h"

namespace framelane::fabric {
namespace {

INSTANTIATE_TEST_SUITE_P(, BothTransports, testing::Bool(),
                         [](const auto& test) { return test.param ? "Encrypted" : "OneSided"; });

TEST_P(BothTransports, FramesKeepTheirPixelsAndDescriptionThroughEveryChangeOfFormat) {
    const auto noise = [] {
        const std::shared_ptr<Buffer> buffer = Buffer::allocate(size_t{1} << 16);
        fillRandom({buffer->mapping(), buffer->size()});
        return buffer;
    };
    const VideoFormat tagged{
        .pixels = PixelFormat::Nv12,
        .width = 50,
        .height = 30,
        .colour = {Matrix::Bt2020, Range::Full, Transfer::Pq, Primaries::DciP3, Siting::TopLeft},
        .field = Field::BottomFirst,
        .rate = {30000, 1001},
        .pixelAspect = {4, 3}};
    const VideoFormat odd{.pixels = PixelFormat::I420, .width = 33, .height = 17};
    const VideoFormat jpeg{.pixels = PixelFormat::Mjpeg, .width = 640, .height = 480};
    std::vector<Frame> sent{
        Frame::wrap(tagged, {2, {{{0, 4099, 64, 1906}, {1, 7, 80, 1170}}}}, std::array{noise(), noise()}),
        Frame::wrap(odd, Layout::packed(odd), noise())};
    for (const size_t length : {700, 3, 60'000, 0})
        sent.push_back(Frame::wrap(jpeg, {1, {{{0, 5, 0, length}}}}, noise()));

    // One-sided reads would expose the noise around these planes.
    run.copies = encrypted() ? Copies::Forbid : Copies::Warn;
    serve("wait=1");
    Reader reader(*this, "");
    for (Frame& frame : sent) {
        frame.metadata() = {77,
                            -5,
                            Clock::Realtime,
                            Placement{{1, 2, 3, 4}, {5, 6, 7, 8}, Orientation::Rotated270Mirrored},
                            40,
                            true,
                            true,
                            9,
                            11};
        frame.attach("timecode", std::array<uint8_t, 3>{1, 2, 3});
        const int64_t beforeNs = monotonicNs();
        input->push(frame);
        const Frame got = reader.output.pull();
        ASSERT_TRUE(got);
        EXPECT_TRUE(got.format() == frame.format() && got.metadata() == frame.metadata());
        EXPECT_TRUE(rowsOf(got) == rowsOf(frame));
        EXPECT_EQ(got.attachment("timecode").value()[2], 3);
        EXPECT_TRUE(arrivalNs(got) >= beforeNs && arrivalNs(got) <= monotonicNs());
    }
    input->close();
    EXPECT_FALSE(reader.output.pull());
    EXPECT_EQ(reader.pipeline.wait().ioBytes, server->wait().ioBytes);
}

TEST_F(Hosts, PullerReadsTheSourcesOwnMemory) {
    serve("wait=1");
    SteppedPuller puller(address);
    join(puller);
    Frame frame = pool.acquire();
    paint(frame, 1);
    input->push(frame);
    awaitServed(1);
    paint(frame, 2);
    const Frame got = puller.next();
    EXPECT_EQ(shadeOf(got), 2);
    EXPECT_GE(puller.pool->slotOf(got), 0);
}

TEST_F(Hosts, RegistrationCostsNothingPerFrameAndIsReported) {
    start(std::move(Pipeline(stage::Pattern{.width = 64, .height = 64, .frames = 300})
                        .then(stage::Serve{.listen = "127.0.0.1:0", .wait = 1})));
    const Report pulled =
        Pipeline(stage::Pull{.from = address.str(), .hold = 2}).then(stage::Discard{}).run(run);
    const Report served = server->wait();
    EXPECT_EQ(pulled.frames, 300U);
    EXPECT_EQ(served.links[0].route, "fabric-mapped");
    for (const StageReport& stage : {pulled.stages[0], served.stages[1]}) {
        const RegistrationReport registered = stage.registered.value();
        EXPECT_EQ(stage.path, "tcp");
        EXPECT_LE(registered.registrations, 6U);
        EXPECT_EQ(registered.pageBytes, pageSize());
        EXPECT_EQ(registered.translationEntries, registered.bytes / pageSize());
    }
}

TEST_P(BothTransports, StoppedPullersCostOthersNoFramesAndTheirOwnStayWhole) {
    serve("wait=3", true);
    SteppedPuller queue(address);
    SteppedPuller latest(address, {.latest = 1, .hold = 2, .providers = kTcpOrEncrypted});
    join(queue);
    join(latest);
    Reader healthy(*this, "");
    for (int sequence = 0; sequence < 40; ++sequence) {
        push(sequence);
        ASSERT_EQ(shadeOf(healthy.output.pull()), sequence);
    }
    awaitServed(40);
    for (const int sequence : {0, 1, 2, 3})
        EXPECT_EQ(shadeOf(queue.next()), sequence);
    EXPECT_EQ(shadeOf(latest.next()), 0);
    EXPECT_EQ(shadeOf(latest.next()), 39);
    input->close();
    EXPECT_FALSE(queue.next());
    EXPECT_EQ(queue.session.status().lost, 36U);
    EXPECT_EQ(healthy.pipeline.wait().dropped, 0U);
}

TEST_P(BothTransports, SourceThatIsNotLiveEvictsAStoppedPullerWhichThenDeliversNothingTorn) {
    serve("wait=1 timeout=200ms");
    SteppedPuller stopped(address);
    join(stopped);
    for (int sequence = 0; sequence < 30; ++sequence)
        push(sequence);
    EXPECT_TRUE(hears("it read no frame for 200 ms"));
    EXPECT_TRUE(eventually([&] { return pool.size() <= 3 + 4 && pool.available() == pool.size(); }));
    input->close();
    server->wait();
    EXPECT_FALSE(stopped.next());
    EXPECT_TRUE(stopped.session.outcome()->streamEnded);
    EXPECT_GE(stopped.session.status().lost, 4U);
}

TEST_P(BothTransports, RelayIsNotEvictedForItsOwnLaggard) {
    serve("wait=1 timeout=2s");
    Pipeline relay = Pipeline::parse(
        fmt::format("pull from={} hold=1 ! serve listen=127.0.0.1:0 wait=1 timeout=3s", address.str()));
    relay.start(run);
    learnAddress([&] { return events(); });
    SteppedPuller stopped(address);
    join(stopped);
    for (int sequence = 0; sequence < 30; ++sequence)
        push(sequence);
    input->close();
    EXPECT_TRUE(hears("it read no frame for 3000 ms"));
    EXPECT_EQ(events().find("2000 ms"), std::string::npos);
    EXPECT_EQ(relay.wait().frames, 30U);
}

TEST(Leases, FrameWhoseLeaseDidNotOutlastItsReadIsDropped) {
    ScriptedServer server;
    SteppedPuller puller(server.address());
    server.greet(puller);
    server.channel->send(server.setup());
    server.channel->send(Admitted{});
    server.channel->send(server.offer(0));
    server.channel->send(server.offer(1));
    for (int done = 0; done < 2; done += server.turn().empty() ? 0 : 1)
        ASSERT_FALSE(puller.session.step() || puller.session.outcome());
    // Both have been read to their last byte.
    server.channel->send(Receipt{.kind = Kind::Kept, .ticket = 0});
    server.channel.reset();
    EXPECT_TRUE(puller.next());
    EXPECT_FALSE(puller.next());
    EXPECT_EQ(puller.session.status().lost, 1U);
}

TEST_P(BothTransports, KilledPullerGivesItsFramesBack) {
    serve("wait=1", true);
    test::Child puller(fmt::format("exec framelane run pull from={} ! checksum", address.str()));
    push(0);
    ASSERT_TRUE(eventually([&] { return !puller.out().empty(); }));
    puller.signal(SIGSTOP);
    for (int sequence = 1; sequence < 20; ++sequence)
        push(sequence);
    EXPECT_EQ(pool.size(), 3 + 8);
    puller.signal(SIGKILL);
    EXPECT_TRUE(eventually([&] { return pool.available() == pool.size(); }));
}

TEST_P(BothTransports, PullerOutlivesAKilledServerAndResumesItsRecordingWithNoGap) {
    const std::string command = "exec framelane run serve path=" + record(200) + transport() + " listen=";
    test::Child first(command + "127.0.0.1:0");
    learnAddress([&] { return first.err(); });
    Reader reader(*this, "");
    std::optional<test::Child> second;
    for (int sequence = 0; sequence < 200; ++sequence) {
        ASSERT_EQ(shadeOf(reader.output.pull()), sequence);
        if (sequence == 20) {
            first.signal(SIGKILL);
            first.wait();
            second.emplace(command + address.str());
        }
    }
    EXPECT_FALSE(reader.output.pull());
    EXPECT_EQ(reader.pipeline.wait().dropped, 0U);
    EXPECT_TRUE(hears("; reconnecting") && hears("connected to"));
    second->signal(SIGTERM);
    EXPECT_EQ(second->wait().status, 0);
    expectPullFails("reconnect=false", ErrorCode::Failed, "cannot connect");
}

TEST_F(Hosts, AnyFrameOfARecordingIsReadFromTheFilesOwnPages) {
    const std::string path = record(50);
    start(Pipeline(stage::Serve{.listen = "127.0.0.1:0", .path = path}));
    for (const int number : {49, 0, 23}) {
        Reader reader(*this, fmt::format("start={} frames=1", number));
        const Frame frame = reader.output.pull();
        EXPECT_EQ(shadeOf(frame), number);
        EXPECT_EQ(frame.metadata().sequence, uint64_t(number));
    }
    EXPECT_EQ(test::countMappings("take.raw"), 1);
    expectPullFails("start=50", ErrorCode::BadInput, "it has 50");
}

TEST_F(Hosts, RecordingThatIsAboutToChangeEndsItsLoansThoughNobodyAsksForAFrame) {
    const std::string path = record(50);
    start(Pipeline(stage::Serve{.listen = "127.0.0.1:0", .path = path}));
    SteppedPuller stopped(address);
    // Or it could read frames in the very step that connects it.
    stopped.withheld.emplace();
    join(stopped);
    awaitServed(4);
    stopped.withheld.reset();
    // Each attempt asks for the lease, and none waits for the kernel to take it away.
    ASSERT_TRUE(eventually([&] { return bool(Fd(open(path.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC))); }));
    EXPECT_TRUE(fails([&] { server->wait(); }, ErrorCode::Failed, {"about to change"}));
    EXPECT_FALSE(stopped.next());
}

TEST_F(Hosts, RecordingThatWasMadeAnewIsNotSplicedOntoTheOld) {
    const std::string command = "exec framelane run serve path=" + record(200) + " listen=";
    test::Child first(command + "127.0.0.1:0");
    learnAddress([&] { return first.err(); });
    Reader reader(*this, "");
    ASSERT_EQ(shadeOf(reader.output.pull()), 0);
    first.signal(SIGKILL);
    first.wait();
    // It has the same format, size and timestamps.
    record(200, "noise");
    const test::Child second(command + address.str());
    const auto drain = [&] {
        for (Frame frame; (frame = reader.output.pull());)
            ASSERT_EQ(shadeOf(frame), int(frame.metadata().sequence));
        reader.pipeline.wait();
    };
    EXPECT_TRUE(fails(drain, ErrorCode::Failed, {"its recording has changed"}));
}

TEST_P(BothTransports, StreamThatIsNotLiveGivesEveryFrameToAllPullersThatWereWaiting) {
    // A port that was free a moment ago.
    address = SocketAddress::localOf(listenAt(loopbackAt(), kPatience).get());
    std::vector<Pipeline> pullers;
    for (int count = 0; count < 2; ++count)
        pullers.emplace_back(Pipeline::parse(fmt::format("pull from={} ! discard", address.str())))
            .start(run);
    ASSERT_TRUE(hears("waiting for it"));
    Pipeline::parse(fmt::format("pattern format=gray8 width=64 height=64 frames=200 ! serve listen={}{}",
                                address.str(), transport()))
        .run(run);
    for (Pipeline& puller : pullers) {
        ASSERT_TRUE(eventually([&] { return puller.report().frames == 200; })) << events();
        EXPECT_EQ(puller.wait().dropped, 0U);
    }
}

TEST_F(Hosts, StreamThatIsNotLiveAwaitsAPullerAndSaysSo) {
    start(Pipeline::parse("pattern format=gray8 width=64 height=64 frames=20 ! serve listen=127.0.0.1:0"));
    ASSERT_TRUE(hears("waiting for a puller"));
    EXPECT_EQ(Pipeline::parse(fmt::format("pull from={} ! discard", address.str())).run(run).frames, 20U);
}

TEST_F(Hosts, LatePullerIsToldWhatItMissed) {
    serve("wait=0");
    for (int sequence = 0; sequence < 5; ++sequence)
        push(sequence);
    awaitServed(5);
    Reader late(*this, "");
    ASSERT_TRUE(hears("missed its first 5 frames"));
    push(5);
    input->close();
    EXPECT_EQ(shadeOf(late.output.pull()), 5);
    EXPECT_FALSE(late.output.pull());
    EXPECT_EQ(late.pipeline.wait().dropped, 5U);
}

TEST_P(BothTransports, PullerThatIsEvictedFromAStreamThatIsNotLiveFails) {
    serve("wait=1 timeout=200ms");
    test::Child puller(fmt::format("exec framelane run pull from={} ! checksum", address.str()));
    push(0);
    ASSERT_TRUE(eventually([&] { return !puller.out().empty(); }));
    puller.signal(SIGSTOP);
    for (int sequence = 1; sequence < 30; ++sequence)
        push(sequence);
    ASSERT_TRUE(hears("it read no frame"));
    puller.signal(SIGCONT);
    input->close();
    const test::Outcome outcome = puller.wait();
    EXPECT_EQ(outcome.status, 1);
    EXPECT_NE(outcome.err.find("evicted by"), std::string::npos) << outcome.err;
}

TEST_P(BothTransports, FramesKeepFlowingWhileThePoolOfANewModeGrows) {
    serve("wait=1", true);
    Reader reader(*this, "");
    push(0);
    ASSERT_EQ(shadeOf(reader.output.pull()), 0);

    std::binary_semaphore mayGrow(0);
    pool = Pool({.pixels = PixelFormat::Gray8, .width = 32, .height = 32}, PoolOptions{.frames = 3});
    setGrowth(pool, {.add = [&] {
                  mayGrow.acquire();
                  mayGrow.release();
                  return PoolGrowth::Buffers{Buffer::allocate(pool.layout().extent())};
              }});
    for (int sequence = 1; sequence < 10; ++sequence) {
        push(sequence);
        const bool served =
            eventually([&] { return server->report().stages.back().frames > uint64_t(sequence); });
        EXPECT_TRUE(served && shadeOf(reader.output.pull()) == sequence);
        if (!served)
            break;
    }
    mayGrow.release();
    EXPECT_TRUE(eventually([&] { return pool.size() == 3 + 8; }));
    setGrowth(pool, {});
}

TEST_F(Hosts, SlowPullerOfCodedVideoGetsNothingAfterADropUntilAKeyFrame) {
    serve("wait=1", true);
    SteppedPuller slow(address, {.hold = 2, .providers = kTcp});
    join(slow);
    const auto pushCoded = [&](uint64_t sequence, bool keyFrame) {
        Frame frame = pool.acquire();
        frame.metadata().sequence = sequence;
        frame.metadata().keyFrame = keyFrame;
        input->push(std::move(frame));
        awaitServed(sequence + 1);
    };
    // The third does not fit.
    for (const uint64_t sequence : {0, 1, 2})
        pushCoded(sequence, sequence == 0);
    for (const uint64_t sequence : {0, 1})
        EXPECT_EQ(slow.next().metadata().sequence, sequence);
    pushCoded(3, false);
    pushCoded(4, true);
    EXPECT_EQ(slow.next().metadata().sequence, 4U);
    EXPECT_EQ(slow.session.status().lost, 2U);
}

TEST(SilentDataConnection, EndsTheSessionAfterTheTimeout) {
    for (const bool encrypted : {false, true}) {
        ScriptedServer server;
        SteppedPuller puller(server.address(), {.hold = 4, .providers = kTcpOrEncrypted}, localOrZeroKey,
                             std::chrono::milliseconds(200));
        server.greet(puller);
        if (encrypted)
            server.connectEncrypted(puller);
        else
            server.channel->send(server.setup());
        while (!encrypted && !(server.endpoint && server.endpoint->connected())) {
            puller.session.step();
            server.turn();
        }
        // The control connection stays healthy, but the server never sends this frame's pixels.
        server.channel->send(Admitted{});
        server.channel->send(server.offer(0));
        EXPECT_FALSE(puller.next());
        EXPECT_EQ(puller.session.outcome()->reason->cause(), "the data connection was silent for 200 ms");
        EXPECT_EQ(puller.session.status().lost, 1U);
    }
}

TEST_F(Hosts, MistakesNameTheirRemedy) {
    test::writeFile(folder / "short", "secret\n");
    for (const auto& [description, remedy] : std::initializer_list<std::pair<std::string, std::string_view>>{
             {"pattern ! serve listen=0.0.0.0:0", "needs a key-file"},
             {"pattern ! serve listen=[::]:0", "needs a key-file"},
             {"pattern ! serve listen=7400", "HOST:PORT"},
             {"pattern ! serve listen=127.0.0.1:70000", "HOST:PORT"},
             {"pattern ! serve listen=127.0.0.1:0 key-file=" + folder / "short", "from 16 to"},
             {"pattern ! serve listen=127.0.0.1:0 key-file=" + folder / "none", "/dev/urandom"},
             {"pattern ! serve listen=127.0.0.1:0 path=take.raw", "a pipeline of its own"},
             {"serve listen=127.0.0.1:0 path=take.raw ! discard", "a pipeline of its own"},
             {"pattern ! serve listen=127.0.0.1:0 provider=verbs encrypt=true", "cannot encrypt"},
             {"pull from=:7400 ! discard", "a host and a port"}})
        EXPECT_TRUE(fails([&, text = description] { Pipeline::parse(text).explain(); }, ErrorCode::BadInput,
                          {remedy}))
            << description;
    serve("hold=4");
    expectPullFails("start=1", ErrorCode::BadInput, "is for a recording");
    expectPullFails("hold=5", ErrorCode::Failed, "smaller `hold`");
}

TEST(Loading, LibrariesAreLoadedOnlyWhenUsedAndLeaveNoTrace) {
    const test::Outcome plain = test::shell("LD_DEBUG=files framelane run pattern frames=1 ! discard");
    EXPECT_NE(plain.err.find("libframelane"), std::string::npos);
    for (const char* name : {"libfabric", "libssl", "libcrypto", "libgcrypt"})
        EXPECT_EQ(plain.err.find(name), std::string::npos) << name;
    library();
    for (const int number : {SIGINT, SIGTERM}) {
        struct sigaction action {};
        sigaction(number, nullptr, &action);
        EXPECT_TRUE(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) << number;
    }
    EXPECT_EQ(getenv("IPATH_NO_BACKTRACE"), nullptr);
}

}  // namespace
}  // namespace framelane::fabric
