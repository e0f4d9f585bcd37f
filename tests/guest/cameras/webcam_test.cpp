// SPDX-License-Identifier: MIT
// The `v4l2` stage on Linux's uvcvideo, with the model webcam.
#include <cmath>
#include <csignal>

#include "devices.h"
#include "uvc_camera.h"

namespace framelane::test {
namespace {

using testing::AllOf;

class Webcam : public testing::Test {
protected:
    void SetUp() override { plugIn(); }
    void TearDown() override { unplug(); }

    void plugIn(UvcCamera::Format initial = UvcCamera::Format::Mjpeg, bool refusesToStart = false) {
        camera.emplace(initial);
        camera->refusesToStart = refusesToStart;
        link_.emplace(*camera);
        // The metadata node comes last.
        ASSERT_TRUE(eventually([] { return std::filesystem::exists("/dev/video1"); }));
    }
    void unplug() {
        link_.reset();
        ASSERT_TRUE(eventually(
            [] { return !std::filesystem::exists(kUvcNode) && !std::filesystem::exists("/dev/video1"); }));
    }

    std::optional<UvcCamera> camera;

private:
    std::optional<UsbLink> link_;
};

/// Compares with the picture as FFmpeg draws it. Only samples near the edges of the bars may differ.
void expectBars(const std::string& rgb, const std::string& size) {
    const std::string expected = picture(size + ".rgb");
    ASSERT_EQ(rgb.size(), expected.size());
    size_t wrong = 0;
    for (size_t i = 0; i < rgb.size(); ++i)
        wrong += std::abs(uint8_t(rgb[i]) - uint8_t(expected[i])) > 4 ? 1 : 0;
    EXPECT_LT(wrong, rgb.size() / 8);
}

Frame frameAfter(Watched& run, int64_t timeNs) {
    for (;;)
        if (Frame frame = run.pull(); frame.metadata().timestampNs > timeNs)
            return frame;
}

TEST_F(Webcam, TheManualsFirstCommandsRecordTheRightPictureAt30Fps) {
    const TempDir folder;
    const Outcome devices = shell("framelane devices");
    EXPECT_THAT(devices.out, HasSubstr(R"(
    now: format=mjpeg width=320 height=180 fps=30
    format=mjpeg
          320x180  30, 15 fps
           160x90  30 fps
    format=yuyv
          320x180  5 fps
)"));
    EXPECT_THAT(devices.out, testing::ContainsRegex("control.brightness=128 +0 to 255\n"));
    EXPECT_THAT(devices.out, testing::ContainsRegex("temperature=4000 +2800 to 6500 \\(inactive\\)\n"));

    const Outcome run =
        shell("framelane run v4l2 device=/dev/video0 frames=5 ! convert format=i420 ! write path=camera.y4m",
              folder.path());
    ASSERT_EQ(run.status, 0) << run.err;
    EXPECT_EQ(camera->committedFps, 30);
    EXPECT_THAT(readFile(folder / "camera.y4m"), testing::StartsWith("YUV4MPEG2 W320 H180 F30:1 "));
    Watched replay("read path=" + folder / "camera.y4m" + " ! convert format=rgb");
    expectBars(packedPixels(replay.pull()), "320x180");
}

TEST_F(Webcam, TheCookbooksVirtualWebcamShowsItsPicture) {
    // run-guest has loaded v4l2loopback as the recipe does.
    const Outcome recipe =
        shell("sed -n '/^sudo modprobe v4l2loopback/{n;s/ &$//p}' " + sourcePath("docs/cookbook.md"));
    ASSERT_THAT(recipe.out, HasSubstr("v4l2out device=" + kExclusiveLoopback));
    Child pipeline("exec " + recipe.out);
    ASSERT_TRUE(eventually([] { return shell("v4l2-ctl -V -d " + kExclusiveLoopback).status == 0; }))
        << pipeline.err();
    EXPECT_THAT(control(kExclusiveLoopback, "-V --stream-mmap --stream-count=1 --stream-to=/tmp/virtual"),
                AllOf(HasSubstr("640/360"), HasSubstr("YUYV")));
    pipeline.signal(SIGINT);
    EXPECT_EQ(pipeline.wait().status, 0);

    Watched seen(
        "read path=/tmp/virtual format=yuyv width=640 height=360 matrix=bt601 ! convert format=rgb "
        "width=320");
    expectBars(packedPixels(seen.pull()), "320x180");
}

TEST_F(Webcam, ARawFormatGetsTheLargestSizeThatKeepsTheRate) {
    Watched run("v4l2 format=yuyv");
    const Frame frame = run.pull();
    EXPECT_EQ(frame.format().rate, (Fraction{30, 1}));
    EXPECT_EQ(camera->committedFps, 30);
    EXPECT_TRUE(packedPixels(frame) == picture("160x90.yuyv"));
    EXPECT_THAT(run.await(EventKind::Warning),
                AllOf(HasSubstr("yuyv at 160x90"), HasSubstr("only at 5 fps")));
    run.finish();
    EXPECT_THAT(control(kUvcNode, "-V"), AllOf(HasSubstr("MJPG"), HasSubstr("320/180")))
        << "a size that nobody asked for has become the next run's default";
}

TEST_F(Webcam, ASlowModeIsWarnedOfOrRefusedWithTheModesThatWouldDo) {
    const std::string slow = "v4l2 format=yuyv width=320 height=180";
    const std::string remedy =
        "for 30 fps, use format=yuyv width=160 height=90, or format=mjpeg width=320 height=180";
    EXPECT_TRUE(
        fails([&] { Pipeline::parse(slow + " fps=30 ! discard").run(); }, ErrorCode::BadInput, {remedy}));
    Watched run(slow);
    EXPECT_EQ(run.pull().format().rate, (Fraction{5, 1}));
    EXPECT_THAT(run.await(EventKind::Warning), AllOf(HasSubstr("only 5 fps"), HasSubstr(remedy)));
}

TEST_F(Webcam, ACameraThatStartsInASlowModeIsConvertedAt30Fps) {
    unplug();
    plugIn(UvcCamera::Format::Yuyv);
    Watched run("v4l2 ! convert format=rgb");
    expectBars(packedPixels(run.pull()), "320x180");
    EXPECT_EQ(camera->committedFps, 30);
}

TEST_F(Webcam, TheRateThatTheUserSetStays) {
    control(kUvcNode, "-p 15");
    Pipeline::parse("v4l2 width=160 height=90 control.brightness=9 ! discard").explain();
    EXPECT_THAT(control(kUvcNode, "-V -P -C brightness"),
                AllOf(HasSubstr("320/180"), HasSubstr("15.000"), HasSubstr("brightness: 128")));
    EXPECT_EQ(Watched("v4l2").pull().format().rate, (Fraction{15, 1}));
    EXPECT_EQ(camera->committedFps, 15);
    EXPECT_THAT(control(kUvcNode, "-P"), HasSubstr("15.000"));
}

TEST_F(Webcam, AReplugRestoresTheRunningModeAndWaitsOutARefusedStart) {
    control(kUvcNode, "-p 15");
    Watched run("v4l2");
    const VideoFormat before = run.pull().format();
    unplug();
    run.await(EventKind::Disconnected);
    plugIn(UvcCamera::Format::Yuyv, true);
    EXPECT_THAT(run.await(EventKind::Warning), HasSubstr("cannot start streaming"));
    const int64_t returnedNs = monotonicNs();
    camera->refusesToStart = false;
    const Frame frame = frameAfter(run, returnedNs);
    EXPECT_EQ(frame.format(), before);
    EXPECT_EQ(camera->committedFps, 15);
    EXPECT_TRUE(packedPixels(frame) == picture("320x180.mjpeg"));
    EXPECT_EQ(run.count(EventKind::FormatChanged), 0);
    EXPECT_EQ(run.count(EventKind::Connected), 1);
}

TEST_F(Webcam, CodedFramesAreNotShortForHavingAStride) {
    EXPECT_TRUE(packedPixels(Watched("v4l2 format=h264").pull()) == UvcCamera::codedPicture());

    // The same holds for a codec that we have no name for.
    const Tap tap([](const Ioctl& call) {
        const auto rename = [&](uint32_t from, uint32_t to) {
            const bool format = call.request == VIDIOC_G_FMT || call.request == VIDIOC_S_FMT ||
                                call.request == VIDIOC_TRY_FMT;
            uint32_t* code = format                            ? &call.as<v4l2_format>().fmt.pix.pixelformat
                             : call.request == VIDIOC_ENUM_FMT ? &call.as<v4l2_fmtdesc>().pixelformat
                                                               : nullptr;
            if (code && *code == from)
                *code = to;
        };
        rename(V4L2_PIX_FMT_VP8, V4L2_PIX_FMT_H264);
        const int number = call.forward();
        rename(V4L2_PIX_FMT_H264, V4L2_PIX_FMT_VP8);
        // Whether uvcvideo states a stride for coded frames depends on its version.
        if (call.request == VIDIOC_S_FMT)
            call.as<v4l2_format>().fmt.pix.bytesperline = 640;
        return number;
    });
    EXPECT_TRUE(packedPixels(Watched("v4l2 format=fourcc:VP80").pull()) == UvcCamera::codedPicture());
}

TEST_F(Webcam, AControlThatAnAutomaticModeGovernsIsRefusedByThatModesName) {
    EXPECT_THAT(
        errorOfRun("v4l2 control.brightness=9 control.white_balance_temperature=3000 ! discard").remedy(),
        HasSubstr("put control.white_balance_automatic=0 before it"));
    EXPECT_THAT(control(kUvcNode, "-C brightness"), HasSubstr("128")) << "a refused run changed the device";
    Watched("v4l2 control.white_balance_automatic=0 control.white_balance_temperature=3000").pull();
    EXPECT_THAT(control(kUvcNode, "-C white_balance_temperature"), HasSubstr("3000"));
}

TEST_F(Webcam, ASecondRunLeavesABusyCameraAsItIs) {
    Watched first("v4l2");
    first.pull();
    std::atomic<int> changes = 0;
    const Tap tap([&](const Ioctl& call) {
        changes += call.request == VIDIOC_S_EXT_CTRLS ? 1 : 0;
        return call.forward();
    });
    EXPECT_THAT(errorOfRun("v4l2 control.brightness=9 ! discard").what(),
                HasSubstr("another program is capturing"));
    EXPECT_EQ(changes, 0);
    frameAfter(first, monotonicNs());
}

}  // namespace
}  // namespace framelane::test
