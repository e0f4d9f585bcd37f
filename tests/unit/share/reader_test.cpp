// SPDX-License-Identifier: MIT
// What readers are promised, and what they cannot do.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <future>
#include <thread>

#include "memory/allocators.h"
#include "tests/unit/share/fixture.h"

namespace framelane::test {
namespace {

using Readers = Sharing;
using testing::ElementsAre;

TEST_F(Readers, SeeThePublishersOwnMemory) {
    Publisher source = publisher();
    Pool pool = source.makePool(kSmall);
    Subscriber reader = queueReader();
    Frame sent = numbered(pool, 7);
    const std::shared_ptr<Buffer> buffer = sent.buffers().front();
    source.publish(std::move(sent));

    const Frame got = reader.next();
    EXPECT_EQ(valueOf(got), 7);
    EXPECT_FALSE(got.exclusive());
    EXPECT_NE(got.buffers().front()->mapping(), buffer->mapping());
    buffer->mapping()[0] = 99;
    EXPECT_EQ(got.read().plane(0).data[0], 99);
    EXPECT_EQ(source.report().copiedBytes, 0);
    EXPECT_EQ(got.layout().planes[0].stride, 256);
}

TEST_F(Readers, GetFormatLayoutMetadataAndAttachmentsIntact) {
    const VideoFormat format{PixelFormat::Nv12,
                             1920,
                             1080,
                             {Matrix::Bt2020, Range::Full, Transfer::Hlg, Primaries::DciP3, Siting::TopLeft},
                             Field::BottomFirst,
                             {30000, 1001},
                             {4, 3}};
    // Planes in separate fds, the first at an offset.
    const Layout layout{2, {{{0, 4096, 2048, 2048 * 1088}, {1, 0, 1984, 1984 * 540}}}};
    const std::array buffers{Buffer::allocate(layout.extent(0)), Buffer::allocate(layout.extent(1))};
    const Metadata metadata{41,
                            -5,
                            Clock::Realtime,
                            Placement{{1, 2, 3, 4}, {5, 6, 7, 8}, Orientation::Rotated270Mirrored},
                            33,
                            true,
                            true,
                            0xC10C,
                            -77};
    const std::vector<uint8_t> boxes(kMaxAttachmentBytes - 4 - 5, 0xAB);
    Publisher source = publisher();
    Subscriber reader = queueReader();
    Frame sent = Frame::wrap(format, layout, buffers);
    fill(sent, 3);
    sent.metadata() = metadata;
    sent.attach("boxes", boxes);
    source.publish(std::move(sent));

    const Frame got = reader.next();
    EXPECT_EQ(got.format(), format);
    EXPECT_EQ(got.layout(), layout);
    EXPECT_EQ(got.metadata(), metadata);
    EXPECT_TRUE(std::ranges::equal(got.attachment("boxes").value(), boxes));
    EXPECT_EQ(inodeOf(got.buffers()[1]->file()), inodeOf(buffers[1]->file()));
    EXPECT_EQ(valueOf(got), 3);
}

TEST_F(Readers, LatestAlwaysGetsTheNewestFrame) {
    Publisher source = publisher({.live = false});
    Pool pool = source.makePool(kSmall);
    Subscriber reader = joined({.hold = 1, .policy = Policy::Latest});
    for (int sequence = 0; sequence < 50; ++sequence)
        source.publish(numbered(pool, sequence));
    Frame held = reader.next();
    EXPECT_EQ(valueOf(held), 49);
    EXPECT_EQ(reader.missed(), 49);

    for (int sequence = 50; sequence < 100; ++sequence)
        source.publish(numbered(pool, sequence));
    EXPECT_FALSE(reader.tryNext()) << "it holds all that it may";
    EXPECT_EQ(valueOf(held), 49);
    held = {};
    EXPECT_EQ(valueOf(reader.next()), 99);
}

TEST_F(Readers, QueueKeepsTheOrderAndIsToldWhatItMissed) {
    Publisher source = publisher();
    Pool pool = source.makePool(kSmall);
    Subscriber reader = queueReader(3);
    for (int sequence = 0; sequence < 10; ++sequence)
        source.publish(numbered(pool, sequence));
    EXPECT_THAT(takeAll(reader), ElementsAre(0, 1, 2));
    EXPECT_EQ(reader.missed(), 0);
    for (int sequence = 10; sequence < 15; ++sequence)
        source.publish(numbered(pool, sequence));
    source.close();
    EXPECT_EQ(valueOf(reader.next()), 10);
    EXPECT_EQ(reader.missed(), 7);
    EXPECT_THAT(takeAll(reader), ElementsAre(11, 12));
    EXPECT_TRUE(reader.ended());
    EXPECT_EQ(reader.report().dropped, 9);
}

TEST_F(Readers, ThePoolGrowsForEachAndShrinksAfterIt) {
    Publisher source = publisher();
    Pool pool = source.makePool(kSmall);
    const int size = pool.size();
    {
        const Subscriber queue = queueReader(8);
        const Subscriber latest = joined({.hold = 2});
        EXPECT_EQ(pool.size(), size + 8 + 3);
    }
    EXPECT_TRUE(eventually([&] { return pool.size() == size; }));
}

TEST_F(Readers, AreRefusedWithTheReasonIfThePoolCannotCoverThem) {
    Publisher source = publisher();
    Pool fixed(kSmall, Layout::packed(kSmall));
    for (int count = 0; count < 6; ++count)
        fixed.add(std::array{Buffer::allocate(fixed.layout().extent())});
    source.publish(numbered(fixed, 0));
    Subscriber first = queueReader(4);
    EXPECT_TRUE(fails([&] { queueReader(2); }, ErrorCode::Failed, {"hold=2", "has 6 frames", "cannot grow"}));
    source.publish(numbered(fixed, 1));
    EXPECT_THAT(takeAll(first), ElementsAre(1));
    EXPECT_EQ(source.status().refusals, 1);
}

TEST_F(Readers, TheLastToComeGoWhenANewPoolCannotCoverAll) {
    Publisher source = publisher();
    Subscriber first = queueReader(10);
    Subscriber second = queueReader(10);
    source.publish(Frame::wrap(kSmall, Layout::packed(kSmall), Buffer::allocate(4096)));
    EXPECT_THAT(takeAll(first), ElementsAre(0));
    EXPECT_THAT(takeAll(second), ElementsAre());
    EXPECT_TRUE(heard("the publisher's `hold` is 16"));
}

TEST_F(Readers, ARecorderTakesASmallerHoldWhereThePoolCannotCoverItsOwn) {
    Publisher source = publisher();
    Pool fixed(kSmall, Layout::packed(kSmall));
    for (int count = 0; count < 8; ++count)
        fixed.add(std::array{Buffer::allocate(fixed.layout().extent())});
    source.publish(numbered(fixed, 0));
    Pipeline recorder = parse("subscribe stream=STREAM ! write path=" + directory / "cam.raw");
    recorder.start(run);
    ASSERT_TRUE(awaitSubscribers(1));
    EXPECT_EQ(source.status().refusals, 1);
    source.publish(numbered(fixed, 1));
    source.close();
    EXPECT_EQ(recorder.wait().frames, 1);
}

TEST_F(Readers, FollowAFormatChangeAndLetTheOldPoolGo) {
    const int baseline = countMappings("memfd:framelane");
    Publisher source = publisher();
    Subscriber reader = queueReader(2);
    Frame old;
    for (int width = 64; width < 84; ++width) {
        Pool pool = source.makePool({.pixels = PixelFormat::Gray8, .width = width, .height = 48});
        source.publish(numbered(pool, width));
        const Frame frame = reader.next();
        ASSERT_EQ(frame.format().width, width);
        if (!old)
            old = frame;
    }
    EXPECT_EQ(valueOf(old), 64);
    old = {};
    EXPECT_TRUE(
        eventually([&] { return !reader.tryNext() && countMappings("memfd:framelane") == baseline; }));
}

TEST_F(Readers, CannotWriteOrResizeAPublishedMemfd) {
    Publisher source = publisher();
    Pool pool = source.makePool(kSmall);
    Subscriber reader = queueReader();
    source.publish(numbered(pool, 1));
    const Frame frame = reader.next();
    const Buffer& buffer = *frame.buffers().front();
    const Fd reopened(open(("/proc/self/fd/" + std::to_string(buffer.file())).c_str(), O_RDWR | O_CLOEXEC));
    for (const int fd : {buffer.file(), reopened.get()}) {
        EXPECT_EQ(mmap(nullptr, 4096, PROT_WRITE, MAP_SHARED, fd, 0), MAP_FAILED);
        EXPECT_EQ(pwrite(fd, "x", 1, 0), -1);
        EXPECT_EQ(ftruncate(fd, 0), -1);
        EXPECT_EQ(ftruncate(fd, 1 << 30), -1);
        EXPECT_EQ(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, 4096), -1);
    }
    EXPECT_EQ(mprotect(buffer.mapping(), 4096, PROT_READ | PROT_WRITE), -1);
    EXPECT_EQ(valueOf(frame), 1);
    EXPECT_FALSE(source.status().subscribers.at(0).canWrite);
}

TEST_F(Readers, MemoryWithNoFdIsADeclaredCopy) {
    std::vector<uint8_t> memory(64 * 48, 5);
    const auto frame = [&] { return Frame::wrap(kSmall, Layout::packed(kSmall), Buffer::wrap(memory)); };
    {
        Publisher source = publisher();
        Subscriber reader = queueReader();
        for (int count = 0; count < 8; ++count)
            source.publish(frame());
        EXPECT_EQ(takeAll(reader), std::vector(8, 5));
        EXPECT_EQ(source.status().copiedBytes, 8 * memory.size());
        EXPECT_TRUE(heard("neither a dma-buf nor a memfd"));
    }
    run.copies = Copies::Forbid;
    EXPECT_TRUE(
        fails([&] { publisher().publish(frame()); }, ErrorCode::CopyForbidden, {"neither a dma-buf"}));
}

TEST_F(Readers, AMemfdThatCannotBeSealedIsNeverHandedOut) {
    const Fd memfd(memfd_create("unsealable", MFD_CLOEXEC));
    ASSERT_EQ(ftruncate(memfd.get(), 4096), 0);
    Publisher source = publisher();
    Subscriber reader = queueReader();
    source.publish(Frame::wrap(kSmall, Layout::packed(kSmall), Buffer::import(memfd.get())));
    const Frame got = reader.next();
    EXPECT_NE(inodeOf(got.buffers().front()->file()), inodeOf(memfd.get()));
    EXPECT_EQ(source.report().copiedBytes, 64 * 48);
}

TEST_F(Readers, CompressedFramesKeepTheirLengths) {
    const VideoFormat mjpeg{.pixels = PixelFormat::Mjpeg, .width = 640, .height = 480};
    std::vector<uint8_t> memory(100'000, 9);
    Publisher source = publisher();
    Subscriber reader = queueReader();
    for (const size_t length : {100, 3000, 100'000, 17}) {
        source.publish(Frame::wrap(mjpeg, {1, {{{.length = length}}}}, Buffer::wrap(memory)));
        const Frame got = reader.next();
        EXPECT_EQ(got.layout().planes[0].length, length);
        EXPECT_EQ(valueOf(got), 9);
    }
}

TEST_F(Readers, GetAFrameOnlyAfterItsFence) {
    struct Late : Fence::Timeline {
        bool wait(uint64_t /*point*/, std::chrono::nanoseconds /*timeout*/) override {
            return ++asked > 3 && done;
        }
        std::atomic<int> asked = 0;
        std::atomic<bool> done = false;
    };
    const auto device = std::make_shared<Late>();
    Publisher source = publisher();
    Pool pool = source.makePool(kSmall);
    Subscriber reader = queueReader();
    Frame frame = numbered(pool, 1);
    frame.setFence(Fence(device, 0));
    [[maybe_unused]] auto published = std::async([&] { return source.publish(std::move(frame)); });
    EXPECT_TRUE(eventually([&] { return device->asked > 3; }));
    EXPECT_FALSE(reader.tryNext());
    device->done = true;
    EXPECT_EQ(valueOf(reader.next()), 1);
}

TEST_F(Readers, TheFdFitsAnEventLoopFromBeforeTheStartToTheEnd) {
    Subscriber reader(stream, {.hold = 1, .policy = Policy::Queue}, run);
    const int fd = reader.fd();
    EXPECT_FALSE(reader.tryNext());
    [[maybe_unused]] auto publishing = std::async([&] {
        // The first dies, and the second ends the stream.
        for (const int first : {0, 100}) {
            Publisher source = publisher({.live = false, .timeout = kNever, .wait = 1});
            Pool pool = source.makePool(kSmall);
            for (int sequence = first; sequence < first + 100; ++sequence)
                source.publish(numbered(pool, sequence));
            if (first != 0)
                source.close();
        }
    });
    int next = 0;
    while (!reader.ended()) {
        ASSERT_TRUE(readable(fd, 120'000)) << "at frame " << next;
        if (const Frame frame = reader.tryNext()) {
            EXPECT_EQ(valueOf(frame), next++);
        }
    }
    EXPECT_EQ(next, 200);
}

TEST_F(Readers, TheFdIsQuietWhileThereIsNothingToDo) {
    Publisher source = publisher();
    Pool pool = source.makePool(kSmall);
    Subscriber reader = joined({.hold = 1});
    const int fd = reader.fd();
    source.publish(numbered(pool, 1));
    Frame held = reader.next();
    source.publish(numbered(pool, 2));
    EXPECT_FALSE(reader.tryNext());
    EXPECT_FALSE(readable(fd));
    held = {};
    EXPECT_TRUE(readable(fd));
    EXPECT_THAT(takeAll(reader), ElementsAre(2));
    EXPECT_FALSE(readable(fd));
}

TEST_F(Readers, EveryWaitCanBeCancelled) {
    const auto isCancelled = [](const auto& wait) {
        std::stop_source stop;
        auto waiting = std::async(std::launch::async, [&] { return bool(wait(stop.get_token())); });
        std::this_thread::yield();
        stop.request_stop();
        return !waiting.get();
    };
    Subscriber reader(stream, {.hold = 1, .policy = Policy::Queue}, run);
    EXPECT_TRUE(isCancelled([&](const std::stop_token& stop) { return reader.join(stop); }));
    Publisher source = publisher({.live = false, .timeout = kNever});
    Pool pool = source.makePool(kSmall);
    ASSERT_TRUE(reader.join());
    EXPECT_TRUE(isCancelled([&](const std::stop_token& stop) { return reader.next(stop); }));
    source.publish(numbered(pool, 0));
    EXPECT_TRUE(
        isCancelled([&](const std::stop_token& stop) { return source.publish(numbered(pool, 1), stop); }));
}

TEST_F(Readers, OneThatHoldsUpAFileIsEvictedAndKeepsItsFrame) {
    Publisher source = publisher({.live = false, .timeout = std::chrono::milliseconds(50)});
    Pool pool = source.makePool(kSmall);
    Subscriber reader = joined({.hold = 1, .policy = Policy::Queue, .reconnect = false});
    source.publish(numbered(pool, 1));
    const Frame held = reader.next();
    for (int sequence = 2; sequence < 30; ++sequence)
        source.publish(numbered(pool, sequence));
    EXPECT_EQ(valueOf(held), 1);
    EXPECT_TRUE(source.status().subscribers.at(0).evicted);
    EXPECT_TRUE(fails([&] { reader.next(); }, ErrorCode::Failed, {"evicted", "50 ms", "`timeout`"}));
}

TEST_F(Readers, OneThatWasEvictedIsToldWhatItMissedAndOfTheEnd) {
    Publisher source = publisher({.live = false, .timeout = std::chrono::milliseconds(20)});
    Pool pool = source.makePool(kSmall);
    Subscriber reader = queueReader(1);
    source.publish(numbered(pool, 0));
    const Frame held = reader.next();
    for (int sequence = 1; sequence < 10; ++sequence)
        source.publish(numbered(pool, sequence));
    source.close();
    for (int call = 0; call < 2; ++call)
        EXPECT_TRUE(fails([&] { reader.next(); }, ErrorCode::Failed, {"evicted before the end", "20 ms"}));
    EXPECT_EQ(reader.missed(), 9);
}

TEST_F(Readers, ARefusedHoarderTakesNobodyWithIt) {
    Publisher source = publisher();
    Pool pool = source.makePool(kSmall);
    Subscriber healthy = queueReader(4);
    Subscriber hoarder = queueReader(20);
    std::vector<Frame> hoard;
    for (int sequence = 0; sequence < 20; ++sequence) {
        source.publish(numbered(pool, sequence));
        hoard.push_back(hoarder.next());
        healthy.next();
    }
    source.publish(Frame::wrap(kSmall, Layout::packed(kSmall), Buffer::allocate(4096)));
    EXPECT_THAT(takeAll(healthy), ElementsAre(0));
}

TEST_F(Readers, AHeldFrameOutlastsItsSubscriberAndItsPublisher) {
    Pool pool(kSmall);
    Frame held;
    {
        Publisher source = publisher();
        Subscriber reader = queueReader();
        source.publish(numbered(pool, 1));
        held = reader.next();
    }
    std::vector<Frame> all;
    while (pool.available() > 0)
        all.push_back(numbered(pool, 2));
    EXPECT_EQ(all.size(), 4);
    EXPECT_EQ(valueOf(held), 1);
}

TEST_F(Readers, TwoHundredCyclesLeaveNoFdOrMapping) {
    const int fds = countFds();
    const int mappings = countMappings("memfd:");
    for (int cycle = 0; cycle < 200; ++cycle) {
        Publisher source = publisher();
        Pool pool = source.makePool(kSmall);
        Subscriber reader = joined({});
        source.publish(numbered(pool, cycle));
        ASSERT_EQ(valueOf(reader.next()), cycle);
    }
    EXPECT_EQ(countFds(), fds);
    EXPECT_EQ(countMappings("memfd:"), mappings);
    EXPECT_TRUE(std::filesystem::is_empty(directory.path()));
}

using Streams = Sharing;

TEST_F(Streams, ASecondLivePublisherIsRefusedAndHarmsNothing) {
    const Publisher first = publisher();
    EXPECT_TRUE(fails([&] { publisher(); }, ErrorCode::Failed, {stream, "already published"}));
    queueReader();
}

TEST_F(Streams, AFileOfThatNameIsLeftAlone) {
    writeFile(directory / stream, "notes");
    EXPECT_TRUE(fails([&] { publisher(); }, ErrorCode::BadInput, {stream, "not a socket"}));
    EXPECT_EQ(readFile(directory / stream), "notes");
}

TEST_F(Streams, NamesCannotLeaveTheDirectory) {
    for (const std::string& name :
         {std::string(), std::string("../x"), std::string("a.edit"), std::string(65, 'a')})
        EXPECT_TRUE(fails([&] { Publisher(name, {}, run); }, ErrorCode::BadInput, {"not a stream name"}));
}

TEST_F(Streams, ADirectoryTooLongForASocketAddressWorks) {
    run.share.directory = directory / (std::string(100, 'a') + "/b c/" + std::string(100, 'd'));
    const Publisher source = publisher();
    queueReader();
}

TEST_F(Streams, GroupsOpenEachSocketByItself) {
    run.share.group = std::to_string(getgid());
    const Publisher source = publisher();
    const auto modeOf = [&](const std::string& name) {
        return int(std::filesystem::status(directory / name).permissions());
    };
    EXPECT_EQ(modeOf(stream), 0660);
    EXPECT_EQ(modeOf(stream + ".edit"), 0600);
    run.share.group = "no such group";
    EXPECT_TRUE(fails([&] { Publisher("other", {}, run); }, ErrorCode::BadInput, {"no such group"}));
}

TEST_F(Streams, AreListedWithWhoHoldsWhat) {
    Publisher source = publisher({.editors = {}, .hold = 100});
    const Publisher other("other", {.editors = {4}}, run);
    Pool pool = source.makePool(kSmall);
    Subscriber reader = joined({.hold = 2, .policy = Policy::Queue, .name = "view\x1b[2J"});
    for (int sequence = 0; sequence < 5; ++sequence)
        source.publish(numbered(pool, sequence));

    const std::vector<StreamStatus> streams = listStreams(run.share.directory, std::chrono::minutes(1));
    ASSERT_EQ(streams.size(), 2);
    EXPECT_THAT(streams[0].absentEditors, ElementsAre(4));
    EXPECT_EQ(streams[1].format, kSmall);
    EXPECT_EQ(streams[1].frames, 5);
    EXPECT_EQ(streams[1].pid, getpid());
    const SubscriberStatus& row = streams[1].subscribers.at(0);
    EXPECT_EQ(row.name, "view\\x1b[2J");
    EXPECT_EQ(std::tuple(row.pid, row.hold, row.held, row.dropped), std::tuple(getpid(), 2, 2, uint64_t{3}));
}

}  // namespace
}  // namespace framelane::test
