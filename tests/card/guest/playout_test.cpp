// SPDX-License-Identifier: MIT
// The frame-store board's output, on a card that behaves.
#include <poll.h>

#include <algorithm>

#include "../../../driver/framelane-uapi.h"
#include "../pattern.h"
#include "bench.h"

namespace framelane::card {
namespace {

class Playout : public CardTest {
protected:
    void SetUp() override {
        CardTest::SetUp();
        out_.tell("signal live=0");
        video_.emplace(out_.node());
        video_->setFormat(V4L2_PIX_FMT_UYVY, 128, 96);
        intact_ = out_.model()["intact"];
    }

    void TearDown() override {
        video_.reset();
        EXPECT_EQ(out_.counters()["buffers"], 0);
        CardTest::TearDown();
    }

    void paint(unsigned index, uint32_t number) const {
        const std::vector<uint8_t> frame = patternFrame(number, 256 * 96);
        for (size_t row = 0; row < 96; ++row)
            std::copy_n(&frame[row * 256], 256, &video_->bytes(index)[row * video_->format().bytesperline]);
    }

    void expectPlays(unsigned index, uint32_t number) {
        paint(index, number);
        video_->queue(index);
        EXPECT_FALSE(isFlagged(video_->dequeue()));
        Numbers model = out_.model();
        EXPECT_EQ(model["last"], number);
        EXPECT_EQ(model["intact"], ++intact_);
    }

    const Channel out_{Board::FrameStore, 0, Kind::Playout};
    std::optional<Video> video_;
    uint64_t intact_ = 0;
};

TEST_F(Playout, ABufferComesBackWhenItsFrameIsOnAir) {
    video_->allocate(2);
    video_->streamOn();
    for (uint32_t number = 0; number < 5; ++number)
        expectPlays(number % 2, 100 + number);
}

TEST_F(Playout, PaddedRowsOfScatteredUdmabufsArePlayed) {
    video_->setFormat(V4L2_PIX_FMT_UYVY, 128, 96, 300);
    std::vector<Memory> memories;
    memories.push_back(makeUdmabuf(video_->format().sizeimage));
    video_->import(V4L2_MEMORY_DMABUF, std::move(memories));
    video_->streamOn();
    expectPlays(0, 7);
    expectPlays(0, 8);
}

TEST_F(Playout, ACapturedDmaBufIsPlayedWithNoCopy) {
    const Channel input{Board::FrameStore};
    Video capture = input.open();
    capture.allocate(1);
    capture.start();
    std::vector<Memory> memories;
    memories.push_back(capture.exportBuffer(0));
    video_->import(V4L2_MEMORY_DMABUF, std::move(memories));
    video_->streamOn();
    for (uint32_t number = 0; number < 3; ++number) {
        input.send();
        capture.dequeue();
        video_->queue(0);
        video_->dequeue();
        capture.queue(0);
        EXPECT_EQ(out_.model()["last"], number);
        EXPECT_EQ(out_.model()["intact"], ++intact_);
    }
}

TEST_F(Playout, QueuedFramesGoOutInOrderAndNoFasterThanTheRate) {
    v4l2_streamparm parameters{.type = V4L2_BUF_TYPE_VIDEO_OUTPUT};
    parameters.parm.output.timeperframe = {1001, 30000};
    video_->call(VIDIOC_S_PARM, &parameters);
    out_.tell("signal live=1");
    video_->allocate(6);
    for (unsigned index = 0; index < 6; ++index)
        paint(index, index);
    const auto start = monotonicNow();
    video_->start();
    for (unsigned index = 0; index < 6; ++index) {
        const v4l2_buffer buffer = video_->dequeue();
        EXPECT_EQ(buffer.index, index);
        EXPECT_GE(buffer.sequence, index);
    }
    EXPECT_GE(monotonicNow() - start, std::chrono::milliseconds(5 * 33));
    EXPECT_EQ(out_.model()["rate"], 30000);
    EXPECT_EQ(out_.model()["intact"], intact_ + 6);
}

TEST_F(Playout, AFrameThatIsTooShortIsRefused) {
    video_->allocate(1);
    v4l2_buffer buffer{.type = V4L2_BUF_TYPE_VIDEO_OUTPUT, .bytesused = 1000, .memory = V4L2_MEMORY_MMAP};
    EXPECT_EQ(video_->tryCall(VIDIOC_QBUF, &buffer), EINVAL);
}

TEST_F(Playout, SignalsItsColourOnTheWire) {
    v4l2_format format{.type = V4L2_BUF_TYPE_VIDEO_OUTPUT, .fmt = {.pix = video_->format()}};
    format.fmt.pix.colorspace = V4L2_COLORSPACE_BT2020;
    video_->call(VIDIOC_S_FMT, &format);
    video_->setControl(FL_CID_HLG, 1);
    video_->allocate(1);
    video_->streamOn();
    EXPECT_EQ(out_.model()["control"], 0x51);
    video_->setControl(FL_CID_HLG, 0);
}

}  // namespace
}  // namespace framelane::card
