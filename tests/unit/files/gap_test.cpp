// SPDX-License-Identifier: MIT
// Y4M has no timestamps, so `write` fills gaps to keep a recording's length.
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <thread>

#include "fixture.h"

namespace framelane::test {
namespace {

constexpr int64_t kGapPeriodNs = 40'000'000;
const VideoFormat kGapFormat{PixelFormat::Gray8, 1, 1, {}, Field::Progressive, {25, 1}};

class Gaps : public Files {
protected:
    struct Stamp {
        uint64_t sequence;
        double periods;
        Clock clock = Clock::Monotonic;
    };

    /// The frames' pixels are the letters from 'a' on.
    Written write(const std::vector<Stamp>& stamps, const std::string& stages = "write path=$/a.y4m") const {
        std::vector<Frame> frames;
        frames.reserve(stamps.size());
        for (const Stamp& stamp : stamps)
            frames.push_back(
                frameOfBytes(kGapFormat, {char('a' + frames.size())},
                             {stamp.sequence, int64_t(stamp.periods * kGapPeriodNs), stamp.clock}));
        return send(std::move(frames), stages);
    }

    std::string played() const { return run("read path=a.y4m ! write path=-"); }

    /// Records a live 100 fps stream to a FIFO, and returns the report and the first byte of each frame. The
    /// reader calls `pause` after each frame, and stops the run when that returns false.
    std::pair<Report, std::string> pipeLive(const std::string& stages,
                                            const std::function<bool(const Report&)>& pause) const {
        // A pipe holds 1 MiB, which is 4 of these frames.
        constexpr size_t kFrameBytes = 512 * 512;
        sh("rm -f fifo && mkfifo fifo");
        Pipeline pipeline = Pipeline::parse(
            fmt::format("pattern kind=counter format=gray8 width=512 height=512 live=true fps=100 ! {} "
                        "container=y4m path={}",
                        stages, folder / "fifo"));
        pipeline.start({.onEvent = [](const Event&) {}});
        const std::unique_ptr<FILE, int (*)(FILE*)> fifo(fopen((folder / "fifo").c_str(), "re"), fclose);
        std::string frame(kFrameBytes + 6, 0);
        std::string firstBytes;
        EXPECT_NE(fgets(frame.data(), 200, fifo.get()), nullptr);
        for (bool going = true; fread(frame.data(), frame.size(), 1, fifo.get()) == 1;) {
            firstBytes += frame[6];
            going = going && pause(pipeline.report());
            if (!going)
                pipeline.stop();
        }
        return {pipeline.wait(), firstBytes};
    }
};

TEST_F(Gaps, DropsAndHolesAreFilledWithTheFrameBeforeThemAndCounted) {
    const Written written = write({{0, 0}, {1, 1}, {4, 4}, {5, 5}, {6, 9}, {8, 10.6}});
    EXPECT_EQ(played(), "abbbcddddeef");
    EXPECT_EQ(written.report.repeated, 6U);
    EXPECT_EQ(written.report.stages.back().lostUs, 0U);
}

TEST_F(Gaps, JitterIsNotAGapAndASlowCameraKeepsItsLength) {
    write({{0, 0}, {1, 1.7}, {2, 1.9}, {3, 3.4}, {4, 3.6}, {5, 5}});
    EXPECT_EQ(played(), "abcdef");
    write({{0, 0}, {1, 1.5}, {2, 3}, {3, 4.5}, {4, 6}});
    EXPECT_EQ(played(), "abbcdde");
}

TEST_F(Gaps, FiveSecondsAreFilledAndALongerGapIsReportedAsLost) {
    const Written written = write({{0, 0}, {1, 126}, {2, 277}, {4, 279}});
    EXPECT_EQ(played(), std::string(126, 'a') + "bccd");
    EXPECT_EQ(written.report.stages.back().lostUs, 6'000'000U);
    EXPECT_THAT(written.events, HasSubstr("6.0 s"));
}

TEST_F(Gaps, ARestartIsFilledOnlyIfItsClockRanOn) {
    write({{5, 10}, {0, 13}, {0, 1}, {1, 50, Clock::Realtime}, {3, 52, Clock::Realtime}});
    EXPECT_EQ(played(), "aaabcdde");
}

TEST_F(Gaps, SkipOrAnExplicitPolicyOfLatestTurnsFillingOff) {
    for (const char* stages :
         {"write path=$/a.y4m gap=skip", "queue policy=latest hold=4 ! write path=$/a.y4m"}) {
        EXPECT_EQ(write({{0, 0}, {3, 3}}, stages).report.repeated, 0U);
        EXPECT_EQ(played(), "ab");
    }
}

TEST_F(Gaps, AStreamThatWasNeverLiveOrARawFileIsFilledOnlyOnRequest) {
    const std::vector<Stamp> stamps = {{0, 0, Clock::Stream}, {3, 3, Clock::Stream}};
    write(stamps);
    EXPECT_EQ(played(), "ab");
    write(stamps, "write path=$/a.y4m gap=repeat");
    EXPECT_EQ(played(), "aaab");
    write({{0, 0}, {3, 3}}, "write path=$/a.raw");
    EXPECT_EQ(contents("a.raw"), "ab");
    run("read path=a.raw ! write path=a.y4m");
    EXPECT_EQ(played(), "aaab");
    write(stamps, "write path=$/a.raw gap=repeat");
    EXPECT_EQ(contents("a.raw"), "aaab");
}

TEST_F(Gaps, ALivePipeWhoseReaderStallsKeepsItsLength) {
    size_t frames = 0;
    const auto [report, firstBytes] = pipeLive("queue hold=2 ! write", [&](const Report& now) {
        if (++frames == 1)
            std::this_thread::sleep_for(std::chrono::milliseconds(400));
        return frames < 80 && now.frames < 200;
    });
    ASSERT_GT(report.dropped, 0U);
    EXPECT_GT(report.repeated, 0U);
    // Every frame is at the place that its number gives, less any time that was reported as lost.
    const uint64_t lostFrames = report.stages.back().lostUs / 10'000;
    EXPECT_EQ(firstBytes.size() + lostFrames, size_t{uint8_t(firstBytes.back())} + 1);
}

TEST_F(Gaps, FillingStopsForAReaderThatIsNotCatchingUp) {
    uint64_t repeatedAtOverload = 0;
    int framesSince = 0;
    const Report report = pipeLive("queue hold=2 ! write", [&](const Report& now) {
                              std::this_thread::sleep_for(std::chrono::milliseconds(40));
                              if (now.stages.back().lostUs > 0 && framesSince++ == 0)
                                  repeatedAtOverload = now.repeated;
                              return framesSince < 10 && now.frames + now.dropped < 1000;
                          }).first;
    EXPECT_GT(report.stages.back().lostUs, 0U);
    EXPECT_GT(report.repeated, 0U);
    EXPECT_EQ(report.repeated, repeatedAtOverload);
}

}  // namespace
}  // namespace framelane::test
