// SPDX-License-Identifier: MIT
// Pixels, layouts, tags and refusals of the `v4l2` stage.
#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include <framelane/plugin.h>
#include "rig.h"
#include "v4l2/devices.h"

namespace framelane::test {
namespace {

using Formats = Vivid;

/// A stage that only asks for a layout, as an importer would.
StageSpec demanding(const BufferRequirements& requirements) {
    struct Demanding : graph::Filter {
        BufferRequirements requirements;
        graph::Contract negotiate(const VideoFormat& input) const override {
            return {.output = input, .inputRequirements = requirements};
        }
        Fence process(graph::Work& /*work*/) override { return {}; }
    };
    return graph::customStage(
        {.name = "demanding", .make = [requirements](const Properties&) -> std::unique_ptr<graph::Stage> {
             auto stage = std::make_unique<Demanding>();
             stage->requirements = requirements;
             return stage;
         }});
}

TEST_F(Formats, EveryKindOfMemoryGivesThePixelsThatV4l2CtlCaptures) {
    struct Kind {
        std::string properties, path, memory;
    };
    const Kind kinds[] = {{"", "vivid export", "dma-buf"},
                          {"memory=import", "vivid import", "dma-buf"},
                          {"allocator=heap", "vivid import", "dma-buf"},
                          {"allocator=memfd", "vivid userptr", "memfd"}};
    for (const std::string& device : {kSinglePlanar, kMultiPlanar}) {
        // On the multi-planar device, this format starts at an offset.
        const Bytes expected = witness("YUYV", device);
        for (const Kind& kind : kinds) {
            SCOPED_TRACE(device + " " + kind.properties);
            Watched run("v4l2 fps=60 buffers=6 device=" + device + " " + kind.properties);
            for (int i = 0; i < 8; ++i)
                ASSERT_TRUE(packedPixels(run.pull()) == expected) << "frame " << i;
            const Report report = run.finish();
            EXPECT_EQ(report.stages[0].path, kind.path);
            EXPECT_EQ(report.links[0].memory, kind.memory);
            EXPECT_EQ(report.copiedBytes, 0U);
        }
    }
}

TEST_F(Formats, EveryFormatGivesThePixelsThatV4l2CtlCaptures) {
    const std::pair<std::string, std::string> formats[] = {
        {"uyvy", "UYVY"}, {"nv12", "NV12"},  {"i420", "YU12"},  {"yuv422p", "422P"},    {"rgb24", "RGB3"},
        {"bgra", "AR24"}, {"gray8", "GREY"}, {"rggb8", "RGGB"}, {"fourcc:RG10", "RG10"}};
    for (const auto& [name, fourcc] : formats) {
        Watched run(
            fmt::format("{} control.osd_text_mode=none control.test_pattern=100_color_squares "
                        "control.show_border=on control.alpha_component=200 format={}",
                        kWebcam, name));
        const Bytes pixels = packedPixels(run.pull());
        run.finish();
        EXPECT_TRUE(pixels == witness(fourcc)) << name;
    }
}

TEST_F(Formats, PlanesInSeparateBuffersAndAtOffsetsKeepTheirPixels) {
    for (const auto& [fourcc, buffers] : {std::pair{"NM12", 2U}, {"NM16", 2U}, {"YM12", 3U}}) {
        const Bytes expected = witness(fourcc, kMultiPlanar);
        for (const std::string memory : {"export", "import"}) {
            Watched run(fmt::format("v4l2 fps=60 device={} memory={}", kMultiPlanar, memory));
            const Frame frame = run.pull();
            EXPECT_EQ(frame.buffers().size(), buffers) << fourcc;
            EXPECT_EQ(frame.layout().planes[0].offset, fourcc == std::string("NM16") ? 128U : 0U);
            EXPECT_TRUE(packedPixels(frame) == expected) << fourcc << " " << memory;
        }
    }
}

TEST_F(Formats, Yv12ComesOutAsI420) {
    const Bytes expected = witness("YU12");
    ASSERT_FALSE(witness("YV12") == expected);
    Watched run("v4l2");
    const Frame frame = run.pull();
    EXPECT_EQ(frame.format().pixels, PixelFormat::I420);
    EXPECT_TRUE(packedPixels(frame) == expected);
}

TEST_F(Formats, AnImporterGetsItsPitchAndSparePage) {
    for (const auto& [device, fourcc] : {std::pair{kSinglePlanar, "YU12"}, {kMultiPlanar, "YM12"}}) {
        const Bytes expected = witness(fourcc, device);
        for (const std::string memory : {"export", "import"}) {
            SCOPED_TRACE(fmt::format("{} {}", device, memory));
            Pipeline pipeline =
                Pipeline::parse(fmt::format("v4l2 fps=60 device={} memory={}", device, memory));
            pipeline.then(demanding({.pitchAlignment = 256, .spareBytes = 4096}));
            Watched run(std::move(pipeline), Copies::Forbid);
            const Frame frame = run.pull();
            for (const PlaneLayout& plane : frame.layout().planes) {
                EXPECT_EQ(plane.stride % 256, 0U);
                EXPECT_GE(frame.buffers()[plane.buffer]->size(), plane.offset + plane.length + 4096);
            }
            EXPECT_TRUE(packedPixels(frame) == expected);
        }
    }
}

TEST_F(Formats, ADriverWithoutExportIsMappedAndLeftFreeForTheNextProgram) {
    const Bytes expected = witness("YUYV");
    const Tap tap([](const Ioctl& call) { return call.request == VIDIOC_EXPBUF ? ENOTTY : call.forward(); });
    Watched run("v4l2");
    const Frame held = run.pull();
    const Report report = run.finish();
    EXPECT_EQ(report.stages[0].path, "vivid mmap");
    EXPECT_THAT(report.stages[0].pool.value().note, HasSubstr("does not export"));
    EXPECT_TRUE(witness("YUYV") == expected);
    EXPECT_TRUE(packedPixels(held) == expected);
}

TEST_F(Formats, TheDriversTagsReachTheConsumerUnlessCorrected) {
    const std::string source = kWebcam + " control.colorspace=bt_2020 control.transfer_function=smpte_2084";
    const VideoFormat told = Watched(source).pull().format();
    EXPECT_EQ(told.colour, (Colour{Matrix::Bt2020, Range::Limited, Transfer::Pq, Primaries::Bt2020}));
    EXPECT_EQ(told.rate, (Fraction{60, 1}));
    EXPECT_EQ(told.field, Field::Progressive);

    const VideoFormat corrected = Watched(source + " matrix=bt709 range=full").pull().format();
    EXPECT_EQ(corrected.colour, (Colour{Matrix::Bt709, Range::Full, Transfer::Pq, Primaries::Bt2020}));
}

TEST_F(Formats, AnAnalogueInputFollowsItsStandard) {
    const std::string source = "v4l2 input=s-video_000-0 control.standard_signal_mode=selected_standard";
    const VideoFormat pal = Watched(source + " control.standard=pal-i").pull().format();
    EXPECT_EQ(pal.height, 576);
    EXPECT_EQ(pal.field, Field::TopFirst);
    EXPECT_EQ(pal.rate, (Fraction{25, 1}));
    EXPECT_EQ(pal.pixelAspect, (Fraction{59, 54}));

    const VideoFormat ntsc = Watched(source + " control.standard=ntsc-m").pull().format();
    EXPECT_EQ(ntsc.height, 480);
    EXPECT_EQ(ntsc.field, Field::BottomFirst);
    EXPECT_EQ(ntsc.rate, (Fraction{30000, 1001}));
    EXPECT_EQ(ntsc.pixelAspect, (Fraction{10, 11}));
}

TEST_F(Formats, WhatTheDriverWouldAdjustIsRefusedWithItsOffers) {
    const auto refusal = [](const std::string& properties) {
        const Error error = errorOfRun("v4l2 frames=1 " + properties + " ! discard");
        EXPECT_EQ(error.code(), ErrorCode::BadInput) << properties;
        return std::string(error.what());
    };
    using testing::AllOf;
    EXPECT_THAT(refusal("format=p010 width=1280 height=720"),
                AllOf(HasSubstr("/dev/video0 cannot capture p010 at 1280x720"), HasSubstr("yuyv, uyvy"),
                      HasSubstr("try: v4l2 format=yuyv ! convert format=p010")));
    EXPECT_THAT(refusal("width=1000 height=700"),
                AllOf(HasSubstr("cannot capture yuyv at 1000x700"), HasSubstr("640x480 1280x720")));
    EXPECT_THAT(v4l2Ctl("-V"), HasSubstr("640/360")) << "a refusal changed the format";
    EXPECT_THAT(refusal("width=320 height=180 fps=47"), AllOf(HasSubstr("47 fps"), HasSubstr("40, 50, 60")));

    EXPECT_THAT(refusal("control.brightnes=1"), HasSubstr("did you mean control.brightness?"));
    EXPECT_THAT(refusal("control.brightness=256"), HasSubstr("it takes 0 to 255"));
    EXPECT_THAT(refusal("control.menu=2"), HasSubstr("1 (menu_item_1), 3 (menu_item_3)"));
    EXPECT_THAT(refusal("control.read_only_integer_32_bits=1"), HasSubstr("read-only"));
    EXPECT_THAT(refusal("input=sdi"), HasSubstr("3 (hdmi_000_0)"));
}

TEST_F(Formats, ControlsOfEveryTypeAreSet) {
    Pipeline::parse(
        "v4l2 frames=1 control.hue=-7 control.boolean=off control.integer_64_bits=5000000000 "
        "control.menu=menu_item_4 control.string=abc control.bitmask=0x80000010 ! discard")
        .run();
    const std::string values = v4l2Ctl("-C hue,boolean,integer_64_bits,menu,string,bitmask");
    for (const char* value : {"hue: -7", "boolean: 0", "integer_64_bits: 5000000000", "menu: 4",
                              "string: 'abc'", "bitmask: -2147483632"})
        EXPECT_THAT(values, HasSubstr(value));
}

size_t mjpegLength(int64_t timestampUs) {
    return 1000 + timestampUs % 1000;
}

/// Makes vivid's grey an MJPEG camera's only format, whose frames vary in length.
int asMjpegCamera(const Ioctl& call) {
    if (call.request == VIDIOC_ENUM_FMT) {
        call.as<v4l2_fmtdesc>().pixelformat = V4L2_PIX_FMT_MJPEG;
        return call.as<v4l2_fmtdesc>().index == 0 ? 0 : EINVAL;
    }
    if (call.request == VIDIOC_G_FMT || call.request == VIDIOC_TRY_FMT || call.request == VIDIOC_S_FMT) {
        v4l2_pix_format& format = call.as<v4l2_format>().fmt.pix;
        format.pixelformat = V4L2_PIX_FMT_GREY;
        const int number = call.forward();
        format.pixelformat = V4L2_PIX_FMT_MJPEG;
        format.bytesperline = 0;
        return number;
    }
    const int number = call.forward();
    if (number == 0 && call.request == VIDIOC_DQBUF) {
        auto& buffer = call.as<v4l2_buffer>();
        buffer.bytesused = mjpegLength(buffer.timestamp.tv_usec);
    }
    return number;
}

TEST_F(Formats, AnMjpegCamerasFramesAreRecordedAtTheirOwnLengths) {
    const Bytes grey = witness("GREY");
    const Tap tap(asMjpegCamera);
    for (const std::string memory : {"export", "import"}) {
        Bytes expected;
        Pipeline::parse("v4l2 frames=5 memory=" + memory)
            .then([&](const Frame& frame) {
                expected += grey.substr(0, mjpegLength(frame.metadata().timestampNs / 1000));
            })
            .then("write path=/tmp/out.mjpeg")
            .run({.copies = Copies::Forbid});
        EXPECT_GE(expected.size(), 5000U);
        EXPECT_TRUE(readFile("/tmp/out.mjpeg") == expected) << memory;
    }

    EXPECT_THAT(errorOfRun("v4l2 format=yuyv frames=1 ! discard").remedy(),
                testing::EndsWith("it offers mjpeg"));
}

TEST_F(Formats, BayerIsRecordedAsItIs) {
    const Bytes expected = witness("GRBG");
    Pipeline::parse("v4l2 frames=1 ! write path=/tmp/out.raw").run({.copies = Copies::Forbid});
    EXPECT_TRUE(readFile("/tmp/out.raw") == expected);
}

/// Makes vivid unable to interleave: it stores fields in the given way, each filled with twice its
/// frame's number, plus 1 for a bottom field.
struct FieldsApart {
    uint32_t field = V4L2_FIELD_ALTERNATE;
    uint32_t fieldToLose = UINT32_MAX;  ///< Counts from 0.
    bool bottomFirst = true;
    uint32_t fieldsSeen = 0;

