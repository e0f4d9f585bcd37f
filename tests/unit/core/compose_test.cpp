// SPDX-License-Identifier: MIT
// `compose`: its pixels against FFmpeg, and what it does when live inputs stall.
#include <fmt/core.h>

#include "base/system.h"
#include "tests/unit/core/fixtures.h"

namespace framelane::test {
namespace {

constexpr int kSlateValue = 40;

void ffmpegIn(const TempDir& folder, const std::string& arguments) {
    const Outcome outcome = shell("ffmpeg -nostdin -v error -y " + arguments, folder.path());
    ASSERT_EQ(outcome.status, 0) << outcome.err;
}

int pixelAt(const Frame& frame, int x, int y) {
    return frame.read().plane(0).row(y)[size_t(x)];
}

TEST(Compose, AGridIsWhatFfmpegsXstackMakes) {
    const TempDir folder;
    for (const std::string format : {"yuv420p", "uyvy422", "bgra"}) {
        // FFmpeg stacks no packed YUV, so it does that by way of planes, which changes no sample.
        const std::string planar = format == "uyvy422" ? "yuv422p" : format;
        ffmpegIn(
            folder,
            fmt::format("-filter_complex 'testsrc2=s=70x38:d=0.12,format={0},split=3[a][b][c];[b]hflip[B];"
                        "[c]vflip[C];[a]split[a1][a2];[B]split[b1][b2];[C]split[c1][c2];"
                        "[a2][b2][c2]xstack=inputs=3:layout=0_0|w0_0|w0+w1_0[all]' "
                        "-map [a1] {1} a.raw -map [b1] {1} b.raw -map [c1] {1} c.raw -map [all] {1} all.raw",
                        planar, "-f rawvideo -pix_fmt " + format));
        const auto clip = [&](const char* name) {
            return "read width=70 height=38 format=" + format + " path=" + folder / name;
        };
        Pipeline::parse(clip("a.raw") + " ! compose name=c columns=3 ! write index=false path=" +
                        folder / "out.raw" + " " + clip("b.raw") + " ! c. " + clip("c.raw") + " ! c.")
            .run({.copies = Copies::Forbid});
        EXPECT_FALSE(readFile(folder / "all.raw").empty());
        EXPECT_TRUE(readFile(folder / "out.raw") == readFile(folder / "all.raw")) << format;
    }
}

TEST(Compose, TilesAreScaledAndStackedOnBlackWithNoFrameInBetween) {
    Input under;
    Input over;
    Output output;
    Pipeline pipeline(under.stage());
    pipeline.then(stage::Compose{.name = "c",
                                 .tiles = {{0, 0, 24, 12}, {16, 8, 12, 6}},
                                 .format = PixelFormat::I420,
                                 .width = 32,
                                 .height = 16,
                                 .fit = stage::Fit::Stretch});
    pipeline.then(output.stage())
        .add(over.stage().set("name", "over"))
        .join("c")
        .start({.copies = Copies::Forbid});
    under.push(filledFrame(255));
    over.push(filledFrame(51, {PixelFormat::Rgb, 30, 20}));
    const Frame frame = output.pull();
    // Limited range: 16 + 219 v / 255.
    for (int y = 0; y < 16; ++y)
        for (int x = 0; x < 32; ++x)
            ASSERT_EQ(pixelAt(frame, x, y), x >= 16 && x < 28 && y >= 8 && y < 14 ? 60
                                            : x < 24 && y < 12                    ? 235
                                                                                  : 16)
                << x << "," << y;
    EXPECT_EQ(std::ranges::count_if(pipeline.report().stages,
                                    [](const StageReport& each) { return each.pool.has_value(); }),
              1);
}

TEST(Compose, ByDefaultItHasTheTilesTagsRateAndEndOfInputZero) {
    std::vector<VideoFormat> formats;
    Pipeline::parse(
        "pattern format=nv12 width=64 height=36 fps=50 frames=4 matrix=bt2020 transfer=pq ! compose name=c")
        .then([&](const Frame& frame) { formats.push_back(frame.format()); })
        .add("pattern format=rgb width=20 height=20 ! c.  pattern width=8 height=8 ! c.")
        .run();
    ASSERT_EQ(formats.size(), 4U);
    EXPECT_EQ(toString(formats[0]), "nv12 128x72 50 fps bt2020 limited pq");
}

TEST(Compose, FpsChangesTheRateAndKeepsTheDuration) {
    for (const auto& [fps, frames] : {std::pair("60", 12U), {"10", 2U}}) {
        const Report report =
            Pipeline::parse(std::string("pattern width=8 height=8 frames=6 ! compose name=c fps=") + fps +
                            " ! discard  pattern width=8 height=8 ! c.")
                .run();
        EXPECT_EQ(stageOf(report, "discard").frames, frames);
    }
}

TEST(Compose, FpsFillsAHoleWithTheFrameBeforeIt) {
    std::vector<int> shown;
    Pipeline(framesAtMs({0, 100, 400, 500}, 100)).then("compose fps=20").then(record(shown)).run();
    EXPECT_EQ(shown, (std::vector{0, 0, 1, 1, 1, 1, 1, 1, 2, 2, 3, 3}));
}

TEST(Compose, FpsWaitsForInputZeroWhileAnotherBranchOfItsTeeIsFull) {
    for (const char* branches : {"t. ! rate fps=1 ! c.  t. ! c.", "t. ! c.  t. ! rate fps=1 ! c."}) {
        const Report report =
            Pipeline::parse(std::string("pattern width=8 height=8 fps=100 frames=300 ! tee name=t  "
                                        "compose name=c fps=4 ! discard  ") +
                            branches)
                .run();
        EXPECT_EQ(stageOf(report, "discard").frames, 12U) << branches;
    }
}

TEST(Compose, LiveItGoesOnWithASlateWhileAnyInputStallsOrIsAbsent) {
    constexpr VideoFormat kFormat{.pixels = PixelFormat::Gray8, .width = 48, .height = 28, .rate = {100, 1}};
    std::array<std::optional<Input>, 2> inputs;
    Output output;
    Pipeline pipeline(inputs[0].emplace(true).stage());
    pipeline.then("compose name=c")
        .then(output.stage())
        .add(inputs[1].emplace(true).stage().set("name", "b"))
        .join("c");
    pipeline.start({.copies = Copies::Forbid});

    // Feeds the inputs that have a value, until each tile shows its value or the slate.
    const auto comesToShow = [&](std::array<int, 2> values) {
        return eventually([&] {
            for (const size_t input : {0, 1})
                if (values[input] != kSlateValue)
                    inputs[input]->push(filledFrame(uint8_t(values[input]), kFormat));
            const Frame frame = output.pull();
            return frame.format().width == 96 && pixelAt(frame, 2, 2) == values[0] &&
                   pixelAt(frame, 50, 2) == values[1];
        });
    };
    EXPECT_TRUE(comesToShow({200, kSlateValue}));
    EXPECT_TRUE(comesToShow({200, 100}));
    EXPECT_TRUE(comesToShow({kSlateValue, 101}));
    EXPECT_TRUE(comesToShow({201, 102}));
    inputs[0]->close();
    while (output.pull()) {
    }
    pipeline.wait();
}

TEST(Compose, LiveAFrameThatATickHasStoodInForIsNotShownAsWell) {
    constexpr int64_t kPeriodNs = 20 * kMillisecond;
    Input input(true);
    Output output;
    Pipeline pipeline(input.stage());
    pipeline.then("compose ! queue policy=queue hold=64").then(output.stage()).start();
    const auto push = [&, startNs = monotonicNs()](uint8_t number) {
        Frame frame =
            filledFrame(number, {.pixels = PixelFormat::Gray8, .width = 8, .height = 8, .rate = {50, 1}});
        frame.metadata().clock = Clock::Monotonic;
        frame.metadata().timestampNs = startNs + number * kPeriodNs;
        input.push(std::move(frame));
    };
    push(0);
    output.pull();
    int64_t lastNs = output.pull().metadata().timestampNs;
    push(1);
    input.close();
    while (const Frame frame = output.pull())
        EXPECT_GE(frame.metadata().timestampNs - std::exchange(lastNs, frame.metadata().timestampNs),
                  kPeriodNs / 2);
    pipeline.wait();
}

TEST(Compose, LiveItDoesNotHoldFramesBackForAnAbsentInput) {
    // At this rate ticks soon stop standing in for frames, and none comes before the test gives up.
    constexpr VideoFormat kFormat{.pixels = PixelFormat::Gray8, .width = 8, .height = 8, .rate = {1, 1000}};
    Input lead(true);
    Input absent(true);
    Counter shown;
    Pipeline pipeline(lead.stage());
    pipeline.then("compose name=c match=timestamp").then([&](const Frame& frame) {
        shown.add(pixelAt(frame, 0, 0) == int(shown.value()) + 1 ? 1 : 0);
    });
    pipeline.add(absent.stage().set("name", "b")).join("c").start();
    for (const uint8_t number : {1, 2, 3}) {
        lead.push(filledFrame(number, kFormat));
        ASSERT_TRUE(shown.reaches(number, std::chrono::seconds(20)));
    }
}

TEST(Compose, LiveItOutlastsTheFailureOfInputZero) {
    Counter shown;
    EventLog log;
    Pipeline pipeline(scripted({true, [](uint64_t sequence) {
                                    return sequence < 2 ? kSmall
                                                        : throw Error(ErrorCode::Failed, "unplugged");
                                }}));
    pipeline.then("compose name=c fps=100").then([&](const Frame&) { shown.add(); });
    pipeline.add("pattern live=true width=8 height=8 ! c.").start(log.options());
    ASSERT_TRUE(eventually([&] { return !log.of(EventKind::BranchFailed).empty(); }));
    EXPECT_TRUE(shown.reaches(shown.value() + 5));
    pipeline.stop();
    EXPECT_TRUE(fails([&] { pipeline.wait(); }, ErrorCode::Failed, {"source: unplugged"}));
}

TEST(Compose, ALayoutThatCannotBeIsRefusedWithItsRemedy) {
    const std::tuple<const char*, const char*, const char*> mistakes[] = {
        {"tile.0=0,0,8,8", "input 1 has no tile", "tile.1=X,Y"},
        {"tile.0=0,0,8,8 tile.1=0,0,8,8 tile.2=0,0,8,8", "no input 2", "counted from 0"},
        {"tile.0=0,0,8,8 tile.1=8,0,8,8 width=12", "does not lie inside", "output pixels"},
        {"tile.0=0,0,8,8 tile.1=9,0,8,8", "would split samples of i420", "multiples of 2"},
        {"tile.x=0,0,8,8", "'tile.x' does not name an input", "tile.0"},
        {"tile.0=0,0,8,8 columns=2", "each lay the inputs out", "keep one"},
        {"columns=64 width=32", "too small", "columns"},
    };
    for (const auto& mistake : mistakes)
        EXPECT_TRUE(fails(
            [&] {
                Pipeline::parse(std::string("pattern ! c. pattern ! compose name=c ") + std::get<0>(mistake))
                    .explain();
            },
            ErrorCode::BadInput, {"c: ", std::get<1>(mistake), std::get<2>(mistake)}));
}

}  // namespace
}  // namespace framelane::test
