// SPDX-License-Identifier: MIT
// The stages `encode` and `decode`, and coded streams between processes.
#include <framelane/codecs.h>
#include <framelane/share.h>
#include <framelane/stages.h>

#include <regex>

#include "tests/codecs/fixture.h"

namespace framelane::test {
namespace {

using Encoding = Codecs;

TEST_F(Encoding, EveryCodecComesBackWithItsPicturesMetadataAndAttachments) {
    std::vector<Frame> frames;
    for (int number = 0; number < 30; number += 1 + number % 2) {
        frames.push_back(cameraFrame(number));
        frames.back().metadata().durationNs = kPeriodNs;
        attachText(frames.back(), "number", std::to_string(number));
    }
    for (const std::string codec : {"h264", "hevc", "mjpeg", "ffv1", "prores"}) {
        SCOPED_TRACE(codec);
        send(frames, fmt::format("encode codec={} ! write path=$/coded.raw", codec),
             {.copies = Copies::Forbid});
        run("read path=coded.raw ! decode ! convert format=i420 range=limited ! write path=back.raw");
        const std::vector<Seen> seen = look("back.raw");
        ASSERT_EQ(seen.size(), frames.size());
        for (size_t index = 0; index < seen.size(); ++index) {
            const Metadata& sent = frames[index].metadata();
            EXPECT_EQ(seen[index].metadata, sent);
            EXPECT_THAT(seen[index].attachments,
                        ElementsAre(testing::Pair("number", std::to_string(sent.sequence))));
            EXPECT_NEAR(seen[index].firstByte, 16 + 4 * double(sent.sequence), 3);
        }
    }
}

TEST_F(Encoding, ALiveStreamHasNoDelayAndAKeyFrameEverySecond) {
    for (const PixelFormat codec : {PixelFormat::H264, PixelFormat::Hevc}) {
        Input input(true);
        Output output;
        Pipeline pipeline(input.stage());
        pipeline.then(stage::Encode{.codec = codec}).then(output.stage()).start();
        int sinceKey = 0;
        for (int number = 0; number < 55; ++number) {
            input.push(cameraFrame(number));
            const Frame coded = output.pull();
            EXPECT_EQ(coded.metadata().sequence, uint64_t(number));
            EXPECT_EQ(codecs::decodeDelayNs(coded), 0);
            sinceKey = coded.metadata().keyFrame ? 0 : sinceKey + 1;
            EXPECT_LT(sinceKey, 25);
        }
    }
}

TEST_F(Encoding, AChangeOfSizePassesThroughBothStagesAndLosesNoFrame) {
    VideoFormat larger = kSmall;
    larger.width = 96;
    std::vector<Frame> frames;
    frames.reserve(12);
    for (int number = 0; number < 12; ++number)
        frames.push_back(cameraFrame(number, number / 4 == 1 ? larger : kSmall));
    send(frames, "encode ! decode ! write path=$/a.raw");
    const std::vector<Seen> seen = look("a.raw");
    ASSERT_EQ(seen.size(), frames.size());
    for (size_t index = 0; index < seen.size(); ++index)
        EXPECT_EQ(seen[index].format.width, frames[index].format().width);
}

TEST_F(Encoding, NoiseLargerThanTheFirstBuffersIsNotCutShort) {
    std::vector<Frame> frames{cameraFrame(0), frameOfBytes(kSmall, randomBytes(4608), {.sequence = 1})};
    send(frames, "encode codec=ffv1 ! decode ! write path=$/a.raw");
    EXPECT_TRUE(contents("a.raw").substr(4608) == randomBytes(4608));
}

TEST_F(Encoding, RateDropsFramesOnlyOfCodecsWhoseFramesStandAlone) {
    run(kMoving + "frames=6 fps=30 ! encode codec=prores ! rate fps=10 ! write path=a.mov");
    EXPECT_EQ(look("a.mov").size(), 2U);
    EXPECT_TRUE(ends("framelane explain pattern ! encode ! rate fps=10", 2, {"h264", "decode before rate"}));
}

TEST_F(Encoding, BitrateAndOptionsReachTheEncoder) {
    const std::string noise = "pattern kind=noise width=96 height=64 frames=60 ! ";
    run(noise + "encode bitrate=200k encoder=libx264 ! write path=a.h264");
    EXPECT_NEAR(double(sizeOf("a.h264")), 2 * 200'000 / 8.0, 15'000);
    run(kMoving + "frames=5 ! tee name=t ! write path=a.raw t. ! write path=a.mkv option.qp=0");
    EXPECT_TRUE(pictures("a.mkv") == contents("a.raw"));
    run(kMoving + "format=uyvy frames=1 ! write path=a.mp4 format=yuv422p");
    EXPECT_EQ(probe("a.mp4", "stream=pix_fmt"), "pix_fmt=yuv422p\n");
}

TEST_F(Encoding, WrongSettingsAreRefusedWithTheirRemedy) {
    const std::string start = "framelane run " + kMoving + "frames=1 ! ";
    EXPECT_TRUE(
        ends(start + "encode option.cfr=18 ! discard", 2, {"option.cfr", "ffmpeg -h encoder=libx264"}));
    EXPECT_TRUE(ends(start + "encode option.preset=quick ! discard", 2, {"libx264", "preset"}));
    EXPECT_TRUE(ends(start + "encode encoder=nope ! discard", 2, {"ffmpeg -encoders"}));
    EXPECT_TRUE(ends(start + "encode encoder=libx264 codec=hevc ! discard", 2, {"makes h264, not hevc"}));
    EXPECT_TRUE(ends(start + "encode bitrate=4000 ! discard", 2, {"bitrate=4M"}));
    EXPECT_TRUE(ends(start + "encode codec=ffv1 bitrate=4M ! discard", 2, {"no bitrate"}));
    EXPECT_TRUE(ends(start + "encode format=rgb ! discard", 2, {"cannot encode rgb"}));
    for (const char* stage : {"encode ! discard", "convert format=rgb ! discard", "rate fps=5 ! discard",
                              "write path=a.y4m", "write path=a.png"})
        EXPECT_TRUE(ends(start + "encode ! " + stage, 2, {"decode"})) << stage;
    EXPECT_TRUE(ends(start + "write path=a.ts codec=ffv1", 2, {"cannot hold ffv1", ".mkv"}));
    EXPECT_TRUE(ends(start + "write path=a.y4m bitrate=4M", 2, {"not encoded"}));
    EXPECT_EQ(sh("ls -A"), "");
}

TEST_F(Encoding, ALateSubscriberRecordsFromAKeyFrameWithNoSecondEncoding) {
    for (const std::string codec : {"h264", "hevc", "ffv1"}) {
        Input input(true);
        Pipeline publisher(input.stage());
        publisher.then("encode codec=" + codec)
            .then("tee name=t ! publish stream=cam  t. ! write path=" + folder / "all.mkv")
            .start({.onEvent = [](const Event&) {}, .share = {.directory = folder.path()}});
        int number = 0;
        const auto pushOne = [&] {
            input.push(cameraFrame(number++));
            EXPECT_TRUE(
                eventually([&] { return publisher.report().stages.back().frames == uint64_t(number); }));
        };
        for (int early = 0; early < 5; ++early)
            pushOne();

        Pipeline late = Pipeline::parse("subscribe stream=cam frames=5 ! write path=" + folder / "late.mkv");
        late.start({.onEvent = [](const Event&) {}, .share = {.directory = folder.path()}});
        ASSERT_TRUE(eventually([&] {
            pushOne();
            return late.report().frames == 5;
        }));
        EXPECT_EQ(late.wait().stages.back().path, "mkv");
        input.close();
        publisher.wait();
        const std::string joined = pictures("late.mkv");
        EXPECT_EQ(joined.size(), 5 * Layout::packed(kSmall).extent()) << codec;
        EXPECT_NE(pictures("all.mkv").find(joined), std::string::npos) << codec;
    }
}

TEST_F(Encoding, DecodedAndCodedFramesReachAnotherProcessWithNoCopy) {
    sh(kFfmpeg + "-f lavfi -i testsrc=s=100x70:d=2 -pix_fmt yuv420p -bf 3 a.mp4");
    const std::string run = "FRAMELANE_DIR=$PWD framelane run --copies forbid ";
    sh(fmt::format(
        "{0}read path=a.mp4 ! publish stream=raw wait=1 & {0}subscribe stream=raw ! write path=a.raw "
        "&& wait $!",
        run));
    EXPECT_TRUE(contents("a.raw") == pictures("a.mp4"));
    sh(fmt::format(
        "{0}read path=a.mp4 decode=false ! publish stream=coded wait=1 & {0}subscribe stream=coded ! "
        "write path=b.mkv && wait $!",
        run));
    EXPECT_TRUE(contents("a.raw") == pictures("b.mkv"));
}

TEST_F(Encoding, ACodedStreamIsServedAndRecordedAsItIs) {
    sh(kFfmpeg + "-f lavfi -i testsrc=s=100x70:d=1 -pix_fmt yuv420p -bf 3 a.mp4");
    Child server("FRAMELANE_DIR=$PWD framelane run read path=a.mp4 decode=false ! serve listen=127.0.0.1:0",
                 folder.path());
    std::smatch address;
    std::string said;
    ASSERT_TRUE(eventually(
        [&] { return std::regex_search(said = server.err(), address, std::regex("127.0.0.1:[0-9]+")); }));
    sh(fmt::format("FRAMELANE_DIR=$PWD framelane run pull from={} ! write path=b.mp4", address.str()));
    EXPECT_EQ(server.wait().status, 0);
    EXPECT_TRUE(pictures("a.mp4") == pictures("b.mp4"));
    EXPECT_EQ(times("a.mp4"), times("b.mp4"));
}

}  // namespace
}  // namespace framelane::test
