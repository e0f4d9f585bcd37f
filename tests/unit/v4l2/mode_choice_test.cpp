// SPDX-License-Identifier: MIT
// The choice among a camera's modes, and the check on its timestamps.
#include "v4l2/mode_choice.h"

#include <gmock/gmock.h>

#include "tests/support/support.h"
#include "v4l2/timestamps.h"

namespace framelane::v4l2 {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

CaptureMode listed(PixelFormat pixels, int width, int height, const std::vector<uint32_t>& fastestFirst) {
    CaptureMode mode{
        pixels, width, width, height, height, {}, {fastestFirst.back(), 1}, {fastestFirst.front(), 1}};
    for (const uint32_t rate : fastestFirst)
        mode.rates.push_back({rate, 1});
    return mode;
}

/// Shaped like the table of a USB 2 HDMI dongle.
const std::vector<CaptureMode> kDongle = {
    listed(PixelFormat::Mjpeg, 1920, 1080, {30, 25, 20, 10, 5}),
    listed(PixelFormat::Mjpeg, 1280, 720, {60, 50, 30, 20, 10}),
    listed(PixelFormat::Mjpeg, 720, 480, {60, 30, 20, 10, 5}),
    listed(PixelFormat::Yuyv, 1920, 1080, {5}),
    listed(PixelFormat::Yuyv, 1280, 720, {10}),
    listed(PixelFormat::Yuyv, 640, 480, {30, 20, 10, 5}),
    listed(PixelFormat::Yuyv, 720, 480, {30, 20, 10, 5}),
    listed(PixelFormat::H264, 1920, 1080, {60}),
};

VideoFormat modeAt(PixelFormat pixels, int width, int height, uint32_t rate) {
    return {.pixels = pixels, .width = width, .height = height, .rate = {rate, 1}};
}

const VideoFormat kFastHd = modeAt(PixelFormat::Mjpeg, 1920, 1080, 30);
const VideoFormat kSlowHd = modeAt(PixelFormat::Yuyv, 1920, 1080, 5);

bool anything(const VideoFormat& /*format*/) {
    return true;
}
bool rawOnly(const VideoFormat& format) {
    return format.pixels == PixelFormat::Yuyv;
}
bool convertible(const VideoFormat& format) {
    return rawOnly(format) || format.pixels == PixelFormat::Mjpeg;
}

ModeChoice chosen(const Settings& settings, const VideoFormat& found,
                  bool (*accepts)(const VideoFormat&) = convertible) {
    return chooseMode(kDongle, {settings, found, false, accepts}).value();
}

TEST(V4l2ModeChoice, AModeThatWorksStaysInSilence) {
    for (const VideoFormat& found :
         {kFastHd, modeAt(PixelFormat::Mjpeg, 1920, 1080, 5), modeAt(PixelFormat::Yuyv, 640, 480, 10)}) {
        const ModeChoice choice = chosen({}, found);
        EXPECT_EQ(choice.mode, found);
        EXPECT_THAT(choice.notices, IsEmpty());
    }
}

TEST(V4l2ModeChoice, TheRateIsKeptBeforeTheSize) {
    const VideoFormat expected = modeAt(PixelFormat::Yuyv, 720, 480, 30);
    const ModeChoice choice = chosen({.format = PixelFormat::Yuyv}, kFastHd);
    EXPECT_EQ(choice.mode, expected);
    EXPECT_THAT(
        choice.notices,
        ElementsAre(
            "/dev/video0 captures yuyv at 720x480, as it offers yuyv at 1920x1080 only at 5 fps, not 30"));
    EXPECT_EQ(chosen({.format = PixelFormat::Yuyv}, kSlowHd).mode, expected)
        << "an earlier slow run changed the result";
    EXPECT_EQ(chosen({}, kFastHd, rawOnly).mode, expected);
    EXPECT_EQ(chosen({.fps = Fraction{60, 1}}, kFastHd, anything).mode,
              modeAt(PixelFormat::Mjpeg, 1280, 720, 60));
}

TEST(V4l2ModeChoice, TheSizeIsKeptBeforeTheFormat) {
    EXPECT_EQ(chosen({.width = 1920, .height = 1080}, modeAt(PixelFormat::Yuyv, 640, 480, 30)).mode, kFastHd);
    EXPECT_EQ(chosen({.height = 720}, kFastHd).mode, modeAt(PixelFormat::Mjpeg, 1280, 720, 30));
    EXPECT_EQ(chosen({}, kSlowHd).mode, kFastHd);
}

TEST(V4l2ModeChoice, ARateThatFallsIsWarnedOfWithTheModesThatKeepIt) {
    const std::string warning =
        "/dev/video0 captures yuyv at 1920x1080 at only 5 fps, not 30; for 30 fps, use format=yuyv width=720 "
        "height=480, or format=mjpeg width=1920 height=1080";
    EXPECT_THAT(chosen({.format = PixelFormat::Yuyv, .width = 1920}, kFastHd).notices, ElementsAre(warning));
    // A recorder or a publisher would pass a change of format on to the user.
    const ModeChoice recorded = chosen({}, kSlowHd, anything);
    EXPECT_EQ(recorded.mode, kSlowHd);
    EXPECT_THAT(recorded.notices, ElementsAre(warning));
}

TEST(V4l2ModeChoice, TheRunningModeIsNotImprovedOn) {
    const Settings settings;
    const ModeChoice choice = chooseMode(kDongle, {settings, kSlowHd, true, convertible}).value();
    EXPECT_EQ(choice.mode, kSlowHd);
    EXPECT_THAT(choice.notices, IsEmpty());
}

TEST(V4l2ModeChoice, ARateThatIsNotOfferedIsRefusedWithAWayOut) {
    const auto check = [](const Settings& settings) {
        checkRateIsOffered(kDongle, {settings, kFastHd, false, convertible});
    };
    EXPECT_NO_THROW(check({.fps = Fraction{30000, 1001}}));
    EXPECT_TRUE(test::fails(
        [&] {
            check({.format = PixelFormat::Yuyv, .width = 1280, .fps = Fraction{30, 1}});
        },
        ErrorCode::BadInput,
        {"yuyv at 1280x720 and 30 fps", "offers 10 fps", "format=yuyv width=720 height=480",
         "format=mjpeg width=1280 height=720"}));
    EXPECT_TRUE(test::fails([&] { check({.fps = Fraction{7, 1}}); }, ErrorCode::BadInput, {"rate fps=7"}));
}

TEST(V4l2Timestamps, OnlyStampsFromOutsideTheStreamsLifeAreDistrusted) {
    constexpr int64_t kSecond = 1'000'000'000;
    const auto stamped = [](time_t seconds) {
        return v4l2_buffer{.flags = V4L2_BUF_FLAG_TIMESTAMP_MONOTONIC, .timestamp = {seconds, 0}};
    };
    Timestamps paused(100 * kSecond);
    EXPECT_EQ(paused.of(stamped(101), 500 * kSecond), 101 * kSecond);
    EXPECT_FALSE(paused.errorNs());

    for (const time_t wrong : {90, 110}) {
        Timestamps stamps(100 * kSecond);
        EXPECT_EQ(stamps.of(stamped(wrong), 102 * kSecond), 102 * kSecond);
        EXPECT_EQ(stamps.errorNs(), (wrong - 102) * kSecond);
        EXPECT_EQ(stamps.of(stamped(101), 103 * kSecond), 103 * kSecond) << "time went backwards";
    }
}

}  // namespace
}  // namespace framelane::v4l2
