// SPDX-License-Identifier: MIT
// `serve` and `pull` over libfabric's tcp provider, on loopback.
#include <fcntl.h>
#include <fmt/core.h>
#include <framelane/arrival.h>
#include <framelane/endpoints.h>
#include <framelane/pipeline.h>
#include <framelane/stages.h>
#include <unistd.h>

#include <csignal>

#include "tests/support/support.h"
#include "tests/unit/fabric/peers.h"

namespace framelane::fabric {
namespace {

using test::eventually;
using test::fails;

constexpr VideoFormat kGrey{.pixels = PixelFormat::Gray8, .width = 64, .height = 48};

void paint(Frame& frame, uint8_t value) {
    std::memset(frame.buffers()[0]->mapping(), value, frame.buffers()[0]->size());
}

std::string rowsOf(const Frame& frame) {
    std::string bytes;
    const ReadView view = frame.read();
    for (int index = 0; index < view.planeCount(); ++index)
        for (int y = 0; y < view.plane(index).rows; ++y)
            bytes.append(reinterpret_cast<const char*>(view.plane(index).row(y).data()),
                         view.plane(index).rowBytes);
    return bytes;
}

/// The value of every byte; -1 if they differ, or there is no frame.
int shadeOf(const Frame& frame) {
    const std::string bytes = frame ? rowsOf(frame) : "";
    return bytes.empty() || bytes.find_first_not_of(bytes[0]) != std::string::npos ? -1 : uint8_t(bytes[0]);
}

class Hosts : public testing::Test {
protected:
    /// `pull`, with its frames in the test's hands.
    struct Reader {
        Reader(Hosts& test, const std::string& properties)
            : pipeline(Pipeline::parse(fmt::format("pull from={} {}", test.address.str(), properties))) {
            pipeline.then(output.stage()).start(test.run);
        }

        Output output;
        Pipeline pipeline;
    };

    Hosts() {
        run.copies = Copies::Forbid;
        run.onEvent = [this](const Event& event) {
            const std::lock_guard lock(mutex_);
            events_ += event.message + "\n";
        };
    }

