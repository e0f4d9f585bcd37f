// SPDX-License-Identifier: MIT
// What `write` does when its file or pipe fails, what it costs for each frame, and PNG.
#include <fcntl.h>
#include <fmt/core.h>
#include <framelane/pool.h>
#include <framelane/processor.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "config.h"
#include "fixture.h"

namespace framelane::test {
namespace {

using Writing = Files;

const std::string kCounter = "framelane run pattern kind=counter format=gray8 width=100 height=100 ";
constexpr size_t kCounterBytes = 100 * 100;

TEST_F(Writing, AFileThatCannotGrowKeepsEveryWholeFrameAndNoPart) {
    const std::string limited = "prlimit --fsize=35000 " + kCounter;
    EXPECT_TRUE(ends(limited + "! write path=a.y4m", 1, {"'a.y4m'", "EFBIG", "ulimit -f"}));
    EXPECT_TRUE(contents("a.y4m") ==
                "YUV4MPEG2 W100 H100 F30:1 Ip A1:1 Cmono\n" + counted(3, kCounterBytes, "FRAME\n"));

    EXPECT_TRUE(ends(limited + "! write path=a.raw", 1, {"'a.raw'", "EFBIG"}));
    EXPECT_TRUE(contents("a.raw") == counted(3, kCounterBytes));
    EXPECT_EQ(sizeOf("a.raw.index"), 56U + 3 * 124);

    put("b.raw", "before");
    EXPECT_TRUE(ends(limited + "! write path=- >>b.raw", 1, {"stdout", "EFBIG"}));
    EXPECT_TRUE(contents("b.raw") == "before" + counted(3, kCounterBytes));
}

TEST_F(Writing, AFullDeviceAndAClosedPipeAreFailuresWithTheirCause) {
    for (const std::string sink : {"write", "checksum"}) {
        EXPECT_TRUE(ends(fmt::format("{}! {} path=/dev/full", kCounter, sink), 1,
                         {"/dev/full", "No space left", "free some space"}));
        EXPECT_TRUE(ends(fmt::format("{}! {} path=- | head -c 10", kCounter, sink), 1,
                         {"stdout", "Broken pipe", "frames=N"}));
    }
}

TEST_F(Writing, APathThatCannotBeWrittenIsRefusedAtPlanning) {
    EXPECT_TRUE(
        ends("framelane explain pattern ! write path=no/a.y4m", 2, {"ENOENT", "create the folder 'no'"}));
    EXPECT_TRUE(ends("framelane explain pattern ! write path=.", 2, {"EISDIR"}));
    EXPECT_TRUE(ends("framelane explain pattern ! checksum path=no/sums", 2, {"ENOENT"}));
    EXPECT_TRUE(ends("framelane explain pattern ! write", 2, {"path"}));
}

TEST_F(Writing, ARunThatDoesNotStartChangesNoFile) {
    const std::vector<std::string> names = {"a.raw", "a.raw.index", "a.y4m", "sums"};
    for (const std::string& name : names)
        put(name, "FLINDEX\n");
    const std::string sinks =
        " ! tee name=t ! write path=a.raw t. ! write path=a.y4m t. ! checksum path=sums t. ! write "
        "path=new.raw";
    sh("framelane explain pattern" + sinks);
    EXPECT_TRUE(ends("framelane run read path=none" + sinks, 2));
    EXPECT_TRUE(ends("framelane run pattern format=nv12" + sinks, 2));
    EXPECT_TRUE(ends("printf 'YUV4MPEG2 W4 H2\\nFRAME\\nab' | framelane run read path=-" + sinks, 2));
    for (const std::string& name : names)
        EXPECT_EQ(contents(name), "FLINDEX\n") << name;
    EXPECT_EQ(countLines(sh("ls -A")), 4);
}

TEST_F(Writing, AnEmptyStreamMakesEmptyFilesThatReadBack) {
    run("read path=- format=gray8 width=4 height=4 ! tee name=t ! write path=a.raw t. ! checksum path=sums");
    EXPECT_TRUE(exists("a.raw") && exists("sums"));
    EXPECT_EQ(contents("a.raw") + contents("sums"), "");
    EXPECT_EQ(run("read path=a.raw ! checksum"), "");
}

TEST_F(Writing, TheContainerFollowsTheEndingInAnyCaseUnlessItIsGiven) {
    sh(kCounter +
       "frames=1 ! tee name=t ! write path=A.Y4M t. ! write path=b.y4m container=raw t. ! write path=c "
       "container=y4m");
    EXPECT_TRUE(contents("A.Y4M").starts_with("YUV4MPEG2 "));
    EXPECT_EQ(sizeOf("b.y4m"), kCounterBytes);
    EXPECT_TRUE(contents("c") == contents("A.Y4M"));
}

TEST_F(Writing, ANumberInTheNameIsRefusedExceptForPictures) {
    for (const char* sink : {"write path=seg%03d.y4m", "write path=%d.raw", "write path=%d.png container=raw",
                             "checksum path=sums%d"})
        EXPECT_TRUE(ends(kCounter + "frames=1 ! " + sink, 2, {"%d", "only pictures"})) << sink;
    EXPECT_TRUE(ends(kCounter + "frames=1 ! write path=a.y4m start=1", 2, {"start", "%04d.png"}));
    EXPECT_EQ(sh("ls -A"), "");
}

TEST_F(Writing, ANameThatPromisesAContainerWhichCannotBeWrittenIsRefused) {
    for (const std::string name : {"a.avi", "a.mxf", "a.TIFF"}) {
        put(name, "old");
        EXPECT_TRUE(ends(fmt::format("{}frames=1 ! write path={}", kCounter, name), 2,
                         {name, "FFmpeg", "container=raw"}));
        EXPECT_EQ(contents(name), "old");
    }
    for (const std::string name : {"a.mp4 container=raw", "a.yuv", "a.mp4.bin"}) {
        sh(fmt::format("{}frames=1 ! write path={}", kCounter, name));
        EXPECT_EQ(sizeOf(name.substr(0, name.find(' '))), kCounterBytes);
    }

    int warnings = 0;
    Processor write(StageSpec("write", {{"path", folder / "b.jpg"}}),
                    {.onEvent = [&](const Event&) { ++warnings; }});
    Layout layout{.planeCount = 1};
    layout.planes[0].length = 100;
    write.process(Frame::wrap({PixelFormat::Mjpeg, 16, 16}, layout, Buffer::allocate(100)));
    EXPECT_EQ(sizeOf("b.jpg"), 100U);
    EXPECT_EQ(warnings, 0);
}

TEST_F(Writing, AFileThatTheShellAppendsToIsNotEmptiedUnderAnyNameOfItsFd) {
    for (const std::string sink : {"write path=/dev/stdout >>log", "checksum path=/dev/stderr 2>>log",
                                   "write path=/dev/fd/5 5>>log", "checksum path=/proc/self/fd/1 >>log"}) {
        put("log", "before");
        sh(fmt::format("{}frames=1 ! {}", kCounter, sink));
        EXPECT_TRUE(contents("log").starts_with("before")) << sink;
        EXPECT_GT(sizeOf("log"), 6U) << sink;
    }
}

TEST_F(Writing, AClosedStdinOrStdoutIsRefusedAndNotWaitedFor) {
    EXPECT_TRUE(ends("timeout 60 framelane run read path=- ! discard <&-", 2, {"stdin is closed"}));
    EXPECT_TRUE(ends(kCounter + "frames=1 ! checksum >&-", 2, {"stdout is closed"}));
}

TEST_F(Writing, ATildeThatNoShellExpandedIsPointedOut) {
    EXPECT_TRUE(ends("framelane explain 'pattern ! write path=~/a.y4m'", 2, {"did not expand the ~"}));
    EXPECT_TRUE(ends("framelane explain 'read path=~/a.y4m'", 2, {"did not expand the ~"}));
}

TEST_F(Writing, AFinishedProcessorKeepsItsFile) {
    Pool pool({PixelFormat::Gray8, 16, 16}, PoolOptions{.frames = 1});
    for (const auto& [stage, name] :
         {std::pair("write", "a.raw"), {"write", "a.y4m"}, {"checksum", "sums"}}) {
        Processor sink(StageSpec(stage, {{"path", folder / name}}));
        sink.process(pool.acquire());
        sink.process(pool.acquire());
        sink.finish();
        const std::string written = contents(name);
        EXPECT_NE(written, "");
        sink.finish();
        EXPECT_TRUE(fails([&] { sink.process(pool.acquire()); }, ErrorCode::BadInput, {"has finished"}));
        EXPECT_TRUE(contents(name) == written) << name;
    }
}

TEST_F(Writing, AProcessorThatIsNeverFinishedLeavesACompleteRecording) {
    Processor(StageSpec("write", {{"path", folder / "a.raw"}}))
        .process(frameOfBytes({PixelFormat::Gray8, 2, 1}, "ab"));
    const Outcome outcome = attempt("framelane run read path=a.raw ! write path=-");
    EXPECT_EQ(outcome.out, "ab");
    EXPECT_THAT(outcome.err, testing::Not(HasSubstr("interrupted")));
}

TEST_F(Writing, CancellingEndsTheWaitForAFifosReaderAndForRoomInIt) {
    sh("mkfifo out");
    for (const bool reader : {false, true}) {
        const Fd idle(reader ? open((folder / "out").c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1);
        Pipeline pipeline = Pipeline::parse("pattern width=1920 height=1080");
        pipeline.then(StageSpec("write", {{"path", folder / "out"}})).start();
        int queued = 0;
        ASSERT_TRUE(eventually([&] {
            return reader ? ioctl(idle.get(), FIONREAD, &queued) == 0 && queued > 0
                          : pipeline.report().frames > 1;
        }));
        pipeline.cancel();
        EXPECT_EQ(pipeline.wait().error, "");
    }
}

TEST_F(Writing, OneStopGivesUpAFifoThatHasNoReaderAndCountsItsFrames) {
    sh("mkfifo out");
    for (const char* sink : {"write", "write container=y4m", "write container=png", "checksum"}) {
        Pipeline pipeline = Pipeline::parse("pattern format=gray8 width=8 height=8 ! " + std::string(sink) +
                                            " path=" + folder / "out");
        pipeline.start();
        ASSERT_TRUE(eventually([&] { return pipeline.report().frames > 1; }));
        pipeline.stop();
        const Report report = pipeline.wait();
        EXPECT_EQ(report.dropped, report.frames) << sink;
        EXPECT_EQ(report.ioBytes, 0) << sink;
    }
}

TEST_F(Writing, CancellingEndsAWaitForRoomInStdoutWhoseFlagsAreLeftAlone) {
    const Fd ours = Fd::duplicate(STDOUT_FILENO);
    for (const bool socket : {false, true}) {
        std::array<int, 2> fds{};
        ASSERT_EQ(socket ? socketpair(AF_UNIX, SOCK_STREAM, 0, fds.data()) : pipe(fds.data()), 0);
        const Fd reader(fds[0]);
        const Fd writer(fds[1]);
        fflush(stdout);
        dup2(writer.get(), STDOUT_FILENO);
        Pipeline pipeline = Pipeline::parse("pattern ! write path=-");
        pipeline.start();
        int queued = 0;
        const bool began =
            eventually([&] { return ioctl(reader.get(), FIONREAD, &queued) == 0 && queued > 0; });
        dup2(ours.get(), STDOUT_FILENO);
        EXPECT_TRUE(began);
        EXPECT_EQ(fcntl(writer.get(), F_GETFL) & O_NONBLOCK, 0);
        pipeline.cancel();
        EXPECT_EQ(pipeline.wait().stages.at(1).path, "stream");
    }
}

TEST_F(Writing, SystemCallsThatMapOrOpenDoNotGrowWithTheFrames) {
    run("pattern width=64 height=64 frames=3 ! tee name=t ! write path=in.y4m t. ! write path=in.raw");
    for (const std::string source : {"pattern kind=moving width=64 height=64", "read path=in.y4m loop=true",
                                     "read path=in.y4m loop=true map=true", "read path=in.raw loop=true"}) {
        const auto calls = [&](int frames) {
            sh(
                fmt::format("MALLOC_ARENA_MAX=1 {} -o trace -e trace=mmap,openat,memfd_create "
                            "framelane run {} frames={} "
                            "! tee name=t ! write path=a.y4m t. ! write path=a.raw t. ! checksum",
                            kStrace, source, frames));
            return std::stoi(sh("grep -cE '(mmap|openat|memfd_create)\\(' trace"));
        };
        EXPECT_LT(calls(110), calls(10) + 10) << source;
    }
}

#ifdef FRAMELANE_HAVE_PNG

using Png = Files;

TEST_F(Png, FFmpegDecodesTheFrameFromEveryFormatThatItHolds) {
    for (const std::string format : {"rgb24", "bgr24", "rgba", "bgra", "bgr0", "rgb0", "0rgb", "argb", "abgr",
                                     "gray", "gray16le", "rgb48le", "bgr48le", "rgba64le"}) {
        const std::string source = "pattern kind=noise width=33 height=17 frames=1 format=" + format;
        run(source + " ! write path=a.png");
        EXPECT_TRUE(sh("ffmpeg -v error -i a.png -f rawvideo -pix_fmt " + format + " -") ==
                    run(source + " ! write path=-"))
            << format;
    }
}

TEST_F(Png, LimitedRangeIsExpandedAndAlphaIsNot) {
    const auto decoded = [&](const std::string& format, int width, const std::string& bytes) {
        put("a.raw", bytes);
        run(fmt::format("read path=a.raw format={} width={} height=1 range=limited ! write path=a.png",
                        format, width));
        return sh("ffmpeg -v error -i a.png -f rawvideo -pix_fmt " + format + " -");
    };
    // 16 is black, 235 is white, and 89 is a third of the way.
    EXPECT_EQ(decoded("rgb24", 2, "\x10\x59\xEB\x01\x10\xFE"), std::string("\0\x55\xFF\0\0\xFF", 6));
    EXPECT_EQ(decoded("bgra", 1, "\x10\x59\xEB\x10"), std::string("\0\x55\xFF\x10", 4));
    EXPECT_EQ(decoded("argb", 1, "\x10\x10\x59\xEB"), std::string("\x10\0\x55\xFF", 4));
    EXPECT_EQ(decoded("rgba64le", 1, std::string("\0\x10\0\x59\0\xEB\0\x10", 8)),
              std::string("\0\0\x55\x55\xFF\xFF\0\x10", 8));
    EXPECT_EQ(decoded("gray16le", 3, std::string("\0\x10\0\x59\0\xEB", 6)),
              std::string("\0\0\x55\x55\xFF\xFF", 6));
}

TEST_F(Png, HdrAndWideGamutsAreTagged) {
    const auto chunk = [&](const std::string& tags) {
        put("a.y4m", "YUV4MPEG2 W1 H1 C444 XFL=" + tags + "\nFRAME\nabc");
        run("read path=a.y4m ! convert format=rgb48 ! write path=a.png");
        EXPECT_EQ(sh("ffmpeg -v error -err_detect crccheck+explode -i a.png -f rawvideo -").size(), 6U);
        const std::string png = contents("a.png");
        return png.find("cICP") < png.find("IDAT") ? png.substr(png.find("cICP") + 4, 4) : "";
    };
    // ITU-T H.273's primaries, transfer, matrix and full-range flag.
    EXPECT_EQ(chunk("9,16,9"), std::string("\x09\x10\0\x01", 4));
    EXPECT_EQ(chunk("2,18,9"), std::string("\x09\x12\0\x01", 4));
    EXPECT_EQ(chunk("9,1,9"), std::string("\x09\x01\0\x01", 4));
    EXPECT_EQ(chunk("1,1,1"), "");
}

TEST_F(Png, KeepsThePixelAspect) {
    put("a.y4m", "YUV4MPEG2 W2 H1 A16:11 Cmono\nFRAME\nab");
    run("read path=a.y4m ! write path=a.png");
    // Pixels to a unit, across and then down. FFmpeg is no judge: it takes them for the aspect itself.
    EXPECT_THAT(contents("a.png"), HasSubstr(std::string("pHYs\0\0\0\x0B\0\0\0\x10\0", 13)));
}

TEST_F(Png, ManyFramesAreNumberedOrStreamedOrLeaveTheLast) {
    const auto decoded = [&](const std::string& input) {
        return sh("ffmpeg -v error " + input + " -f rawvideo -");
    };
    sh(kCounter + "frames=3 ! write path=a-%03d.png");
    EXPECT_TRUE(decoded("-i a-%03d.png") == counted(3, kCounterBytes));
    sh(kCounter + "frames=3 ! write path=- container=png >stream");
    EXPECT_TRUE(decoded("-f png_pipe -i stream") == counted(3, kCounterBytes));
    EXPECT_TRUE(ends(kCounter + "frames=3 ! write path=100%s.png", 0, {"replaces", "%04d"}));
    EXPECT_EQ(contents("100%s.png"), contents("a-002.png"));
    EXPECT_EQ(countLines(sh("ls -A")), 5);
}

TEST_F(Png, AFailedWriteLeavesThePictureThatWasThere) {
    put("a.png", "old");
    // The frame just fits the limit, and noise does not compress.
    EXPECT_TRUE(
        ends("prlimit --fsize=4096 framelane run pattern kind=noise format=gray8 width=64 height=64 ! write "
             "path=a.png",
             1, {"'a.png'", "EFBIG"}));
    EXPECT_EQ(contents("a.png"), "old");
    EXPECT_EQ(sh("ls -A"), "a.png\n");
}

TEST_F(Png, YuvIsRefusedAtPlanningWithTheRemedy) {
    EXPECT_TRUE(ends("framelane explain pattern ! write path=a.png", 2, {"i420", "convert format=rgb"}));
}

TEST_F(Png, OtherDepthsAndBayerAreRefusedWithAFormatThatKeepsTheirBits) {
    for (const auto& [format, remedy] : {std::pair{"gray12", "format=gray16 "},
                                         {"x2rgb10", "format=rgb48 "},
                                         {"rgb565", "format=rgb "},
                                         {"rggb8", "format=rgb "},
                                         {"rggb16", "format=rgb48 "}})
        EXPECT_TRUE(ends(fmt::format("framelane explain pattern format={} ! write path=a.png", format), 2,
                         {format, remedy}));
}

#else

TEST_F(Writing, ABuildWithoutPngSaysSo) {
    EXPECT_TRUE(ends("framelane explain pattern format=rgb ! write path=a.png", 2, {"-Dpng=enabled"}));
}

#endif

}  // namespace
}  // namespace framelane::test
