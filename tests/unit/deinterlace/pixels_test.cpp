// SPDX-License-Identifier: MIT
// The pixels of `deinterlace` on the CPU: what must be exact, and its quality beside FFmpeg's bwdif.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cmath>

#include "image.h"
#include "kernels/cpu/deinterlacer.h"
#include "tests/support/support.h"

namespace framelane::test {
namespace {

using kernels::FieldChoice;
using model::Image;

std::vector<PixelFormat> yuvAndGreyFormats() {
    std::vector<PixelFormat> formats;
    for (const kernels::FormatInfo& info : kernels::allFormats())
        if (info.model == kernels::Model::Yuv || info.model == kernels::Model::Gray)
            formats.push_back(info.format);
    return formats;
}

Image deinterlaced(const VideoFormat& format, const Image& earlier, const Image& later, FieldChoice field,
                   std::string_view target = {}, size_t padding = 0) {
    Image output(format, padding, field.parity == 0 ? Image::Guard::After : Image::Guard::Before);
    const kernels::cpu::Deinterlacer kernel(
        format, {.threads = 2, .target = target, .streamingBytes = 1, .bandPixels = 300});
    for (int band = 0; band < kernel.bands(); ++band)
        kernel.run(earlier.in(), later.in(), field, output.out(), band);
    return output;
}

Image imageOf(const VideoFormat& format, const model::Picture& picture, size_t padding = 0,
              Image::Guard guard = Image::Guard::After) {
    Image image(format, padding, guard);
    image.fill(0);
    model::pack(format, picture, image.out());
    return image;
}

/// Each sample of the result is within `reach` of its sample in `picture`.
model::Picture disturbed(const VideoFormat& format, model::Picture picture, unsigned seed, double reach) {
    const model::Picture noise = model::noise(format, seed);
    for (size_t c = 0; c < picture.size(); ++c)
        for (size_t at = 0; at < picture[c].samples.size(); ++at) {
            double& sample = picture[c].samples[at];
            sample += std::clamp(noise[c].samples[at] - sample, -reach, reach);
        }
    return picture;
}

TEST(DeinterlacedPixels, AStillPictureKeepsEveryBitInEveryFormat) {
    for (const PixelFormat pixels : yuvAndGreyFormats()) {
        const VideoFormat format{pixels, 75, 11};
        const Image still = imageOf(format, model::noise(format, 1));
        for (const int parity : {0, 1})
            EXPECT_EQ(deinterlaced(format, still, still, {parity, parity == 1}).bytes(), still.bytes())
                << toString(pixels);
    }
}

TEST(DeinterlacedPixels, EveryInstructionSetAgreesAtOddSizesAndStridesBetweenGuardPages) {
    std::mt19937 random(1);
    for (const PixelFormat pixels : yuvAndGreyFormats()) {
        for (int trial = 0; trial < 16; ++trial) {
            const VideoFormat format{pixels, trial == 0 ? 384 : int(1 + random() % 200), 1 + trial % 13};
            const size_t padding = trial == 0 ? 0 : random() % 7;
            const model::Picture picture = model::noise(format, trial);
            const Image earlier = imageOf(format, picture, padding, Image::Guard::Before);
            const Image later =
                imageOf(format, disturbed(format, picture, 99, trial % 3 == 0 ? 65535 : trial));
            const FieldChoice field{int(random() % 2), random() % 2 == 0, random() % 4 != 0};
            const std::vector<uint8_t> expected =
                deinterlaced(format, earlier, later, field, "scalar").bytes();
            for (const std::string_view target : kernels::cpu::targets()) {
                const Image output = deinterlaced(format, earlier, later, field, target, padding);
                ASSERT_TRUE(output.bytes() == expected && output.paddingIsUntouched())
                    << toString(format) << " on " << target;
            }
        }
    }
}

TEST(DeinterlacedPixels, PackingChangesNoSample) {
    using enum PixelFormat;
    for (const auto& [packed, planar] :
         {std::pair(V210, I422P10), {Y210, I422P10}, {P010, I420P10}, {Uyvy, I422}, {Nv12, I420}}) {
        std::vector<std::vector<double>> results;
        for (const PixelFormat pixels : {packed, planar}) {
            const VideoFormat format{pixels, 102, 12};
            const VideoFormat drawn{planar, 102, 12};
            const model::Picture picture = model::noise(drawn, 3);
            const Image output = deinterlaced(format, imageOf(format, picture),
                                              imageOf(format, disturbed(drawn, picture, 4, 20)), {});
            std::vector<double>& samples = results.emplace_back();
            for (const model::Component& component : model::unpack(format, output.in()))
                samples.insert(samples.end(), component.samples.begin(), component.samples.end());
        }
        EXPECT_EQ(results[0], results[1]) << toString(packed);
    }
}

TEST(DeinterlacedPixels, WhatIsInOneFieldOnlyLeavesNoComb) {
    const VideoFormat format{PixelFormat::Gray8, 64, 16};
    for (int flashed = 0; flashed < 4; ++flashed) {
        std::array frames{Image(format), Image(format)};
        for (int row = 0; row < 32; ++row)
            std::fill_n(frames[row / 16].out().row(0, row % 16), 64,
                        row / 16 * 2 + row % 2 == flashed ? 200 : 50);
        for (const int shown : {1, 2})
            EXPECT_THAT(deinterlaced(format, frames[0], frames[1], {shown % 2, shown == 1}).bytes(),
                        testing::Each(shown == flashed ? 200 : 50))
                << "field " << shown << " with a flash in " << flashed;
    }
}

double decibelsApart(const std::string& a, const std::string& b) {
    if (a.empty() || a.size() != b.size())
        return 0;
    double squares = 0;
    for (size_t at = 0; at < a.size(); ++at) {
        const int difference = uint8_t(a[at]) - uint8_t(b[at]);
        squares += difference * difference;
    }
    return 10 * std::log10(255.0 * 255 * double(a.size()) / squares);
}

TEST(DeinterlacedPixels, RealFootageIsWithinOneDecibelOfBwdif) {
    const std::string screen = std::filesystem::path(realClip()).parent_path() / "../movie2/movie-hello.mp4";
    for (const auto& [clip, filter, order] : {std::tuple(realClip(), "crop=640:360", "top"),
                                              {realClip(), "scale=640:360", "bottom"},
                                              {screen, "trim=1,scale=640:360", "top"}}) {
        const TempDir dir;
        const Outcome outcome = shell(
            fmt::format(
                "ffmpeg -v error -i {} -filter_complex "
                "'{},trim=end_frame=24,setpts=N/30/TB,format=yuv420p,split[a][b];"
                "[b]tinterlace=interleave_{},split[c][d];[d]bwdif[e]' -vsync passthrough"
                " -map [a] -f rawvideo truth -map [c] -f yuv4mpegpipe in.y4m -map [e] -f rawvideo bwdif &&"
                " framelane run read path=in.y4m ! deinterlace ! write path=ours.raw",
                clip, filter, order),
            dir.path());
        ASSERT_EQ(outcome.status, 0) << outcome.err;
        const std::string truth = readFile(dir / "truth");
        const double theirs = decibelsApart(readFile(dir / "bwdif"), truth);
        const double ours = decibelsApart(readFile(dir / "ours.raw"), truth);
        RecordProperty(filter, fmt::format("{:.2f} dB, and bwdif {:.2f}", ours, theirs));
        EXPECT_GT(theirs, 35) << filter;
        EXPECT_GT(ours, theirs - 1) << filter;
    }
}

}  // namespace
}  // namespace framelane::test
