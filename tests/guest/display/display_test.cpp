// SPDX-License-Identifier: MIT
// `display` on QEMU's screens. bochs scans out of its own memory and imports none; cirrus imports dma-bufs;
// virtio-gpu has dumb buffers that a camera can fill.
#include <fcntl.h>
#include <framelane/framelane.h>
#include <gmock/gmock.h>
#include <xf86drm.h>

#include <atomic>
#include <csignal>
#include <cstring>
#include <sstream>

#include "kms/geometry.h"
#include "monitor.h"

namespace framelane::test {
namespace {

using testing::HasSubstr;

const std::string kBochs = "bochs-drm";
const std::string kCirrus = "cirrus";
const std::string kVirtio = "virtio_gpu";

std::string nodeOf(const std::string& screen) {
    // In the order in which run-guest loads their drivers.
    return screen == kBochs ? "/dev/dri/card0" : screen == kCirrus ? "/dev/dri/card1" : "/dev/dri/card2";
}

std::string sinkOn(const std::string& screen) {
    return "display device=" + nodeOf(screen);
}

std::string greyLevel(uint8_t level) {
    return std::string(3, char(level));
}

class Display : public testing::Test {
protected:
    void SetUp() override {
        // The kernel restores its console when the last user closes a card, which would hide a failure of
        // ours.
        bystander.reset(open(nodeOf(kBochs).c_str(), O_RDWR | O_CLOEXEC));
        ASSERT_EQ(drmDropMaster(bystander.get()), 0);
        writeFile("/dev/tty1", "\033[44m\033[2J");
        ASSERT_TRUE(consoleShows());
    }

    /// The blue of the VGA palette.
    static testing::AssertionResult consoleShows() {
        return comesToShow(kBochs, Shot::plain(1024, 768, {"\0\0\xAA", 3}));
    }

    /// A still picture that differs along rows and columns, as v4l2-ctl captures it.
    Shot witness(int width, int height) {
        EXPECT_EQ(sh(fmt::format("v4l2-ctl -c osd_text_mode=2,test_pattern=3,show_border=1,show_square=1 "
                                 "-v width={},height={},pixelformat=RGB3 --stream-mmap --stream-count=1 "
                                 "--stream-to=still.rgb",
                                 width, height))
                      .status,
                  0);
        const Shot shot{width, height, readFile(folder / "still.rgb")};
        EXPECT_NE(shot.rgb.substr(width * 30, width * 3),
                  shot.rgb.substr(size_t(height - 10) * width * 3, width * 3));
        return shot;
    }

    /// Runs until the screen shows the picture, then ends it with SIGTERM. Returns the report.
    nlohmann::json showUntilTerminated(
        const std::string& arguments, const std::string& screen, const Shot& expected,
        const std::function<void()>& meanwhile = [] {}) {
        Child child("exec framelane run --report r.json " + arguments, folder.path());
        EXPECT_TRUE(comesToShow(screen, expected)) << child.err();
        meanwhile();
        child.signal(SIGTERM);
        const Outcome outcome = child.wait();
        EXPECT_EQ(outcome.status, 0) << outcome.err;
        return nlohmann::json::parse(readFile(folder / "r.json"));
    }

    Outcome sh(const std::string& command) { return shell(command, folder.path()); }

