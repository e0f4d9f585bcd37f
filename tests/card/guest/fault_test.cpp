// SPDX-License-Identifier: MIT
// Frames of the wrong length, engines that fail, and streams that are ended from outside.
#include <fmt/core.h>
#include <linux/dma-buf.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include <csignal>
#include <future>
#include <random>

#include "bench.h"

namespace framelane::card {
namespace {

constexpr uint32_t kFrameBytes = 128 * 96 * 2;

TEST_P(EveryBoard, AFrameOfTheWrongLengthIsFlaggedAndCostsNoOther) {
    Video video = channel_.open();
    video.allocate(4);
    video.start();
    uint32_t number = 0;
    // Around each place where a descriptor ends, and far beyond the last.
    for (const uint32_t bytes : {kFrameBytes / 4 * 3, kFrameBytes / 4 * 3 + 1, kFrameBytes - 1,
                                 kFrameBytes + 1, 2 * kFrameBytes, 40 * kFrameBytes}) {
        channel_.send(fmt::format("bytes={}", bytes));
        const v4l2_buffer buffer = video.dequeue();
        EXPECT_TRUE(isFlagged(buffer)) << bytes;
        EXPECT_EQ(buffer.sequence, number++);
        video.queue(buffer.index);
        ASSERT_TRUE(captures(channel_, video, number++, 1)) << bytes;
    }
}

// It ends in a descriptor that does not interrupt, in a chain that is longer than the engine has credit for.
TEST_P(StreamBoard, AShortFrameInALongChainCostsOneMoreAtMost) {
    Video video = channel_.open(V4L2_PIX_FMT_GREY, 128, 1500, 192);
    video.allocate(3);
    video.start();
    channel_.send("bytes=1000");
    channel_.send();
    EXPECT_TRUE(isFlagged(video.dequeue()));
    channel_.send();
    const v4l2_buffer buffer = video.dequeue();
    EXPECT_FALSE(isFlagged(buffer));
    EXPECT_LE(buffer.sequence, 2);
    EXPECT_TRUE(holdsFrame(video.bytes(buffer.index), buffer.sequence, 128, 1500, 192));
}

// Some frames have the wrong length, some interrupts are late, and the reader is sometimes slow.
TEST_P(EveryBoard, EveryFrameIsRightOrFlaggedOrCounted) {
    constexpr uint32_t kFrames = 120;
    std::mt19937 random(7);
    const auto oneIn = [&](unsigned n) { return random() % n == 0; };
    Numbers before = channel_.counters();
    Video video = channel_.open();
    video.allocate(5);
    video.start();

    std::vector<bool> whole;
    std::vector<unsigned> held;
    uint32_t next = 0, good = 0, flagged = 0;
    const auto take = [&] {
        const v4l2_buffer buffer = video.dequeue();
        EXPECT_GE(buffer.sequence, next);
        next = buffer.sequence + 1;
        EXPECT_EQ(isFlagged(buffer), !whole.at(buffer.sequence)) << buffer.sequence;
        if (!isFlagged(buffer)) {
            EXPECT_TRUE(isFrame(video, buffer, buffer.sequence));
        }
        ++(isFlagged(buffer) ? flagged : good);
        held.push_back(buffer.index);
    };
    const auto requeue = [&] {
        for (const unsigned index : std::exchange(held, {}))
            video.queue(index);
    };

    while (whole.size() < kFrames) {
        channel_.tell(fmt::format("fault late-interrupts={}", int(oneIn(2))));
        for (unsigned burst = 1 + random() % 4; burst > 0 && !channel_.model()["unsent"]; --burst) {
            const uint32_t bytes = oneIn(4) ? 1 + random() % (3 * kFrameBytes) : kFrameBytes;
            whole.push_back(bytes == kFrameBytes);
            channel_.tell(fmt::format("send bytes={} pause-at={}", bytes, 1 + random() % bytes));
            if (oneIn(3))
                requeue();
            channel_.tell("finish");
        }
        channel_.tell("fault late-interrupts=0");
        await("the input to empty", [&] { return channel_.model()["unsent"] == 0; });
        while (video.wait(POLLIN, 0) & POLLIN)
            take();
    }

    // With all well again, the third frame at the latest arrives.
    for (int i = 0; i < 3; ++i) {
        while (video.wait(POLLIN, 0) & POLLIN)
            take();
        requeue();
        whole.push_back(true);
        channel_.send();
    }
    while (next < whole.size()) {
        take();
        requeue();
    }

    Numbers after = channel_.counters();
    const auto grew = [&](const char* name) { return after[name] - before[name]; };
    EXPECT_GT(good, 10);
    EXPECT_GT(flagged, 3);
    EXPECT_EQ(grew("frames"), good);
    EXPECT_EQ(grew("short_frames") + grew("long_frames"), flagged);
    EXPECT_EQ(good + flagged + grew("dropped"), whole.size());
}

TEST_P(EveryBoard, WithNoFramesABufferTimesOutAndCaptureGoesOn) {
    Video video = channel_.open();
    video.allocate(2);
    video.start();
    setTimeoutMs(100);
    const v4l2_buffer buffer = video.dequeue();
    setTimeoutMs(0);
    EXPECT_TRUE(isFlagged(buffer));
    EXPECT_EQ(buffer.bytesused, 0);
    video.queue(buffer.index);
    EXPECT_EQ(channel_.state(), "up");
    expectRecovery(channel_, video);
}

TEST_P(XdmaBoard, AnEngineThatReportsAnErrorIsRestarted) {
    const uint64_t errors = channel_.counters()["engine_errors"];
    Video video = channel_.open();
    video.allocate(2);
    channel_.tell("fault bad-fetch=1");
    video.start();
    // The frame store's engine fetches only when it has a frame, which is lost.
    const uint32_t lost = GetParam() == Board::FrameStore ? 1 : 0;
    if (lost)
        channel_.send();
    const v4l2_buffer buffer = video.dequeue();
    EXPECT_TRUE(isFlagged(buffer));
    video.queue(buffer.index);
    EXPECT_EQ(channel_.counters()["engine_errors"] - errors, 1);
    EXPECT_TRUE(captures(channel_, video, lost, 3));
}

// The frame is used in every way that could reach the card's struct device.
void expectStillReadable(const Memory& frame) {
    for (const uint64_t step : {DMA_BUF_SYNC_START, DMA_BUF_SYNC_END}) {
        dma_buf_sync sync{step | DMA_BUF_SYNC_READ};
        EXPECT_EQ(ioctl(frame.fd.get(), DMA_BUF_IOCTL_SYNC, &sync), 0);
    }
    EXPECT_TRUE(holdsFrame(frame.bytes(), 0, 256, 96, 256));
    EXPECT_TRUE(holdsFrame(Mapping(frame.fd.get(), kFrameBytes).bytes(), 0, 256, 96, 256));
}

TEST_P(EveryBoard, ACardPulledOutInMidFrameWakesItsReaderAndLeavesItsFrames) {
    Video video = channel_.open();
    video.allocate(3);
    video.start();
    channel_.send();
    const Memory held = video.exportBuffer(video.dequeue().index);
    channel_.send("pause-at=1000");

    auto reader = std::async(std::launch::async, [&] { return video.wait(POLLIN); });
    channel_.tell("fault absent=1");
    EXPECT_NE(reader.get(), 0);
    await("the queue to fail", [&] { return video.wait(POLLIN, 0) & POLLERR; });
    EXPECT_EQ(channel_.state(), "gone");
    video.stop();
    int type = V4L2_BUF_TYPE_VIDEO_CAPTURE;
    EXPECT_EQ(video.tryCall(VIDIOC_STREAMON, &type), ENODEV);

    writeFile(channel_.sysfs() + "/remove", "1");
    expectStillReadable(held);

    channel_.tell("fault absent=0");
    writeFile("/sys/bus/pci/rescan", "1");
    channel_.bind();
    Video again = channel_.open();
    again.allocate(2);
    again.start();
    EXPECT_TRUE(captures(channel_, again, 0, 2));
    expectStillReadable(held);
}

// As when the port reports that the link is down before the driver has noticed.
TEST_P(EveryBoard, ACardThatIsRemovedWhileItStreamsEndsItsStream) {
    Video video = channel_.open();
    video.allocate(2);
    video.start();
    channel_.send("pause-at=1000");
    channel_.tell("fault absent=1");
    writeFile(channel_.sysfs() + "/remove", "1");
    EXPECT_TRUE(video.wait(POLLIN) & POLLERR);
    EXPECT_EQ(video.tryQueue(0), ENODEV);

    channel_.tell("fault absent=0");
    writeFile("/sys/bus/pci/rescan", "1");
    channel_.bind();
}

TEST_P(EveryBoard, UnbindingWaitsForTheEngineAndExportedFramesOutliveIt) {
    Video video = channel_.open();
    video.allocate(3);
    video.start();
    channel_.send();
    const Memory held = video.exportBuffer(video.dequeue().index);
    channel_.send("pause-at=1000");
    await("DMA to begin", [&] { return channel_.model()["mid-packet"] == 1; });

    auto unbinding = std::async(std::launch::async, [&] { channel_.unbind(); });
    await("the engine to be halted", [&] { return channel_.model()["running"] == 0; });
    channel_.tell("finish");
    unbinding.get();

    EXPECT_EQ(channel_.model()["mastering"], 0);
    EXPECT_TRUE(video.wait(POLLIN) & POLLHUP);
    expectStillReadable(held);
    channel_.bind();
    expectStillReadable(held);
}

TEST_P(EveryBoard, AStreamGoesOnAfterItsCardIsReset) {
    Video video = channel_.open();
    video.allocate(2);
    video.start();
    EXPECT_TRUE(captures(channel_, video, 0, 3));

    Numbers before = channel_.model();
    writeFile(channel_.sysfs() + "/reset", "1");
    EXPECT_EQ(channel_.model()["resets"], before["resets"] + 1);
    EXPECT_EQ(channel_.model()["clean-stops"], before["clean-stops"] + 1);

    channel_.send();
    const v4l2_buffer buffer = video.dequeue();
    EXPECT_EQ(buffer.sequence, 3);
    EXPECT_TRUE(holdsFrame(video.bytes(buffer.index), 0, 256, 96, 256));
}

TEST_F(CardTest, SuspendIdlesEveryEngineAndStreamsGoOnAfterIt) {
    const Channel channels[] = {{Board::Reference}, {Board::Plain}, {Board::Contiguous}, {Board::FrameStore}};
    std::vector<Video> videos;
    std::vector<uint64_t> stops;
    for (const Channel& channel : channels) {
        videos.push_back(channel.open());
        videos.back().allocate(2);
        videos.back().start();
        EXPECT_TRUE(captures(channel, videos.back(), 0, 1));
        stops.push_back(channel.model()["clean-stops"]);
    }

    // card-helper.ko turns the machine back once the cards are asleep.
    writeFile("/sys/power/pm_async", "0");
    EXPECT_EQ(tryWriteFile("/sys/power/state", "freeze"), ECANCELED);

    for (size_t i = 0; i < videos.size(); ++i) {
        EXPECT_EQ(channels[i].model()["clean-stops"], stops[i] + 1);
        expectRecovery(channels[i], videos[i]);
    }
}

// Streams until it is killed, into memory of the given kind.
[[noreturn]] void streamForEver(const std::string& node, v4l2_memory kind) noexcept {
    Video video(node);
    video.setFormat(V4L2_PIX_FMT_UYVY, 128, 96);
    if (kind == V4L2_MEMORY_MMAP) {
        video.allocate(2);
    } else {
        std::vector<Memory> memories;
        memories.push_back(kind == V4L2_MEMORY_DMABUF ? makeUdmabuf(kFrameBytes)
                                                      : makeUserMemory(kFrameBytes, 16));
        video.import(kind, std::move(memories));
    }
    video.start();
    for (;;)
        pause();
}

// Behind an IOMMU, the model sees any write to a page that has been let go, and any mapping that is left.
class Sigkill : public CardTest {};

TEST_F(Sigkill, TwoHundredInMidDmaLeaveNoFaultAndNoLeak) {
    const std::pair<Board, v4l2_memory> victims[] = {
        {Board::Reference, V4L2_MEMORY_MMAP},     {Board::Plain, V4L2_MEMORY_MMAP},
        {Board::Contiguous, V4L2_MEMORY_MMAP},    {Board::Reference, V4L2_MEMORY_DMABUF},
        {Board::Plain, V4L2_MEMORY_DMABUF},       {Board::Contiguous, V4L2_MEMORY_DMABUF},
        {Board::Reference, V4L2_MEMORY_USERPTR},  {Board::Plain, V4L2_MEMORY_USERPTR},
        {Board::FrameStore, V4L2_MEMORY_MMAP},    {Board::FrameStore, V4L2_MEMORY_DMABUF},
        {Board::FrameStore, V4L2_MEMORY_USERPTR},
    };
    std::mt19937 random(11);
    std::map<Board, uint64_t> mapped;
    const auto resets = [] {
        return Channel{Board::Reference}.model()["resets"] + Channel{Board::Plain}.model()["resets"] +
               Channel{Board::FrameStore}.model()["resets"];
    };
    const uint64_t resetsBefore = resets();
    Channel{Board::Reference}.open();
    Channel{Board::Plain}.open();
    Channel{Board::Contiguous}.open();
    Channel{Board::FrameStore}.open();

    for (size_t round = 0; round < 200; ++round) {
        const auto [board, kind] = victims[round % std::size(victims)];
        const Channel channel{board};
        const std::string node = channel.node();
        const pid_t child = fork();
        if (child == 0)
            streamForEver(node, kind);

        await("the stream to start", [&] { return channel.model()["running"] == 1; });
        channel.send(fmt::format("pause-at={}", 1 + 2 * (random() % (kFrameBytes / 2 - 1))));
        await("DMA to begin", [&] { return channel.model()["mid-packet"] == 1; });
        kill(child, SIGKILL);

        // A driver that did not wait would free the pages now, and the rest of the frame would hit them.
        await("the engine to be halted", [&] { return channel.model()["running"] == 0; });
        for (int i = 0; i < 3; ++i)
            channel.model();
        channel.tell("finish");
        int status = 0;
        ASSERT_EQ(waitpid(child, &status, 0), child);
        ASSERT_EQ(WTERMSIG(status), SIGKILL);

        // The driver keeps a pool of descriptors, which has its full size after the first turn.
        if (round < std::size(victims))
            mapped[board] = channel.model()["mapped"];
    }

    // A reset follows only when the host has kept this test from finishing a frame for a second.
    EXPECT_LT(resets() - resetsBefore, 20);
    for (const auto& [board, bytes] : mapped)
        EXPECT_EQ(Channel{board}.model()["mapped"], bytes);
}

// It runs last in its boot. The model finds fault with an engine that is running when the power goes.
TEST(Shutdown, StreamsAreLeftRunningForIt) {
    const Board boards[] = {Board::Reference, Board::Plain, Board::Contiguous, Board::FrameStore};
    for (const Board board : boards) {
        const Channel channel{board};
        channel.tell("signal live=0 file=");
        Video video = channel.open();
        video.allocate(2);
        video.start();
        writeFile("/sys/module/card_helper/parameters/keep_fd", std::to_string(video.fd()));
    }
    Channel{Board::FrameStore}.send("pause-at=1000");
    for (const Board board : boards)
        await("the engine to be busy", [&] { return Channel{board}.model()["busy"] == 1; });
}

}  // namespace
}  // namespace framelane::card
