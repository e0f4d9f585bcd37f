// SPDX-License-Identifier: MIT
// Where frames can go, and what that costs. run-guest picks from these by what its guest has.
#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>

#include "bench.h"

namespace framelane::card {
namespace {

std::vector<Memory> makeTwo(const std::function<Memory()>& make) {
    std::vector<Memory> memories;
    memories.push_back(make());
    memories.push_back(make());
    return memories;
}

TEST_F(CardTest, AMappingByRemapPfnRangeCannotBePinned) {
    const Mapping mapping(openFile("/dev/pfn-map", O_RDWR).get(), 4096);
    mapping.bytes()[0] = 42;
    EXPECT_EQ(Mapping(openFile("/dev/pfn-map", O_RDWR).get(), 4096).bytes()[0], 42);
    EXPECT_FALSE(canPin(mapping.bytes()));
}

TEST_P(EveryBoard, FramesCanBePinnedThroughTheNodeAndThroughTheirDmaBuf) {
    Video video = channel_.open();
    video.allocate(1);
    video.start();
    EXPECT_TRUE(captures(channel_, video, 0, 1));
    EXPECT_TRUE(canPin(video.bytes(0)));
    EXPECT_TRUE(canPin(video.exportBuffer(0).bytes()));
}

TEST_P(EveryBoard, AnExportIsTheMemoryThatTheCardWrites) {
    Video video = channel_.open();
    video.allocate(1);
    const Memory exported = video.exportBuffer(0);
    video.start();
    for (uint32_t number = 0; number < 2; ++number) {
        EXPECT_TRUE(captures(channel_, video, number, 1));
        EXPECT_TRUE(holdsFrame(exported.bytes(), number, 256, 96, 256));
    }
}

TEST_P(XdmaBoard, ImportsTheBuffersOfAnotherCard) {
    Video other = Channel{GetParam() == Board::Plain ? Board::Reference : Board::Plain, 1}.open();
    other.allocate(2);
    Video video = channel_.open();
    unsigned index = 0;
    video.import(V4L2_MEMORY_DMABUF, makeTwo([&] { return other.exportBuffer(index++); }));
    video.start();
    EXPECT_TRUE(captures(channel_, video, 0, 4));
    EXPECT_TRUE(holdsFrame(other.bytes(1), 3, 256, 96, 256));
}

TEST_P(XdmaBoard, ImportsUdmabufsAndPreparesEachOnce) {
    const uint64_t prepared = channel_.counters()["buffers_prepared"];
    Video video = channel_.open(V4L2_PIX_FMT_UYVY, 640, 360);
    video.import(V4L2_MEMORY_DMABUF, makeTwo([&] { return makeUdmabuf(video.format().sizeimage); }));
    video.start();
    EXPECT_TRUE(captures(channel_, video, 0, 6));
    EXPECT_EQ(channel_.counters()["buffers_prepared"] - prepared, 2);
}

TEST_P(XdmaBoard, AnAlignedUserPointerIsFilledWithNoCopy) {
    const uint64_t copied = channel_.counters()["copied_bytes"];
    Video video = channel_.open(V4L2_PIX_FMT_UYVY, 320, 240);
    video.import(V4L2_MEMORY_USERPTR, makeTwo([&] { return makeUserMemory(video.format().sizeimage, 192); }));
    video.start();
    EXPECT_TRUE(captures(channel_, video, 0, 4));
    EXPECT_EQ(channel_.counters()["copied_bytes"], copied);
}

TEST_P(XdmaBoard, AnyUserPointerGetsItsPixelsAndNothingBesideThem) {
    for (const uint32_t stride : {0, 768}) {
        for (const size_t offset : {1, 16, 4088}) {
            Video video = channel_.open(V4L2_PIX_FMT_UYVY, 320, 120, stride);
            const v4l2_pix_format format = video.format();
            std::vector<Memory> memories;
            memories.push_back(makeUserMemory(format.sizeimage + 64, offset));
            const std::span<uint8_t> all = memories[0].mapping.bytes();
            memset(all.data(), 0xee, all.size());
            video.import(V4L2_MEMORY_USERPTR, std::move(memories));
            video.start();

            channel_.send();
            video.dequeue();
            EXPECT_TRUE(holdsFrame(video.bytes(0), 0, 640, 120, format.bytesperline)) << offset;
            EXPECT_EQ(all[offset - 1], 0xee);
            EXPECT_EQ(all[offset + 119 * format.bytesperline + 640], 0xee);
        }
    }
}

class NoIommu : public CardTest {};

TEST_F(NoIommu, TheSeamsOfAMisalignedUserPointerAreCountedAsCopies) {
    const Channel channel{Board::Plain};
    const uint64_t before = channel.counters()["copied_bytes"];
    Video video = channel.open(V4L2_PIX_FMT_UYVY, 512, 128);
    video.import(V4L2_MEMORY_USERPTR, makeTwo([&] { return makeUserMemory(video.format().sizeimage, 16); }));
    video.start();
    EXPECT_TRUE(captures(channel, video, 0, 1));

    const uint64_t copied = channel.counters()["copied_bytes"] - before;
    EXPECT_GT(copied, 0);
    EXPECT_LE(copied, 64 * video.format().sizeimage / 4096);
}

TEST_F(NoIommu, TheContiguousBoardRefusesAScatteredUdmabuf) {
    Video video = Channel{Board::Contiguous}.open(V4L2_PIX_FMT_UYVY, 640, 360);
    video.import(V4L2_MEMORY_DMABUF, makeTwo([&] { return makeUdmabuf(video.format().sizeimage); }));
    EXPECT_EQ(video.tryQueue(0), EFAULT);
}

class Iommu : public CardTest {};

TEST_F(Iommu, TheContiguousBoardTakesAScatteredUdmabuf) {
    const Channel channel{Board::Contiguous};
    Video video = channel.open(V4L2_PIX_FMT_UYVY, 640, 360);
    video.import(V4L2_MEMORY_DMABUF, makeTwo([&] { return makeUdmabuf(video.format().sizeimage); }));
    video.start();
    EXPECT_TRUE(captures(channel, video, 0, 3));
}

// The cards have 32 address bits, there is no IOMMU, and ordinary memory comes from above 4 GiB.
class NarrowMask : public CardTest {};

TEST_F(NarrowMask, EightOwn4kBuffersAreWithinReach) {
    const Channel channel{Board::Plain};
    Video video = channel.open(V4L2_PIX_FMT_UYVY, 3840, 2160);
    video.allocate(8);
    const uint64_t bounced = std::stoul(readFile("/sys/kernel/debug/swiotlb/io_tlb_used"));
    video.start();
    EXPECT_TRUE(captures(channel, video, 0, 8));
    EXPECT_EQ(bounced, 0);
}

TEST_F(NarrowMask, ImportsThatWouldBounceAreRefused) {
    for (const Board board : {Board::Reference, Board::Plain, Board::Contiguous, Board::FrameStore}) {
        const Channel channel{board};
        const uint64_t refused = channel.counters()["buffers_refused"];
        // One page, so that even the contiguous board has no other reason.
        Video video = channel.open(V4L2_PIX_FMT_GREY, 64, 64);
        video.import(V4L2_MEMORY_DMABUF, makeTwo([] { return makeUdmabuf(4096); }));
        EXPECT_EQ(video.tryQueue(0), EINVAL);
        EXPECT_EQ(channel.counters()["buffers_refused"] - refused, 1);

        v4l2_requestbuffers request{.type = V4L2_BUF_TYPE_VIDEO_CAPTURE, .memory = V4L2_MEMORY_USERPTR};
        EXPECT_EQ(video.tryCall(VIDIOC_REQBUFS, &request), EINVAL);
    }
}

// It runs first in its boot. The model does the counting.
TEST(FreshGuest, A4kFrameTakesAtMost32Descriptors2InterruptsAnd2Reads) {
    constexpr uint32_t kFrames = 8;
    const Channel channel{Board::Plain};
    channel.tell("signal live=0");
    Video video = channel.open(V4L2_PIX_FMT_UYVY, 3840, 2160);
    video.allocate(4);
    video.start();

    const Numbers before = channel.model();
    uint64_t most = 0;
    for (uint32_t number = 0; number < kFrames; ++number) {
        // A pause before the end keeps a frame's interrupts from merging, as they would not on a real link.
        Numbers start = channel.model();
        channel.send(fmt::format("pause-at={}", video.format().sizeimage - 64));
        await("the warning to be served", [&] { return channel.model()["reads"] > start["reads"]; });
        channel.tell("finish");
        const v4l2_buffer buffer = video.dequeue();
        ASSERT_TRUE(isFrame(video, buffer, number));
        video.queue(buffer.index);
        most = std::max(most, channel.model()["descriptors"] - start["descriptors"]);
    }

    const Numbers after = channel.model();
    const auto perFrame = [&](const char* name) {
        return double(after.at(name) - before.at(name)) / kFrames;
    };
    fmt::print("# a 4K frame: {} descriptors (at most {}), {} interrupts, {} register reads\n",
               perFrame("descriptors"), most, perFrame("interrupts"), perFrame("reads"));
    EXPECT_LE(most, 32);
    EXPECT_LE(perFrame("interrupts"), 2);
    EXPECT_LE(perFrame("reads"), 2);
}

}  // namespace
}  // namespace framelane::card
