// SPDX-License-Identifier: MIT
// The `v4l2out` stage, on vivid's outputs and on v4l2loopback.
#include <sys/stat.h>

#include <set>

#include "devices.h"

namespace framelane::test {
namespace {

using Playout = FreshVivid;
using testing::AllOf;

const RunOptions kQuietly{.onEvent = [](const Event&) {}};
const std::string kNoise = "pattern kind=noise width=640 height=480 fps=60000/1001 ";

/// Selects the HDMI output, which vivid starts at 720p60.
std::string toHdmi(const std::string& output) {
    control(output, "-o 1 -c enable_output_scaler=0,enable_output_cropping=0,enable_output_composing=0");
    return "v4l2out device=" + output;
}

ino_t inodeOf(int fd) {
    struct stat status {};
    EXPECT_EQ(fstat(fd, &status), 0);
    return status.st_ino;
}

/// Plays one still picture until the capture that vivid loops it back to has shown it.
Report playIntoLoop(const std::string& source, const std::string& format, const std::string& output,
                    const std::string& input, int connection) {
    const std::string sink = toHdmi(output);
    Input frames;
    const Frame still = Watched(source + "frames=1 format=" + format).pull();
    Pipeline playout(frames.stage());
    playout.then(sink).start(kQuietly);
    std::jthread feeder([&](const std::stop_token& done) {
        while (!done.stop_requested() && frames.push(still)) {
        }
        frames.close();
    });

    control(input, "-i 3");
    control(
        input,
        fmt::format("-c osd_text_mode=2,dv_timings_signal_mode=4,dv_timings=0,hdmi_00{}_0_is_connected_to={}",
                    connection, connection + 2));
    Watched looped(fmt::format("v4l2 device={} format={} width=640 height=480", input, format));
    while (packedPixels(looped.pull()) != packedPixels(still)) {
    }
    feeder = {};
    return playout.wait();
}

TEST_F(Playout, ThePictureArrivesThroughVividsLoopWithOrWithoutACopy) {
    const Report lent = playIntoLoop(kNoise, "yuyv", kVividOut, kVividIn, 0);
    EXPECT_EQ(lent.links[0].route, "v4l2-import");
    EXPECT_EQ(lent.copiedBytes, 0U);

    const Report copied =
        playIntoLoop(kNoise + "allocator=memfd ", "nv12", kVividPlanarOut, kVividPlanarIn, 1);
    EXPECT_EQ(copied.links[0].route, "copy");
    EXPECT_THAT(copied.links[0].reason, HasSubstr("takes only dma-bufs"));
    EXPECT_EQ(copied.copiedBytes, copied.frames * 640 * 480 * 3 / 2);
}

TEST_F(Playout, TheDriverGetsEachFramesOwnBufferAndPlaysThemAll) {
    const std::string sink = toHdmi(kVividOut);
    std::vector<ino_t> made;
    std::vector<ino_t> queued;
    std::set<std::pair<uint32_t, ino_t>> mappings;
    std::vector<int> timecodeFrames;
    int played = 0;
    const Tap tap([&](const Ioctl& call) {
        // Planning queues a buffer once, before any frame is made.
        if (call.request == VIDIOC_QBUF && call.as<v4l2_buffer>().flags & V4L2_BUF_FLAG_TIMECODE) {
            const auto& buffer = call.as<v4l2_buffer>();
            queued.push_back(inodeOf(buffer.m.fd));
            mappings.emplace(buffer.index, queued.back());
            timecodeFrames.push_back(buffer.timecode.frames);
        }
        const int number = call.forward();
        played += call.request == VIDIOC_DQBUF && number == 0 ? 1 : 0;
        return number;
    });
    Pipeline::parse(kNoise + "format=yuyv frames=20 matrix=bt709 range=full")
        .then(annotate([&](Frame& frame) {
            const std::string timecode = fmt::format("10:00:00;{:02}", made.size());
            frame.attach("timecode", {reinterpret_cast<const uint8_t*>(timecode.data()), timecode.size()});
            made.push_back(inodeOf(frame.buffers()[0]->dmaBuf()));
        }))
        .then(sink)
        .run({.copies = Copies::Forbid});
    EXPECT_EQ(queued, made);
    EXPECT_EQ(played, 19) << "vivid keeps only the last frame on the wire";
    EXPECT_EQ(timecodeFrames.back(), 19);
    EXPECT_EQ(mappings.size(), std::set(made.begin(), made.end()).size())
        << "a buffer was mapped more than once";
}

TEST_F(Playout, MemoryThatTheDriverRefusesInMidStreamIsCopiedFromThenOn) {
    const std::string sink = toHdmi(kVividOut);
    int lent = 0;
    int played = 0;
    const Tap tap([&](const Ioctl& call) {
        if (call.request == VIDIOC_QBUF && call.as<v4l2_buffer>().memory == V4L2_MEMORY_DMABUF && ++lent > 3)
            return EFAULT;
        const int number = call.forward();
        played += call.request == VIDIOC_DQBUF && number == 0 ? 1 : 0;
        return number;
    });
    const Report report = Pipeline::parse(kNoise + "format=yuyv frames=6 ! " + sink).run(kQuietly);
    EXPECT_EQ(played, 4) << "each of the two queues ends with one frame on the wire";
    EXPECT_EQ(report.copiedBytes, 4U * 640 * 480 * 2);
}

TEST_F(Playout, WhatTheDeviceCannotPlayIsRefusedAndLeavesItAsItWas) {
    const std::string sink = " ! " + toHdmi(kVividOut);
    const std::string before = control(kVividOut, "--get-dv-timings -X");
    EXPECT_THAT(errorOfRun("pattern format=v210" + sink).remedy(),
                HasSubstr("try: convert format=yuyv ! v4l2out"));
    EXPECT_THAT(errorOfRun("pattern format=yuyv width=100 height=100" + sink).remedy(),
                HasSubstr("width=1280 height=720"));
    EXPECT_THAT(errorOfRun("pattern format=yuyv width=640 height=480 fps=10" + sink).remedy(),
                HasSubstr("rate fps=59.9"));
    Pipeline::parse(kNoise + "format=nv12" + sink).explain();
    EXPECT_EQ(control(kVividOut, "--get-dv-timings -X"), before);
    EXPECT_THAT(errorOfRun("pattern ! v4l2out device=" + kVividIn).what(),
                HasSubstr("is not a video output"));
    EXPECT_THAT(errorOfRun("pattern ! v4l2out device=/dev/video99").remedy(),
                HasSubstr("modprobe v4l2loopback"));
}

TEST(VirtualCamera, AStockProgramCapturesTheStreamWithItsRateAndColour) {
    const std::string source = "pattern format=i420 width=162 height=90 fps=25 matrix=bt709 range=full";
    Pipeline camera = Pipeline::parse(source + " ! v4l2out device=" + kExclusiveLoopback);
    const int64_t startNs = monotonicNs();
    camera.start(kQuietly);
    ASSERT_TRUE(eventually([&] { return camera.report().stages.back().frames > 0; }));
    EXPECT_THAT(
        control(kExclusiveLoopback, "-V -P --stream-mmap --stream-count=1 --stream-to=/tmp/seen"),
        AllOf(HasSubstr("162/90"), HasSubstr("25.000"), HasSubstr("Rec. 709"), HasSubstr("Full Range")));
    EXPECT_TRUE(readFile("/tmp/seen") == packedPixels(Watched(source).pull()));
    EXPECT_THAT(errorOfRun(source + " ! v4l2out device=" + kExclusiveLoopback).what(),
                HasSubstr("another program is writing"));

    camera.stop();
    const Report report = camera.wait();
    EXPECT_EQ(report.links[0].route, "copy");
    EXPECT_LE(report.stages.back().frames, uint64_t((monotonicNs() - startNs) / 40'000'000 + 1))
        << "it was not paced";
}

TEST(VirtualCamera, MjpegPassesThroughAsItIs) {
    const std::string jpeg = picture("160x90.mjpeg");
    writeFile("/tmp/still.mjpeg", jpeg);
    Pipeline camera =
        Pipeline::parse("read path=/tmp/still.mjpeg fps=30 loop=true ! v4l2out device=" + kLoopback);
    camera.start(kQuietly);
    ASSERT_TRUE(eventually([&] { return camera.report().stages.back().frames > 0; }));
    Watched reader("v4l2 device=" + kLoopback, Copies::Warn);
    for (int i = 0; i < 4; ++i)
        EXPECT_TRUE(packedPixels(reader.pull()) == jpeg);
}

}  // namespace
}  // namespace framelane::test
