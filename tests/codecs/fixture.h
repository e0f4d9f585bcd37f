// SPDX-License-Identifier: MIT
// Small frames, and FFmpeg's own tools as the judge of files.
#pragma once

#include <fmt/format.h>

#include <cmath>
#include <sstream>

#include "tests/unit/files/fixture.h"

namespace framelane::test {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::Pointwise;

inline const std::vector<std::string> kContainers = {"mp4", "mkv", "mov", "ts", "nut"};
/// For the tests in which QuickTime is as MP4, and NUT as Matroska.
inline const std::vector<std::string> kMainContainers =
    std::getenv("FRAMELANE_TEST_ALL") ? kContainers : std::vector<std::string>{"mp4", "mkv", "ts"};
inline const std::string kMoving = "pattern kind=moving width=160 height=96 ";
inline const std::string kFfmpeg = "ffmpeg -nostdin -v error -y ";

inline constexpr int64_t kPeriodNs = 40'000'000;
inline constexpr VideoFormat kSmall{.pixels = PixelFormat::I420, .width = 64, .height = 48, .rate = {25, 1}};

/// A grey frame, brighter by its number, as a camera would stamp it.
inline Frame cameraFrame(int number, const VideoFormat& format = kSmall) {
    std::string bytes(Layout::packed(format).extent(), char(128));
    std::fill_n(bytes.begin(), format.width * format.height, char(16 + number * 4 % 220));
    return frameOfBytes(format, bytes,
                        {.sequence = uint64_t(number),
                         .timestampNs = 1000 * kPeriodNs + number * kPeriodNs,
                         .clock = Clock::Monotonic,
                         .clockId = 7,
                         .wallClockOffsetNs = 1'700'000'000'250'000'000 - 1000 * kPeriodNs});
}

/// Of two runs of 8-bit samples, in dB. 0 if their lengths differ.
inline double psnr(const std::string& one, const std::string& other) {
    if (one.size() != other.size() || one.empty())
        return 0;
    double squares = 1e-9;
    for (size_t index = 0; index < one.size(); ++index) {
        const int difference = uint8_t(one[index]) - uint8_t(other[index]);
        squares += difference * difference;
    }
    return 10 * std::log10(255.0 * 255.0 * double(one.size()) / squares);
}

class Codecs : public Files {
protected:
    /// Lines such as "width=160", for ffprobe's -show_entries.
    std::string probe(const std::string& name, const std::string& entries) const {
        return sh(fmt::format("ffprobe -v error -show_entries {} -of default=nw=1 {}", entries, name));
    }

    /// What FFmpeg decodes, with every frame once. It must have no complaint.
    std::string pictures(const std::string& name, const std::string& options = {}) const {
        const Outcome outcome =
            attempt(fmt::format("{}-i {} -an -vsync passthrough {} -f rawvideo -", kFfmpeg, name, options));
        EXPECT_EQ(outcome.status, 0) << name;
        // FFmpeg says this of any NUT file that lacks its index.
        if (outcome.err.find("read_timestamp failed") == std::string::npos) {
            EXPECT_EQ(outcome.err, "") << name;
        }
        return outcome.out;
    }

    /// When each video frame is shown, in seconds from the first.
    std::vector<double> times(const std::string& name) const {
        std::istringstream lines(
            sh("ffprobe -v error -select_streams v -show_entries packet=pts_time -of default=nw=1:nk=1 " +
               name));
        std::vector<double> found{std::istream_iterator<double>(lines), {}};
        std::ranges::sort(found);
        const double first = found.empty() ? 0 : found.front();
        for (double& time : found)
            time -= first;
        return found;
    }

    double duration(const std::string& name) const {
        return std::stod(probe(name, "format=duration").substr(std::string_view("duration=").size()));
    }

    /// Every frame that comes out of a description, which may hold all of them.
    std::vector<Frame> framesOf(const std::string& description) const {
        std::vector<Frame> frames;
        Pipeline::parse(description)
            .then([&](const Frame& frame) { frames.push_back(frame); })
            .run({.onEvent = [](const Event&) {}});
        return frames;
    }
};

}  // namespace framelane::test
