// SPDX-License-Identifier: MIT
// Stalls, PCIe errors and small FIFOs; and the faults of fault_test.cpp again, on audio and on playout.
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <future>

#include "../pattern.h"
#include "pcm.h"

namespace framelane::card {
namespace {

void awaitModel(const Channel& channel, const std::string& name, uint64_t value) {
    await(fmt::format("{} to be {}", name, value), [&] { return channel.model()[name] == value; });
}

void awaitUp(const Channel& channel) {
    await("the card to be up", [&] { return channel.state() == "up"; });
}

void expectLossThenFrames(const Channel& channel, const Video& video) {
    const v4l2_buffer buffer = video.dequeue();
    EXPECT_TRUE(isFlagged(buffer));
    awaitUp(channel);
    video.queue(buffer.index);
    expectRecovery(channel, video);
}

TEST_P(EveryBoard, AnEngineThatNeverFinishesIsResetAndItsStreamGoesOn) {
    Video video = channel_.open();
    video.allocate(2);
    video.start();
    channel_.send("pause-at=1000");
    awaitModel(channel_, "mid-packet", 1);
    const uint64_t resets = channel_.model()["resets"];
    channel_.tell("fault stall=1");
    setTimeoutMs(100);
    video.wait(POLLIN);
    setTimeoutMs(0);
    expectLossThenFrames(channel_, video);
    EXPECT_EQ(channel_.model()["resets"] - resets, 1);
}

// The engine still has the address of a page that is now free, so it must be reset before it has the bus.
TEST_P(XdmaBoard, StreamOffTakesTheBusFromAStuckEngineUntilItIsReset) {
    Video video = channel_.open();
    video.allocate(2);
    video.start();
    channel_.send("pause-at=1000");
    awaitModel(channel_, "mid-packet", 1);
    video.release();
    EXPECT_EQ(channel_.model()["mastering"], 0);
    EXPECT_EQ(channel_.state(), "stuck");

    const uint64_t resets = channel_.model()["resets"];
    channel_.tell("finish");
    video.allocate(2);
    video.start();
    EXPECT_EQ(channel_.model()["resets"] - resets, 1);
    expectRecovery(channel_, video);
}

TEST_F(CardTest, ACardThatCannotBeResetEndsItsStreams) {
    const Channel stuck{Board::Reference, 0};
    Video first = stuck.open();
    Video second = Channel{Board::Reference, 1}.open();
    for (Video* video : {&first, &second}) {
        video->allocate(1);
        video->start();
    }
    writeFile(stuck.sysfs() + "/reset_method", "\n");
    stuck.tell("fault stall=1");
    first.stop();
    await("the queue to fail", [&] { return second.wait(POLLIN, 0) & POLLERR; });
    v4l2_buffer buffer{.type = V4L2_BUF_TYPE_VIDEO_CAPTURE, .memory = V4L2_MEMORY_MMAP};
    EXPECT_EQ(second.tryCall(VIDIOC_DQBUF, &buffer), EIO);
    int type = V4L2_BUF_TYPE_VIDEO_CAPTURE;
    EXPECT_EQ(first.tryCall(VIDIOC_STREAMON, &type), EIO);

    writeFile(stuck.sysfs() + "/reset_method", "default");
    first.start();
    EXPECT_TRUE(captures(stuck, first, 0, 2));
}

// In turn, the watchdog finds the stall, and the stalled channel's owner does by restarting its stream.
TEST_F(CardTest, AllOfFourChannelsGoOnAfterOneStalls) {
    const int rounds = std::getenv("FRAMELANE_TEST_ALL") ? 20 : 2;
    const auto channel = [](unsigned index) { return Channel{Board::Quad, index}; };
    const uint64_t faults = channel(0).model()["faults"];
    for (int round = 0; round < rounds; ++round) {
        std::vector<Video> videos;
        for (unsigned index = 0; index < 4; ++index) {
            videos.push_back(channel(index).open());
            videos.back().allocate(4);
            videos.back().start();
            ASSERT_TRUE(captures(channel(index), videos.back(), 0, 1));
        }
        const uint64_t resets = channel(0).model()["resets"];
        channel(3).tell("fault stall=1");
        if (round % 2 == 0) {
            setTimeoutMs(100);
            awaitModel(channel(3), "running", 0);
            setTimeoutMs(0);
        } else {
            videos[3].stop();
            videos[3].start();
        }
        awaitModel(channel(0), "resets", resets + 1);
        awaitUp(channel(0));
        for (unsigned index = 0; index < 4; ++index)
            expectRecovery(channel(index), videos[index]);
        ASSERT_FALSE(HasFailure()) << "round " << round;
    }
    EXPECT_EQ(channel(0).model()["faults"], faults);
}

TEST_P(EveryBoard, ACardThatHasGoneCannotBeOpenedUntilAResetBringsItBack) {
    {
        Video video = channel_.open();
        video.allocate(2);
        video.start();
        channel_.tell("fault absent=1");
        await("the card to be missed", [&] { return channel_.state() == "gone"; });
    }
    EXPECT_THROW(openFile(channel_.node(), O_RDWR), std::system_error);
    EXPECT_EQ(errno, ENODEV);

    channel_.tell("fault absent=0");
    writeFile(channel_.sysfs() + "/reset", "1");
    Video video = channel_.open();
    video.allocate(2);
    video.start();
    EXPECT_TRUE(captures(channel_, video, 0, 2));
}

TEST_P(XdmaBoard, AStreamGoesOnAfterAPcieError) {
    for (const bool fatal : {false, true}) {
        Video video = channel_.open();
        video.allocate(2);
        video.start();
        EXPECT_TRUE(captures(channel_, video, 0, 1));
        const uint64_t resets = channel_.model()["resets"];
        channel_.injectError(fatal);
        expectLossThenFrames(channel_, video);
        EXPECT_EQ(channel_.model()["resets"] > resets, fatal);
    }
}

TEST_F(CardTest, ALinkThatStaysDownAfterAPcieErrorEndsTheStreamUntilAReset) {
    const Channel channel{Board::FrameStore};
    Video video = channel.open();
    video.allocate(2);
    video.start();
    channel.tell("fault absent-after-reset=1");
    channel.injectError(true);
    await("the queue to fail", [&] { return video.wait(POLLIN, 0) & POLLERR; });
    EXPECT_EQ(channel.state(), "gone");
    video.stop();

    channel.tell("fault absent=0");
    writeFile(channel.sysfs() + "/reset", "1");
    video.start();
    EXPECT_TRUE(captures(channel, video, 0, 2));
}

// Each padded row is a descriptor. The short frame ends in the one that interrupts, at three quarters, and
// the engine is halted in the next, which does not.
TEST_P(StreamBoard, RealigningDoesNotNeedTheIdleInterrupt) {
    channel_.tell("fault no-idle-interrupt=1");
    Video video = channel_.open(V4L2_PIX_FMT_UYVY, 128, 96, 320);
    video.allocate(4);
    video.start();
    channel_.tell("fault late-interrupts=1");
    channel_.tell(fmt::format("send bytes={}", 256 * 72));
    channel_.tell("send pause-at=100");
    channel_.tell("fault late-interrupts=0");
    awaitModel(channel_, "running", 0);
    channel_.tell("finish");
    EXPECT_TRUE(isFlagged(video.dequeue()));

    channel_.send();
    const v4l2_buffer buffer = video.dequeue();
    EXPECT_EQ(buffer.sequence, 2);
    EXPECT_TRUE(holdsFrame(video.bytes(buffer.index), 2, 256, 96, 320));
}

TEST_P(StreamBoard, WithAFifoOfFourLinesQueuedBuffersLoseNothingAndAnOverflowCorruptsNothing) {
    channel_.tell("signal fifo-lines=4");
    Video video = channel_.open();
    video.allocate(4);
    video.start();
    EXPECT_TRUE(captures(channel_, video, 0, 6));

    // With the interrupt held back, the engine runs out of descriptors after four frames.
    channel_.tell("fault late-interrupts=1");
    channel_.tell("send frames=7");
    channel_.tell("fault late-interrupts=0");
    for (uint32_t number = 6; number < 10; ++number) {
        const v4l2_buffer buffer = video.dequeue();
        EXPECT_TRUE(isFrame(video, buffer, number));
        video.queue(buffer.index);
    }
    expectRecovery(channel_, video);
}

/// A running stream of audio or of playout.
class Victim {
public:
    explicit Victim(const Channel& channel) : channel_(channel) {
        if (channel.kind == Kind::Audio) {
            pcm_.emplace(Channel{channel.board});
            return;
        }
        video_.emplace(channel.node());
        video_->setFormat(V4L2_PIX_FMT_UYVY, 128, 96);
        video_->allocate(1);
        std::ranges::copy(patternFrame(5, video_->format().sizeimage), video_->bytes(0).begin());
        video_->streamOn();
    }

