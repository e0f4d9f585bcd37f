// SPDX-License-Identifier: MIT
// `read` on plain MJPEG, which has no index.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/stat.h>

#include "pictures.h"
#include "tests/support/support.h"

namespace framelane::test {
namespace {

class PlainMjpeg : public testing::Test {
protected:
    static std::string textOf(const Frame& frame) {
        const std::vector<uint8_t> bytes = bytesOf(frame)[0];
        return {bytes.begin(), bytes.end()};
    }

    /// The frames that `read` finds in a file of those bytes.
    std::vector<std::string> split(const std::string& bytes, const std::string& more = "") {
        writeFile(path_, bytes);
        std::vector<std::string> frames;
        widths_.clear();
        report_ = Pipeline::parse("read path=" + path_ + " " + more)
                      .then([&](const Frame& frame) {
                          frames.push_back(textOf(frame));
                          widths_.push_back(frame.format().width);
                      })
                      .run();
        return frames;
    }

    TempDir dir_;
    std::string path_ = dir_ / "in.mjpeg";
    std::string a_ = jpegOf({.view = 1});
    std::string b_ = jpegOf({.progressive = true, .restartInterval = 2, .view = 2});
    std::vector<int> widths_;
    Report report_;
};

using Texts = std::vector<std::string>;

TEST_F(PlainMjpeg, FramesAreFoundThroughPaddingHeadersAndThumbnails) {
    const std::string thumbnail = jpegOf({.width = 8, .height = 8});
    const size_t length = thumbnail.size() + 2;
    const std::string exif = std::string(a_).insert(
        2, std::string{'\xff', '\xe1', char(length >> 8), char(length)} + thumbnail + "stray");
    const std::string large = jpegOf({.width = 1280, .height = 720, .quality = 100});
    const std::string boundary = "\r\n--frame\r\nContent-Type: image/jpeg\r\n\r\n";
    const std::string file =
        boundary + exif + std::string(70000, 0) + b_ + "\xff\xd9" + large + boundary + a_ + "\n";
    for (const std::string more : {"", "map=true"}) {
        EXPECT_TRUE(split(file, more) == (Texts{exif, b_, large, a_}));
        EXPECT_THAT(widths_, testing::ElementsAre(131, 131, 1280, 131));
        EXPECT_EQ(report_.dropped, 0U);
    }
}

TEST_F(PlainMjpeg, AFrameThatIsCutShortCostsNoOther) {
    for (size_t length = 3; length < a_.size(); length += length < 700 ? 1 : 97) {
        const std::string cut = a_.substr(0, length);
        ASSERT_TRUE(split(fmt::format("{}{}{}{}", b_, cut, a_, cut)) == (Texts{b_, cut, a_, cut})) << length;
        ASSERT_THAT(widths_, testing::Each(131)) << length;
    }
}

TEST_F(PlainMjpeg, AFrameWithoutItsStartIsCounted) {
    EXPECT_TRUE(split(a_.substr(900) + b_ + a_.substr(2) + a_) == (Texts{b_, a_}));
    EXPECT_EQ(report_.dropped, 2U);
}

TEST_F(PlainMjpeg, AHeaderBeyondTheLimitsAllocatesNothing) {
    EXPECT_TRUE(
        fails([&] { split(claiming(a_, 65535, 65535)); }, ErrorCode::BadInput, {"65535x65535", "16384"}));
    EXPECT_EQ(split(a_ + claiming(a_, 65535, 65535) + claiming(a_, 16000, 16000) + a_, "! convert").size(),
              2U);
    EXPECT_THAT(widths_, testing::Each(131));
    EXPECT_EQ(report_.dropped, 2U);
    EXPECT_TRUE(fails([&] { split("no picture"); }, ErrorCode::BadInput, {"holds no JPEG picture"}));
}

TEST_F(PlainMjpeg, AStageThatNeedsPixelsNamesConvert) {
    EXPECT_TRUE(fails([&] { split(a_, "! deinterlace"); }, ErrorCode::BadInput, {"put convert before it"}));
}

TEST_F(PlainMjpeg, AFrameInAPipeDoesNotWaitForTheNext) {
    const std::string pipe = dir_ / "pipe";
    ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
    Fd writer(open(pipe.c_str(), O_RDWR | O_CLOEXEC));
    Output output;
    Pipeline pipeline = Pipeline::parse("read path=" + pipe);
    const auto send = [&](const std::string& jpeg) {
        return write(writer.get(), jpeg.data(), jpeg.size()) == ssize_t(jpeg.size());
    };
    ASSERT_TRUE(send(a_));
    pipeline.then(output.stage()).start();
    EXPECT_TRUE(textOf(output.pull()) == a_);
    ASSERT_TRUE(send(b_));
    EXPECT_TRUE(textOf(output.pull()) == b_);
    writer.reset();
    EXPECT_EQ(pipeline.wait().frames, 2U);
}

TEST_F(PlainMjpeg, WhatFFmpegWritesIsReadAsFFmpegReadsIt) {
    const Outcome outcome =
        shell("ffmpeg -v error -i " + realClip() +
                  " -frames:v 5 -vf crop=322:182 -pix_fmt yuvj422p -f mjpeg - | tee clip |"
                  " framelane run read path=- ! convert ! write path=ours.raw &&"
                  " ffmpeg -v error -f mjpeg -i clip -f rawvideo theirs.raw",
              dir_.path());
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    const std::string ours = readFile(dir_ / "ours.raw");
    const std::string theirs = readFile(dir_ / "theirs.raw");
    EXPECT_EQ(ours.size(), 5U * 322 * 182 * 2);
    EXPECT_LE(largestDifference({{ours.begin(), ours.end()}}, {{theirs.begin(), theirs.end()}}), 2);
}

}  // namespace
}  // namespace framelane::test
