// SPDX-License-Identifier: MIT
// Planning: output formats, geometry, tap tables and refusals, against values worked out by hand.
#include <gmock/gmock.h>

#include <cmath>

#include "kernels/taps.h"
#include "tests/support/support.h"

namespace framelane::kernels {
namespace {

using testing::ElementsAre;
using testing::FloatEq;
using testing::Pair;
using P = PixelFormat;

const VideoFormat kHd{P::Nv12, 1920, 1080};

std::vector<std::pair<int, float>> tapsAt(const Conversion& conversion, Axis axis, Grid from, Grid to,
                                          int i) {
    const Taps taps = makeTaps(conversion, axis, from, to);
    std::vector<std::pair<int, float>> result(taps.count[i]);
    for (int k = 0; k < taps.count[i]; ++k)
        result[k] = {taps.first[i] + k * taps.step, taps.weight(i, k)};
    return result;
}

testing::AssertionResult refuses(const VideoFormat& input, const ConvertOptions& options,
                                 std::initializer_list<std::string_view> parts) {
    return test::fails([&] { planConversion(input, options); }, ErrorCode::BadInput, parts);
}

TEST(Planning, AShrunkPictureKeepsTheMatrixOfItsSource) {
    const Colour colour = planConversion(kHd, {.width = 640, .height = 360}).output.colour;
    EXPECT_EQ(colour.matrix, Matrix::Bt709);
    EXPECT_EQ(colour.range, Range::Limited);
    EXPECT_EQ(planConversion(kHd, {.crop = Rect{0, 0, 640, 360}}).output.colour.matrix, Matrix::Bt709);
}

TEST(Planning, YuvMadeFromRgbTakesTheMatrixOfItsOwnHeight) {
    const VideoFormat rgb{P::Bgra, 1920, 1080};
    EXPECT_EQ(planConversion(rgb, {.format = P::Nv12}).output.colour.matrix, Matrix::Bt709);
    EXPECT_EQ(planConversion(rgb, {.format = P::Nv12, .height = 576}).output.colour.matrix, Matrix::Bt601);
}

TEST(Planning, UntaggedFullRangeIsReadAsBt601AndIsNotMadeSo) {
    const VideoFormat jpeg{P::I420, 1280, 720, {.range = Range::Full}};
    EXPECT_EQ(planConversion(jpeg, {.format = P::Rgb}).input.colour.matrix, Matrix::Bt601);
    EXPECT_EQ(planConversion(kHd, {.range = Range::Full}).output.colour.matrix, Matrix::Bt709);
    EXPECT_EQ(
        planConversion({P::Rgb, 1280, 720}, {.format = P::I420, .range = Range::Full}).output.colour.matrix,
        Matrix::Bt709);
}

TEST(Planning, OneSideAloneKeepsTheProportions) {
    const auto size = [](const VideoFormat& input, const ConvertOptions& options) {
        const VideoFormat output = planConversion(input, options).output;
        return std::pair(output.width, output.height);
    };
    EXPECT_THAT(size({P::I420, 320, 180}, {.width = 160}), Pair(160, 90));
    EXPECT_THAT(size({P::I420, 320, 180}, {.height = 360}), Pair(640, 360));
    EXPECT_THAT(size({P::I420, 321, 241}, {.width = 321}), Pair(321, 241));
    EXPECT_THAT(size(kHd, {.width = 100, .crop = Rect{0, 0, 400, 800}}), Pair(100, 200));
    EXPECT_THAT(size(kHd, {.width = 1}), Pair(1, 2));
    // 281.25 rows are rounded to whole chroma samples.
    EXPECT_THAT(size(kHd, {.width = 500}), Pair(500, 282));
    EXPECT_THAT(size(kHd, {.format = P::Rgb, .width = 500}), Pair(500, 281));
    EXPECT_TRUE(refuses({P::Rgb, 1, 16384}, {.width = 16384}, {"from 1 to 16384"}));

    const VideoFormat wide{.pixels = P::Uyvy, .width = 720, .height = 576, .pixelAspect = {64, 45}};
    EXPECT_THAT(size(wide, {.width = 360}), Pair(360, 288));
    EXPECT_EQ(planConversion(wide, {.width = 360}).output.pixelAspect, wide.pixelAspect);
    EXPECT_THAT(size(wide, {.width = 640, .fit = Fit::Letterbox}), Pair(640, 360));
}

TEST(Planning, TransferPrimariesAndRateSurvive) {
    VideoFormat input{P::P010, 64, 64, {Matrix::Bt2020, Range::Limited, Transfer::Pq, Primaries::Bt2020}};
    input.rate = {60000, 1001};
    const VideoFormat output = planConversion(input, {.format = P::Rgb48}).output;
    EXPECT_EQ(output.colour, (Colour{Matrix::Unspecified, Range::Full, Transfer::Pq, Primaries::Bt2020}));
    EXPECT_EQ(output.rate, input.rate);
}

TEST(Planning, StretchingAdjustsThePixelAspectAndALetterboxDoesNot) {
    EXPECT_EQ(planConversion(kHd, {.width = 1440, .height = 1080}).output.pixelAspect, (Fraction{4, 3}));
    EXPECT_EQ(planConversion(kHd, {.width = 1440, .height = 1080, .fit = Fit::Letterbox}).output.pixelAspect,
              (Fraction{1, 1}));
}

TEST(Planning, LetterboxAndFillShowAnAnamorphicInputUndistortedInSquarePixels) {
    // 16:9 in 720x576.
    VideoFormat wide{.pixels = P::Uyvy, .width = 720, .height = 576, .pixelAspect = {64, 45}};
    const Conversion boxed = planConversion(wide, {.width = 640, .height = 640, .fit = Fit::Letterbox});
    EXPECT_EQ(boxed.picture, (Rect{0, 140, 640, 360}));
    EXPECT_EQ(boxed.output.pixelAspect, (Fraction{1, 1}));
    EXPECT_FALSE(planConversion(wide, {.width = 1280, .height = 720, .fit = Fit::Letterbox}).hasBars());
    const Conversion filled = planConversion(wide, {.width = 640, .height = 480, .fit = Fit::Fill});
    EXPECT_EQ(filled.source, (Rect{90, 0, 540, 576}));
    EXPECT_EQ(filled.output.pixelAspect, (Fraction{1, 1}));

    const auto pictureWith = [&](Fraction aspect) {
        wide.pixelAspect = aspect;
        return planConversion(wide, {.width = 640, .height = 640, .fit = Fit::Letterbox}).picture;
    };
    EXPECT_EQ(pictureWith({0, 1}), (Rect{0, 64, 640, 512}));
    EXPECT_EQ(pictureWith({UINT32_MAX, 1}), (Rect{0, 319, 640, 1}));
}

TEST(Planning, ALetterboxIsCentredOnWholeChromaSamples) {
    const VideoFormat input{P::Nv12, 1280, 720};
    ConvertOptions options{.format = P::RgbpF32, .width = 416, .height = 416, .fit = Fit::Letterbox};
    EXPECT_EQ(planConversion(input, options).picture, (Rect{0, 91, 416, 234}));
    options.format = P::I420;
    EXPECT_EQ(planConversion(input, options).picture, (Rect{0, 90, 416, 234}));
    EXPECT_EQ(planConversion({P::Nv12, 1080, 1920}, options).picture, (Rect{90, 0, 234, 416}));
}

TEST(Planning, FillTrimsTheInputAboutItsCentre) {
    const Conversion conversion = planConversion(kHd, {.width = 640, .height = 640, .fit = Fit::Fill});
    EXPECT_EQ(conversion.source, (Rect{420, 0, 1080, 1080}));
    EXPECT_FALSE(conversion.hasBars());
}

TEST(Planning, OnlyACropOnWholeGroupsIsAView) {
    const auto work = [](VideoFormat input, int x, int y) {
        return planConversion(input, {.crop = Rect{x, y, 101, 51}}).kind;
    };
    EXPECT_EQ(work(kHd, 2, 2), ConversionKind::View);
    EXPECT_EQ(work(kHd, 1, 2), ConversionKind::Compute);
    EXPECT_EQ(work(kHd, 2, 1), ConversionKind::Compute);
    EXPECT_EQ(work({P::Nv12, 720, 576, {}, Field::TopFirst}, 2, 2), ConversionKind::Compute);
    EXPECT_EQ(work({P::Uyvy, 720, 576}, 2, 1), ConversionKind::View);
    EXPECT_EQ(work({P::V210, 149, 576}, 48, 1), ConversionKind::View);
    EXPECT_EQ(work({P::V210, 720, 576}, 48, 1), ConversionKind::Compute);
    EXPECT_EQ(work({P::V210, 107, 576}, 6, 0), ConversionKind::Compute);
    EXPECT_EQ(work({P::Rgb, 720, 576}, 1, 1), ConversionKind::View);
}

TEST(Planning, ACropFromAnOddRowSwapsTheFieldOrder) {
    const VideoFormat input{P::Uyvy, 720, 576, {}, Field::BottomFirst};
    EXPECT_EQ(planConversion(input, {.crop = Rect{0, 1, 720, 100}}).output.field, Field::TopFirst);
    EXPECT_EQ(planConversion(input, {.crop = Rect{0, 2, 720, 100}}).output.field, Field::BottomFirst);
}

TEST(Planning, WhatCannotBeDoneIsRefusedByName) {
    EXPECT_TRUE(refuses({P::Mjpeg, 640, 480}, {.format = P::Nv12}, {"mjpeg"}));
    EXPECT_TRUE(refuses({*findFormat("yuv411p"), 640, 480}, {}, {"yuv411p", "nv12"}));
    EXPECT_FALSE(refuses({*findFormat("yuv411p"), 640, 480}, {}, {"rgbp-f32"}));
    EXPECT_TRUE(refuses({P{fourcc('A', 'B', 'C', 'D')}, 640, 480}, {}, {"fourcc:ABCD"}));
    EXPECT_TRUE(refuses(kHd, {.format = P::Mjpeg}, {"to mjpeg", "nv12"}));
    EXPECT_TRUE(refuses({P::RgbpF32, 64, 64}, {.format = P::Rgb}, {"from rgbp-f32"}));
    EXPECT_TRUE(refuses({.pixels = P::Nv12, .width = 64, .height = 64, .modifier = 0x0100000000000002}, {},
                        {"0x0100000000000002", "linear"}));
    EXPECT_TRUE(refuses(kHd, {.width = 16385, .height = 1080}, {"16385x1080"}));
    EXPECT_TRUE(refuses(kHd, {.format = P::RgbpF32, .width = 16384, .height = 16384}, {"3072 MiB"}));
    EXPECT_TRUE(refuses(kHd, {.crop = Rect{1, 0, 1920, 1080}}, {"crop=1,0,1920,1080", "1920x1080"}));
    EXPECT_TRUE(refuses(kHd, {.crop = Rect{0, 0, 0, 10}}, {"crop=0,0,0,10"}));
    EXPECT_TRUE(refuses({P::Uyvy, 720, 576, {}, Field::TopFirst}, {.height = 3}, {"interlaced", "4 rows"}));
}

TEST(Planning, PropertiesThatWouldDoNothingOrHarmAreRefused) {
    EXPECT_TRUE(refuses(kHd, {.format = P::Rgb, .mean = {0.5, 0.5, 0.5}}, {"mean", "format=rgbp-f32"}));
    EXPECT_TRUE(refuses(kHd, {.format = P::RgbpF32, .mean = {123, 116, 103}}, {"123", "255"}));
    EXPECT_TRUE(refuses(kHd, {.format = P::RgbpF32, .std = {1, 0, 1}}, {"std of 0"}));
    EXPECT_TRUE(refuses(kHd, {.format = P::RgbpF32, .std = {1, NAN, 1}}, {"std of nan"}));
    EXPECT_TRUE(refuses(kHd, {.format = P::Bgra, .matrix = Matrix::Bt601}, {"bt709", "on its source"}));
    EXPECT_NO_THROW(planConversion(kHd, {.format = P::Bgra, .matrix = Matrix::Bt709}));
}

TEST(Planning, AMatrixStillPlansWhenTheSourceChangesToRgb) {
    const Conversion same =
        planConversion({P::Bgra, 1920, 1080}, {.format = P::Bgra, .matrix = Matrix::Bt709});
    EXPECT_EQ(same.kind, ConversionKind::None);
}

TEST(Taps, ChromaIsInterpolatedWhereItIsSited) {
    VideoFormat input{P::I420, 16, 16};
    const auto at = [&](Axis axis, int i) {
        return tapsAt(planConversion(input, {.format = P::Rgb}), axis, Grid::Chroma, Grid::Luma, i);
    };
    EXPECT_THAT(at(Axis::X, 4), ElementsAre(Pair(2, 1)));
    EXPECT_THAT(at(Axis::X, 5), ElementsAre(Pair(2, 0.5), Pair(3, 0.5)));
    EXPECT_THAT(at(Axis::X, 15), ElementsAre(Pair(7, 1)));
    EXPECT_THAT(at(Axis::Y, 4), ElementsAre(Pair(1, 0.25), Pair(2, 0.75)));
    input.colour.siting = Siting::Center;
    EXPECT_THAT(at(Axis::X, 4), ElementsAre(Pair(1, 0.25), Pair(2, 0.75)));
    input.colour.siting = Siting::TopLeft;
    EXPECT_THAT(at(Axis::Y, 4), ElementsAre(Pair(2, 1)));
}

TEST(Taps, AThirdIsABoxAboutEachSamplesOwnCentre) {
    const Conversion third =
        planConversion({P::Uyvy, 36, 36}, {.format = P::Nv12, .width = 12, .height = 12});
    const auto sixths = [](float n) { return FloatEq(n / 6); };
    EXPECT_THAT(tapsAt(third, Axis::X, Grid::Luma, Grid::Luma, 1),
                ElementsAre(Pair(3, sixths(2)), Pair(4, sixths(2)), Pair(5, sixths(2))));
    EXPECT_THAT(tapsAt(third, Axis::X, Grid::Chroma, Grid::Chroma, 1),
                ElementsAre(Pair(2, sixths(1)), Pair(3, sixths(2)), Pair(4, sixths(2)), Pair(5, sixths(1))));
}

// MPEG-2 puts a field's chroma a quarter of the way between its rows in the top field, and three quarters
// in the bottom one.
TEST(Taps, InterlacedChromaComesFromItsOwnField) {
    const Conversion fields = planConversion({P::I420, 16, 16, {}, Field::TopFirst}, {.format = P::I422});
    EXPECT_THAT(tapsAt(fields, Axis::Y, Grid::Chroma, Grid::Chroma, 4),
                ElementsAre(Pair(0, 0.125), Pair(2, 0.875)));
    EXPECT_THAT(tapsAt(fields, Axis::Y, Grid::Chroma, Grid::Chroma, 5),
                ElementsAre(Pair(1, 0.375), Pair(3, 0.625)));
}

}  // namespace
}  // namespace framelane::kernels
