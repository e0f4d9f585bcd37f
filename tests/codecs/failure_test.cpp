// SPDX-License-Identifier: MIT
// What is left of coded files after a failure, and of the files that were there before.
#include <csignal>

#include "tests/codecs/fixture.h"

namespace framelane::test {
namespace {

using CodedFailures = Codecs;

TEST_F(CodedFailures, AtEveryMomentTheFilePlaysUpToItsLastHalfSecond) {
    for (const std::string& container : kMainContainers) {
        const std::string name = "a." + container;
        Input input(true);
        Pipeline pipeline(input.stage());
        pipeline.then("write path=" + folder / name).start();
        for (uint64_t count = 1; count <= 61; ++count) {
            input.push(cameraFrame(int(count) - 1));
            ASSERT_TRUE(eventually([&] { return pipeline.report().stages.back().frames == count; }));
            // This is what SIGKILL would leave.
            if (count % 20 != 1 || !exists(name))
                continue;
            put("now-" + name, contents(name));
            const size_t frames = pictures("now-" + name).size() / Layout::packed(kSmall).extent();
            EXPECT_GE(frames + 14, count) << name;
            EXPECT_GT(frames, 0U) << name;
        }
        EXPECT_TRUE(exists("now-" + name));
    }
}

TEST_F(CodedFailures, EachFrameOfATimeLapseIsInTheFileAtOnce) {
    VideoFormat format = kSmall;
    format.rate = {1, 4};
    for (const std::string name : {"a.ts", "a.mkv"}) {
        Input input(true);
        Pipeline pipeline(input.stage());
        pipeline.then("write path=" + folder / name).start({.onEvent = [](const Event&) {}});
        for (const int number : {0, 99, 300})
            input.push(cameraFrame(number, format));
        ASSERT_TRUE(eventually([&] { return pipeline.report().stages.back().frames == 3; }));
        EXPECT_THAT(times(name), Pointwise(DoubleNear(0.001), {0.0, 3.96, 12.0})) << name;
    }
}

TEST_F(CodedFailures, AKilledRecordingPlaysAndWasSyncedAndLocked) {
    const std::string record = "framelane run " + kMoving + "live=true ! write path=a.mp4";
    Child recorder(
        fmt::format("{} -y -e trace=fdatasync -o syncs bash -c 'echo $$ >pid; exec {}'", kStrace, record),
        folder.path());
    ASSERT_TRUE(eventually([&] { return contents("syncs").find("a.mp4>) = 0") != std::string::npos; }));
    EXPECT_TRUE(ends(record, 2, {"another run"}));
    kill(std::stoi(contents("pid")), SIGKILL);
    recorder.wait();
    EXPECT_FALSE(pictures("a.mp4").empty());
    EXPECT_FALSE(look("a.mp4").empty());
}

TEST_F(CodedFailures, AFullDiskLeavesWholeFragments) {
    for (const std::string& container : kMainContainers) {
        const std::string name = "a." + container;
        EXPECT_TRUE(
            ends("ulimit -f 200; framelane run pattern kind=noise width=64 height=48 ! write "
                 "option.qp=10 option.preset=ultrafast path=" +
                     name,
                 1, {name, "EFBIG"}));
        EXPECT_GT(sizeOf(name), 100'000U) << name;
        EXPECT_GE(pictures(name).size(), 15 * Layout::packed(kSmall).extent()) << name;
    }
}

TEST_F(CodedFailures, AFileCutAtAnyByteAsByAPowerCutPlaysUpToThere) {
    for (const std::string& container : kMainContainers) {
        const std::string name = "a." + container;
        run("pattern kind=noise width=64 height=48 frames=120 ! write option.preset=ultrafast path=" + name);
        // A file system may have made the file longer before its blocks were written.
        put("cut-" + name, contents(name).substr(0, sizeOf(name) * 7 / 10) + std::string(8192, '\0'));
        const std::string whole = pictures(name);
        const std::string cut =
            attempt(fmt::format("{}-i cut-{} -vsync passthrough -f rawvideo -", kFfmpeg, name)).out;
        const size_t kept = 66 * Layout::packed(kSmall).extent();
        EXPECT_TRUE(cut.substr(0, kept) == whole.substr(0, kept)) << name;
    }
}

TEST_F(CodedFailures, AnExistingFileOutlivesARunWithNoFrameAndIsKeptUnderTheDaemonsRule) {
    put("a.mp4", "old");
    EXPECT_TRUE(ends("framelane run pattern frames=0 ! write path=a.mp4", 0, {"left as it was"}));
    EXPECT_TRUE(ends("framelane run pattern frames=1 ! write path=a.mp4 option.preset=none", 2));
    EXPECT_TRUE(ends("framelane run pattern frames=1 ! write path=absent/a.mp4", 2, {"create the folder"}));
    send({cameraFrame(0)}, "write path=$/a.mp4", {.keepFiles = true});
    EXPECT_EQ(contents("a.mp4"), "old");
    EXPECT_EQ(times("a.1.mp4").size(), 1U);
}

TEST_F(CodedFailures, AChangeOfSizeEndsASingleFileWithAllOfItsFrames) {
    VideoFormat larger = kSmall;
    larger.width = 96;
    EXPECT_TRUE(fails(
        [&] {
            send({cameraFrame(0), cameraFrame(1), cameraFrame(2, larger)}, "write path=$/a.mkv");
        },
        ErrorCode::Failed, {"format changed", "{n}"}));
    EXPECT_EQ(times("a.mkv").size(), 2U);
}

TEST_F(CodedFailures, OnlyAFileThatNeedsTheModuleLoadsIt) {
    const auto loads = [&](const std::string& name) {
        sh(fmt::format("{} -e trace=openat -o opened framelane run {}frames=1 ! write path={}", kStrace,
                       kMoving, name));
        return contents("opened").find("libavcodec") != std::string::npos;
    };
    EXPECT_FALSE(loads("a.y4m"));
    EXPECT_TRUE(loads("a.mp4"));
    sh("mkdir broken && echo >broken/ffmpeg.so");
    EXPECT_TRUE(ends("FRAMELANE_PLUGIN_PATH=broken framelane run pattern ! write path=a.mp4", 2,
                     {"FFmpeg module", "framelane-ffmpeg"}));
}

}  // namespace
}  // namespace framelane::test
