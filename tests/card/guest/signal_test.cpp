// SPDX-License-Identifier: MIT
// What a signal carries beside its picture, and the settings of an input.
#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <thread>

#include "../../../driver/framelane-uapi.h"
#include "../pattern.h"
#include "bench.h"

namespace framelane::card {
namespace {

v4l2_pix_format currentFormat(const Video& video) {
    v4l2_format format{.type = V4L2_BUF_TYPE_VIDEO_CAPTURE};
    video.call(VIDIOC_G_FMT, &format);
    return format.fmt.pix;
}

v4l2_pix_format requestFormat(const Video& video, const v4l2_pix_format& wanted) {
    v4l2_format format{.type = V4L2_BUF_TYPE_VIDEO_CAPTURE, .fmt = {.pix = wanted}};
    video.call(VIDIOC_S_FMT, &format);
    return format.fmt.pix;
}

std::string timecodeOf(const v4l2_buffer& buffer) {
    const v4l2_timecode& code = buffer.timecode;
    if (!(buffer.flags & V4L2_BUF_FLAG_TIMECODE))
        return "none";
    return fmt::format("{:02}:{:02}:{:02}{}{:02}", code.hours, code.minutes, code.seconds,
                       code.flags & V4L2_TC_FLAG_DROPFRAME ? ';' : ':', code.frames);
}

TEST_F(CardTest, ThePlainBoardKeepsTheColourThatItIsTold) {
    const Video video = Channel{Board::Plain, 1}.open();
    v4l2_pix_format format = video.format();
    format.height = 1080;
    EXPECT_EQ(requestFormat(video, format).colorspace, V4L2_COLORSPACE_REC709) << "a guess was kept";

    format.colorspace = V4L2_COLORSPACE_BT2020;
    format.xfer_func = V4L2_XFER_FUNC_SMPTE2084;
    requestFormat(video, format);
    requestFormat(video, {.width = 128, .height = 96});
    EXPECT_EQ(currentFormat(video).colorspace, V4L2_COLORSPACE_BT2020);
    EXPECT_EQ(currentFormat(video).xfer_func, V4L2_XFER_FUNC_SMPTE2084);
    EXPECT_EQ(requestFormat(video, video.format()).xfer_func, V4L2_XFER_FUNC_DEFAULT);
}

TEST_P(VideoBlock, ColourIsWhatTheWireSignals) {
    const Video video = channel_.open();
    EXPECT_EQ(video.format().colorspace, V4L2_COLORSPACE_SMPTE170M);
    v4l2_event_subscription subscription{.type = V4L2_EVENT_SOURCE_CHANGE};
    video.call(VIDIOC_SUBSCRIBE_EVENT, &subscription);

    channel_.tell("signal bt2020=1 transfer=pq full-range=1");
    EXPECT_TRUE(video.wait(POLLPRI) & POLLPRI);
    const v4l2_pix_format format = requestFormat(video, video.format());
    EXPECT_EQ(format.colorspace, V4L2_COLORSPACE_BT2020);
    EXPECT_EQ(format.xfer_func, V4L2_XFER_FUNC_SMPTE2084);
    EXPECT_EQ(format.quantization, V4L2_QUANTIZATION_FULL_RANGE);
    EXPECT_EQ(video.control(FL_CID_HLG), 0);

    channel_.tell("signal transfer=hlg");
    EXPECT_EQ(currentFormat(video).xfer_func, V4L2_XFER_FUNC_709);
    EXPECT_EQ(video.control(FL_CID_HLG), 1);
}

TEST_P(VideoBlock, AnNtscRateIsExact) {
    channel_.tell("signal fps=30000/1001 interlaced=1");
    const Video video = channel_.open(V4L2_PIX_FMT_UYVY, 1920, 1080);
    v4l2_streamparm parameters{.type = V4L2_BUF_TYPE_VIDEO_CAPTURE};
    video.call(VIDIOC_G_PARM, &parameters);
    EXPECT_EQ(parameters.parm.capture.timeperframe.numerator, 1001);
    EXPECT_EQ(parameters.parm.capture.timeperframe.denominator, 30000);
}

TEST_P(VideoBlock, AnHdmiSourceAppearsWithItsEdidAndSettingsSurviveAReset) {
    Video video = channel_.open();
    channel_.tell("signal connector=hdmi");
    v4l2_dv_timings timings{};
    int input = 1;
    video.call(VIDIOC_S_INPUT, &input);
    EXPECT_EQ(video.control(V4L2_CID_DV_RX_POWER_PRESENT), 1);
    EXPECT_EQ(video.tryCall(VIDIOC_QUERY_DV_TIMINGS, &timings), ENOLINK);

    std::vector<uint8_t> bytes(256, 1);
    v4l2_edid edid{.pad = 0, .blocks = 2, .edid = bytes.data()};
    EXPECT_EQ(video.tryCall(VIDIOC_S_EDID, &edid), EINVAL) << "SDI has none";
    edid.pad = 1;
    video.call(VIDIOC_S_EDID, &edid);
    EXPECT_EQ(video.tryCall(VIDIOC_QUERY_DV_TIMINGS, &timings), 0);
    video.setControl(V4L2_CID_TEST_PATTERN, 1);

    writeFile(channel_.sysfs() + "/reset", "1");
    EXPECT_EQ(channel_.model()["edid-sum"], 64 * uint64_t{0x01010101});
    video.allocate(1);
    video.start();
    channel_.send();
    EXPECT_FALSE(isFlagged(video.dequeue()));
    EXPECT_EQ(std::ranges::count(video.bytes(0), 0x80), 128 * 96 * 2);
    input = 0;
    EXPECT_EQ(video.tryCall(VIDIOC_S_INPUT, &input), EBUSY);

    video.release();
    video.setControl(V4L2_CID_TEST_PATTERN, 0);
    video.call(VIDIOC_S_INPUT, &input);
    EXPECT_EQ(video.tryCall(VIDIOC_QUERY_DV_TIMINGS, &timings), ENOLINK);
    edid.blocks = 0;
    video.call(VIDIOC_S_EDID, &edid);
}

TEST_P(VideoBlock, TheTimestampIsTheStartOfTheFrameHoweverLateItsInterrupt) {
    Video video = channel_.open();
    video.allocate(2);
    video.start();
    channel_.tell("fault late-interrupts=1");
    const auto before = monotonicNow();
    channel_.tell("send");
    const auto after = monotonicNow();
    std::this_thread::sleep_for(kLateness);
    channel_.tell("fault late-interrupts=0");

    const v4l2_buffer buffer = video.dequeue();
    EXPECT_GE(timestampOf(buffer), before - kClockError);
    EXPECT_LE(timestampOf(buffer), after + kClockError);
    EXPECT_EQ(buffer.flags & V4L2_BUF_FLAG_TSTAMP_SRC_MASK, V4L2_BUF_FLAG_TSTAMP_SRC_SOE);
}

TEST_P(VideoBlock, TimecodeIsInTheBuffer) {
    const std::tuple<std::string, uint32_t, std::vector<std::string>> cases[] = {
        {"fps=25 timecode=23:59:59:24", V4L2_TC_TYPE_25FPS, {"23:59:59:24", "00:00:00:00"}},
        {"fps=30000/1001 timecode=10:00:59.29", V4L2_TC_TYPE_30FPS, {"10:00:59;29", "10:01:00;02"}},
        {"fps=50 timecode=01:02:03:48", V4L2_TC_TYPE_50FPS, {"01:02:03:48", "01:02:03:49"}},
        {"fps=60 timecode=01:02:03:59", V4L2_TC_TYPE_60FPS, {"01:02:03:59", "01:02:04:00"}},
        {"timecode=", 0, {"none"}},
    };
    for (const auto& [settings, type, expected] : cases) {
        channel_.tell("signal " + settings);
        Video video = channel_.open();
        video.allocate(2);
        video.start();
        for (const std::string& timecode : expected) {
            channel_.send();
            const v4l2_buffer buffer = video.dequeue();
            EXPECT_EQ(timecodeOf(buffer), timecode);
            EXPECT_EQ(buffer.timecode.type, type);
        }
    }
}

testing::AssertionResult holdsPackets(const Video& node, const v4l2_buffer& buffer,
                                      const std::vector<uint8_t>& packets) {
    std::vector<uint8_t> expected(sizeof(fl_anc_header));
    expected[0] = packets.size();
    expected.insert(expected.end(), packets.begin(), packets.end());
    return testing::AssertionResult(
        std::ranges::equal(node.bytes(buffer.index).first(buffer.bytesused), expected));
}

TEST_P(VideoBlock, AFramesAncillaryPacketsAreReadyBeforeItAndHaveItsTimestamp) {
    channel_.tell("signal ancillary=1 timecode=00:00:00:00");
    Video video = channel_.open();
    Video ancillary(channel_.ancillaryNode());
    for (Video* node : {&ancillary, &video}) {
        node->allocate(2);
        node->start();
    }
    for (uint32_t number = 0; number < 12; ++number) {
        channel_.send();
        const v4l2_buffer frame = video.dequeue();
        ASSERT_TRUE(ancillary.wait(POLLIN, 0) & POLLIN);
        const v4l2_buffer packets = ancillary.dequeue();
        EXPECT_TRUE(holdsPackets(ancillary, packets, patternAncillary(number)));
        EXPECT_LE(abs(timestampOf(packets) - timestampOf(frame)), kClockError);
        video.queue(frame.index);
        ancillary.queue(packets.index);
    }
}

TEST_P(VideoBlock, AncillaryPacketsFlowWithNoVideoAndTheirLossShowsInTheSequence) {
    channel_.tell("signal timecode=00:00:00:00");
    Video ancillary(channel_.ancillaryNode());
    ancillary.allocate(2);
    ancillary.start();
    channel_.tell("send");
    EXPECT_TRUE(holdsPackets(ancillary, ancillary.dequeue(), {}));

    // The card keeps those of the last few frames.
    channel_.tell("signal ancillary=1");
    channel_.tell("send frames=20");
    const v4l2_buffer buffer = ancillary.dequeue();
    EXPECT_GT(buffer.sequence, 12);
    EXPECT_TRUE(holdsPackets(ancillary, buffer, patternAncillary(buffer.sequence)));

    channel_.tell("fault absent=1");
    await("the queue to fail", [&] { return ancillary.wait(POLLIN, 0) & POLLERR; });
    channel_.tell("fault absent=0");
    writeFile(channel_.sysfs() + "/reset", "1");
}

}  // namespace
}  // namespace framelane::card
