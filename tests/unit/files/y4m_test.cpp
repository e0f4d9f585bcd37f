// SPDX-License-Identifier: MIT
// Y4M, to and from the programs that write and read it.
#include "files/y4m.h"

#include <fmt/core.h>

#include <csignal>
#include <random>

#include "base/text.h"
#include "fixture.h"

namespace framelane::test {
namespace {

class Y4m : public Files {
protected:
    /// By path, by its pages and through a pipe.
    void expectFrames(const std::string& name, const std::string& expected) const {
        ASSERT_FALSE(expected.empty());
        EXPECT_TRUE(run("read path=" + name + " ! write path=-") == expected);
        EXPECT_TRUE(run("read path=" + name + " map=true ! write path=-") == expected);
        EXPECT_TRUE(sh("cat " + name + " | framelane run --copies forbid read path=- ! write path=-") ==
                    expected);
    }
    std::string decodedByFFmpeg(const std::string& name) const {
        return sh("ffmpeg -v error -i " + name + " -f rawvideo -");
    }
};

const std::string kTinyHeader = "YUV4MPEG2 W4 H2 F25:1 Ip A1:1 C420mpeg2\n";
constexpr size_t kTinyFrame = 12;

TEST_F(Y4m, FFmpegsReadsAndGoesBackUnchanged) {
    for (const std::string pixels :
         {"yuv420p", "yuvj420p", "yuv411p", "yuv422p", "yuv444p", "gray", "gray10le", "gray16le",
          "yuv420p10le", "yuv422p10le", "yuv444p10le", "yuv420p12le", "yuv444p16le"}) {
        SCOPED_TRACE(pixels);
        // At odd widths FFmpeg 5.1 drops half a sample from each deep chroma row, and cannot read that
        // itself.
        const std::string size = pixels.ends_with("le") ? "322x241" : "321x241";
        const std::string expected =
            sh(fmt::format("ffmpeg -v error -y -f lavfi -i testsrc=s={0}:d=0.12 -pix_fmt {1} "
                           "-strict -1 a.y4m -pix_fmt {1} -f rawvideo -",
                           size, pixels));
        expectFrames("a.y4m", expected);
        run("read path=a.y4m ! write path=b.y4m");
        EXPECT_TRUE(decodedByFFmpeg("b.y4m") == expected);
    }
}

TEST_F(Y4m, GStreamersReadsWithOrWithoutItsRowPadding) {
    struct Case {
        std::string format;
        std::string ffmpeg;
        int width;
        int height;
        int frames;
    };
    for (const Case& c : {Case{"I420", "yuv420p", 64, 48, 2},
                          {"I420", "yuv420p", 321, 241, 3},
                          {"I420", "yuv420p", 36, 18, 1},
                          {"Y42B", "yuv422p", 34, 17, 2},
                          {"Y444", "yuv444p", 33, 17, 2},
                          {"Y41B", "yuv411p", 36, 18, 2}}) {
        SCOPED_TRACE(fmt::format("{} {}x{}", c.format, c.width, c.height));
        const std::string expected =
            sh(fmt::format("ffmpeg -v error -f lavfi -i testsrc=s={}x{} -frames {} -pix_fmt {} "
                           "-f rawvideo - | tee a.raw",
                           c.width, c.height, c.frames, c.ffmpeg));
        const Layout tight = Layout::packed({parsePixelFormat(c.format), c.width, c.height});
        const auto& [y, u, v, unused] = tight.planes;
        // The trip through AYUV changes no sample, and leaves the frames in buffers of GStreamer's own.
        sh(fmt::format(
            "gst-launch-1.0 -q filesrc location=a.raw ! rawvideoparse format={0} width={1} height={2} "
            "'plane-strides=<{3},{4},{4}>' 'plane-offsets=<0,{5},{6}>' frame-size={7} ! "
            "videoconvert chroma-mode=none ! video/x-raw,format=AYUV ! "
            "videoconvert chroma-mode=none ! video/x-raw,format={8} ! y4menc ! filesink location=a.y4m",
            lowerCase(c.format), c.width, c.height, y.stride, u.stride, u.offset, v.offset, tight.extent(),
            c.format));
        expectFrames("a.y4m", expected);
    }
    put("tight.y4m", "YUV4MPEG2 C444 W3 H1 Ip F30:1 A1:1\n" + counted(2, 9, "FRAME\n"));
    expectFrames("tight.y4m", counted(2, 9));
}

TEST_F(Y4m, MjpegtoolsReadsAndReadsOurs) {
    for (const std::string chroma : {"420jpeg", "420mpeg2", "444"}) {
        sh("y4mcolorbars -v 0 -n 2 -I b -S " + chroma + " >a.y4m");
        expectFrames("a.y4m", decodedByFFmpeg("a.y4m"));
    }
    const VideoFormat format = look("a.y4m").at(0).format;
    EXPECT_EQ(format.rate, (Fraction{30000, 1001}));
    EXPECT_EQ(format.pixelAspect, (Fraction{10, 11}));
    EXPECT_EQ(format.field, Field::BottomFirst);

    run("pattern width=64 height=48 matrix=bt709 range=full kind=noise frames=2 ! write path=ours.y4m");
    sh("yuvfps -v 0 -r 30:1 <ours.y4m >theirs.y4m");
    expectFrames("theirs.y4m", decodedByFFmpeg("ours.y4m"));
}

TEST_F(Y4m, VpxdecsReadsAndVpxencReadsOurs) {
    for (const auto& [pixels, profile] :
         {std::pair{"i420", "--profile=0"}, {"yuv444p", "--profile=1"}, {"yuv420p10", "--profile=2 -b 10"}}) {
        SCOPED_TRACE(pixels);
        const std::string source =
            fmt::format("pattern kind=moving format={} width=65 height=49 matrix=bt709 frames=3", pixels);
        run(source + " ! write path=ours.y4m");
        sh(
            fmt::format("vpxenc -q --codec=vp9 --lossless=1 --rt --cpu-used=8 {} -o a.webm ours.y4m && "
                        "vpxdec -o - a.webm >a.y4m",
                        profile));
        expectFrames("a.y4m", run(source + " ! write path=-"));
    }
}

TEST_F(Y4m, GStreamerReadsOursWithTheLongestTags) {
    const std::string source =
        "pattern width=1920 height=1080 fps=30000/1001 matrix=bt2020 range=limited frames=1";
    run(source + " ! write path=a.y4m");
    EXPECT_TRUE(sh("gst-launch-1.0 -q filesrc location=a.y4m ! y4mdec ! fdsink") ==
                run(source + " ! write path=-"));
}

TEST_F(Y4m, TagsComeFromFFmpegAndGoBackToIt) {
    const std::string probe =
        "ffprobe -v error -of csv=p=0 -show_entries "
        "stream=sample_aspect_ratio,color_range,chroma_location,field_order,r_frame_rate ";
    for (const auto& [name, siting] :
         {std::pair{"left", Siting::Left}, {"center", Siting::Center}, {"topleft", Siting::TopLeft}}) {
        sh(
            fmt::format("ffmpeg -v error -y -f lavfi -i testsrc=s=32x16:r=30000/1001 -frames 1 -vf "
                        "format=yuv420p,zscale=chromal={}:range=full,setfield=tff,setsar=16/15 a.y4m",
                        name));
        EXPECT_EQ(look("a.y4m").at(0).format, (VideoFormat{PixelFormat::I420,
                                                           32,
                                                           16,
                                                           {.range = Range::Full, .siting = siting},
                                                           Field::TopFirst,
                                                           {30000, 1001},
                                                           {16, 15}}));
        run("read path=a.y4m ! write path=b.y4m");
        EXPECT_EQ(sh(probe + "b.y4m"), fmt::format("16:15,pc,{},tt,30000/1001\n", name));
    }
}

TEST_F(Y4m, TagsThatY4mLacksSurviveInOurOwn) {
    const VideoFormat format{PixelFormat::I420P10,
                             3840,
                             2160,
                             {Matrix::Bt2020, Range::Full, Transfer::Pq, Primaries::Bt2020, Siting::TopLeft}};
    const std::string line = files::y4mHeaderLine(format);
    EXPECT_EQ(line, "YUV4MPEG2 W3840 H2160 F0:0 Ip A1:1 C420p10 XCOLORRANGE=FULL XFL=9,16,9,2\n");
    EXPECT_EQ(files::parseY4mHeader(line).format, format);
}

TEST_F(Y4m, TheUsersTagsReplaceTheFiles) {
    put("a.y4m", kTinyHeader + counted(2, kTinyFrame, "FRAME\n"));
    const Seen seen = look("a.y4m", "matrix=bt2020 range=full field=bottom-first fps=50").at(1);
    EXPECT_EQ(seen.format.colour.matrix, Matrix::Bt2020);
    EXPECT_EQ(seen.format.colour.range, Range::Full);
    EXPECT_EQ(seen.format.field, Field::BottomFirst);
    EXPECT_EQ(seen.metadata.timestampNs, 20'000'000);
    EXPECT_TRUE(ends("framelane run read path=a.y4m width=8 ! discard", 2, {"i420 4x2", "convert"}));
    EXPECT_TRUE(ends("framelane run read path=a.y4m stride=8 ! discard", 2, {"its own layout"}));
}

TEST_F(Y4m, ReadsWithTagsLeftOutUnknownOrLooselySpaced) {
    const std::string frames = counted(2, kTinyFrame, "FRAME\n");
    for (const std::string& file :
         {"YUV4MPEG2 W4 H2\n" + frames, "YUV4MPEG2 W4 H2 F0:0 A0:0 I? XYSCSS=420MPEG2\n" + frames,
          "YUV4MPEG2  H2  W4 Xanything Zunknown \n" + frames + "\n  ",
          "YUV4MPEG2 W4 H2 C420jpeg\r\n" + counted(2, kTinyFrame, "FRAME\r\n") + "\r\n",
          kTinyHeader + counted(2, kTinyFrame, "FRAME Xtime=1\n")}) {
        SCOPED_TRACE(file);
        put("any.name", file);
        expectFrames("any.name", counted(2, kTinyFrame));
    }
}

TEST_F(Y4m, AMixedStreamGivesEachFrameItsOwnFieldOrder) {
    put("a.y4m", "YUV4MPEG2 W1 H2 Im Cmono\nFRAME Itii\nabFRAME I1pp\nabFRAME Ibii\nab");
    const std::vector<Seen> seen = look("a.y4m");
    EXPECT_EQ(seen.at(0).format.field, Field::TopFirst);
    EXPECT_EQ(seen.at(1).format.field, Field::Progressive);
    EXPECT_EQ(seen.at(2).format.field, Field::BottomFirst);
}

TEST_F(Y4m, ProgressiveFramesWithPulldownAreProgressive) {
    const auto field = [&](const std::string& tag) {
        put("a.y4m", "YUV4MPEG2 W2 H2 Im\nFRAME " + tag + "\nyyyyuv");
        return look("a.y4m").at(0).format.field;
    };
    for (const char* tag : {"ITpp", "Itpp", "IBpp", "I3pp"})
        EXPECT_EQ(field(tag), Field::Progressive) << tag;
    EXPECT_EQ(field("ITii"), Field::TopFirst);
    // Its chroma rows belong to the two fields in turn.
    EXPECT_EQ(field("Ibpi"), Field::BottomFirst);
}

TEST_F(Y4m, AByteOrderMarkIsNotY4m) {
    put("a.y4m", "\xEF\xBB\xBF" + kTinyHeader + counted(1, kTinyFrame, "FRAME\n"));
    EXPECT_TRUE(ends("framelane run read path=a.y4m ! discard", 2, {"neither Y4M"}));
}

TEST_F(Y4m, AChangeOfTagsEndsTheRunAsAChangeOfFormatDoes) {
    const std::string first = kTinyHeader + counted(2, kTinyFrame, "FRAME\n");
    const auto joinedWith = [&](const std::string& tags) {
        put("a.y4m",
            first + "YUV4MPEG2 W4 H2 F25:1 C420mpeg2 " + tags + "\n" + counted(1, kTinyFrame, "FRAME\n"));
        return "framelane run read path=a.y4m ! write path=b.y4m";
    };
    for (const auto& [tags, name] : {std::pair("XCOLORRANGE=FULL", "range"),
                                     {"It", "field order"},
                                     {"XFL=2,2,1", "colour coding"},
                                     {"F50:1", "rate"},
                                     {"A4:3", "pixel aspect"}}) {
        EXPECT_TRUE(ends(joinedWith(tags), 1, {fmt::format("the {} changed", name), "raw file"})) << tags;
        EXPECT_EQ(contents("b.y4m"), first);
    }
    EXPECT_TRUE(ends(joinedWith("XCOLORRANGE=LIMITED XFL=2,2,6"), 0));
    EXPECT_EQ(look("b.y4m").size(), 3U);
}

TEST_F(Y4m, FullRangeHdKeepsItsMatrixThoughUntaggedItWouldBeBt601) {
    for (const auto& [property, matrix] :
         {std::pair("", Matrix::Bt709), {"matrix=bt709", Matrix::Bt709}, {"matrix=bt601", Matrix::Bt601}}) {
        run(fmt::format("pattern width=2 height=720 range=full {} frames=1 ! write path=a.y4m", property));
        EXPECT_EQ(look("a.y4m").at(0).format.colour.matrix, matrix) << property;
    }
}

TEST_F(Y4m, ZerosThatAPowerCutLeftAreNotTakenForAFrame) {
    put("a.y4m", kTinyHeader + counted(2, kTinyFrame, "FRAME\n") + std::string(kTinyFrame + 6, '\0'));
    EXPECT_TRUE(
        ends("framelane run read path=a.y4m ! write path=b.raw", 0, {"interrupted", "2 whole frames"}));
    EXPECT_EQ(contents("b.raw"), counted(2, kTinyFrame));
}

TEST_F(Y4m, AnAlphaPlaneIsLeftOutWithAWarning) {
    put("a.y4m", "YUV4MPEG2 W2 H1 C444alpha\nFRAME\nyyuuvvaaFRAME\nYYUUVVAA");
    expectFrames("a.y4m", "yyuuvvYYUUVV");
    EXPECT_TRUE(ends("framelane run read path=a.y4m ! discard", 0, {"alpha"}));
}

TEST_F(Y4m, JoinedFilesAreAChangeOfFormatWhichY4mOutputRefusesAfterKeepingWhatItHas) {
    const std::string first = kTinyHeader + counted(2, kTinyFrame, "FRAME\n");
    put("a.y4m", first + "YUV4MPEG2 W8 H2 F50:1 Cmono\n" + counted(2, 16, "FRAME\n"));
    expectFrames("a.y4m", counted(2, kTinyFrame) + counted(2, 16));
    EXPECT_EQ(look("a.y4m").at(3).metadata,
              (Metadata{.sequence = 3, .timestampNs = 100'000'000, .durationNs = 20'000'000}));
    EXPECT_TRUE(ends("framelane run read path=a.y4m ! write path=b.y4m", 1,
                     {"gray8 8x2", "convert format=i420 width=4 height=2"}));
    EXPECT_EQ(contents("b.y4m"), first);
}

TEST_F(Y4m, LoopingGoesOnCounting) {
    put("a.y4m", kTinyHeader + counted(2, kTinyFrame, "FRAME\n"));
    EXPECT_EQ(run("read path=a.y4m loop=true frames=4 ! write path=-"),
              counted(2, kTinyFrame) + counted(2, kTinyFrame));
    EXPECT_EQ(look("a.y4m", "loop=true frames=5").at(4).metadata,
              (Metadata{.sequence = 4, .timestampNs = 160'000'000, .durationNs = 40'000'000}));
    EXPECT_TRUE(ends("cat a.y4m | framelane run read path=- loop=true ! discard", 2, {"regular file"}));
}

TEST_F(Y4m, AHeaderAloneIsAnEmptyStreamEvenWhenLooped) {
    put("a.y4m", kTinyHeader);
    run("read path=a.y4m loop=true ! write path=b.y4m");
    EXPECT_EQ(contents("b.y4m"), kTinyHeader);
}

TEST_F(Y4m, CutAtAnyByteItKeepsEveryWholeFrameAndSaysSo) {
    const std::string whole = kTinyHeader + counted(2, kTinyFrame, "FRAME\n");
    for (size_t length = 0; length < whole.size(); ++length) {
        const size_t body = length - std::min(length, kTinyHeader.size());
        const size_t frames = body / (kTinyFrame + 6);
        if (length >= kTinyHeader.size() && body % (kTinyFrame + 6) == 0)
            continue;
        put("a.y4m", whole.substr(0, length));
        const std::string kept = frames == 0 ? "old" : whole.substr(0, kTinyHeader.size() + kTinyFrame + 6);
        for (const std::string source :
             {"framelane run read path=a.y4m", "cat a.y4m | framelane run read path=-"}) {
            SCOPED_TRACE(fmt::format("{} bytes: {}", length, source));
            put("b.y4m", "old");
            EXPECT_TRUE(ends(source + " ! write path=b.y4m", 2, {body > 0 ? "truncated" : "read: "}));
            EXPECT_EQ(contents("b.y4m"), kept);
        }
    }
}

TEST_F(Y4m, GarbageBetweenFramesIsNotTakenForPixels) {
    put("a.y4m", kTinyHeader + counted(1, kTinyFrame + 1, "FRAME\n") + counted(1, kTinyFrame, "FRAME\n"));
    EXPECT_TRUE(ends("framelane run read path=a.y4m ! write path=b.raw", 2, {"no FRAME line after 1"}));
    EXPECT_EQ(contents("b.raw"), counted(1, kTinyFrame));
}

TEST_F(Y4m, AbsurdHeadersFailBeforeAnyBufferIsMade) {
    const std::pair<std::string, std::string_view> cases[] = {{"W0 H2", "W0"},
                                                              {"W-4 H2", "W-4"},
                                                              {"W4 H16385", "16384"},
                                                              {"W99999999999999999999 H2", "16384"},
                                                              {"W4294967300 H2", "16384"},
                                                              {"Wx H2", "Wx"},
                                                              {"W4", "no height"},
                                                              {"W4 H2 F30", "ratio"},
                                                              {"W4 H2 F-1:1", "ratio"},
                                                              {"W4 H2 Ix", "Ix"},
                                                              {"W4 H2 C\x1b[2J", "\\x1b[2J"},
                                                              {"W16384 H16384 C444p10", "1 GiB"},
                                                              {"W16384 H16384 C444", "truncated"},
                                                              {"W4 H2 X" + std::string(5000, 'x'), "4096"}};
    for (const auto& [tags, message] : cases) {
        put("a.y4m", "YUV4MPEG2 " + tags + "\nFRAME\n0123456789ab");
        // Any buffer at all would be beyond this limit on file size.
        EXPECT_TRUE(
            ends("prlimit --fsize=2048 framelane run read path=a.y4m ! discard", 2, {"a.y4m", message}))
            << tags;
    }
}

TEST_F(Y4m, DamagedAtRandomItReadsOrIsRefused) {
    const std::string whole =
        "YUV4MPEG2 C420 W6 H2 Im F25:1 A1:1 XFL=1,1,1,0\n" + counted(3, 18, "FRAME Itii\n");
    std::mt19937 random(1);
    int refused = 0;
    for (int round = 0; round < 300; ++round) {
        std::string damaged = whole;
        for (int flip = 0; flip < 2; ++flip)
            damaged[random() % damaged.size()] = " \n:,-09WHFICX"[random() % 14];
        put("a.y4m", damaged);
        try {
            look("a.y4m");
        } catch (const Error& error) {
            EXPECT_EQ(error.code(), ErrorCode::BadInput) << damaged;
            ++refused;
        }
    }
    EXPECT_THAT(refused, testing::AllOf(testing::Gt(0), testing::Lt(300)));
}

TEST_F(Y4m, AFormatThatItCannotHoldIsRefusedAtPlanningWithTheRemedy) {
    const auto explain = [](const std::string& format) {
        return "framelane explain pattern kind=counter format=" + format + " ! write path=a.y4m";
    };
    EXPECT_TRUE(ends(explain("nv12"), 2, {"nv12", "convert format=i420"}));
    EXPECT_TRUE(ends(explain("v210"), 2, {"v210", "convert format=yuv422p10"}));
    EXPECT_TRUE(ends(explain("bgra"), 2, {"bgra", "convert format=yuv444p"}));
    EXPECT_TRUE(ends(explain("rggb8"), 2, {"rggb8", "raw file"}));
    EXPECT_FALSE(exists("a.y4m"));
}

TEST_F(Y4m, ASignalEndsAWaitOnAPipeCleanlyAtAnyPoint) {
    const std::string whole = kTinyHeader + counted(2, kTinyFrame, "FRAME\n");
    sh("mkfifo in");
    for (const size_t cut : {0, 3, 10}) {
        put("a.y4m", whole.substr(0, kTinyHeader.size() + kTinyFrame + 6 + cut));
        const Child feeder("exec >in; cat a.y4m; exec sleep 1000", folder.path());
        Child child("exec framelane run read path=in ! checksum", folder.path());
        ASSERT_TRUE(eventually([&] { return countLines(child.out()) == 1; }));
        child.signal(SIGINT);
        const Outcome outcome = child.wait();
        EXPECT_EQ(outcome.status, 0) << outcome.err;
        EXPECT_EQ(countLines(outcome.out), 1);
    }
}

TEST_F(Y4m, ASignalEndsTheWaitForAFifosWriter) {
    sh("mkfifo in");
    put("b.y4m", "old");
    Child child("exec framelane run read path=in ! write path=b.y4m", folder.path());
    ASSERT_TRUE(eventually([&] {
        return attempt(fmt::format("ls -l /proc/{}/fd", child.pid())).out.find("/in\n") != std::string::npos;
    }));
    child.signal(SIGTERM);
    EXPECT_EQ(child.wait().status, 0);
    EXPECT_EQ(contents("b.y4m"), "old");
}

}  // namespace
}  // namespace framelane::test