    int operator()(const Ioctl& call) {
        if (call.request == VIDIOC_TRY_FMT || call.request == VIDIOC_S_FMT)
            call.as<v4l2_format>().fmt.pix.field = field;
        const int number = call.forward();
        if (number != 0 || call.request != VIDIOC_DQBUF)
            return number;

        auto& buffer = call.as<v4l2_buffer>();
        // vivid counts by the clock, and so skips and repeats on a busy machine.
        const bool alternate = field == V4L2_FIELD_ALTERNATE;
        buffer.sequence = alternate ? fieldsSeen / 2 : fieldsSeen;
        if (alternate)
            buffer.field = (fieldsSeen % 2 == 0) == bottomFirst ? V4L2_FIELD_BOTTOM : V4L2_FIELD_TOP;
        if (fieldsSeen++ == fieldToLose) {
            Ioctl{call.fd, VIDIOC_QBUF, &buffer}.forward();
            return EAGAIN;
        }
        auto* bytes = static_cast<uint8_t*>(
            mmap(nullptr, buffer.length, PROT_READ | PROT_WRITE, MAP_SHARED, call.fd, buffer.m.offset));
        const bool bottom = buffer.field == V4L2_FIELD_BOTTOM || buffer.field == V4L2_FIELD_SEQ_BT;
        std::memset(bytes, int(2 * buffer.sequence + bottom), buffer.length);
        if (V4L2_FIELD_IS_SEQUENTIAL(buffer.field))
            std::memset(bytes + buffer.bytesused / 2, int(2 * buffer.sequence + !bottom),
                        buffer.bytesused / 2);
        munmap(bytes, buffer.length);
        return 0;
    }
};

void expectTrueParity(const Frame& frame) {
    const ReadView view = frame.read();
    for (int i = 0; i < view.planeCount(); ++i) {
        for (int y = 0; y < view.plane(i).rows; ++y) {
            const auto expected = uint8_t(2 * frame.metadata().sequence + y % 2);
            ASSERT_EQ(view.plane(i).row(y).front(), expected) << "plane " << i << ", row " << y;
            ASSERT_EQ(view.plane(i).row(y).back(), expected) << "plane " << i << ", row " << y;
        }
    }
}

TEST_F(Formats, ALostFieldCostsOneFrameAndNeverMixesFields) {
    v4l2Ctl("-i 2 -s ntsc -v field=alternate,height=240");
    for (const uint32_t lost : {4U, 5U}) {
        const Tap tap(FieldsApart{.fieldToLose = lost});
        Watched run("v4l2 format=nv12 frames=4 ! queue hold=4", Copies::Warn);
        std::vector<uint64_t> numbers;
        for (int i = 0; i < 4; ++i) {
            const Frame frame = run.pull();
            EXPECT_EQ(frame.format().height, 480);
            EXPECT_EQ(frame.format().field, Field::BottomFirst);
            expectTrueParity(frame);
            numbers.push_back(frame.metadata().sequence);
        }
        const Report report = run.finish();
        EXPECT_THAT(numbers, testing::ElementsAre(0, 1, 3, 4));
        EXPECT_EQ(report.dropped, 1U);
        EXPECT_EQ(report.links[0].route, "copy");
        EXPECT_EQ(report.copiedBytes, report.frames * 720 * 480 * 3 / 2);
    }
}

TEST_F(Formats, StackedFieldsAreInterleaved) {
    v4l2Ctl("-i 2 -s ntsc -v field=seq_bt");
    const Tap tap(FieldsApart{.field = V4L2_FIELD_SEQ_BT});
    Watched run("v4l2", Copies::Warn);
    const Frame frame = run.pull();
    EXPECT_EQ(frame.format().field, Field::BottomFirst);
    expectTrueParity(frame);
}

TEST_F(Formats, ADeviceThatCanInterleaveIsMadeTo) {
    v4l2Ctl("-i 2 -s pal -v field=alternate,height=288");
    const VideoFormat format = Watched("v4l2", Copies::Forbid).pull().format();
    EXPECT_EQ(format.height, 576);
    EXPECT_EQ(format.field, Field::TopFirst);
}

TEST_F(Formats, FieldsPassUnwovenWhenCopiesAreForbidden) {
    v4l2Ctl("-i 3");
    v4l2Ctl("-c dv_timings_signal_mode=4,dv_timings=13");  // 1080i50
    const Error error = errorOfRun("v4l2 frames=1 ! discard");
    EXPECT_EQ(error.code(), ErrorCode::CopyForbidden);
    EXPECT_THAT(error.what(), HasSubstr("field=progressive"));

    const Tap tap(FieldsApart{.bottomFirst = false});
    Watched run("v4l2 field=progressive format=gray8");
    for (int i = 0; i < 4; ++i) {
        const Frame frame = run.pull();
        EXPECT_EQ(frame.format().height, 540);
        EXPECT_EQ(frame.format().rate, (Fraction{50, 1}));
        const std::span<const uint8_t> parity = frame.attachment("field").value();
        EXPECT_EQ(std::string(parity.begin(), parity.end()),
                  frame.metadata().sequence % 2 ? "bottom" : "top");
        EXPECT_EQ(frame.read().plane(0).data[0], uint8_t(frame.metadata().sequence));
    }
}

TEST_F(Formats, DevicesAreListedWithTheirOffers) {
    v4l2Ctl("-i 3", kMultiPlanar);
    v4l2Ctl("-c dv_timings_signal_mode=4,dv_timings=9", kMultiPlanar);
    const std::vector<DeviceInfo> devices = v4l2::listDevices();
    ASSERT_EQ(devices.size(), 3U) << "metadata nodes are not capture devices";
    EXPECT_EQ(devices[0].id, kSinglePlanar);
    EXPECT_THAT(devices[0].offers, testing::Contains(testing::StartsWith("uyvy 320x180 640x360")));
    EXPECT_EQ(devices[1].name, "vivid, receiving 1280x720p at 60 fps");
}

}  // namespace
}  // namespace framelane::test
