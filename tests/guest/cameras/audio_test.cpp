// SPDX-License-Identifier: MIT
// The `alsa` stage on Linux's loopback sound card, which captures what the test plays.
#include <alsa/asoundlib.h>

#include <cstring>
#include <fstream>
#include <numeric>

#include "devices.h"

namespace framelane::test {
namespace {

/// Plays mono samples that count up, at 8 kHz, until it is destroyed.
class CountingPlayer {
public:
    CountingPlayer() {
        snd_pcm_t* pcm = nullptr;
        EXPECT_EQ(snd_pcm_open(&pcm, "hw:Loopback,0", SND_PCM_STREAM_PLAYBACK, 0), 0);
        EXPECT_EQ(snd_pcm_set_params(pcm, SND_PCM_FORMAT_S16_LE, SND_PCM_ACCESS_RW_INTERLEAVED, 1, 8000, 0,
                                     4'000'000),
                  0);
        thread_ = std::jthread([pcm](const std::stop_token& done) {
            std::array<uint16_t, 400> block{};
            for (uint16_t next = 0; !done.stop_requested(); next += block.size()) {
                std::iota(block.begin(), block.end(), next);
                // A write that blocked would hold the lock in tap.cpp, which every ioctl needs.
                if ((snd_pcm_avail_update(pcm) < long(block.size()) && snd_pcm_wait(pcm, -1) < 0) ||
                    snd_pcm_writei(pcm, block.data(), block.size()) < 0)
                    break;
            }
            snd_pcm_close(pcm);
        });
        EXPECT_TRUE(eventually([] {
            return readFile("/proc/asound/Loopback/pcm0p/sub0/status").starts_with("state: RUNNING");
        }));
    }

private:
    std::jthread thread_;
};

std::vector<uint16_t> samplesOf(const Frame& frame) {
    const Bytes bytes = packedPixels(frame);
    std::vector<uint16_t> samples(bytes.size() / 2);
    std::memcpy(samples.data(), bytes.data(), bytes.size());
    return samples;
}

void tellLoopbackDriver(const std::string& file) {
    std::ofstream stream("/sys/bus/platform/drivers/snd_aloop/" + file);
    EXPECT_TRUE(stream << "snd_aloop.0" << std::flush) << "cannot " << file << " the card";
}

const std::string kLoopbackAudio = "alsa device=hw:Loopback,1 ";

TEST(Audio, TheCardsOwnSamplesArriveWithTheirTimes) {
    const CountingPlayer player;
    EXPECT_THAT(errorOfRun(kLoopbackAudio + "channels=6 ! discard").what(),
                HasSubstr("cannot capture 6 channels\n  it offers 1;"));
    const int64_t startNs = monotonicNs();
    Watched run(kLoopbackAudio + "drift=keep ! queue hold=100 policy=queue");
    std::optional<uint16_t> next;
    for (int i = 0; i < 25; ++i) {
        const Frame frame = run.pull();
        ASSERT_EQ(frame.format(),
                  (VideoFormat{.pixels = PixelFormat::PcmS16, .width = 1, .height = 1, .rate = {8000, 1}}));
        EXPECT_GT(frame.metadata().timestampNs, startNs);
        EXPECT_LT(frame.metadata().timestampNs, monotonicNs());
        const std::vector<uint16_t> samples = samplesOf(frame);
        std::vector<uint16_t> expected(160);
        std::iota(expected.begin(), expected.end(),
                  frame.metadata().discontinuity ? samples[0] : next.value_or(samples[0]));
        ASSERT_EQ(samples, expected);
        next = samples.back() + 1;
    }
}

TEST(Audio, AnOverrunIsCountedAndCaptureGoesOnAtTheRightTime) {
    // Freezing the process is the surest way not to read in time.
    const TempDir folder;
    Child child("exec framelane run --report report.json " + kLoopbackAudio +
                    "sample-rate=8000 ! write path=sound.raw",
                folder.path());
    const auto stateIs = [](const std::string& state) {
        return eventually([&] {
            return readFile("/proc/asound/Loopback/pcm1c/sub0/status").starts_with("state: " + state);
        });
    };
    const auto grows = [&] {
        const size_t before = readFile(folder / "sound.raw").size();
        return eventually([&] { return readFile(folder / "sound.raw").size() > before + 5000; });
    };
    ASSERT_TRUE(grows()) << child.err();
    child.signal(SIGSTOP);
    ASSERT_TRUE(stateIs("XRUN"));
    const int64_t resumedNs = monotonicNs();
    child.signal(SIGCONT);
    ASSERT_TRUE(stateIs("RUNNING"));
    ASSERT_TRUE(grows());
    child.signal(SIGINT);
    const Outcome outcome = child.wait();
    EXPECT_THAT(outcome.err, testing::ContainsRegex("[1-9][0-9]+ dropped"));

    Metadata last;
    std::optional<Metadata> resumed;
    Pipeline::parse("read path=" + folder / "sound.raw")
        .then([&](const Frame& frame) {
            if (!resumed && frame.metadata().sequence > last.sequence + 40)
                resumed = frame.metadata();
            last = frame.metadata();
        })
        .run();
    EXPECT_TRUE(resumed.value().discontinuity);
    EXPECT_GT(resumed.value().timestampNs, resumedNs - 20'000'000);
}

TEST(Audio, AnUnpluggedCardIsAwaited) {
    Watched run(kLoopbackAudio + "channels=1 sample-rate=8000", Copies::Forbid);
    const VideoFormat before = run.pull().format();
    tellLoopbackDriver("unbind");
    EXPECT_THAT(run.await(EventKind::Disconnected), HasSubstr("was unplugged"));
    const int64_t returnedNs = monotonicNs();
    tellLoopbackDriver("bind");
    Frame frame = run.pull();
    while (frame.metadata().timestampNs < returnedNs)
        frame = run.pull();
    EXPECT_EQ(frame.format(), before);
    EXPECT_EQ(run.count(EventKind::Connected), 1);
    EXPECT_THAT(errorOfRun("alsa device=" + kVividIn + " ! discard").what(),
                HasSubstr("has no audio of its own"));
}

}  // namespace
}  // namespace framelane::test
