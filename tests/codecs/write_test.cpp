// SPDX-License-Identifier: MIT
// What `write` puts into MP4, Matroska and the other containers.
#include <framelane/processor.h>
#include <framelane/stages.h>

#include "tests/codecs/fixture.h"

namespace framelane::test {
namespace {

using WritingCoded = Codecs;

TEST_F(WritingCoded, TheRealClipKeepsItsTimesTagsAndPicturesInEveryContainer) {
    std::string description = fmt::format(
        "read path={} ! convert width=320 height=180 ! tee name=t ! write path=small.raw "
        "t. ! write path=exact.mkv codec=ffv1",
        realClip());
    for (const std::string& container : kContainers)
        description += " t. ! write path=a." + container;
    EXPECT_TRUE(ends("framelane run --copies forbid " + description, 0, {"audio", "left out"}));

    const std::vector<double> original = times(realClip());
    ASSERT_EQ(original.size(), 41U);
    const std::string reference = pictures(realClip(), "-vf scale=320:180:flags=area");
    for (const std::string& container : kContainers) {
        const std::string name = "a." + container;
        SCOPED_TRACE(name);
        EXPECT_THAT(times(name), Pointwise(DoubleNear(0.001), original));
        // NUT has no durations, and FFmpeg counts the delay of its B-frames instead.
        EXPECT_NEAR(duration(name), original.back() + 1 / 30.0, container == "nut" ? 0.2 : 0.005);
        EXPECT_GT(psnr(pictures(name), reference), 38);
        EXPECT_THAT(probe(name, "stream=codec_name,color_range,color_space,color_transfer,color_primaries"),
                    HasSubstr("codec_name=h264\ncolor_range=tv\ncolor_space=bt709\ncolor_transfer=bt709\n"
                              "color_primaries=bt709\n"));
        EXPECT_THAT(probe(name, container == "ts" ? "program_tags" : "format_tags"),
                    HasSubstr("=2019-12-20T20:08:34.000000Z"));
    }
    EXPECT_TRUE(pictures("exact.mkv") == contents("small.raw"));
}

TEST_F(WritingCoded, Ffv1IsBitExactForTheRealClipAndForPackedAndDeepFormats) {
    run(fmt::format("read path={} frames=2 ! encode codec=ffv1 ! write path=clip.mkv", realClip()));
    EXPECT_TRUE(pictures("clip.mkv") == pictures(realClip(), "-frames 2"));
    for (const auto& [format, container] : {std::pair{"uyvy422", "nut"},
                                            {"nv12", "mov"},
                                            {"rgb24", "mkv"},
                                            {"bgra", "mkv"},
                                            {"gray16le", "mkv"},
                                            {"yuv422p10le", "mkv"}}) {
        run(
            fmt::format("pattern kind=noise format={} width=96 height=64 frames=3 ! tee name=t ! write "
                        "path=a.raw t. ! write path=a.{} codec=ffv1",
                        format, container));
        EXPECT_TRUE(pictures(std::string("a.") + container, std::string("-pix_fmt ") + format) ==
                    contents("a.raw"))
            << format;
    }
}

TEST_F(WritingCoded, Ffv1KeepsEverySampleOfAMosaic) {
    constexpr size_t kWidth = 32;
    for (const auto& [format, rgb, bytes] :
         {std::tuple{"rggb8", "rgb24", size_t{1}}, {"rggb16", "rgb48le", size_t{2}}}) {
        run(
            fmt::format("pattern kind=noise format={} width={} height=16 frames=1 ! tee name=t ! write "
                        "path=a.raw t. ! write path=a.mkv codec=ffv1",
                        format, kWidth));
        const std::string picture = pictures("a.mkv", std::string("-pix_fmt ") + rgb);
        std::string mosaic;
        for (size_t pixel = 0; pixel < picture.size() / bytes / 3; ++pixel)
            mosaic += picture.substr((pixel * 3 + pixel % 2 + pixel / kWidth % 2) * bytes, bytes);
        EXPECT_TRUE(mosaic == contents("a.raw")) << format;
    }
}

TEST_F(WritingCoded, DropsLeaveGapsAndTheRecordingKeepsItsTrueLength) {
    std::vector<Frame> frames;
    std::vector<double> expected;
    for (int number = 0; number < 100; ++number) {
        if (number % 7 == 5 || (number > 10 && number < 50))
            continue;
        Frame& frame = frames.emplace_back(cameraFrame(number));
        // A camera's timestamps jitter.
        frame.metadata().timestampNs += number % 3 * 2'000'000;
        expected.push_back(number * 0.04 + number % 3 * 0.002);
    }
    for (const std::string& container : kMainContainers) {
        send(frames, "write path=$/a." + container);
        EXPECT_THAT(times("a." + container), Pointwise(DoubleNear(0.001), expected)) << container;
    }
    // Y4M has no timestamps, so it gets repeats.
    for (const std::string name : {"a.mp4", "a.ts"}) {
        run(fmt::format("read path={} ! write path=a.y4m", name));
        EXPECT_NEAR(duration("a.y4m"), 4, 0.041) << name;
    }
    EXPECT_NEAR(duration("a.mp4"), 4, 0.002);
    EXPECT_NEAR(duration("a.mkv"), 4, 0.002);
    EXPECT_THAT(probe("a.mkv", "format_tags"), HasSubstr("creation_time=2023-11-14T22:13:20.250000Z"));
}

TEST_F(WritingCoded, ALiveRecordingWhoseQueueOverflowsHasItsTrueLength) {
    Input input(true);
    std::atomic<bool> stalled = true;
    std::vector<double> passed;
    Pipeline pipeline(input.stage());
    pipeline
        .then([&](const Frame& frame) {
            stalled.wait(true);
            passed.push_back(double(frame.metadata().sequence) * 0.04);
        })
        .then(stage::Write{.path = folder / "a.mp4"})
        .start({.onEvent = [](const Event&) {}});
    for (int number = 0; number < 50; ++number)
        input.push(cameraFrame(number));
    stalled = false;
    stalled.notify_all();
    ASSERT_TRUE(eventually([&] {
        const Report report = pipeline.report();
        return report.stages.back().frames + report.dropped == 50;
    }));
    input.push(cameraFrame(50));
    input.close();
    EXPECT_GT(pipeline.wait().dropped, 30U);
    EXPECT_THAT(times("a.mp4"), Pointwise(DoubleNear(0.001), passed));
    EXPECT_NEAR(duration("a.mp4"), 2.04, 0.001);
    EXPECT_THAT(probe("a.mp4", "stream=has_b_frames"), HasSubstr("=0"));
}

TEST_F(WritingCoded, TimestampsThatStandStillOrGoBackFollowOnAndAVeryLongGapIsReported) {
    std::vector<Frame> frames;
    for (const int number : {0, 0, 0, 0, 0, 0, 20, 21, 3, 4, 200'000})
        frames.push_back(cameraFrame(number));
    const Written written = send(frames, "write path=$/a.mp4");
    EXPECT_THAT(times("a.mp4"), Pointwise(DoubleNear(0.001),
                                          {0.0, 0.04, 0.08, 0.12, 0.16, 0.2, 0.8, 0.84, 0.88, 0.92, 0.96}));
    EXPECT_THAT(written.events, HasSubstr("too long"));
    EXPECT_EQ(pictures("a.mp4").size(), frames.size() * Layout::packed(kSmall).extent());
}

TEST_F(WritingCoded, InterlacedHdrKeepsItsTagsAndItsTenBits) {
    run("pattern format=v210 width=96 height=64 frames=4 fps=30000/1001 field=bottom-first matrix=bt2020 "
        "transfer=hlg primaries=bt2020 ! tee name=t ! write path=h264.mp4 t. ! write path=prores.mov "
        "codec=prores "
        "t. ! write path=hevc.mkv codec=h265 t. ! write path=ffv1.mkv codec=ffv1");
    for (const std::string name : {"h264.mp4", "prores.mov", "hevc.mkv", "ffv1.mkv"}) {
        SCOPED_TRACE(name);
        EXPECT_THAT(
            probe(name, "stream=pix_fmt,color_space,color_transfer,color_primaries,field_order,r_frame_rate"),
            HasSubstr("p10le\ncolor_space=bt2020nc\ncolor_transfer=arib-std-b67\ncolor_primaries=bt2020\n"
                      "field_order=bb\nr_frame_rate=30000/1001"));
        const VideoFormat format = look(name).at(0).format;
        EXPECT_EQ(format.field, Field::BottomFirst);
        EXPECT_EQ(format.colour.transfer, Transfer::Hlg);
        EXPECT_EQ(format.colour.matrix, Matrix::Bt2020);
    }
}

TEST_F(WritingCoded, AnySourceGivesAFileWithItsColours) {
    for (const auto& [source, name] :
         {std::pair{"format=rgb width=64 height=48", "a.mp4"},
          {"format=rgb width=65 height=49", "odd.mp4"},
          {"format=yuyv width=64 height=48 range=full matrix=bt709", "full.mkv"},
          {"format=nv12 width=64 height=48 matrix=bt709", "a.jpg"},
          {"format=uyvy width=64 height=48 ! encode codec=mjpeg", "webcam.ts"}}) {
        run(fmt::format("pattern frames=1 {} ! write path={}", source, name));
        const std::string row = pictures(name, "-vf scale=flags=accurate_rnd+full_chroma_int -pix_fmt rgb24");
        // The middles of the yellow and the red bar.
        for (const auto& [x, rgb] :
             {std::pair{12, std::string("\xff\xff\0", 3)}, {44, std::string("\xff\0\0", 3)}})
            EXPECT_GT(psnr(row.substr(size_t(x) * 3, 3), rgb), 32) << name << " at " << x;
    }
    EXPECT_THAT(probe("webcam.ts", "stream=codec_name"), HasSubstr("h264"));
}

TEST_F(WritingCoded, CodedVideoIsRecordedAsItIsAndKeepsItsBFrames) {
    sh(kFfmpeg +
       "-f lavfi -i testsrc=s=96x64:r=25:d=1.2 -pix_fmt yuv420p -bf 3 -g 12 from.mp4 -c:v libx265 "
       "-x265-params log-level=none from.mkv");
    for (const std::string from : {"from.mp4", "from.mkv"}) {
        std::string description = fmt::format("read path={} decode=false ! tee name=t", from);
        for (const std::string& container : kMainContainers)
            description += " t. ! write path=a." + container;
        run(description);
        const std::string expected = pictures(from);
        const std::vector<double> expectedTimes = times(from);
        for (const std::string& container : kMainContainers) {
            EXPECT_TRUE(pictures("a." + container) == expected) << from << " " << container;
            EXPECT_THAT(times("a." + container), Pointwise(DoubleNear(0.001), expectedTimes)) << container;
        }
    }
}

TEST_F(WritingCoded, JpegPicturesAreNumberedAndAPipeGetsAPlayableStream) {
    run(kMoving + "frames=3 ! write path=%02d.jpg start=5");
    EXPECT_EQ(sh("ls *.jpg"), "05.jpg\n06.jpg\n07.jpg\n");
    for (const std::string& container : kMainContainers)
        EXPECT_EQ(sh(fmt::format("framelane run {}frames=20 ! write path=- container={} | framelane run read "
                                 "path=- ! checksum | wc -l",
                                 kMoving, container)),
                  "20\n")
            << container;
}

TEST_F(WritingCoded, HdrIsToneMappedForJpegWhichHasNoTagForIt) {
    // A grey card, which is at 38% of HLG's signal and at 42% of BT.709's.
    sh("head -c 256 /dev/zero | tr '\\0' '\\141' >card.raw");
    run("read path=card.raw format=gray8 width=16 height=16 transfer=hlg ! write path=card.jpg");
    EXPECT_NEAR(uint8_t(sh("ffmpeg -v error -i card.jpg -f rawvideo -pix_fmt gray -").at(0)), 108, 2);
}

TEST_F(WritingCoded, TheTimecodeOfTheFirstFrameIsInTheFileAndComesBackOnEveryFrame) {
    VideoFormat format = kSmall;
    format.rate = {30000, 1001};
    std::vector<Frame> frames;
    for (int number = 0; number < 3; ++number) {
        frames.push_back(cameraFrame(number, format));
        frames.back().metadata().timestampNs = number * int64_t{1'001'000'000} / 30;
        attachText(frames.back(), "timecode", number == 0 ? "10:00:59;29" : "ignored");
    }
    for (const std::string name : {"a.mov", "a.mp4", "a.mkv"}) {
        EXPECT_EQ(send(frames, "write path=$/" + name).events, "");
        EXPECT_THAT(probe(name, "stream_tags"), HasSubstr("=10:00:59;29")) << name;
        EXPECT_EQ(look(name).at(1).attachments.at("timecode"), "10:01:00;02") << name;
    }
}

TEST_F(WritingCoded, AProcessorThatIsDestroyedLeavesACompleteFile) {
    {
        Processor write(
            stage::Write{.path = folder / "a.mp4", .codec = PixelFormat::Hevc, .bitrate = 100'000});
        for (int number = 0; number < 5; ++number)
            write.process(cameraFrame(number));
    }
    EXPECT_EQ(probe("a.mp4", "stream=codec_name,codec_tag_string"),
              "codec_name=hevc\ncodec_tag_string=hvc1\n");
    EXPECT_EQ(times("a.mp4").size(), 5U);
}

}  // namespace
}  // namespace framelane::test
