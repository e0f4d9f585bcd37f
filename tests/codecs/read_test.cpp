// SPDX-License-Identifier: MIT
// `read` on the files that FFmpeg makes.
#include <set>

#include "tests/codecs/fixture.h"

namespace framelane::test {
namespace {

using ReadingCoded = Codecs;

const std::string kTestSource = kFfmpeg + "-f lavfi -i testsrc=s=100x70:r=25:d=0.6 ";

TEST_F(ReadingCoded, EveryCodecGivesFfmpegsPicturesWithNoCopy) {
    sh(kTestSource +
       "-pix_fmt yuv420p -bf 3 a.mp4 -pix_fmt yuv420p a.h264 -pix_fmt yuv422p10le deep.ts -c:v mpeg4 -bf 2 "
       "a.avi "
       "-pix_fmt yuv420p -deadline realtime a.webm -c:v prores a.mov -c:v png png.mkv -c:v mpeg2video a.mpg "
       "-c:v mjpeg mjpeg.avi -pix_fmt yuv420p -x264-params crop-rect=4,2,6,8 cropped.mkv");
    for (const std::string name : {"a.mp4", "a.h264", "deep.ts", "a.avi", "a.webm", "a.mov", "png.mkv",
                                   "a.mpg", "mjpeg.avi", "cropped.mkv"}) {
        run(fmt::format("read path={} ! write path=a.raw", name));
        EXPECT_TRUE(
            contents("a.raw") ==
            sh(fmt::format("{}-flags unaligned -i {} -vsync passthrough -f rawvideo -", kFfmpeg, name)))
            << name;
        const std::vector<Seen> seen = look("a.raw");
        ASSERT_EQ(seen.size(), 15U) << name;
        for (size_t number = 0; number < seen.size(); ++number)
            EXPECT_EQ(seen[number].metadata.timestampNs, int64_t(number) * kPeriodNs) << name;
    }
}

TEST_F(ReadingCoded, AFormatThatWeLackIsConvertedAndADecoderWithItsOwnMemoryDeclaresItsCopy) {
    sh(kTestSource + "-pix_fmt pal8 -c:v png palette.mkv -c:v rawvideo -pix_fmt bgr24 raw.avi");
    run("read path=palette.mkv ! convert format=rgb ! write path=a.raw");
    EXPECT_TRUE(contents("a.raw") == pictures("palette.mkv", "-pix_fmt rgb24"));
    EXPECT_TRUE(ends("framelane run --copies forbid read path=raw.avi ! discard", 3, {"rawvideo"}));
    EXPECT_TRUE(ends("framelane run read path=raw.avi ! write path=a.raw", 0, {"copied"}));
    EXPECT_TRUE(contents("a.raw") == pictures("raw.avi"));
}

TEST_F(ReadingCoded, TheDecoderRefersToTheVeryMemoryThatItHandsOn) {
    // Every frame after the first says only that nothing has changed.
    sh(kFfmpeg + "-f lavfi -i color=gray:s=64x48:d=2 -pix_fmt yuv420p -bf 0 still.mp4");
    Input input;
    Output output;
    Pipeline pipeline(input.stage());
    pipeline.then("decode").then(output.stage()).start({.threads = 1});
    const std::vector<Frame> coded = framesOf("read decode=false frames=2 path=" + folder / "still.mp4");
    input.push(coded.at(0));
    const Frame first = output.pull();
    EXPECT_GE(first.buffers()[0]->file(), 0);
    first.buffers()[0]->mapping()[first.layout().planes[0].offset] = 33;
    input.push(coded.at(1));
    const Frame second = output.pull();
    EXPECT_NE(second.buffers()[0], first.buffers()[0]);
    EXPECT_EQ(second.read().plane(0).data[0], 33);
}

TEST_F(ReadingCoded, AStageThatWorksInPlaceDoesNotSpoilTheDecodersReferences) {
    sh(kTestSource + "-pix_fmt yuv420p a.mp4");
    std::string firstBytes;
    Pipeline::parse("read path=" + folder / "a.mp4")
        .then(edit([&](Frame& frame) {
            const WriteView view = frame.write();
            firstBytes += char(view.plane(0).data[0]);
            std::ranges::fill(view.plane(0).row(0), 255);
        }))
        .run({.onEvent = [](const Event&) {}});
    EXPECT_EQ(firstBytes, pictures("a.mp4", "-vf extractplanes=y,crop=1:1:0:0"));
}

TEST_F(ReadingCoded, LoopsRiseInNumberAndTimeAndUseABoundedPool) {
    sh(kTestSource + "-pix_fmt yuv420p -bf 3 a.mkv");
    run("read path=a.mkv decode=false ! write path=a.h264");
    for (const auto& [name, stages] :
         {std::pair{"a.mkv", ""}, {"a.mkv", "decode=false ! decode"}, {"a.h264", "! decode"}}) {
        uint64_t count = 0;
        std::set<const Buffer*> buffers;
        Pipeline::parse(fmt::format("read path={} loop=true frames=150 {}", folder / name, stages))
            .then([&](const Frame& frame) {
                EXPECT_EQ(frame.metadata().sequence, count);
                EXPECT_EQ(frame.metadata().timestampNs, int64_t(count++) * kPeriodNs);
                buffers.insert(frame.buffers()[0].get());
            })
            .run({.threads = 2});
        EXPECT_EQ(count, 150U);
        EXPECT_LT(buffers.size(), 20U);
    }
}

TEST_F(ReadingCoded, TheUsersTagsReplaceTheFilesAndExplainShowsThem) {
    sh(kTestSource + "-pix_fmt yuv420p -vf setsar=4/3 a.mp4");
    const std::vector<Seen> seen = look("a.mp4", "fps=50 matrix=bt2020 transfer=pq");
    EXPECT_EQ(seen.at(1).metadata.timestampNs, 20'000'000);
    EXPECT_EQ(seen.at(1).format.pixelAspect, (Fraction{4, 3}));
    EXPECT_EQ(seen.at(1).format.colour.transfer, Transfer::Pq);
    EXPECT_THAT(sh("framelane explain read path=a.mp4 matrix=bt2020 ! write path=b.mkv"),
                HasSubstr("i420 100x70 25 fps bt2020"));
    EXPECT_FALSE(exists("b.mkv"));
}

TEST_F(ReadingCoded, BadFilesAreRefusedByName) {
    sh(kTestSource +
       "-pix_fmt yuv420p -g 1 a.mp4 -pix_fmt yuv420p -g 1 -movflags faststart early.mp4 -g 1 a.mkv "
       "-c:v png png.mkv a.ts");
    sh(kFfmpeg + "-f lavfi -i sine=d=0.1 sound.wav");
    for (const std::string name : {"a.mp4", "early.mp4", "a.mkv"})
        put("cut-" + name, contents(name).substr(0, sizeOf(name) * 2 / 3));
    put("noise", randomBytes(100'000));
    put("list", "ffconcat version 1.0\nfile a.ts\n");
    const auto read = [](const std::string& properties) {
        return "framelane run read " + properties + " ! checksum";
    };
    EXPECT_TRUE(ends(read("path=cut-a.mp4"), 2, {"'cut-a.mp4'", "moov"}));
    EXPECT_TRUE(ends(read("path=cut-early.mp4"), 2, {"'cut-early.mp4'", "truncated"}));
    EXPECT_TRUE(ends(read("path=cut-a.mkv"), 2, {"'cut-a.mkv'", "truncated"}));
    EXPECT_GE(countLines(attempt(read("path=cut-a.mkv")).out), 7);
    EXPECT_TRUE(ends(read("path=sound.wav"), 2, {"no video"}));
    EXPECT_TRUE(ends(read("path=noise"), 2, {"neither Y4M", "FFmpeg", "format="}));
    EXPECT_TRUE(ends(read("path=list"), 2, {"other files"}));
    EXPECT_TRUE(ends(read("path=png.mkv decode=false"), 2, {"png", "decode=false"}));
    EXPECT_TRUE(ends(read("path=a.mp4 map=true"), 2, {"leave out map"}));
    EXPECT_TRUE(ends("framelane run read path=a.mp4 ! write path=a.png", 2, {"convert"}));
    EXPECT_TRUE(ends("framelane run read path=a.mp4 ! write path=a.mp4", 2, {"overwrite"}));
}

}  // namespace
}  // namespace framelane::test
