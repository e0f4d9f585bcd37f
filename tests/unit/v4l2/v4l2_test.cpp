// SPDX-License-Identifier: MIT
// The parts of V4L2 capture that need no device.
#include <fmt/core.h>
#include <framelane/pipeline.h>
#include <gmock/gmock.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>

#include "base/system.h"
#include "memory/cpu_cache.h"
#include "tests/support/support.h"
#include "v4l2/bounce.h"
#include "v4l2/controls.h"
#include "v4l2/formats.h"
#include "v4l2/input.h"
#include "v4l2/key_frames.h"
#include "v4l2/marks.h"
#include "v4l2/numbering.h"

namespace framelane::v4l2 {
namespace {

using testing::HasSubstr;

TEST(V4l2Layout, ChromaFollowsPaddedLumaInOneBuffer) {
    const Layout nv12 = layoutOf(
        {.fourcc = V4L2_PIX_FMT_NV12, .width = 800, .height = 480, .strides = {832}, .sizes = {832 * 720}});
    EXPECT_EQ(nv12.planes[1], (PlaneLayout{0, 832 * 480, 832, 832 * 239 + 800}));

    const Layout i420 = layoutOf(
        {.fourcc = V4L2_PIX_FMT_YUV420, .width = 800, .height = 480, .strides = {832}, .sizes = {832 * 720}});
    EXPECT_EQ(i420.planes[2], (PlaneLayout{0, 832 * 480 + 416 * 240, 416, 416 * 239 + 400}));
}

TEST(V4l2Layout, OddSizesRoundChromaUp) {
    const Layout layout = layoutOf({.fourcc = V4L2_PIX_FMT_YUV420,
                                    .width = 321,
                                    .height = 241,
                                    .strides = {321},
                                    .sizes = {321 * 241 + 2 * 161 * 121}});
    EXPECT_EQ(layout.planes[2], (PlaneLayout{0, 321 * 241 + 161 * 121, 161, 161 * 121}));
}

TEST(V4l2Layout, TenBitFormatsHaveRows) {
    const Layout v210 = layoutOf(
        {.fourcc = v4l2_fourcc('v', '2', '1', '0'), .width = 1280, .height = 5, .sizes = {3456 * 5}});
    EXPECT_EQ(v210.planes[0], (PlaneLayout{0, 0, 3456, 3456 * 5}));
    EXPECT_EQ(pixelFormatOf(v4l2_fourcc('Y', '2', '1', '0')), PixelFormat::Y210);
}

TEST(V4l2Layout, ADriverThatContradictsItselfIsRefused) {
    DriverFormat format{
        .fourcc = V4L2_PIX_FMT_RGB24, .width = 624, .height = 480, .strides = {1872}, .sizes = {1872 * 480}};
    EXPECT_NO_THROW(layoutOf(format));
    format.sizes[0] -= 1;
    EXPECT_THROW(layoutOf(format), Error);
    format.strides[0] = 624;
    EXPECT_THROW(layoutOf(format), Error);
    EXPECT_THROW(layoutOf({.fourcc = V4L2_PIX_FMT_NV12MT, .width = 64, .height = 64, .bufferCount = 2}),
                 Error);
}

TEST(V4l2Colour, AColourspaceImpliesWhatV4l2SaysItDoes) {
    const auto colour = [](uint32_t fourcc, uint32_t colourspace) {
        return colourOf({.fourcc = fourcc, .colourspace = colourspace});
    };
    EXPECT_EQ(colour(V4L2_PIX_FMT_UYVY, V4L2_COLORSPACE_REC709),
              (Colour{Matrix::Bt709, Range::Limited, Transfer::Bt709, Primaries::Bt709}));
    EXPECT_EQ(colour(V4L2_PIX_FMT_YUYV, V4L2_COLORSPACE_SRGB),
              (Colour{Matrix::Bt601, Range::Limited, Transfer::Srgb, Primaries::Bt709}));
    EXPECT_EQ(colour(V4L2_PIX_FMT_YUYV, V4L2_COLORSPACE_JPEG).range, Range::Full);
    EXPECT_EQ(colour(V4L2_PIX_FMT_RGB24, V4L2_COLORSPACE_REC709),
              (Colour{Matrix::Unspecified, Range::Full, Transfer::Bt709, Primaries::Bt709}));
    EXPECT_EQ(colour(V4L2_PIX_FMT_UYVY, V4L2_COLORSPACE_DEFAULT), Colour{});
}

TEST(V4l2Signal, TimingsGiveTheirUsualRate) {
    // CTA-861's 1080p60 has 2200 by 1125 pixels with its blanking.
    Signal signal{.timings = v4l2_dv_timings{}};
    signal.timings->bt = {
        .width = 1920, .height = 1080, .pixelclock = 148'500'000, .hsync = 280, .vsync = 45};
    EXPECT_EQ(signal.rate(), (Fraction{60, 1}));
    signal.timings->bt.flags = V4L2_DV_FL_REDUCED_FPS;
    EXPECT_EQ(signal.rate(), (Fraction{60000, 1001}));
    signal.timings->bt.pixelclock = 148'350'000;
    EXPECT_EQ(signal.modeName(), "1920x1080p at 59.94 fps");

    EXPECT_EQ(tidyRate(10'000'000, 333'333), (Fraction{30, 1}));
    EXPECT_EQ(tidyRate(30, 4), (Fraction{15, 2}));
    EXPECT_EQ(tidyRate(30, 0), (Fraction{0, 1}));
}

TEST(V4l2Controls, NamesAreSpelledAsByV4l2Ctl) {
    EXPECT_EQ(controlName("White Balance, Automatic"), "white_balance_automatic");
    EXPECT_EQ(controlName("Limited RGB Range (16-235)"), "limited_rgb_range_16_235");
    EXPECT_EQ(controlName("-power-line-frequency"), "power_line_frequency");
}

TEST(V4l2Numbering, EveryFrameIsDeliveredOrCountedOnceAcrossAWrap) {
    std::mt19937 random(7);
    Numbering numbering;
    const uint64_t first = UINT32_MAX - 500;
    ASSERT_EQ(numbering.advance(uint32_t(first)).sequence, first);
    uint64_t accounted = 1;
    for (uint64_t number = first + 1; number < first + 1000; ++number) {
        const unsigned fate = random() % 4;
        if (fate == 0)
            continue;
        ++accounted;
        if (fate == 1) {
            numbering.countCorrupt();
            continue;
        }
        const Numbering::Step step = numbering.advance(uint32_t(number));
        accounted += step.missed;
        ASSERT_EQ(step.sequence, number);
        ASSERT_EQ(accounted, number - first + 1);
    }
}

TEST(V4l2Numbering, NumbersRiseThoughTheDriverStandsStillOrRestarts) {
    Numbering numbering;
    EXPECT_EQ(numbering.advance(0).sequence, 0U);
    EXPECT_EQ(numbering.advance(0).sequence, 1U);
    EXPECT_EQ(numbering.advance(2).missed, 0U);
    numbering.restart();
    const Numbering::Step step = numbering.advance(900);
    EXPECT_EQ(step.sequence, 3U);
    EXPECT_EQ(step.missed, 0U);
}

TEST(V4l2Numbering, ARepeatedNumberHidesNoLaterDrop) {
    Numbering numbering;
    for (const uint32_t number : {0, 1, 1, 2})
        ASSERT_EQ(numbering.advance(number).missed, 0U);
    EXPECT_EQ(numbering.advance(4).missed, 1U);
    // Nor does a bad buffer that the driver did not count.
    numbering.countCorrupt();
    EXPECT_EQ(numbering.advance(5).missed, 0U);
    EXPECT_EQ(numbering.advance(8).missed, 2U);
}

TEST(V4l2Marks, OneUnwrittenPageIsFoundButPaddingIsNotMissed) {
    const VideoFormat format{.pixels = PixelFormat::V210, .width = 1280, .height = 64};
    const Layout layout = Layout::packed(format, 2048);
    const auto buffer = Buffer::allocate(layout.extent(), Allocator::Memfd);
    const Frame frame = Frame::wrap(format, layout, buffer);
    const auto capture = [&](int skippedRow) {
        writeMarks(*buffer);
        for (int y = 0; y < format.height; ++y)
            if (y != skippedRow)
                std::memset(buffer->mapping() + y * layout.planes[0].stride, 0, 3424);
        return eraseSurvivingMarks(frame, {0, 0, format.width, format.height});
    };
    EXPECT_FALSE(capture(-1));
    EXPECT_TRUE(capture(0));
    EXPECT_TRUE(capture(63));
}

/// A machine's /sys and /proc, with a 32-bit device and 6 GiB of RAM.
class V4l2Bounce : public testing::Test {
protected:
    void SetUp() override {
        put("/device/dma_mask_bits", "32\n");
        setRam(uint64_t{6} << 30);
    }

    void put(const std::string& path, const std::string& text) const {
        std::filesystem::create_directories(std::filesystem::path(root_ + path).parent_path());
        std::ofstream(root_ + path) << text;
    }
    void setRam(uint64_t end) const {
        put("/proc/zoneinfo", "Node 0, zone DMA32\n  spanned  " + std::to_string(end / pageSize() - 4096) +
                                  "\n  start_pfn:  4096\nNode 0, zone Movable\n  spanned  0\n");
    }
    std::string verdict(bool imported) const {
        return BounceCheck("/device", root_).verdict(1 << 20, imported);
    }

    test::TempDir folder_;
    std::string root_ = folder_.path();
};

TEST_F(V4l2Bounce, WithoutDebugfsANarrowImporterIsTakenToBounce) {
    EXPECT_THAT(verdict(true), HasSubstr("only 32 bits"));
    EXPECT_EQ(verdict(false), "");
}

TEST_F(V4l2Bounce, OnlyATranslatingIommuOrLowRamClearsANarrowImporter) {
    put("/device/iommu_group/type", "DMA-FQ\n");
    EXPECT_EQ(verdict(true), "");
    put("/device/iommu_group/type", "identity\n");
    EXPECT_NE(verdict(true), "");
    setRam(uint64_t{4} << 30);
    EXPECT_EQ(verdict(true), "");
}

TEST_F(V4l2Bounce, TheKernelsCountOverridesInference) {
    const std::string used = "/sys/kernel/debug/swiotlb/io_tlb_used";
    put(used, "100\n");
    const BounceCheck narrow("/device", root_);
    const BounceCheck wide("/other", root_);
    EXPECT_EQ(narrow.verdict(1 << 20, true), "");
    put(used, "102\n");
    EXPECT_THAT(narrow.verdict(1 << 20, false), HasSubstr("swiotlb"));
    EXPECT_EQ(wide.verdict(1 << 20, true), "");
    put(used, "612\n");
    EXPECT_THAT(wide.verdict(1 << 20, true), HasSubstr("swiotlb"));
}

Frame codedFrame(PixelFormat codec, const std::vector<uint8_t>& bytes) {
    const auto buffer = Buffer::allocate(bytes.size(), Allocator::Memfd);
    std::ranges::copy(bytes, buffer->mapping());
    return Frame::wrap({.pixels = codec, .width = 64, .height = 64}, {1, {{{.length = bytes.size()}}}},
                       buffer);
}

TEST(V4l2KeyFrames, TheDriversFlagsDecideForCodecsThatPredict) {
    const Frame idr = codedFrame(PixelFormat::H264, {0, 0, 1, 0x65, 0x88});
    EXPECT_FALSE(isKeyFrame(idr, V4L2_BUF_FLAG_PFRAME));
    EXPECT_FALSE(isKeyFrame(idr, V4L2_BUF_FLAG_BFRAME));
    EXPECT_TRUE(isKeyFrame(codedFrame(PixelFormat::H264, {0}), V4L2_BUF_FLAG_KEYFRAME));
    EXPECT_TRUE(isKeyFrame(codedFrame(PixelFormat::Mjpeg, {0xff, 0xd8}), V4L2_BUF_FLAG_PFRAME));
}

TEST(V4l2KeyFrames, WithoutFlagsTheyAreThoseThatFFmpegFinds) {
    for (const auto& [codec, name, encoder] :
         {std::tuple{PixelFormat::H264, "h264", "libx264"}, {PixelFormat::Hevc, "hevc", "libx265"}}) {
        const test::TempDir folder;
        const test::Outcome packets = test::shell(
            fmt::format(
                "ffmpeg -v error -f lavfi -i testsrc=64x64 -frames:v 7 -pix_fmt yuv420p -c:v {0} -g 3 -bf 0 "
                "-f {1} coded && ffprobe -v error -show_entries packet=size,flags -of csv=p=0 -f {1} coded",
                encoder, name),
            folder.path());
        ASSERT_EQ(packets.status, 0) << packets.err;
        const std::string stream = test::readFile(folder / "coded");
        std::istringstream lines(packets.out);
        std::string found;
        std::string flags;
        auto next = stream.begin();
        for (ptrdiff_t size = 0; lines >> size >> flags; next += size) {
            const bool key = isKeyFrame(codedFrame(codec, {next, next + size}), 0);
            EXPECT_EQ(key, flags.starts_with(",K")) << name << " " << found.size();
            found += key ? 'K' : '_';
        }
        EXPECT_EQ(found, "K__K__K") << name;
    }
    EXPECT_FALSE(isKeyFrame(codedFrame(PixelFormat::H264, {0, 0, 1}), 0));
}

TEST(CpuCache, AFlushKeepsEveryByteAndOrdinaryMemoryIsCached) {
    const auto buffer = Buffer::allocate(1 << 20, Allocator::Memfd);
    std::fill_n(buffer->mapping(), buffer->size(), 7);
    flushCpuCache(*buffer, 3, 1000);
    flushCpuCache(*buffer, buffer->size() - 1);
    flushCpuCache(*Buffer::import(buffer->file(), Access::Read));
    EXPECT_EQ(std::count(buffer->mapping(), buffer->mapping() + buffer->size(), 7), 1 << 20);
    EXPECT_FALSE(isUncached(*buffer));
}

TEST(V4l2Stage, MistakesAreNamedWithTheirRemedy) {
    const std::pair<std::string, std::string> mistakes[] = {
        {"device=/no/such/video", "`framelane devices` lists"},
        {"device=/dev/null", "/dev/null is not a V4L2 device"},
        {"device=/", "/ is not a V4L2 device"},
        {"memory=export allocator=heap", "use memory=import"},
        {"memory=userptr", "export"},
        {"buffers=1", "buffers"},
    };
    for (const auto& [properties, expected] : mistakes) {
        const std::string description = "v4l2 " + properties + " ! discard";
        EXPECT_TRUE(
            test::fails([&] { Pipeline::parse(description).explain(); }, ErrorCode::BadInput, {expected}));
    }
}

}  // namespace
}  // namespace framelane::v4l2
