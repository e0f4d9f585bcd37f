// SPDX-License-Identifier: MIT
// The `pattern` and `checksum` stages.
#include <fmt/core.h>

#include <cstring>
#include <set>

#include "base/system.h"
#include "fixture.h"
#include "kernels/formats.h"

namespace framelane::test {
namespace {

using Pattern = Files;
using Checksum = Files;

TEST_F(Pattern, CounterFillsEveryByteWithTheSequenceNumber) {
    EXPECT_TRUE(run("pattern kind=counter width=7 height=5 frames=260 ! write path=-") ==
                counted(260, 35 + 2 * 12));
}

TEST_F(Pattern, BarsDecodeToTheirColoursInEveryFormatThatFFmpegKnows) {
    constexpr std::array<std::string_view, 8> kBars = {"111", "110", "011", "010",
                                                       "101", "100", "001", "000"};
    // 128 columns end inside a group of v210.
    constexpr int kWidth = 128;
    for (const kernels::FormatInfo& info : kernels::allFormats()) {
        // FFmpeg 5.1 cannot convert from NV16.
        if (info.ffmpeg.empty() || info.name == "nv16" ||
            (info.model != kernels::Model::Yuv && info.model != kernels::Model::Rgb))
            continue;
        SCOPED_TRACE(info.name);
        const std::string input =
            info.name == "v210" ? "-f v210" : fmt::format("-f rawvideo -pix_fmt {}", info.ffmpeg);
        const std::string rgb =
            sh(fmt::format("framelane run pattern format={} width={} height=4 frames=1 ! write path=- | "
                           "ffmpeg -v error {} -s {}x4 "
                           "-i - -sws_flags accurate_rnd+full_chroma_int -pix_fmt rgb24 -f rawvideo -",
                           info.name, kWidth, input, kWidth));
        ASSERT_EQ(rgb.size(), size_t{kWidth} * 4 * 3);
        for (int bar = 0; bar < 8; ++bar)
            for (int channel = 0; channel < 3; ++channel)
                EXPECT_NEAR(uint8_t(rgb[(2 * kWidth + bar * 16 + 8) * 3 + channel]),
                            kBars[bar][channel] == '1' ? 255 : 0, 3);
    }
}

TEST_F(Pattern, RedHasTheCodesOfItsMatrixAndRange) {
    const auto red = [&](const std::string& tags) {
        const std::string bytes =
            run("pattern format=yuv444p width=16 height=1 frames=1 " + tags + " ! write path=-");
        return std::array<int, 3>{uint8_t(bytes.at(10)), uint8_t(bytes.at(26)), uint8_t(bytes.at(42))};
    };
    EXPECT_THAT(red("matrix=bt709"), testing::ElementsAre(63, 102, 240));
    EXPECT_THAT(red("matrix=bt601"), testing::ElementsAre(81, 90, 240));
    EXPECT_THAT(red("matrix=bt601 range=full"), testing::ElementsAre(76, 85, 255));
}

TEST_F(Pattern, FloatBarsArePlanesOfZeroAndOne) {
    const std::string bytes = run("pattern format=rgbp-f32 width=16 height=1 frames=1 ! write path=-");
    std::array<float, 48> samples{};
    ASSERT_EQ(bytes.size(), sizeof samples);
    std::memcpy(samples.data(), bytes.data(), sizeof samples);
    EXPECT_THAT((std::array{samples[2], samples[18], samples[34]}), testing::ElementsAre(1, 1, 0));
}

TEST_F(Pattern, MovingAndNoiseChangeEveryFrameAndRepeatEveryRun) {
    for (const std::string kind : {"moving", "noise"}) {
        const std::string description =
            "pattern width=64 height=48 frames=20 kind=" + kind + " ! write path=-";
        const std::string bytes = run(description);
        std::set<std::string> frames;
        for (size_t at = 0; at < bytes.size(); at += 64 * 72)
            frames.insert(bytes.substr(at, 64 * 72));
        EXPECT_EQ(frames.size(), 20U) << kind;
        EXPECT_TRUE(run(description) == bytes) << kind;
    }
}

TEST_F(Pattern, NoiseStaysWithinItsFormatsBits) {
    const std::string low =
        run("pattern kind=noise format=yuv420p10 width=33 height=9 frames=1 ! write path=-");
    const std::string high = run("pattern kind=noise format=p010 width=33 height=9 frames=1 ! write path=-");
    ASSERT_EQ(low.size(), 2U * (33 * 9 + 2 * 17 * 5));
    for (size_t at = 0; at < low.size(); at += 2) {
        ASSERT_LT(uint8_t(low[at + 1]), 4);
        ASSERT_EQ(high.at(at) & 0x3F, 0);
    }
}

TEST_F(Pattern, EveryKindPaintsEveryFormatAtTheSmallestAndOddSizes) {
    for (const kernels::FormatInfo& info : kernels::allFormats()) {
        if (info.model == kernels::Model::Opaque)
            continue;
        for (const char* kind : {"bars", "moving", "noise"})
            for (const char* size : {"width=1 height=1", "width=49 height=9"}) {
                const auto description =
                    fmt::format("pattern frames=3 format={} kind={} {} ! discard", info.name, kind, size);
                EXPECT_EQ(Pipeline::parse(description).run().frames, 3U) << description;
            }
    }
}

TEST_F(Pattern, LiveFramesAreStampedByTheMonotonicClockAndNeverEarly) {
    std::vector<Metadata> seen;
    const int64_t start = monotonicNs();
    Pipeline::parse("pattern width=16 height=16 live=true fps=100 frames=10")
        .then([&](const Frame& frame) { seen.push_back(frame.metadata()); })
        .run();
    ASSERT_FALSE(seen.empty());
    for (const Metadata& metadata : seen) {
        EXPECT_EQ(metadata.clock, Clock::Monotonic);
        EXPECT_GE(metadata.timestampNs, start + int64_t(metadata.sequence) * 10'000'000);
        EXPECT_LE(metadata.timestampNs, monotonicNs());
    }
}

TEST_F(Pattern, SaysWhatItCannotPaint) {
    EXPECT_TRUE(ends("framelane run pattern format=mjpeg ! discard", 2, {"mjpeg", "format=i420"}));
    EXPECT_TRUE(ends("framelane run pattern format=yuv411p ! discard", 2, {"yuv411p", "kind=counter"}));
    EXPECT_TRUE(
        ends("framelane run pattern format=rgbp-f32 width=16384 height=16384 ! discard", 2, {"1 GiB"}));
}

TEST_F(Checksum, PrintsTheSequenceTheTimeAndTheStandardCheckValue) {
    put("a.raw", "123456789123456789");
    EXPECT_EQ(run("read path=a.raw format=gray8 width=3 height=3 fps=30000/1001 ! checksum"),
              "0 0 cbf43926\n1 33366666 cbf43926\n");
}

TEST_F(Checksum, LeavesPaddingOut) {
    put("a.raw", "123..456..789..");
    run("read path=a.raw format=gray8 width=3 height=3 stride=5 ! checksum path=sums");
    EXPECT_EQ(contents("sums"), "0 0 cbf43926\n");
}

TEST_F(Checksum, FlushesEachLineAsItsFrameArrives) {
    const Child child(
        "{ printf 123456789; sleep 1000; } | framelane run read path=- format=gray8 width=9 height=1 ! "
        "checksum");
    EXPECT_TRUE(eventually([&] { return child.out() == "0 0 cbf43926\n"; }));
}

}  // namespace
}  // namespace framelane::test