    void begin() const {
        if (pcm_)
            channel_.tell("send");
        else
            video_->queue(0);
    }

    void pauseInMidDma() const {
        channel_.tell("fault pause-at=1000");
        begin();
        awaitModel(channel_, "mid-packet", 1);
    }

    /// Waits to be told that something was lost, or that the stream is over.
    void awaitLoss() const {
        if (pcm_)
            return await("an overrun", [&] { return pcm_->state() != SND_PCM_STATE_RUNNING; });
        v4l2_buffer buffer{.type = V4L2_BUF_TYPE_VIDEO_OUTPUT, .memory = V4L2_MEMORY_MMAP};
        EXPECT_NE(video_->wait(POLLOUT), 0);
        EXPECT_TRUE(video_->tryCall(VIDIOC_DQBUF, &buffer) != 0 || isFlagged(buffer));
    }

    testing::AssertionResult flows() const {
        if (pcm_) {
            if (pcm_->state() != SND_PCM_STATE_RUNNING && pcm_->restart() != 0)
                return testing::AssertionFailure() << "it does not restart";
            begin();
            return pcm_->reads(Pcm::kPacket);
        }
        const uint64_t intact = channel_.model()["intact"];
        begin();
        return testing::AssertionResult(!isFlagged(video_->dequeue()) &&
                                        channel_.model()["intact"] == intact + 1);
    }

private:
    Channel channel_;
    std::optional<Pcm> pcm_;
    std::optional<Video> video_;
};

class AudioAndPlayout : public CardTest, public testing::WithParamInterface<Channel> {
protected:
    void SetUp() override {
        CardTest::SetUp();
        Channel{Board::FrameStore, 0, Kind::Playout}.tell("signal live=0");
    }

