// SPDX-License-Identifier: MIT
// What overlay draws. FFmpeg unpacks the results, and the expected colours are those of BT.709's formula.
#include <framelane/adapter.h>
#include <framelane/packing.h>
#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "tests/overlay/frames.h"
#include "tests/support/support.h"

namespace framelane::test {
namespace {

const VideoFormat kGrey{.pixels = PixelFormat::Gray8, .width = 200, .height = 120};

Frame drawn(const std::string& description, Frame frame, std::string_view boxes = {},
            const RunOptions& options = {}) {
    if (!boxes.empty())
        attachBoxes(frame, boxes);
    return Processor(description, options).process(std::move(frame));
}

/// Y, Cb and Cr of limited-range BT.709, on the scale of 8 bits.
std::array<double, 3> bt709(double red, double green, double blue) {
    const double luma = 0.2126 * red + 0.7152 * green + 0.0722 * blue;
    return {16 + 219 * luma, 128 + 224 * (blue - luma) / 1.8556, 128 + 224 * (red - luma) / 1.5748};
}

struct Subject {
    const char* ffmpegName;
    const char* planarName;  ///< FFmpeg's format with the same samples, a plane for each component.
    int depth = 8;
    int chromaWidth = 1;
    int chromaHeight = 1;
};

class OverlayFormats : public testing::TestWithParam<Subject> {
protected:
    static constexpr int kWidth = 100;
    static constexpr int kHeight = 38;

    bool isYuv() const { return std::string_view(GetParam().planarName).starts_with("yuv"); }
    bool isV210() const { return std::string_view(GetParam().ffmpegName) == "v210"; }

    /// A frame of one colour, with a box at 8,6 and an image at 51,11, as FFmpeg unpacks it.
    std::string picture(bool withOverlay) {
        const std::string input =
            isV210() ? "-f v210" : fmt::format("-f rawvideo -pix_fmt {}", GetParam().ffmpegName);
        const VideoFormat format{
            .pixels = parsePixelFormat(GetParam().ffmpegName), .width = kWidth, .height = kHeight};
        Frame frame = Processor(stage::Convert{.format = format.pixels,
                                               .matrix = isYuv() ? Matrix::Bt709 : Matrix::Unspecified})
                          .process(filledFrame({PixelFormat::Rgb, kWidth, kHeight}, 51));
        if (withOverlay)
            frame = drawn("overlay position=51,11 image=" + image(), std::move(frame), boxAt({8, 6, 26, 20}),
                          {.copies = Copies::Forbid});
        writeFile(folder_ / "frame.raw", bytesOf(frame));
        const Outcome unpacked = shell(
            fmt::format(
                "ffmpeg -v error {} -s {}x{} -i frame.raw -sws_flags neighbor -pix_fmt {} -f rawvideo -",
                input, kWidth, kHeight, GetParam().planarName),
            folder_.path());
        EXPECT_EQ(unpacked.status, 0) << unpacked.err;
        return unpacked.out;
    }

    /// 20x10 pixels of red, whose alpha is 0.6.
    static std::string image() {
        static const TempDir folder;
        static const Outcome made = shell(
            "ffmpeg -v error -f lavfi -i color=s=20x10,format=rgba,geq=r=255:g=0:b=0:a=153 -frames:v 1 "
            "red.png",
            folder.path());
        EXPECT_EQ(made.status, 0) << made.err;
        return folder / "red.png";
    }

    /// On the scale of 8 bits. FFmpeg's RGB planes are G, B and R.
    double sample(const std::string& planes, int plane, int x, int y) const {
        const Subject& subject = GetParam();
        const int width = kWidth / subject.chromaWidth;
        const size_t index = plane == 0 ? y * kWidth + x
                                        : kWidth * kHeight +
                                              ((plane - 1) * kHeight + y) / subject.chromaHeight * width +
                                              x / subject.chromaWidth;
        if (subject.depth == 8)
            return uint8_t(planes.at(index));
        const int value = uint8_t(planes.at(2 * index)) | uint8_t(planes.at(2 * index + 1)) << 8;
        return isYuv() ? value / 4.0 : value * 255.0 / ((1 << subject.depth) - 1);
    }

    void expectColour(const std::string& planes, int x, int y, double red, double green, double blue) const {
        const std::array<double, 3> expected =
            isYuv() ? bt709(red, green, blue) : std::array{255 * green, 255 * blue, 255 * red};
        const double tolerance = std::string_view(GetParam().ffmpegName) == "rgb565le" ? 8 : 1.1;
        for (int plane = 0; plane < 3; ++plane)
            EXPECT_NEAR(sample(planes, plane, x, y), expected[plane], tolerance)
                << "plane " << plane << " at " << x << "," << y;
    }

