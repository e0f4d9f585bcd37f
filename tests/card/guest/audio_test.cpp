// SPDX-License-Identifier: MIT
// Embedded audio, on a card that behaves.
#include <thread>

#include "pcm.h"

namespace framelane::card {
namespace {

using namespace std::chrono_literals;

Channel audioOf(const Channel& input) {
    return {input.board, 0, Kind::Audio};
}

// More packets than the driver has buffers, in periods that do not divide them.
TEST_P(VideoBlock, EachInputsAudioArrivesWithNoVideoStreaming) {
    const Pcm first(channel_, 16, 320);
    const Pcm second({GetParam(), 1}, 2, 1920);
    for (uint32_t round = 0; round < 5; ++round) {
        audioOf(channel_).tell("send input=0 packets=4");
        audioOf(channel_).tell("send input=1 packets=4");
        ASSERT_TRUE(first.reads(4 * Pcm::kPacket, round * 4 * Pcm::kPacket));
        ASSERT_TRUE(second.reads(4 * Pcm::kPacket, round * 4 * Pcm::kPacket));
    }
}

TEST_P(VideoBlock, AudioGoesOnWhileVideoStartsAndStops) {
    const Pcm pcm(channel_);
    for (uint32_t round = 0; round < 2; ++round) {
        Video video = channel_.open();
        video.allocate(2);
        video.start();
        audioOf(channel_).tell("send");
        EXPECT_TRUE(captures(channel_, video, 0, 2));
        EXPECT_TRUE(pcm.reads(Pcm::kPacket, round * Pcm::kPacket));
    }
}

TEST_P(VideoBlock, SamplesThatTheCardLostAreAnOverrun) {
    const Pcm pcm(channel_);
    audioOf(channel_).tell("send");
    EXPECT_TRUE(pcm.reads(Pcm::kPacket, 0));
    audioOf(channel_).tell("send skip=1");
    await("an overrun", [&] { return pcm.state() == SND_PCM_STATE_XRUN; });
    ASSERT_EQ(pcm.restart(), 0);
    audioOf(channel_).tell("send");
    EXPECT_TRUE(pcm.reads(Pcm::kPacket, 3 * Pcm::kPacket));
}

TEST_P(VideoBlock, AudioIsStampedByTheCardsClockHoweverLateItsInterrupt) {
    const Pcm pcm(channel_);
    channel_.tell("fault late-interrupts=1");
    const auto before = monotonicNow();
    audioOf(channel_).tell("send");
    const auto after = monotonicNow();
    std::this_thread::sleep_for(kLateness);
    channel_.tell("fault late-interrupts=0");

    // The packet's 10 ms ended as it was sent.
    const auto end = pcm.timeOfNextFrame() + 10ms;
    EXPECT_GE(end, before - kClockError);
    EXPECT_LE(end, after + kClockError);
}

}  // namespace
}  // namespace framelane::card
