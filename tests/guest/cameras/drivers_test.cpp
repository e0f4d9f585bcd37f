// SPDX-License-Identifier: MIT
// What other drivers do, shown by vivid's own faults or by altering its answers.
#include <framelane/plugin.h>

#include "devices.h"

namespace framelane::test {
namespace {

using Drivers = FreshVivid;

const std::string kVividCamera = "v4l2 width=320 height=180 fps=60 device=" + kVividIn;
const std::string kVividHdmi = "v4l2 input=3 device=" + kVividIn;

bool isFormatCall(const Ioctl& call) {
    return call.request == VIDIOC_G_FMT || call.request == VIDIOC_TRY_FMT || call.request == VIDIOC_S_FMT;
}

TEST_F(Drivers, StampsOnAnotherClockAreReplacedWithOneWarning) {
    Watched run(kVividCamera + " control.wrap_timestamp=32_bit");
    const int64_t startNs = monotonicNs();
    for (int i = 0; i < 4; ++i) {
        const int64_t stampNs = run.pull().metadata().timestampNs;
        EXPECT_LE(stampNs, monotonicNs());
        EXPECT_GT(stampNs, startNs - 60'000'000'000);
    }
    EXPECT_THAT(run.await(EventKind::Warning), HasSubstr("ahead of the monotonic clock"));
    EXPECT_EQ(run.count(EventKind::Warning), 1);
}

TEST_F(Drivers, AGainUnderAutomaticGainIsRefused) {
    EXPECT_THAT(errorOfRun(kVividCamera + " control.gain_automatic=1 control.gain=10 ! discard").remedy(),
                HasSubstr("control.gain_automatic=0"));
}

TEST_F(Drivers, ExplainLeavesTheDeviceAsItWasAndPressesNoButton) {
    const std::string query = "-I -V -P -C hue,gain_automatic,dv_timings_signal_mode,dv_timings";
    const std::string before = control(kVividIn, query);
    Pipeline::parse(kVividCamera +
                    " format=nv12 control.hue=5 control.gain_automatic=0 control.gain=3 control.disconnect=1")
        .explain();
    EXPECT_EQ(control(kVividIn, query), before);
    Pipeline::parse(kVividHdmi + " control.dv_timings_signal_mode=4 control.dv_timings=0").explain();
    EXPECT_EQ(control(kVividIn, query), before);
}

TEST_F(Drivers, AFixedRateIsRefusedWithTheRateStageAsTheRemedy) {
    EXPECT_THAT(errorOfRun(kVividHdmi + " fps=5 ! discard").remedy(),
                HasSubstr("60 fps; try: v4l2 ! rate fps=5"));
}

TEST_F(Drivers, AFormatThatALaterStageRefusesGivesWayToOneThatItTakes) {
    struct GreyOnly : graph::Filter {
        graph::Contract negotiate(const VideoFormat& input) const override {
            if (input.pixels != PixelFormat::Gray8)
                throw Error(ErrorCode::BadInput, "it takes gray8");
            return {.output = input};
        }
        Fence process(graph::Work& /*work*/) override { return {}; }
    };
    Pipeline pipeline = Pipeline::parse(kVividHdmi);
    pipeline.then(graph::customStage(
        {.name = "grey", .make = [](const Properties&) { return std::make_unique<GreyOnly>(); }}));
    Watched run(std::move(pipeline), Copies::Forbid);
    EXPECT_EQ(run.pull().format().pixels, PixelFormat::Gray8);
    EXPECT_THAT(run.await(EventKind::Warning), HasSubstr("a later stage does not take yuyv"));
}

TEST_F(Drivers, AnInputWithNoEdidSaysHowToLoadOne) {
    control(kVividIn, "-i 3");
    control(kVividIn, "-c dv_timings_signal_mode=1");
    EXPECT_THAT(Watched(kVividHdmi).await(EventKind::SignalLost), testing::Not(HasSubstr("EDID")));
    control(kVividIn, "--clear-edid 3");
    EXPECT_THAT(Watched(kVividHdmi).await(EventKind::SignalLost), HasSubstr("--set-edid"));
}

TEST_F(Drivers, ADriverThatStoresItsColourTagsKeepsThem) {
    v4l2_pix_format stored{.colorspace = V4L2_COLORSPACE_BT2020,
                           .ycbcr_enc = V4L2_YCBCR_ENC_601,
                           .quantization = V4L2_QUANTIZATION_FULL_RANGE,
                           .xfer_func = V4L2_XFER_FUNC_SMPTE2084};
    const Tap tap([&](const Ioctl& call) {
        if (!isFormatCall(call))
            return call.forward();
        v4l2_pix_format& format = call.as<v4l2_format>().fmt.pix;
        const v4l2_pix_format tags = call.request == VIDIOC_G_FMT ? stored : format;
        if (call.request == VIDIOC_S_FMT)
            stored = format;
        const int number = call.forward();
        format.colorspace = tags.colorspace;
        format.ycbcr_enc = tags.ycbcr_enc;
        format.quantization = tags.quantization;
        format.xfer_func = tags.xfer_func;
        return number;
    });
    EXPECT_EQ(Watched(kVividCamera).pull().format().colour,
              (Colour{Matrix::Bt601, Range::Full, Transfer::Pq, Primaries::Bt2020}));
}

TEST_F(Drivers, AReceiverThatCallsHdVideoSrgbIsWarnedOf) {
    const auto warnings = [](const std::string& properties) {
        std::string messages;
        Pipeline::parse(kVividHdmi + " control.colorspace=srgb " + properties)
            .explain({.onEvent = [&](const Event& event) { messages += event.message; }});
        return messages;
    };
    EXPECT_THAT(warnings(""), HasSubstr("set matrix=bt709"));
    EXPECT_EQ(warnings("matrix=bt709"), "");
}

TEST_F(Drivers, AMediaControllerNodeNamesMediaCtl) {
    const Tap tap([](const Ioctl& call) {
        if (call.request == VIDIOC_G_PARM || call.request == VIDIOC_ENUM_FRAMEINTERVALS)
            return ENOTTY;
        if (call.request == VIDIOC_STREAMON)
            return EPIPE;
        const int number = call.forward();
        if (call.request == VIDIOC_QUERYCAP)
            call.as<v4l2_capability>().device_caps |= V4L2_CAP_IO_MC;
        return number;
    });
    Watched run("v4l2 device=" + kVividIn);
    EXPECT_THAT(run.await(EventKind::Warning), HasSubstr("give its rate as `fps`"));
    EXPECT_THAT(errorOf([&] { run.pull(); }).remedy(), HasSubstr("media-ctl"));
}

TEST_F(Drivers, ANodeThatOpensButCannotStreamIsOneDisconnection) {
    std::atomic<int> attempts = 0;
    const Tap tap([&](const Ioctl& call) {
        return call.request == VIDIOC_STREAMON && ++attempts <= 3 ? ENODEV : call.forward();
    });
    Watched run(kVividCamera);
    run.pull();
    EXPECT_EQ(run.count(EventKind::Disconnected), 1);
    EXPECT_EQ(run.count(EventKind::Connected), 1);
}

TEST_F(Drivers, DeepBayerKeepsItsPaddedRows) {
    for (const std::string format : {"rggb10", "bggr12"}) {
        const std::string source = fmt::format(
            "{} control.osd_text_mode=none control.test_pattern=4 format={}", kVividCamera, format);
        const Bytes expected = packedPixels(Watched(source).pull());
        ASSERT_EQ(expected.size(), 320U * 180 * 2);
        const Tap tap([](const Ioctl& call) {
            if (isFormatCall(call))
                call.as<v4l2_format>().fmt.pix.bytesperline = 768;
            return call.forward();
        });
        const Frame padded = Watched(source).pull();
        EXPECT_EQ(padded.layout().planes[0].stride, 768U);
        EXPECT_TRUE(packedPixels(padded) == expected) << format;
    }
}

TEST_F(Drivers, TimecodeBecomesAnAttachment) {
    const Tap tap([](const Ioctl& call) {
        const int number = call.forward();
        if (call.request == VIDIOC_DQBUF) {
            call.as<v4l2_buffer>().flags |= V4L2_BUF_FLAG_TIMECODE;
            call.as<v4l2_buffer>().timecode = {V4L2_TC_TYPE_30FPS, V4L2_TC_FLAG_DROPFRAME, 4, 3, 2, 1};
        }
        return number;
    });
    const Frame frame = Watched(kVividCamera).pull();
    const std::span<const uint8_t> text = frame.attachment("timecode").value();
    EXPECT_EQ(std::string(text.begin(), text.end()), "01:02:03;04");
}

}  // namespace
}  // namespace framelane::test