    TempDir folder_;
};

TEST_P(OverlayFormats, DrawsInTheFramesOwnFormatAndTouchesNothingElse) {
    const std::string before = picture(false);
    const std::string after = picture(true);
    const auto within = [](int x, int y, const Rect& rect) {
        return x >= rect.x && x < rect.x + rect.width && y >= rect.y && y < rect.y + rect.height;
    };
    for (int y = 0; y < kHeight && !HasFailure(); ++y) {
        for (int x = 0; x < kWidth; ++x) {
            if (within(x, y, {8, 6, 26, 20}) && !within(x, y, {10, 8, 22, 16})) {
                expectColour(after, x, y, 0, 1, 0);
            } else if (within(x, y, {52, 12, 18, 8})) {
                expectColour(after, x, y, 0.6 + 0.4 * 0.2, 0.4 * 0.2, 0.4 * 0.2);
            } else {
                // Chroma samples along the image's edge are covered in part.
                const int planes = within(x, y, {51, 11, 20, 10})   ? 0
                                   : within(x, y, {50, 10, 22, 12}) ? 1
                                                                    : 3;
                for (int plane = 0; plane < planes; ++plane)
                    ASSERT_EQ(sample(after, plane, x, y), sample(before, plane, x, y))
                        << plane << " at " << x << "," << y;
            }
        }
    }
    EXPECT_NE(sample(after, 0, 51, 11), sample(before, 0, 51, 11));
}

INSTANTIATE_TEST_SUITE_P(
    Families, OverlayFormats,
    testing::Values(Subject{"nv12", "yuv420p", 8, 2, 2}, Subject{"yuv420p", "yuv420p", 8, 2, 2},
                    Subject{"uyvy422", "yuv422p", 8, 2}, Subject{"p010le", "yuv420p10le", 10, 2, 2},
                    Subject{"v210", "yuv422p10le", 10, 2}, Subject{"bgr24", "gbrp"}, Subject{"rgba", "gbrp"},
                    Subject{"rgb565le", "gbrp"}, Subject{"rgb48le", "gbrp16le", 16}),
    [](const auto& subject) { return subject.param.ffmpegName; });

TEST(Overlay, BoxesAnywhereStayInsideFramesOfEveryFormatAndSize) {
    std::mt19937 random(1);
    const auto between = [&](int low, int high) { return std::uniform_int_distribution(low, high)(random); };
    for (const PixelFormatInfo& info : listPixelFormats()) {
        if (!pixelPackingOf(info.pixels))
            continue;
        const VideoFormat format{.pixels = info.pixels, .width = between(1, 70), .height = between(1, 40)};
        // Every row is padded, and the padding must stay as it is.
        Layout layout = Layout::packed(format, 1024);
        std::vector<uint8_t> memory(layout.extent() + 4096, 77);
        Processor overlay("overlay text=Wide position=bottom-right");
        for (int round = 0; round < 10; ++round) {
            Frame frame = Frame::wrap(format, layout, Buffer::wrap(memory));
            attachBoxes(frame, boxAt({between(-20, 70), between(-20, 40), between(-5, 90), between(-5, 60)},
                                     R"(, "label": "dog", "score": 1)"));
            frame = overlay.process(std::move(frame));
            const WriteView view = frame.write();
            ASSERT_LT(std::ranges::count(memory, 77), std::ssize(memory)) << toString(format);
            for (int plane = 0; plane < view.planeCount(); ++plane)
                for (int y = 0; y < view.plane(plane).rows; ++y)
                    std::ranges::fill(view.plane(plane).row(y), 77);
            ASSERT_EQ(std::ranges::count(memory, 77), std::ssize(memory)) << toString(format);
        }
    }
}

TEST(Overlay, BoxesInTheSourcesPixelsFollowAFrameThatWasScaled) {
    Frame small = Processor("convert crop=100,40,200,120 width=100")
                      .process(filledFrame({PixelFormat::Gray8, 400, 240}));
    EXPECT_EQ(drawnArea(drawn("overlay", std::move(small), boxAt({120, 60, 80, 40}))),
              (Rect{10, 10, 40, 20}));
}

TEST(Overlay, ALabelIsAboveItsBoxAndShowsItsTextAndScore) {
    const auto labelled = [](std::string_view more) {
        return drawn("overlay", filledFrame(kGrey), boxAt({20, 50, 30, 40}, more));
    };
    const Rect area = drawnArea(labelled(R"(, "label": "a long name", "score": 0.9)"));
    EXPECT_EQ(area.x, 20);
    EXPECT_LT(area.y, 40);
    EXPECT_GT(area.width, 80);
    EXPECT_EQ(area.y + area.height, 90);
    EXPECT_NE(bytesOf(labelled(R"(, "score": 0.91)")), bytesOf(labelled(R"(, "score": 0.97)")));
    EXPECT_EQ(bytesOf(labelled(R"(, "label": 7)")), bytesOf(labelled(R"(, "label": "7")")));
    EXPECT_GT(drawnArea(labelled(R"(, "label": ")" + std::string(63, 'x') + R"(é\u0000\n")")).width, 150);
}

TEST(Overlay, TextGoesToItsCornerAndCanChangeWhileItRuns) {
    Processor overlay("overlay text=Hello");
    const Rect first = drawnArea(overlay.process(filledFrame(kGrey)));
    EXPECT_LT(first.x + first.width, 60);
    EXPECT_LT(first.y + first.height, 30);

    overlay.set("position", "bottom-right");
    overlay.set("text", "Hello\r\nHello");
    const Rect second = drawnArea(overlay.process(filledFrame(kGrey)));
    EXPECT_EQ(second.width, first.width);
    EXPECT_GT(second.height, 2 * first.height);
    EXPECT_GT(second.x, 140);
    EXPECT_GT(second.y, 70);

    EXPECT_TRUE(
        fails([&] { overlay.set("position", "middle"); }, ErrorCode::BadInput, {"middle", "centre or X,Y"}));
    EXPECT_EQ(drawnArea(overlay.process(filledFrame(kGrey))), second);
}

TEST(Overlay, WhiteOnPqIsTheReferenceWhiteOfBt2408) {
    const VideoFormat pq{.pixels = PixelFormat::Rgb48,
                         .width = 1080,
                         .height = 1080,
                         .colour = {.transfer = Transfer::Pq, .primaries = Primaries::Bt2020}};
    const std::string bytes = bytesOf(drawn("overlay text=HHH", filledFrame(pq)));
    uint8_t brightest = 0;
    for (size_t index = 1; index < bytes.size(); index += 2)
        brightest = std::max(brightest, uint8_t(bytes[index]));
    EXPECT_NEAR(brightest / 256.0, 0.58, 0.01);
}

TEST(Overlay, BadBoxesAreWarnedOfOnceAndTheStreamGoesOn) {
    for (const auto& [json, cause] : {std::pair{R"([{"x": NaN}])", "not JSON"},
                                      {R"({"x": 1})", "not a list"},
                                      {R"([{"x": 1, "y": 2, "w": 3, "h": 4}])", "'width'"},
                                      {"[[1, 2, 3, 4]]", "'x'"}}) {
        std::vector<std::string> warnings;
        Processor overlay("overlay",
                          {.onEvent = [&](const Event& event) { warnings.push_back(event.message); }});
        for (const std::string& text : {std::string(json), boxAt({2, 2, 8, 8}), json + std::string(" ")}) {
            Frame frame = filledFrame(kGrey);
            attachBoxes(frame, text);
            EXPECT_EQ(drawnArea(overlay.process(std::move(frame))).width, text.starts_with(json) ? 0 : 8);
        }
        EXPECT_THAT(warnings, testing::ElementsAre(testing::HasSubstr(cause)));
    }
}

TEST(Overlay, RefusesWhatItCannotDraw) {
    const TempDir folder;
    writeFile(folder / "photo.png", "\xFF\xD8\xFF\xE0 is the start of a JPEG file");
    writeFile(folder / "huge.png", std::string("\x89PNG\r\n\x1A\n\0\0\0\rIHDR\0\1\0\0\0\1\0\0", 24));
    writeFile(folder / "short.png", std::string("\x89PNG\r\n\x1A\n\0\0\0\rIHDR\0\0\0\1\0\0\0\1", 24));
    const auto refuses = [](const std::string& description, std::string_view cause,
                            const VideoFormat& format = kGrey) {
        return fails([&] { drawn(description, filledFrame(format)); }, ErrorCode::BadInput, {cause});
    };
    EXPECT_TRUE(refuses("overlay image=" + folder / "absent.png", "absent.png"));
    EXPECT_TRUE(refuses("overlay image=" + folder / "photo.png", "not a PNG"));
    EXPECT_TRUE(refuses("overlay image=" + folder / "huge.png", "65536x65536"));
    EXPECT_TRUE(refuses("overlay image=" + folder / "short.png", "damaged"));
    EXPECT_TRUE(refuses("overlay text=caf\xE9", "UTF-8"));
    EXPECT_TRUE(refuses("overlay text=a position=300,0", "outside"));
    EXPECT_TRUE(refuses("overlay", "convert", {PixelFormat::RgbpF32, 8, 8}));
}

}  // namespace
}  // namespace framelane::test