    const Channel channel_ = GetParam();
};

std::string victimName(const testing::TestParamInfo<Channel>& info) {
    constexpr const char* kNames[] = {"StreamAudio", "StoreAudio", "Playout"};
    return kNames[info.index];
}

INSTANTIATE_TEST_SUITE_P(, AudioAndPlayout,
                         testing::Values(Channel{Board::Reference, 0, Kind::Audio},
                                         Channel{Board::FrameStore, 0, Kind::Audio},
                                         Channel{Board::FrameStore, 0, Kind::Playout}),
                         victimName);

TEST_P(AudioAndPlayout, AStallIsReportedAndTheStreamGoesOnAfterAReset) {
    const Victim victim(channel_);
    victim.pauseInMidDma();
    const uint64_t resets = channel_.model()["resets"];
    setTimeoutMs(100);
    victim.awaitLoss();
    setTimeoutMs(0);
    awaitUp(channel_);
    EXPECT_EQ(channel_.model()["resets"] - resets, 1);
    EXPECT_TRUE(victim.flows());
}

TEST_P(AudioAndPlayout, AFatalPcieErrorIsReportedAndTheStreamGoesOn) {
    const Victim victim(channel_);
    victim.pauseInMidDma();
    channel_.injectError(true);
    victim.awaitLoss();
    awaitUp(channel_);
    EXPECT_TRUE(victim.flows());
}

TEST_P(AudioAndPlayout, ACardPulledOutInMidDmaWakesItsUser) {
    const Victim victim(channel_);
    victim.pauseInMidDma();
    channel_.tell("fault absent=1");
    victim.awaitLoss();
    EXPECT_EQ(channel_.state(), "gone");
    writeFile(channel_.sysfs() + "/remove", "1");

    channel_.tell("fault absent=0");
    writeFile("/sys/bus/pci/rescan", "1");
    EXPECT_TRUE(Victim(channel_).flows());
}

TEST_P(AudioAndPlayout, UnbindingWaitsForTheEngine) {
    const Victim victim(channel_);
    victim.pauseInMidDma();
    auto unbinding = std::async(std::launch::async, [&] { channel_.unbind(); });
    awaitModel(channel_, "running", 0);
    channel_.tell("finish");
    unbinding.get();
    EXPECT_EQ(channel_.model()["mastering"], 0);
    victim.awaitLoss();
    channel_.bind();
    EXPECT_TRUE(Victim(channel_).flows());
}

TEST_P(AudioAndPlayout, KillsInMidDmaLeaveNoFaultAndNoLeak) {
    const int rounds = std::getenv("FRAMELANE_TEST_ALL") ? 50 : 5;
    EXPECT_TRUE(Victim(channel_).flows());
    const uint64_t mapped = channel_.model()["mapped"];
    for (int round = 0; round < rounds; ++round) {
        const pid_t child = fork();
        if (child == 0) {
            [&]() noexcept {
                const Victim victim(channel_);
                victim.pauseInMidDma();
                raise(SIGSTOP);
            }();
            _exit(1);
        }
        int status = 0;
        ASSERT_EQ(waitpid(child, &status, WUNTRACED), child);
        ASSERT_TRUE(WIFSTOPPED(status));
        kill(child, SIGKILL);

        // A driver that did not wait would free the memory now, and the rest of the transfer would hit it.
        awaitModel(channel_, "running", 0);
        for (int i = 0; i < 3; ++i)
            channel_.model();
        channel_.tell("finish");
        ASSERT_EQ(waitpid(child, &status, 0), child);
    }
    EXPECT_EQ(channel_.model()["mapped"], mapped);
    EXPECT_TRUE(Victim(channel_).flows());
}

}  // namespace
}  // namespace framelane::card