    std::string events() {
        const std::lock_guard lock(mutex_);
        return events_;
    }
    bool hears(const std::string& text) {
        return eventually([&] { return events().find(text) != std::string::npos; });
    }
    void learnAddress(const std::function<std::string()>& log) {
        const std::string lead = "listening on 127.0.0.1:";
        ASSERT_TRUE(eventually([&] { return log().find(lead) != std::string::npos; })) << log();
        address = loopbackAt(uint16_t(std::stoi(log().substr(log().rfind(lead) + lead.size()))));
    }
    void start(Pipeline pipeline) {
        server.emplace(std::move(pipeline)).start(run);
        learnAddress([&] { return events(); });
    }
    /// Serves what is pushed.
    void serve(const std::string& properties, bool live = false) {
        start(
            std::move(Pipeline(input.emplace(live).stage()).then("serve listen=127.0.0.1:0 " + properties)));
    }
    /// Every byte is the sequence number. It fails if pullers have starved the pool.
    void push(uint64_t sequence) {
        Frame frame;
        ASSERT_TRUE(eventually([&] { return bool(frame = pool.tryAcquire()); }));
        paint(frame, uint8_t(sequence));
        frame.metadata().sequence = sequence;
        input->push(std::move(frame));
    }
    void awaitServed(uint64_t frames) {
        ASSERT_TRUE(eventually([&] { return server->report().stages.back().frames == frames; }));
    }
    /// Steps a puller until it is connected, and no further.
    static void join(SteppedPuller& puller) {
        ASSERT_TRUE(eventually([&] { return !puller.session.step() && puller.session.status().admitted; }));
    }
    std::string record(int frames) {
        const std::string path = folder / "take.raw";
        Pipeline::parse(
            fmt::format("pattern kind=counter format=nv12 width=66 height=34 frames={} ! write path={}",
                        frames, path))
            .run();
        return path;
    }
    void expectPullFails(const std::string& properties, ErrorCode code, std::string_view text) {
        const std::string description = fmt::format("pull from={} {} ! discard", address.str(), properties);
        EXPECT_TRUE(fails([&] { Pipeline::parse(description).run(run); }, code, {text}));
    }

private:
    std::mutex mutex_;
    std::string events_;

protected:
    test::TempDir folder;
    RunOptions run;
    Address address;
    Pool pool{kGrey, PoolOptions{.frames = 3}};
    std::optional<Input> input;
    std::optional<Pipeline> server;
};

TEST_F(Hosts, FramesKeepTheirPixelsAndDescriptionThroughEveryChangeOfFormat) {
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

    serve("wait=1");
    Reader reader(*this, "");
    for (Frame& frame : sent) {
        frame.metadata() = {77, -5, Clock::Realtime, Placement{{1, 2, 3, 4}, {5, 6, 7, 8}}};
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

TEST_F(Hosts, StoppedPullersCostOthersNoFramesAndTheirOwnStayWhole) {
    serve("wait=3", true);
    SteppedPuller queue(address);
    SteppedPuller latest(address, {.latest = 1, .hold = 2, .providers = kTcp});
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

TEST_F(Hosts, SourceThatIsNotLiveEvictsAStoppedPullerWhichThenDeliversNothingTorn) {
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
    EXPECT_EQ(stopped.session.disconnect()->why, Session::Disconnect::Why::Ended);
    EXPECT_GE(stopped.session.status().lost, 4U);
}

TEST_F(Hosts, RelayIsNotEvictedForItsOwnLaggard) {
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
    server.channel->send(server.offer(0));
    server.channel->send(server.offer(1));
    for (int done = 0; done < 2; done += server.turn().empty() ? 0 : 1)
        ASSERT_FALSE(puller.session.step() || puller.session.disconnect());
    // Both have been read to their last byte.
    server.channel->send(Receipt{.kind = Kind::Kept, .ticket = 0});
    server.channel.reset();
    EXPECT_TRUE(puller.next());
    EXPECT_FALSE(puller.next());
    EXPECT_EQ(puller.session.status().lost, 1U);
}

TEST_F(Hosts, KilledPullerGivesItsFramesBack) {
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

TEST_F(Hosts, PullerOutlivesAKilledServerAndResumesItsRecordingWithNoGap) {
    const std::string command = "exec framelane run serve path=" + record(200) + " listen=";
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

TEST_F(Hosts, WrongKeyLearnsNothingAndHoldsNothing) {
    test::writeFile(folder / "key", "correct horse battery staple");
    test::writeFile(folder / "saved",
                    "\xEF\xBB\xBF"
                    "correct horse battery staple \r\n");
    test::writeFile(folder / "wrong", "incorrect horse battery staple");
    serve("key-file=" + folder / "key");
    push(0);
    awaitServed(1);
    expectPullFails("key-file=" + folder / "wrong", ErrorCode::Failed, "the keys differ");
    expectPullFails("", ErrorCode::Failed, "the keys differ");
    EXPECT_TRUE(hears("refused 127.0.0.1:"));

    const Fd socket = dial(address);
    Channel stranger(Fd::duplicate(socket.get()), Channel::Role::Puller, Key::load(folder / "wrong"));
    ASSERT_TRUE(eventually([&] { return stranger.receive().empty() && stranger.greeted(); }));
    stranger.send(Join{.hold = 8, .providers = kTcp});
    std::string heard;
    std::array<char, 64> bytes{};
    ASSERT_TRUE(eventually([&] {
        const ssize_t got = read(socket.get(), bytes.data(), bytes.size());
        heard.append(bytes.data(), size_t(std::max<ssize_t>(got, 0)));
        return got == 0;
    }));
    EXPECT_EQ(heard, std::string(4, '\0'));
    EXPECT_EQ(pool.size(), 3);
    EXPECT_EQ(server->report().stages.back().registered->registrations, 0U);

    SteppedPuller friendly(address, {.hold = 1, .providers = kTcp}, Key::load(folder / "saved"));
    join(friendly);
}

TEST_F(Hosts, SilentStrangersAreBoundedAndKeepNobodyOut) {
    serve("wait=1 timeout=600s");
    std::vector<Fd> strangers(100);
    std::ranges::generate(strangers, [&] { return dial(address); });
    Reader reader(*this, "");
    push(7);
    EXPECT_EQ(shadeOf(reader.output.pull()), 7);
    char byte = 0;
    EXPECT_EQ(std::ranges::count(strangers, 0, [&](const Fd& fd) { return read(fd.get(), &byte, 1); }),
              100 + 1 - 64);
}

TEST_F(Hosts, OtherVersionsAreToldOurs) {
    serve("");
    const Fd socket = dial(address);
    Hello hello{.version = kVersion + 1};
    ASSERT_EQ(write(socket.get(), &hello, sizeof hello), ssize_t{sizeof hello});
    ASSERT_TRUE(eventually([&] { return read(socket.get(), &hello, sizeof hello) > 0; }));
    EXPECT_EQ(hello.version, kVersion);
    EXPECT_TRUE(hears("version 2"));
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
             {"pull from=:7400 ! discard", "a host and a port"}})
        EXPECT_TRUE(fails([&, text = description] { Pipeline::parse(text).explain(); }, ErrorCode::BadInput,
                          {remedy}))
            << description;
    serve("hold=4");
    expectPullFails("start=1", ErrorCode::BadInput, "is for a recording");
    expectPullFails("hold=5", ErrorCode::Failed, "smaller `hold`");
}

TEST(Loading, LibfabricIsLoadedOnlyWhenUsedAndLeavesNoTrace) {
    const test::Outcome plain = test::shell("LD_DEBUG=files framelane run pattern frames=1 ! discard");
    EXPECT_NE(plain.err.find("libframelane"), std::string::npos);
    EXPECT_EQ(plain.err.find("libfabric"), std::string::npos);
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