    TempDir folder;
    Fd bystander;
};

Frame greyFrame(int width, int height, uint8_t level, PixelFormat pixels = PixelFormat::Bgrx,
                std::function<void()> onRelease = {}) {
    const VideoFormat format{.pixels = pixels, .width = width, .height = height};
    const Layout layout = Layout::packed(format);
    const std::shared_ptr<Buffer> buffer = Buffer::allocate(layout.extent(), Allocator::Udmabuf);
    std::memset(buffer->mapping(), level, buffer->size());
    return Frame::wrap(format, layout, buffer, std::move(onRelease));
}

TEST_F(Display, ImportsTheCamerasOwnBuffers) {
    const auto report = showUntilTerminated(
        "--copies forbid v4l2 format=bgrx width=640 height=480 ! " + sinkOn(kCirrus), kCirrus,
        witness(640, 480), [&] {
            // The kernel's own account: the screen's framebuffers are memory from elsewhere.
            EXPECT_THAT(readFile("/sys/kernel/debug/dri/1/framebuffer"), HasSubstr("imported=yes"));
        });
    EXPECT_EQ(report["links"][0]["route"], "kms-dma-buf");
    EXPECT_EQ(report["stages"][0]["pool"]["allocator"], "v4l2");
    EXPECT_EQ(report["stages"][1]["io_bytes"], report["stages"][1]["frames"].get<int>() * 640 * 480 * 4);
}

TEST_F(Display, OffersItsPoolToAConvertAndRestoresTheConsoleAfterSigterm) {
    const auto report = showUntilTerminated(
        "--copies forbid v4l2 format=rgb width=640 height=480 ! convert format=bgrx ! display", kBochs,
        witness(640, 480));
    EXPECT_EQ(report["links"][1]["route"], "kms-dumb");
    EXPECT_EQ(report["stages"][1]["pool"]["allocator"], "dumb");
    EXPECT_EQ(report["io_bytes"], 0);
    EXPECT_TRUE(consoleShows());
}

TEST_F(Display, ACameraCapturesIntoItsPool) {
    const auto report = showUntilTerminated(
        "--copies forbid v4l2 format=bgrx width=640 height=480 memory=import ! " + sinkOn(kVirtio), kVirtio,
        witness(640, 480));
    EXPECT_EQ(report["links"][0]["route"], "kms-dumb");
}

TEST_F(Display, APictureThatNoModeFitsIsReadIntoTheMiddleOfABorder) {
    const Shot picture = witness(320, 180);
    ASSERT_EQ(sh("v4l2-ctl -v pixelformat=XR24 --stream-mmap --stream-count=1 --stream-to=still.bgrx").status,
              0);
    const auto report = showUntilTerminated(
        "--copies forbid read path=still.bgrx format=bgrx width=320 height=180 fps=5 loop=true live=true ! " +
            sinkOn(kBochs),
        kBochs, picture.within(640, 480));
    EXPECT_EQ(report["links"][0]["route"], "kms-dumb");
}

TEST_F(Display, WhatTheStageBeforeWritesIsTheScreenItself) {
    Input input;
    std::atomic<uint8_t*> pixels = nullptr;
    Pipeline pipeline(input.stage());
    pipeline.then("convert format=bgrx")
        .then([&](const Frame& frame) { pixels = frame.buffers().front()->mapping(); })
        .then(stage::Display{.device = nodeOf(kBochs), .connector = "virtual-1"})
        .start({.copies = Copies::Forbid});
    input.push(greyFrame(640, 480, 50, PixelFormat::Rgb));
    ASSERT_TRUE(comesToShow(kBochs, Shot::plain(640, 480, greyLevel(50))));
    std::memset(pixels, 200, size_t{640} * 480 * 4);
    EXPECT_TRUE(comesToShow(kBochs, Shot::plain(640, 480, greyLevel(200))));
    input.close();
    pipeline.wait();
    EXPECT_TRUE(consoleShows());
}

TEST_F(Display, KeepsAFrameUntilTheNextIsShownThroughChangesOfModeAndRoute) {
    Input input;
    std::atomic<int> released = 0;
    Pipeline pipeline(input.stage());
    pipeline.then(sinkOn(kCirrus)).start({.onEvent = [](const Event&) {}});
    int count = 0;
    for (const auto& [width, height] : {std::pair{640, 480}, {640, 480}, {800, 600}, {800, 600}}) {
        const auto level = uint8_t(40 * ++count);
        input.push(greyFrame(width, height, level, PixelFormat::Bgrx, [&] { ++released; }));
        ASSERT_TRUE(comesToShow(kCirrus, Shot::plain(width, height, greyLevel(level))));
        EXPECT_TRUE(eventually([&] { return released == count - 1; }));
    }
    EXPECT_EQ(pipeline.report().copiedBytes, 0U);
    input.push(greyFrame(100, 60, 255));
    EXPECT_TRUE(comesToShow(kCirrus, Shot::plain(100, 60, greyLevel(255)).within(640, 480)));
    input.close();
    EXPECT_EQ(pipeline.wait().copiedBytes, 100U * 60 * 4);
    EXPECT_EQ(released, count);
}

TEST_F(Display, AFrameThatSpansHugePagesIsShownWhole) {
    const VideoFormat format{.pixels = PixelFormat::Bgrx, .width = 1024, .height = 768};
    Shot ramp{1024, 768};
    for (int y = 0; y < ramp.height; ++y)
        ramp.rgb.append(size_t{1024} * 3, char(y / 3));
    writeFile("/proc/sys/vm/nr_hugepages", "2");
    for (const auto& [allocator, shared] : {std::pair{Allocator::Udmabuf, false},
                                            {Allocator::Hugepages, false},
                                            {Allocator::Hugepages, true}}) {
        const std::shared_ptr<Buffer> buffer = Buffer::allocate(size_t{4096} * 768, allocator);
        for (int y = 0; y < ramp.height; ++y)
            std::memset(buffer->mapping() + y * 4096, y / 3, 4096);
        Input input;
        Pipeline pipeline(input.stage());
        std::optional<Pipeline> publisher;
        if (shared) {
            publisher.emplace(std::exchange(pipeline, Pipeline::parse("subscribe stream=ramp")));
            publisher->then("publish stream=ramp wait=1").start({.onEvent = [](const Event&) {}});
        }
        pipeline.then(sinkOn(kCirrus)).start({.onEvent = [](const Event&) {}});
        input.push(Frame::wrap(format, Layout::packed(format), buffer));
        EXPECT_TRUE(comesToShow(kCirrus, ramp)) << buffer->origin();
        input.close();
        EXPECT_EQ(pipeline.wait().copiedBytes > 0, allocator == Allocator::Hugepages);
    }
    writeFile("/proc/sys/vm/nr_hugepages", "0");
}

TEST_F(Display, DeclaresTheCopyOfFramesThatItCanNeitherImportNorSupply) {
    const auto report = showUntilTerminated("v4l2 format=bgrx width=640 height=480 ! " + sinkOn(kBochs),
                                            kBochs, witness(640, 480));
    EXPECT_EQ(report["copied_bytes"], report["stages"][1]["frames"].get<int>() * 640 * 480 * 4);
    EXPECT_THAT(report["links"][0]["reason"].get<std::string>(), HasSubstr("memory=import"));

    for (const std::string way :
         {"allocator=memfd ! ", "! tee name=t ! discard t. ! ", "! convert crop=0,0,320,240 ! "})
        EXPECT_TRUE(fails(
            [&] {
                Pipeline::parse("pattern format=bgrx width=640 height=480 frames=1 " + way + sinkOn(kBochs))
                    .run({.copies = Copies::Forbid});
            },
            ErrorCode::CopyForbidden, {"cannot scan out"}))
            << way;
}

TEST_F(Display, MakesNoFramebufferOrMappingForAFrame) {
    for (const std::string& screen : {kBochs, kCirrus}) {
        const auto calls = [&](int frames) {
            const Outcome outcome = sh(fmt::format(
                "{} -e trace=ioctl -o calls framelane run pattern format=bgrx width=640 height=480 "
                "frames={} ! {} && grep -c MODE_ATOMIC calls && grep DRM_IOCTL calls | grep -vc ATOMIC",
                kStrace, frames, sinkOn(screen)));
            std::pair commitsAndOthers(0, 0);
            std::istringstream(outcome.out) >> commitsAndOthers.first >> commitsAndOthers.second;
            return commitsAndOthers;
        };
        const auto [commits, others] = calls(2);
        EXPECT_EQ(calls(12), std::pair(commits + 10, others));
    }
}

TEST_F(Display, TheConsoleReturnsAfterAFailureAndAfterSigkill) {
    const std::string source = "read path=- format=bgrx width=640 height=480 ! display";
    EXPECT_EQ(sh("head -c 3000000 /dev/zero | framelane run " + source).status, 2);
    EXPECT_TRUE(consoleShows());

    bystander.reset();
    Child child(
        "exec framelane run pattern kind=counter format=bgrx width=640 height=480 live=true fps=1/100 ! "
        "display");
    ASSERT_TRUE(comesToShow(kBochs, Shot::plain(640, 480, greyLevel(0))));
    child.signal(SIGKILL);
    child.wait();
    EXPECT_TRUE(consoleShows());
}

TEST_F(Display, EachRefusalNamesItsRemedy) {
    const auto plan = [](const std::string& rest) {
        return [rest] { Pipeline::parse("pattern " + rest).explain(); };
    };
    using enum ErrorCode;
    EXPECT_TRUE(fails(plan("format=nv12 ! display"), BadInput, {"cannot show nv12", "convert format=bgrx"}));
    EXPECT_TRUE(fails(plan("format=bgrx width=9000 height=16 ! display"), BadInput,
                      {"display: ", "width=1024 height=768 fit=letterbox"}));
    EXPECT_TRUE(
        fails(plan("! display connector=HDMI-A-9"), BadInput, {"HDMI-A-9", "Virtual-1 on /dev/dri/card0"}));
    EXPECT_TRUE(fails(plan("! display device=/dev/null"), BadInput, {"not a DRM device"}));
    EXPECT_TRUE(fails(plan("! display device=/dev/dri/card9"), BadInput, {"ENOENT", "/dev/dri/card*"}));
    EXPECT_TRUE(fails(plan("! display device=/dev/dri/renderD128"), BadInput, {"drives no display"}));
    ASSERT_EQ(drmSetMaster(bystander.get()), 0);
    EXPECT_TRUE(fails(plan("! " + sinkOn(kBochs)), Failed, {"another program", "text console"}));
    ASSERT_EQ(seteuid(65534), 0);
    EXPECT_TRUE(fails(plan("! " + sinkOn(kBochs)), BadInput, {"EACCES", "usermod"}));
    ASSERT_EQ(seteuid(0), 0);
}

// None of QEMU's screens scales, so this choice is checked as arithmetic.
TEST(Projections, KeepTheShapeAndPreferARefreshThatIsAMultipleOfTheRate) {
    const std::vector<drmModeModeInfo> modes{
        {.hdisplay = 1920, .vdisplay = 1080, .vrefresh = 60},
        {.hdisplay = 720, .vdisplay = 576, .vrefresh = 50, .flags = DRM_MODE_FLAG_INTERLACE},
        {.hdisplay = 720, .vdisplay = 576, .vrefresh = 60},
        {.hdisplay = 720, .vdisplay = 576, .vrefresh = 50}};
    const auto list =
        kms::projections(modes, {.width = 720, .height = 576, .rate = {25, 1}, .pixelAspect = {16, 15}});
    ASSERT_EQ(list.size(), 4U);
    EXPECT_EQ(list[0].target, (Rect{240, 0, 1440, 1080}));
    EXPECT_EQ(list[1].mode.vrefresh, 50U);
    EXPECT_EQ(list[1].mode.flags, 0U);
    EXPECT_EQ(list[3].target, (Rect{600, 252, 720, 576}));
}

}  // namespace
}  // namespace framelane::test
