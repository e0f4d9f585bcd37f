// SPDX-License-Identifier: MIT
// Audio stays in step with the monotonic clock, and so with video. The device is simulated.
#include <fmt/core.h>
#include <framelane/endpoints.h>
#include <framelane/pipeline.h>
#include <gmock/gmock.h>

#include <future>
#include <numbers>
#include <sstream>

#include "config.h"
#include "simulated_card.h"
#include "tests/support/support.h"

namespace framelane::alsa {
namespace {

using test::shell;

struct Block {
    Metadata metadata;
    std::string bytes;

    double seconds() const { return double(metadata.timestampNs - kSimulationStartNs) / kNsPerSecond; }
};

std::function<void(const Frame&)> into(std::vector<Block>& blocks) {
    return [&blocks](const Frame& frame) {
        const ReadView view = frame.read();
        const std::span<const uint8_t> row = view.plane(0).row(0);
        blocks.push_back({frame.metadata(), {row.begin(), row.end()}});
    };
}

std::vector<Block> capture(const Simulation& simulation, uint64_t expectedDrops = 0) {
    std::vector<Block> blocks;
    EXPECT_EQ(Pipeline(simulatedAudio(simulation)).then(into(blocks)).run().dropped, expectedDrops);
    return blocks;
}

template <class Sample>
std::vector<double> levelsOf(const std::string& bytes, double fullScale) {
    std::vector<Sample> samples(bytes.size() / sizeof(Sample));
    std::memcpy(samples.data(), bytes.data(), bytes.size());
    std::vector<double> levels(samples.begin(), samples.end());
    for (double& level : levels)
        level /= fullScale;
    return levels;
}

/// Its level gives the true time within 100 seconds.
double ramp(double seconds, int /*channel*/) {
    return seconds / 100;
}

/// Returns how far the blocks' timestamps are, at worst, from the time at which their middle sample was
/// heard.
double worstError(const std::vector<Block>& blocks) {
    double worst = 0;
    for (const Block& block : blocks) {
        const std::vector<double> levels = levelsOf<float>(block.bytes, 1);
        const size_t middle = levels.size() / 2;
        if (!block.metadata.discontinuity && &block != blocks.data())
            worst = std::max(worst, std::abs(block.seconds() + double(middle) / 4000 - levels[middle] * 100));
    }
    return worst;
}

const VideoFormat kFloats{.pixels = PixelFormat::PcmF32, .width = 1, .height = 1, .rate = {4000, 1}};

TEST(AudioStream, FramesFollowOnExactlyThroughDriftAndJitter) {
    for (const Drift drift : {Drift::Resample, Drift::Keep}) {
        for (const double ppm : {-1000, 100}) {
            const std::vector<Block> blocks = capture({.seconds = 90,
                                                       .ppm = ppm,
                                                       .jitterSeconds = 0.003,
                                                       .format = kFloats,
                                                       .sound = ramp,
                                                       .drift = drift});
            for (size_t i = 1; i < blocks.size(); ++i) {
                const Metadata& before = blocks[i - 1].metadata;
                ASSERT_EQ(blocks[i].metadata.timestampNs, before.timestampNs + before.durationNs);
                ASSERT_FALSE(blocks[i].metadata.discontinuity);
            }
            EXPECT_LT(worstError(blocks), ppm == 100 ? 0.004 : 0.01) << ppm;
        }
    }
}

TEST(AudioStream, KeptSamplesAreTheDevicesOwn) {
    const Simulation simulation{.ppm = 500,
                                .sound = [](double seconds, int) { return std::sin(seconds * 1e4) / 2; },
                                .drift = Drift::Keep};
    SimulatedCard card(simulation);
    std::vector<uint8_t> expected(160);
    for (const Block& block : capture(simulation)) {
        ASSERT_TRUE(card.read(expected));
        ASSERT_EQ(block.bytes, std::string(expected.begin(), expected.end()));
    }
    EXPECT_FALSE(card.read(expected));
}

TEST(AudioStream, ResampledTonesKeepTheirChannelsAndStayClean) {
    const auto tone = [](double seconds, int channel) {
        return std::sin(2 * std::numbers::pi * (channel + 1) * 997 * seconds) / 2;
    };
    for (const PixelFormat coding : {PixelFormat::PcmS16, PixelFormat::PcmS32, PixelFormat::PcmF32}) {
        const std::vector<Block> blocks =
            capture({.seconds = 3,
                     .ppm = 100,
                     .format = {.pixels = coding, .width = 3, .height = 1, .rate = {48000, 1}},
                     .sound = tone});
        std::string bytes;
        for (const Block& block : std::span(blocks).last(20))
            bytes += block.bytes;
        const std::vector<double> levels = coding == PixelFormat::PcmS16   ? levelsOf<int16_t>(bytes, 0x1p15)
                                           : coding == PixelFormat::PcmS32 ? levelsOf<int32_t>(bytes, 0x1p31)
                                                                           : levelsOf<float>(bytes, 1);
        // A pure tone obeys this recurrence whatever its phase, and a lost or repeated sample breaks it.
        double worst = 0;
        for (size_t i = 6; i < levels.size(); ++i) {
            const double turn = 2 * std::numbers::pi * double(i % 3 + 1) * 997 / 48000;
            worst = std::max(worst, std::abs(levels[i] - 2 * std::cos(turn) * levels[i - 3] + levels[i - 6]));
        }
        EXPECT_LT(worst, 1.5e-4) << toString(coding);
        EXPECT_NEAR(std::ranges::max(levels), 0.5, 0.001);
    }
}

TEST(AudioStream, AHoleIsADiscontinuityAndAnOverrunIsCountedToo) {
    const std::vector<Block> blocks = capture({.seconds = 40,
                                               .format = kFloats,
                                               .outages = {{10, 3}, {20, 0.19, true}, {30, 0.04}},
                                               .sound = ramp,
                                               .drift = Drift::Keep},
                                              10);
    std::vector<double> jumps;
    for (const Block& block : blocks)
        if (block.metadata.discontinuity)
            jumps.push_back(block.seconds());
    using testing::DoubleNear;
    // A short hole that the device does not report is told from jitter only after five blocks.
    EXPECT_THAT(jumps,
                testing::ElementsAre(DoubleNear(13, 0.03), DoubleNear(20.19, 0.03), DoubleNear(30.12, 0.03)));
    EXPECT_EQ(blocks.back().metadata.sequence, blocks.size() - 1 + 10);
    EXPECT_LT(worstError({blocks.end() - 400, blocks.end()}), 0.001);
}

TEST(AudioStream, TimeNeverGoesBack) {
    const std::vector<Block> blocks =
        capture({.seconds = 2, .outages = {{1, -0.21, true}}, .drift = Drift::Keep}, 11);
    for (size_t i = 1; i < blocks.size(); ++i)
        ASSERT_GE(blocks[i].metadata.timestampNs,
                  blocks[i - 1].metadata.timestampNs + blocks[i - 1].metadata.durationNs);
    EXPECT_GT(blocks.back().seconds(), 1.9);
}

TEST(AudioStream, ItIsPublishedAndRecordedWithItsLengthsAndTimes) {
    const test::TempDir folder;
    const RunOptions options{.share = {.directory = folder.path()}};
    const Simulation simulation{.seconds = 2, .ppm = 1000, .outages = {{1, 0.5}}, .sound = ramp};
    const std::vector<Block> expected = capture(simulation);

    Pipeline publisher(simulatedAudio(simulation));
    publisher.then("publish stream=sound").start(options);
    Pipeline::parse("subscribe stream=sound ! write path=" + folder / "sound.raw").run(options);
    publisher.wait();
    std::vector<Block> replayed;
    Pipeline::parse("read path=" + folder / "sound.raw").then(into(replayed)).run();
    ASSERT_EQ(replayed.size(), expected.size());
    for (size_t i = 0; i < expected.size(); ++i) {
        ASSERT_EQ(replayed[i].bytes, expected[i].bytes);
        ASSERT_EQ(replayed[i].metadata.timestampNs, expected[i].metadata.timestampNs);
        ASSERT_EQ(replayed[i].metadata.discontinuity, expected[i].metadata.discontinuity);
    }
}

#if FRAMELANE_HAVE_FABRIC
TEST(AudioStream, ItIsServedWithItsLengthsAndTimes) {
    const test::TempDir folder;
    const Simulation simulation{.seconds = 2, .ppm = 1000, .sound = ramp};
    const std::vector<Block> expected = capture(simulation);

    std::promise<std::string> address;
    RunOptions options{.share = {.directory = folder.path()}};
    Pipeline server(simulatedAudio(simulation));
    RunOptions listening = options;
    listening.onEvent = [&](const Event& event) {
        if (const size_t at = event.message.find("listening on "); at != std::string::npos)
            address.set_value("127.0.0.1:" + std::to_string(std::stoi(
                                                 event.message.substr(event.message.find(':', at) + 1))));
    };
    server.then("serve listen=127.0.0.1:0").start(listening);
    std::vector<Block> pulled;
    Pipeline::parse("pull from=" + address.get_future().get()).then(into(pulled)).run(options);
    server.wait();
    ASSERT_EQ(pulled.size(), expected.size());
    for (size_t i = 0; i < expected.size(); ++i) {
        ASSERT_EQ(pulled[i].bytes, expected[i].bytes);
        ASSERT_EQ(pulled[i].metadata.timestampNs, expected[i].metadata.timestampNs);
    }
}
#endif

constexpr int kFps = 25;

/// Pushes a white frame each second among black ones, without those of the outage and some others.
void pushFlashes(Input& input, int seconds, const Outage& outage) {
    Pool pool({.pixels = PixelFormat::Gray8, .width = 16, .height = 16, .rate = {kFps, 1}}, {.frames = 64});
    std::mt19937 random(2);
    for (int number = 0; number < seconds * kFps; ++number) {
        const double time = double(number) / kFps;
        const bool flash = number % kFps == kFps / 2;
        if ((time >= outage.startSeconds && time < outage.startSeconds + outage.seconds) ||
            (number > 0 && !flash && random() % 50 == 0))
            continue;
        Frame frame = pool.acquire();
        std::memset(frame.buffers()[0]->mapping(), flash ? 255 : 0, 256);
        const std::string timecode =
            fmt::format("10:{:02}:{:02}:{:02}", number / kFps / 60, number / kFps % 60, number % kFps);
        frame.attach("timecode", {reinterpret_cast<const uint8_t*>(timecode.data()), timecode.size()});
        frame.metadata() = {.sequence = uint64_t(number),
                            .timestampNs = kSimulationStartNs + number * kNsPerSecond / kFps,
                            .clock = Clock::Monotonic};
        if (!input.push(std::move(frame)))
            break;
    }
    input.close();
}

/// The times of the white frames, by FFmpeg's decoder. The first frame is black.
std::vector<double> flashesIn(const std::string& path) {
    std::istringstream lines(
        shell("ffmpeg -v error -threads 1 -i " + path +
              " -map 0:v -fps_mode passthrough -enc_time_base 1/1000 -f framecrc - | grep -v '^#' | tr -d ,")
            .out);
    std::vector<double> flashes;
    std::string black;
    for (std::string stream, decoded, shown, duration, size, sum;
         lines >> stream >> decoded >> shown >> duration >> size >> sum;) {
        black = black.empty() ? sum : black;
        if (sum != black)
            flashes.push_back(std::stod(shown) / 1000);
    }
    return flashes;
}

/// The times at which the beeps begin, for a player that only counts samples.
std::vector<double> beepsIn(const std::string& path) {
    const std::string bytes = shell("ffmpeg -v error -i " + path + " -map 0:a -f s16le -").out;
    std::vector<double> beeps;
    for (size_t i = 0; i < bytes.size() / 2; ++i) {
        const bool loud = int8_t(bytes[2 * i + 1]) > 32;
        if (loud && (beeps.empty() || double(i) / 4000 > beeps.back() + 0.5))
            beeps.push_back(double(i) / 4000);
    }
    return beeps;
}

TEST(AudioStream, AfterAnHourOfDriftDropsAndSignalLossEachBeepIsStillAtItsFlash) {
    constexpr int kSeconds = 3600;
    const Outage signalLoss{1800, 3};
    const test::TempDir folder;
    const std::string path = folder / "hour.mkv";
    const auto beep = [](double seconds, int) {
        const double sinceFlash = seconds - std::floor(seconds) - std::floor(kFps / 2.0) / kFps;
        return sinceFlash >= 0 && sinceFlash < 0.05 ? 0.5 : 0;
    };

    Input video;
    Pipeline pipeline(video.stage());
    pipeline.then("write name=w codec=ffv1 path=" + path)
        .add(simulatedAudio({.seconds = kSeconds,
                             .ppm = 100,
                             .jitterSeconds = 0.002,
                             .outages = {{900, 0.3, true}, signalLoss},
                             .sound = beep}))
        .join("w")
        .start({.threads = 1, .onEvent = [](const Event&) {}});
    pushFlashes(video, kSeconds, signalLoss);
    pipeline.wait();

    const std::vector<double> flashes = flashesIn(path);
    const std::vector<double> beeps = beepsIn(path);
    ASSERT_EQ(flashes.size(), kSeconds - 3U);
    ASSERT_EQ(beeps.size(), flashes.size());
    EXPECT_NEAR(flashes.back(), kSeconds - 1 + std::floor(kFps / 2.0) / kFps, 0.002);
    double worst = 0;
    for (size_t i = 0; i < flashes.size(); ++i)
        worst = std::max(worst, std::abs(beeps[i] - flashes[i]));
    RecordProperty("worst_ms", fmt::format("{:.2f}", worst * 1000));
    // The promise is one frame, and the uncorrected drift would be nine.
    EXPECT_LT(worst, 0.005);
    EXPECT_THAT(shell("ffprobe " + path).err, testing::HasSubstr("10:00:00:00"));
}

TEST(AlsaStage, BadInputIsRefusedWithItsCauseAndNothingElse) {
    const test::Outcome missing = shell("framelane run alsa device=hw:31 ! discard");
    EXPECT_EQ(missing.status, 2);
    EXPECT_THAT(missing.err, testing::StartsWith("framelane: alsa: cannot open hw:31"));
    EXPECT_THAT(missing.err, testing::HasSubstr("arecord -l"));
    EXPECT_THAT(shell("framelane run alsa format=nv12 ! discard").err, testing::HasSubstr("pcm-s16"));
    EXPECT_THAT(shell("framelane run alsa device=/dev/null ! discard").err,
                testing::HasSubstr("not a V4L2 device"));
}

TEST(AlsaStage, ItHasNoColourTags) {
    EXPECT_THAT(shell("framelane stages alsa").out, testing::Not(testing::HasSubstr("primaries")));
    const test::Outcome tagged = shell("framelane run alsa device=hw:31 matrix=bt709 ! discard");
    EXPECT_EQ(tagged.status, 2);
    EXPECT_THAT(tagged.err, testing::HasSubstr("'matrix'"));
}

}  // namespace
}  // namespace framelane::alsa
