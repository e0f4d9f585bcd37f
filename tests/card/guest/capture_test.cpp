// SPDX-License-Identifier: MIT
// Formats, sequence numbers, timestamps and video modes, on a card that behaves.
#include <linux/pci_regs.h>
#include <poll.h>

#include <algorithm>
#include <chrono>
#include <filesystem>

#include "bench.h"

namespace framelane::card {
namespace {

constexpr uint32_t kY210 = v4l2_fourcc('Y', '2', '1', '0');
constexpr uint32_t kV210 = v4l2_fourcc('v', '2', '1', '0');

TEST_P(EveryBoard, EveryFormatArrivesIntact) {
    // At 202 by 66, no row and few frames are a multiple of 64 bytes.
    const std::pair<uint32_t, uint32_t> strides[] = {
        {V4L2_PIX_FMT_UYVY, 404},
        {V4L2_PIX_FMT_YUYV, 404},
        {V4L2_PIX_FMT_NV12, 202},
        {V4L2_PIX_FMT_RGB24, 606},
        {V4L2_PIX_FMT_XBGR32, 808},
        {V4L2_PIX_FMT_GREY, 202},
        {kY210, 808},
        {kV210, 640},
    };
    for (const auto& [fourcc, stride] : strides) {
        Video video = channel_.open(fourcc, 202, 66);
        EXPECT_EQ(video.format().bytesperline, stride);
        video.allocate(2);
        video.start();
        EXPECT_TRUE(captures(channel_, video, 0, 3)) << "stride " << stride;
    }
}

TEST_P(DirectBoard, RowsThatCannotBePaddedStartAtTheReportedStride) {
    Video video = channel_.open(V4L2_PIX_FMT_RGB24, 624, 480, 2048);
    EXPECT_EQ(video.format().bytesperline, 624 * 3);
    video.allocate(1);
    video.start();
    EXPECT_TRUE(captures(channel_, video, 0, 1));
}

// The chain of 1,500 rows is longer than the engine can have credit for.
TEST_P(XdmaBoard, PaddedRowsLeaveTheirPaddingAlone) {
    constexpr size_t kRow = 128, kRows = 1500, kStride = 320;
    Video video = channel_.open(V4L2_PIX_FMT_NV12, kRow, 1000,
                                GetParam() == Board::FrameStore ? kStride : kStride - 10);
    ASSERT_EQ(video.format().bytesperline, kStride);
    video.allocate(2);
    std::ranges::fill(video.bytes(0), 0xff);
    video.start();

    for (uint32_t number = 0; number < 3; ++number) {
        channel_.send();
        const v4l2_buffer buffer = video.dequeue();
        EXPECT_EQ(buffer.bytesused, kRows * kStride);
        EXPECT_TRUE(holdsFrame(video.bytes(buffer.index), number, kRow, kRows, kStride));
        video.queue(buffer.index);
    }
    const std::vector<uint8_t> padding(kStride - kRow, 0xff);
    for (size_t row = 0; row < kRows; ++row)
        ASSERT_EQ(memcmp(&video.bytes(0)[row * kStride + kRow], padding.data(), padding.size()), 0) << row;
}

TEST_P(EveryBoard, TheFormatIsFixedWhileThereAreBuffers) {
    Video video = channel_.open();
    video.allocate(2);
    v4l2_format format{.type = V4L2_BUF_TYPE_VIDEO_CAPTURE};
    format.fmt.pix = {.width = 1920, .height = 1080, .pixelformat = V4L2_PIX_FMT_XBGR32};
    EXPECT_EQ(video.tryCall(VIDIOC_S_FMT, &format), EBUSY);
    video.start();
    EXPECT_EQ(video.tryCall(VIDIOC_S_FMT, &format), EBUSY);
    EXPECT_TRUE(captures(channel_, video, 0, 3));
}

TEST_P(EveryBoard, BuffersCreatedWhileStreamingAreFilled) {
    Video video = channel_.open();
    video.allocate(1);
    video.start();
    EXPECT_THROW(video.create(video.format().sizeimage - 1), std::system_error);
    video.queue(video.create(video.format().sizeimage * 2));
    EXPECT_TRUE(captures(channel_, video, 0, 4));
}

TEST_P(EveryBoard, FramesThatFindNoBufferShowInTheSequence) {
    const uint64_t dropped = channel_.counters()["dropped"];
    Video video = channel_.open();
    video.allocate(1);
    video.start();
    channel_.send();
    EXPECT_TRUE(isFrame(video, video.dequeue(), 0));

    for (int i = 0; i < 5; ++i)
        channel_.send();
    await("the last frame to be drained", [&] { return channel_.model()["unsent"] == 0; });
    video.queue(0);
    EXPECT_TRUE(captures(channel_, video, 6, 2));
    EXPECT_EQ(channel_.counters()["dropped"] - dropped, 5);
}

TEST_P(DirectBoard, ABufferQueuedInMidFrameGetsTheWholeNextOne) {
    Video video = channel_.open();
    video.allocate(1);
    video.streamOn();
    channel_.send("pause-at=1000");
    video.queue(0);
    channel_.tell("finish");
    EXPECT_TRUE(captures(channel_, video, 1, 2));
}

TEST_P(EveryBoard, OneBufferCatchesEveryFrameThatItIsQueuedFor) {
    Video video = channel_.open();
    video.allocate(1);
    video.streamOn();
    video.queue(0);
    EXPECT_TRUE(captures(channel_, video, 0, 6));
}

// The frame store has room for eight.
TEST_P(XdmaBoard, NoFrameIsLostWhileNoInterruptIsServed) {
    const uint32_t count = GetParam() == Board::FrameStore ? 8 : 12;
    Video video = channel_.open();
    video.allocate(count);
    video.start();
    channel_.tell("fault late-interrupts=1");
    channel_.send("frames=" + std::to_string(count));
    channel_.tell("fault late-interrupts=0");
    for (uint32_t number = 0; number < count; ++number)
        ASSERT_TRUE(isFrame(video, video.dequeue(), number));
}

TEST_P(EveryBoard, ABufferIsPreparedOnceHoweverOftenItIsQueued) {
    const uint64_t prepared = channel_.counters()["buffers_prepared"];
    Video video = channel_.open();
    video.allocate(3);
    video.start();
    // More than fit the ring of jobs, or the reference card's log.
    EXPECT_TRUE(captures(channel_, video, 0, 70));
    EXPECT_EQ(channel_.counters()["buffers_prepared"] - prepared, 3);
}

TEST_F(CardTest, WithNoClockOnTheCardTheTimestampIsTheEndOfTheFrame) {
    for (const Channel channel : {Channel{Board::Plain}, Channel{Board::Contiguous}}) {
        Video video = channel.open();
        video.allocate(2);
        video.start();
        channel.send("pause-at=1000");
        const auto beforeTheEnd = monotonicNow();
        channel.tell("finish");
        video.wait(POLLIN);
        const auto beforeDequeue = monotonicNow();

        const v4l2_buffer buffer = video.dequeue();
        EXPECT_GE(timestampOf(buffer), beforeTheEnd);
        EXPECT_LE(timestampOf(buffer), beforeDequeue);
        EXPECT_EQ(buffer.flags & V4L2_BUF_FLAG_TIMESTAMP_MASK, V4L2_BUF_FLAG_TIMESTAMP_MONOTONIC);
        EXPECT_EQ(buffer.flags & V4L2_BUF_FLAG_TSTAMP_SRC_MASK, V4L2_BUF_FLAG_TSTAMP_SRC_EOF);
    }
}

TEST_F(CardTest, ChannelsAndCardsStreamSideBySide) {
    const Channel channels[] = {
        {Board::Reference, 0}, {Board::Reference, 1},  {Board::Plain, 0},      {Board::Plain, 1},
        {Board::Contiguous},   {Board::FrameStore, 0}, {Board::FrameStore, 1},
    };
    std::vector<Video> videos;
    for (const Channel& channel : channels) {
        videos.push_back(channel.open(V4L2_PIX_FMT_UYVY, 128 + 32 * videos.size(), 96));
        videos.back().allocate(2);
        videos.back().start();
    }
    for (uint32_t number = 0; number < 3; ++number) {
        for (const Channel& channel : channels)
            channel.send("pause-at=5000");
        for (const Channel& channel : channels)
            channel.tell("finish");
        for (const Video& video : videos) {
            const v4l2_buffer buffer = video.dequeue();
            EXPECT_TRUE(isFrame(video, buffer, number));
            video.queue(buffer.index);
        }
    }
    videos[0].stop();
    EXPECT_TRUE(captures(channels[1], videos[1], 3, 2));
}

class PlainBoard : public CardTest {
protected:
    const Channel channel_{Board::Plain};
};

TEST_F(PlainBoard, IsBoundOnlyOnRequest) {
    channel_.unbind();
    writeFile(channel_.sysfs() + "/driver_override", "\n");
    writeFile("/sys/bus/pci/drivers_probe", channel_.address());
    EXPECT_FALSE(std::filesystem::exists(channel_.sysfs() + "/driver"));
    channel_.bind();
    EXPECT_EQ(channel_.state(), "up");
}

TEST_F(PlainBoard, TheBarOfXdmaCanBeNamed) {
    const std::string parameter = "/sys/module/framelane/parameters/bar";
    channel_.unbind();
    for (const int bar : {2, 1}) {
        writeFile(parameter, std::to_string(bar));
        channel_.bind();
        EXPECT_EQ(std::filesystem::exists(channel_.sysfs() + "/driver"), bar == 1);
    }
    writeFile(parameter, "-1");
}

TEST_F(PlainBoard, LeavesIntxEnabledAsXilinxAdvises) {
    for (int resets = 0; resets < 2; ++resets) {
        EXPECT_EQ(readFile(channel_.sysfs() + "/config").at(PCI_COMMAND + 1) << 8 & PCI_COMMAND_INTX_DISABLE,
                  0);
        writeFile(channel_.sysfs() + "/reset", "1");
    }
}

TEST_F(PlainBoard, ADesignThatEndsAPacketAtEachLineIsNamedInTheLog) {
    Video video = channel_.open();
    video.allocate(2);
    video.start();
    channel_.send("bytes=256");
    channel_.send();
    EXPECT_TRUE(isFlagged(video.dequeue()));
    EXPECT_NE(kernelLog().find("raise tlast once a frame"), std::string::npos);
}

TEST_F(PlainBoard, AStreamStartsWithAWholeFrameThoughTheLastEndedInOne) {
    Video video = channel_.open(V4L2_PIX_FMT_UYVY, 128, 96, 512);
    video.allocate(2);
    video.start();
    channel_.send("pause-at=2560");
    video.stop();
    channel_.tell("finish");

    video.start();
    channel_.send();
    const v4l2_buffer buffer = video.dequeue();
    EXPECT_FALSE(buffer.flags & V4L2_BUF_FLAG_ERROR);
    EXPECT_EQ(buffer.sequence, 0);
    EXPECT_TRUE(holdsFrame(video.bytes(buffer.index), 1, 256, 96, 512));
}

class ReferenceBoard : public CardTest {
protected:
    void changeSignal(const Video& video, const std::string& settings) const {
        v4l2_event_subscription subscription{.type = V4L2_EVENT_SOURCE_CHANGE};
        video.call(VIDIOC_SUBSCRIBE_EVENT, &subscription);
        // Earlier changes may still be on their way, so an event proves nothing until they are out of it.
        channel_.tell("fault late-interrupts=1");
        v4l2_event event{};
        while (video.tryCall(VIDIOC_DQEVENT, &event) == 0) {
        }
        channel_.tell("signal " + settings);
        channel_.tell("fault late-interrupts=0");

        ASSERT_TRUE(video.wait(POLLPRI) & POLLPRI);
        video.call(VIDIOC_DQEVENT, &event);
        EXPECT_EQ(event.u.src_change.changes, V4L2_EVENT_SRC_CH_RESOLUTION);
    }

