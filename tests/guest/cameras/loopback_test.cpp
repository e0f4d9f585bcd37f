// SPDX-License-Identifier: MIT
// Capturing from v4l2loopback, whose writer overwrites buffers whoever holds them.
#include <fcntl.h>
#include <framelane/fd.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "devices.h"

namespace framelane::test {
namespace {

/// Writes grey frames as FFmpeg does, with write(). Every byte of a frame is the low byte of its number.
class LoopbackWriter {
public:
    static constexpr int kSide = 128;

    explicit LoopbackWriter(const std::string& device, uint32_t side = kSide)
        : fd_(open(device.c_str(), O_RDWR | O_CLOEXEC)), side_(side) {
        v4l2_format format{.type = V4L2_BUF_TYPE_VIDEO_OUTPUT};
        format.fmt.pix = {.width = side, .height = side, .pixelformat = V4L2_PIX_FMT_GREY};
        EXPECT_EQ(ioctl(fd_.get(), VIDIOC_S_FMT, &format), 0);
        send();
    }

    void send() {
        const std::string frame(side_ * side_, char(++sent_));
        EXPECT_EQ(write(fd_.get(), frame.data(), frame.size()), ssize_t(frame.size()));
    }

private:
    Fd fd_;
    size_t side_;
    std::atomic<int> sent_ = 0;
};

testing::AssertionResult isFlat(const Frame& frame, int level) {
    const Bytes pixels = packedPixels(frame);
    if (pixels == Bytes(pixels.size(), char(level)))
        return testing::AssertionSuccess();
    return testing::AssertionFailure() << "it has " << int(pixels.front()) << " and " << int(pixels.back());
}

TEST(Loopback, HeldFramesStayWholeByADeclaredCopy) {
    LoopbackWriter writer(kLoopback);
    EXPECT_EQ(errorOfRun("v4l2 device=" + kLoopback + " ! discard").code(), ErrorCode::CopyForbidden);

    Watched run("v4l2 device=" + kLoopback, Copies::Warn);
    std::vector<Frame> held;
    for (int i = 0; i < 3; ++i) {
        held.push_back(run.pull());
        writer.send();
    }
    for (int i = 0; i < 3; ++i)
        EXPECT_TRUE(isFlat(held[i], i + 1));
    held.clear();
    const Report report = run.finish();
    EXPECT_EQ(report.links[0].route, "copy");
    EXPECT_EQ(run.count(EventKind::Warning), 0);
}

TEST(Loopback, AFrameThatTheWriterLapsDuringItsCopyIsDropped) {
    LoopbackWriter writer(kLoopback);
    // The ring has two buffers. The writer goes round it between the reader's first look and its copy.
    int dequeued = 0;
    std::atomic<uint32_t> first = 0;  // The driver numbers frames on from its last writer's.
    const Tap tap([&](const Ioctl& call) {
        const int number = call.forward();
        if (call.request == VIDIOC_DQBUF && number == 0 && ++dequeued == 1)
            first = call.as<v4l2_buffer>().sequence;
        if (call.request == VIDIOC_QUERYBUF && call.as<v4l2_buffer>().index == 1 && dequeued == 1) {
            ++dequeued;
            writer.send();
            writer.send();
        }
        return number;
    });
    Watched run("v4l2 device=" + kLoopback, Copies::Warn);
    const Frame frame = run.pull();
    EXPECT_TRUE(isFlat(frame, 3));
    EXPECT_EQ(frame.metadata().sequence, first + 2) << "the first frame came with the third one's pixels";
    EXPECT_EQ(run.finish().copiedBytes, 2U * LoopbackWriter::kSide * LoopbackWriter::kSide);
}

TEST(Loopback, AMissingWriterIsNamedOrAwaited) {
    EXPECT_THAT(errorOfRun("v4l2 device=" + kExclusiveLoopback + " ! discard").what(),
                HasSubstr("no program writes"));
    Watched run("v4l2 reconnect=true device=" + kExclusiveLoopback, Copies::Warn);
    run.await(EventKind::Disconnected);
    const LoopbackWriter writer(kExclusiveLoopback);
    EXPECT_TRUE(isFlat(run.pull(), 1));
}

TEST(Loopback, AWriterCanComeBackWithAnotherSize) {
    std::optional<LoopbackWriter> writer(kExclusiveLoopback);
    Watched run("v4l2 device=" + kExclusiveLoopback, Copies::Warn);
    run.pull();
    writer.reset();
    EXPECT_THAT(run.await(EventKind::Disconnected), HasSubstr("no program writes"));
    writer.emplace(kExclusiveLoopback, 64);
    EXPECT_TRUE(isFlat(run.pullWidth(64), 1));
}

}  // namespace
}  // namespace framelane::test
