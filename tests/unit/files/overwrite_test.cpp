// SPDX-License-Identifier: MIT
// What keeps a sink from destroying data: another run's, an earlier run's, or its own.
#include <fmt/core.h>

#include <csignal>

#include "config.h"
#include "fixture.h"

namespace framelane::test {
namespace {

using Overwriting = Files;

const std::string kSmallCounter = "framelane run pattern kind=counter format=gray8 width=8 height=8 ";

/// One-pixel frames whose sequence numbers are given, and whose pixels are the letters from `first` on.
std::vector<Frame> lettered(std::initializer_list<uint64_t> sequences, char first = 'a') {
    std::vector<Frame> frames;
    for (const uint64_t sequence : sequences)
        frames.push_back(frameOfBytes({PixelFormat::Gray8, 1, 1}, {first++}, {.sequence = sequence}));
    return frames;
}

TEST_F(Overwriting, ASecondWriterOfAFileIsRefusedUnderAnyName) {
    for (const std::string sink : {"write", "write container=y4m", "checksum"}) {
        SCOPED_TRACE(sink);
        sh("rm -f out*");
        Child first(fmt::format("exec {}live=true fps=100 ! {} path=out", kSmallCounter, sink),
                    folder.path());
        ASSERT_TRUE(eventually([&] { return sizeOf("out") > 0; }));
        const std::string before = contents("out");
        sh("ln -s out out-link && ln out out-twin");
        for (const char* name : {"out", "./out-link", "out-twin"})
            EXPECT_TRUE(
                ends(fmt::format("framelane run pattern kind=noise width=4 height=4 frames=1 ! {} path={}",
                                 sink, name),
                     2, {name, "already writing"}));
        sh("framelane explain pattern ! " + sink + " path=out");
        first.signal(SIGINT);
        EXPECT_EQ(first.wait().status, 0);
        EXPECT_TRUE(contents("out").starts_with(before));
        EXPECT_TRUE(ends(fmt::format("{}frames=1 ! {} path=out", kSmallCounter, sink), 0));
    }
}

TEST_F(Overwriting, APathIsReservedBeforeItsFirstFrameWithoutMakingAFile) {
    std::vector<std::string> names = {"a.raw", "fifo"};
#ifdef FRAMELANE_HAVE_PNG
    names.insert(names.end(), {"a.png", "%04d.png"});
#endif
    sh("mkfifo fifo");
    for (const std::string& name : names) {
        Input input;
        Pipeline first(input.stage());
        first.then(StageSpec("write", {{"path", folder / name}})).start({.onEvent = [](const Event&) {}});
        EXPECT_TRUE(ends(fmt::format("timeout 30 {}frames=1 ! write path={}", kSmallCounter, name), 2,
                         {"already writing"}))
            << name;
        first.cancel();
        first.wait();
    }
    EXPECT_EQ(sh("ls -A"), "fifo\n");
}

TEST_F(Overwriting, TheIndexIsNotAnotherRunsToWriteButDevNullIsShared) {
    const Child first(
        "exec " + kSmallCounter + "live=true ! tee name=t ! write path=a.raw t. ! write path=/dev/null",
        folder.path());
    ASSERT_TRUE(eventually([&] { return sizeOf("a.raw") > 0; }));
    EXPECT_TRUE(ends(kSmallCounter + "frames=1 ! checksum path=a.raw.index", 2, {"already writing"}));
    EXPECT_TRUE(ends(kSmallCounter + "frames=1 ! write path=/dev/null", 0));
}

TEST_F(Overwriting, AReportDoesNotLandOnAnotherRunsRecordingOrReport) {
    Child first(
        "exec framelane run --report r.json pattern format=gray8 width=8 height=8 live=true ! write "
        "path=a.y4m",
        folder.path());
    ASSERT_TRUE(eventually([&] { return sizeOf("a.y4m") > 0; }));
    for (const std::string name : {"a.y4m", "r.json"})
        EXPECT_TRUE(ends("framelane run --report " + name + " pattern frames=1 ! discard", 2,
                         {name, "already writing"}));
    EXPECT_TRUE(ends(kSmallCounter + "frames=1 ! write path=r.json", 2, {"already writing"}));
    EXPECT_FALSE(exists("r.json"));
    first.signal(SIGINT);
    EXPECT_EQ(first.wait().status, 0);
    EXPECT_FALSE(look("a.y4m").empty());
}

TEST_F(Overwriting, AFileThatAnotherRunIsReadingIsNotReplaced) {
    sh(kSmallCounter + "frames=2 ! write path=a.y4m");
    const std::string before = contents("a.y4m");
    EXPECT_TRUE(
        ends("framelane run read path=a.y4m loop=true ! write path=- container=y4m | "
             "framelane run read path=- frames=1 ! write path=a.y4m",
             2, {"'a.y4m'", "is reading"}));
    EXPECT_TRUE(contents("a.y4m") == before);
    sh("exec <a.y4m; framelane run read path=- ! discard && " + kSmallCounter +
       "frames=1 ! write path=a.y4m");
}

TEST_F(Overwriting, AStreamWithNoFrameLeavesExistingFilesUntouchedAndSaysSo) {
    const std::string sinks =
        " ! tee name=t ! write path=a.raw t. ! write path=a.y4m t. ! checksum path=sums";
    sh(kSmallCounter + "frames=2" + sinks);
    const std::string before = sh("cat a.raw a.raw.index a.y4m sums");
    for (const std::string source : {"framelane run read path=- format=gray8 width=4 height=4 </dev/null",
                                     "echo YUV4MPEG2 W4 H2 | framelane run read path=-"}) {
        EXPECT_TRUE(ends(source + sinks, 0, {"no frame", "'a.raw'", "'a.y4m'", "'sums'"}));
        EXPECT_TRUE(sh("cat a.raw a.raw.index a.y4m sums") == before);
    }
}

TEST_F(Overwriting, ARunThatKeepsFilesTakesTheNextFreeName) {
    put("a.1.raw.index", "another recording's");
    send(lettered({0}, 'a'), "write path=$/a.raw", {.keepFiles = true});
    EXPECT_THAT(send(lettered({0}, 'b'), "write path=$/a.raw", {.keepFiles = true}).events,
                HasSubstr("a.2.raw"));
    send({}, "write path=$/a.raw", {.keepFiles = true});
    EXPECT_EQ(sh("ls | xargs"), "a.1.raw.index a.2.raw a.2.raw.index a.raw a.raw.index\n");
    EXPECT_EQ(look("a.raw").at(0).firstByte, 'a');
    EXPECT_EQ(look("a.2.raw").at(0).firstByte, 'b');

    put("sums", "old");
    send(lettered({0}), "checksum path=$/sums", {.keepFiles = true});
    EXPECT_EQ(contents("sums"), "old");
    EXPECT_EQ(countLines(contents("sums.1")), 1);
}

TEST_F(Overwriting, ARunThatKeepsFilesKeepsOneThatAppearsBeforeItsFirstFrame) {
    Input input;
    Pipeline pipeline(input.stage());
    pipeline.then(StageSpec("write", {{"path", folder / "a.raw"}}))
        .start({.onEvent = [](const Event&) {}, .keepFiles = true});
    put("a.raw", "old");
    input.push(lettered({0}).front());
    input.close();
    pipeline.wait();
    EXPECT_EQ(contents("a.raw") + contents("a.1.raw"), "olda");
}

#ifdef FRAMELANE_HAVE_PNG

class Pictures : public Files {
protected:
    /// The names of the pictures, and then their pixels.
    std::string all() const {
        return sh("echo *.png; cat *.png | ffmpeg -v error -f png_pipe -i - -f rawvideo -");
    }
};

TEST_F(Pictures, ARestartOfTheSourceReplacesNone) {
    const Written written = send(lettered({0, 2, 0, 2, 2}), "write path=$/%d.png");
    EXPECT_EQ(all(), "0.png 2.png 3.png 5.png 6.png\nabcde");
    EXPECT_THAT(written.events, HasSubstr("3.png"));
}

TEST_F(Pictures, StartNumbersThemWithNoGaps) {
    send(lettered({7, 9, 0}), "write path=$/%02d.png start=1");
    EXPECT_EQ(all(), "01.png 02.png 03.png\nabc");
}

TEST_F(Pictures, ARunThatKeepsFilesGoesOnAfterTheHighestNumber) {
    send(lettered({0, 2}, 'a'), "write path=$/%d.png", {.keepFiles = true});
    send(lettered({0, 1}, 'c'), "write path=$/%d.png", {.keepFiles = true});
    send(lettered({0}, 'e'), "write path=$/%d.png start=0", {.keepFiles = true});
    EXPECT_EQ(all(), "0.png 2.png 3.png 4.png 5.png\nabcde");
}

TEST_F(Pictures, ARunThatKeepsFilesKeepsTheEarlierSinglePictureUnderAnotherName) {
    send(lettered({0}, 'a'), "write path=$/a.png", {.keepFiles = true});
    send(lettered({0, 1}, 'b'), "write path=$/a.png", {.keepFiles = true});
    EXPECT_EQ(all(), "a.1.png a.png\nac");
}

#endif

}  // namespace
}  // namespace framelane::test