    const Channel channel_{Board::Reference};
    v4l2_dv_timings timings_{};
};

TEST_F(ReferenceBoard, FramesThatTheCardItselfLostShowInTheSequence) {
    Video video = channel_.open();
    video.allocate(2);
    video.start();
    channel_.tell("fault late-interrupts=1");
    channel_.send("frames=10");
    channel_.tell("fault late-interrupts=0");
    EXPECT_TRUE(isFrame(video, video.dequeue(), 0));
    EXPECT_TRUE(isFrame(video, video.dequeue(), 1));

    await("the frame in the FIFO to be drained", [&] { return channel_.model()["unsent"] == 0; });
    video.queue(0);
    EXPECT_TRUE(captures(channel_, video, 10, 1));
}

TEST_F(ReferenceBoard, AModeChangeIsAnEventAndLeavesAnOldFrameReadable) {
    Video video = channel_.open(V4L2_PIX_FMT_GREY, 320, 180);
    video.allocate(2);
    video.start();
    channel_.send();
    const Memory held = video.exportBuffer(video.dequeue().index);

    changeSignal(video, "present=0");
    EXPECT_EQ(video.tryCall(VIDIOC_QUERY_DV_TIMINGS, &timings_), ENOLINK);
    v4l2_input input{};
    video.call(VIDIOC_ENUMINPUT, &input);
    EXPECT_EQ(input.status, V4L2_IN_ST_NO_SIGNAL);

    changeSignal(video, "present=1 width=640 height=360");
    video.call(VIDIOC_QUERY_DV_TIMINGS, &timings_);
    EXPECT_EQ(video.tryCall(VIDIOC_S_DV_TIMINGS, &timings_), EBUSY);
    channel_.send();
    EXPECT_EQ(channel_.model()["unsent"], 0);
    EXPECT_EQ(video.wait(POLLIN, 0), 0) << "a frame of the new mode went into a buffer of the old";

    video.release();
    video.setFormat(V4L2_PIX_FMT_GREY, 640, 360);
    video.allocate(2);
    video.start();
    EXPECT_TRUE(captures(channel_, video, 0, 2));
    EXPECT_TRUE(holdsFrame(held.bytes(), 0, 320, 180, 320));
}

TEST_F(ReferenceBoard, AModeAboveTheLimitIsNamedAndRefused) {
    Video video = channel_.open();
    changeSignal(video, "width=7680 height=4320");
    EXPECT_EQ(video.tryCall(VIDIOC_QUERY_DV_TIMINGS, &timings_), ERANGE);
    EXPECT_NE(kernelLog().find("cannot capture 7680x4320"), std::string::npos);

    video.call(VIDIOC_G_DV_TIMINGS, &timings_);
    timings_.bt.width = 7680;
    EXPECT_EQ(video.tryCall(VIDIOC_S_DV_TIMINGS, &timings_), ERANGE);

    changeSignal(video, "width=128 height=96");
    video.allocate(2);
    video.start();
    EXPECT_TRUE(captures(channel_, video, 0, 1));
}

TEST_F(ReferenceBoard, AStandardModeHasItsPorchesAndItsRate) {
    channel_.tell("signal fps=50");
    const Video video = channel_.open(V4L2_PIX_FMT_UYVY, 1920, 1080);
    video.call(VIDIOC_G_DV_TIMINGS, &timings_);
    EXPECT_EQ(uint32_t{timings_.bt.cea861_vic}, 31);
    EXPECT_EQ(uint32_t{timings_.bt.hfrontporch}, 528);

    v4l2_streamparm parameters{.type = V4L2_BUF_TYPE_VIDEO_CAPTURE};
    video.call(VIDIOC_G_PARM, &parameters);
    const v4l2_fract period = parameters.parm.capture.timeperframe;
    EXPECT_EQ(period.denominator, 50 * period.numerator);
}

TEST_F(ReferenceBoard, InterlacedFramesSayWhichFieldIsFirst) {
    const std::tuple<uint32_t, int, uint32_t> modes[] = {
        {480, 30, V4L2_FIELD_INTERLACED_BT},
        {576, 25, V4L2_FIELD_INTERLACED_TB},
    };
    for (const auto& [height, fps, field] : modes) {
        channel_.tell("signal interlaced=1 fps=" + std::to_string(fps));
        Video video = channel_.open(V4L2_PIX_FMT_GREY, 720, height);
        video.allocate(1);
        video.start();
        channel_.send();
        const v4l2_buffer buffer = video.dequeue();
        EXPECT_TRUE(isFrame(video, buffer, 0));
        EXPECT_EQ(video.format().field, field);
        EXPECT_EQ(buffer.field, field);
    }
}

}  // namespace
}  // namespace framelane::card
