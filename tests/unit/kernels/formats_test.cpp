// SPDX-License-Identifier: MIT
// Bayer input against OpenCV, and what users see of the tensor layouts, RGB565 and `align`.
#include <framelane/processor.h>
#include <framelane/stages.h>
#include <gmock/gmock.h>

#include <cstring>
#include <map>
#include <numeric>
#include <opencv2/core/cuda.hpp>  // Defines the Event that OpenCV declares, or the linter takes it for ours.
#include <opencv2/imgproc.hpp>

#include "config.h"
#include "image.h"
#include "kernels/cpu/converter.h"
#include "tests/support/support.h"

namespace framelane {
namespace {

using kernels::Conversion;
using kernels::ConversionKind;
using kernels::planConversion;
using model::Image;
using testing::Each;
using testing::ElementsAre;
using testing::FloatNear;
using testing::Pointwise;
using Bytes = std::vector<uint8_t>;
using P = PixelFormat;

// OpenCV's bilinear demosaic, in doubles. OpenCV makes up its outermost pixels, so it is given a mirrored
// border.
cv::Mat demosaicedByOpenCv(PixelFormat pixels, const model::Component& samples) {
    // OpenCV names a mosaic by its second row's second and third pixels.
    const std::map<std::string, int> codes{{"rggb", cv::COLOR_BayerBG2RGB},
                                           {"grbg", cv::COLOR_BayerGB2RGB},
                                           {"bggr", cv::COLOR_BayerRG2RGB},
                                           {"gbrg", cv::COLOR_BayerGR2RGB}};
    cv::Mat mosaic;
    cv::Mat(samples.samples).reshape(1, samples.height).convertTo(mosaic, CV_16U);
    cv::copyMakeBorder(mosaic, mosaic, 2, 2, 2, 2, cv::BORDER_REFLECT_101);
    cv::Mat rgb;
    cv::cvtColor(mosaic, rgb, codes.at(toString(pixels).substr(0, 4)));
    rgb(cv::Rect(2, 2, samples.width, samples.height)).convertTo(rgb, CV_64F);
    return rgb;
}

cv::Mat rgbOf(const model::Picture& picture) {
    std::vector<cv::Mat> channels;
    for (const model::Component& component : std::span(picture).first(3))
        channels.push_back(cv::Mat(component.samples).reshape(1, component.height));
    cv::Mat rgb;
    cv::merge(channels, rgb);
    return rgb;
}

// Converts on every instruction set, between guard pages and with odd strides.
void expectNear(const Conversion& conversion, const model::Picture& picture, const cv::Mat& expected,
                double within) {
    for (const Image::Guard guard : {Image::Guard::Before, Image::Guard::After}) {
        const Image input(conversion.input, guard == Image::Guard::Before ? 0 : 7, guard);
        model::pack(conversion.input, picture, input.out());
        for (const std::string_view target : kernels::cpu::targets()) {
            const Image output(conversion.output, 5, guard);
            kernels::cpu::Converter(conversion, {.target = target}).run(input.in(), output.out());
            EXPECT_LE(cv::norm(rgbOf(model::unpack(conversion.output, output.in())), expected, cv::NORM_INF),
                      within)
                << model::describe(conversion) << " on " << target;
            EXPECT_TRUE(output.paddingIsUntouched());
        }
    }
}

std::vector<std::string> backEnds() {
    std::vector<std::string> names{"cpu"};
#ifdef FRAMELANE_HAVE_OPENCL
    names.emplace_back("opencl");
#endif
#ifdef FRAMELANE_HAVE_VULKAN
    names.emplace_back("vulkan");
#endif
    return names;
}

// Runs the stage on one packed frame, and returns the output's rows as samples of type T.
template <class T = uint8_t>
std::vector<T> convertedSamples(const std::string& properties, const VideoFormat& format, Bytes bytes) {
    const Frame output = Processor("convert " + properties, {.threads = 1})
                             .process(Frame::wrap(format, Layout::packed(format), Buffer::wrap(bytes)));
    const ReadView view = output.read();
    std::vector<T> samples;
    for (int plane = 0; plane < view.planeCount(); ++plane) {
        for (int y = 0; y < view.plane(plane).rows; ++y) {
            const std::span<const uint8_t> row = view.plane(plane).row(y);
            samples.resize(samples.size() + row.size() / sizeof(T));
            std::memcpy(&samples[samples.size() - row.size() / sizeof(T)], row.data(), row.size());
        }
    }
    return samples;
}

testing::AssertionResult isRefused(const VideoFormat& input, const std::string& properties,
                                   std::initializer_list<std::string_view> parts) {
    return test::fails([&] { Processor("convert " + properties, {.threads = 1}).outputFormat(input); },
                       ErrorCode::BadInput, parts);
}

TEST(Bayer, EveryOrderAndPackingIsDemosaicedAsOpenCvDoes) {
    const std::map<int, P> sameDepth{{8, P::Gbrp}, {10, P::Gbrp10}, {12, P::Gbrp12}, {16, P::Rgb48}};
    for (const P pixels : model::bayerFormats()) {
        const int depth = kernels::formatInfo(pixels).depth;
        for (const cv::Size size : {cv::Size(2, 2), {3, 3}, {131, 7}, {128, 4}}) {
            const VideoFormat format{pixels, size.width, size.height};
            const model::Picture picture = model::noise(format, 5);
            const cv::Mat theirs = demosaicedByOpenCv(pixels, picture[0]);
            expectNear(planConversion(format, {.format = sameDepth.at(depth)}), picture, theirs,
                       depth == 8 ? 0 : 1);
            // OpenCV has rounded once already, by up to an eighth of an 8-bit code value.
            for (const P to : {P::Bgr, P::Rgba})
                expectNear(planConversion(format, {.format = to}), picture, theirs * 255 / ((1 << depth) - 1),
                           depth == 8 ? 0 : 0.65);
        }
    }
}

TEST(Bayer, ACropAndAShrinkAreThoseOfOpenCvsWholePicture) {
    for (const P pixels : {P::Grbg8, P::Bggr12, P::Gbrg10P}) {
        const VideoFormat format{pixels, 203, 77};
        const model::Picture picture = model::noise(format, 6);
        const cv::Mat whole =
            demosaicedByOpenCv(pixels, picture[0]) / ((1 << kernels::formatInfo(pixels).depth) - 1);
        for (const Rect crop : {Rect{5, 3, 150, 71}, {8, 2, 195, 75}}) {
            const cv::Mat part = whole(cv::Rect(crop.x, crop.y, crop.width, crop.height));
            expectNear(planConversion(format, {.format = P::Rgb, .crop = crop}), picture, part * 255, 0.65);
            cv::Mat small;
            cv::resize(part, small, {41, 13}, 0, 0, cv::INTER_AREA);
            expectNear(
                planConversion(format, {.format = P::RgbpF32, .width = 41, .height = 13, .crop = crop}),
                picture, small, 0.5 / 255);
        }
    }
}

TEST(Bayer, EveryBackEndGivesOpenCvsPicture) {
    for (const P pixels : model::bayerFormats()) {
        const VideoFormat format{pixels, 37, 9};
        const model::Picture picture = model::noise(format, 8);
        const Image input(format);
        model::pack(format, picture, input.out());
        const cv::Mat theirs =
            demosaicedByOpenCv(pixels, picture[0]) / ((1 << kernels::formatInfo(pixels).depth) - 1);
        for (const std::string& on : backEnds()) {
            cv::Mat ours;
            cv::Mat(convertedSamples<float>("format=rgb-f32 on=" + on, format, input.bytes()), true)
                .reshape(3, format.height)
                .convertTo(ours, CV_64F);
            EXPECT_LE(cv::norm(ours, theirs, cv::NORM_INF), 0.51 / 255) << toString(pixels) << " on " << on;
        }
    }
}

// V4L2's documentation of pRAA and pRCC: the low bits of a group's first pixel are the lowest of its last
// byte.
TEST(Bayer, MipiPackingIsReadAsV4l2DocumentsIt) {
    for (const std::string& on : backEnds()) {
        const auto ten = convertedSamples<uint16_t>(
            "format=gbrp10 on=" + on, {P::Rggb10P, 4, 2},
            {0x10, 0x20, 0x30, 0x40, 0b11'10'01'00, 0x50, 0x60, 0x70, 0x80, 0b00'01'10'11});
        // The planes are G, B and R, of 8 samples each.
        EXPECT_THAT((std::array{ten[16], ten[1], ten[18], ten[3]}), ElementsAre(0x40, 0x81, 0xC2, 0x103))
            << on;
        EXPECT_THAT((std::array{ten[4], ten[13], ten[6], ten[15]}), ElementsAre(0x143, 0x182, 0x1C1, 0x200))
            << on;
        const auto twelve = convertedSamples<uint16_t>("format=gbrp12 on=" + on, {P::Rggb12P, 2, 2},
                                                       {0x12, 0x45, 0x63, 0x78, 0xAB, 0xC9});
        EXPECT_THAT((std::array{twelve[8], twelve[1], twelve[2], twelve[7]}),
                    ElementsAre(0x123, 0x456, 0x789, 0xABC))
            << on;
    }
}

TEST(Bayer, BlackIsSubtractedAndThenTheGainsApply) {
    // Above a black of 55, a code value is 1/200 of white.
    for (const std::string& on : backEnds()) {
        const std::string properties = "black=55 gains=2,1,1.5 on=" + on;
        EXPECT_THAT(convertedSamples(properties, {P::Rggb8, 2, 2}, {75, 215, 215, 135}),
                    ElementsAre(51, 204, 153, 51, 204, 153, 51, 204, 153, 51, 204, 153))
            << on;
        EXPECT_THAT(convertedSamples(properties, {P::Rggb8, 2, 2}, {0, 54, 55, 20}), Each(0)) << on;
    }
}

TEST(Bayer, TheTypedStageTakesTheSameProperties) {
    const VideoFormat format{P::Rggb8, 2, 2};
    Bytes mosaic{75, 215, 215, 135};
    const stage::Convert convert{.format = P::Rgbp,
                                 .width = 2,
                                 .height = 3,
                                 .fit = stage::Fit::Letterbox,
                                 .align = stage::Align::TopLeft,
                                 .black = 55,
                                 .gains = {2, 1, 1.5}};
    const Frame output =
        Processor(convert).process(Frame::wrap(format, Layout::packed(format), Buffer::wrap(mosaic)));
    const ReadView view = output.read();
    EXPECT_THAT(view.plane(0).row(0), ElementsAre(51, 51));
    EXPECT_THAT(view.plane(2).row(1), ElementsAre(153, 153));
    EXPECT_THAT(view.plane(2).row(2), ElementsAre(0, 0));
}

TEST(Bayer, ASaturatedHighlightStaysWhiteInYuv) {
    for (const std::string& on : backEnds())
        EXPECT_THAT(convertedSamples("format=nv12 black=16 gains=2.2,1,1.7 on=" + on, {P::Grbg8, 2, 2},
                                     Bytes(4, 255)),
                    ElementsAre(235, 235, 235, 235, 128, 128))
            << on;
}

TEST(Bayer, BecomesRgbThatKeepsItsBitsUnlessAFormatIsGiven) {
    EXPECT_EQ(planConversion({P::Gbrg8, 64, 48}, {}).output.pixels, P::Rgb);
    EXPECT_EQ(planConversion({P::Rggb10P, 64, 48}, {.width = 32}).output.pixels, P::Rgb48);
}

TEST(Bayer, StaysAMosaicOnlyInACropThatKeepsItsOrder) {
    const VideoFormat packed{P::Rggb10P, 64, 48};
    EXPECT_EQ(planConversion(packed, {.format = P::Rggb10P}).kind, ConversionKind::None);
    EXPECT_EQ(convertedSamples("format=rggb8 crop=2,2,2,2", {P::Rggb8, 4, 4},
                               {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}),
              (Bytes{10, 11, 14, 15}));
    for (const std::string change : {"crop=2,2,8,8", "crop=4,1,8,8", "width=32", "black=64", "gains=2,1,1"})
        EXPECT_TRUE(isRefused(packed, "format=rggb10p " + change, {"to rggb10p", "format=rgb"})) << change;
}

TEST(Bayer, WhatCannotBeDoneIsRefusedByName) {
    EXPECT_TRUE(isRefused({P::Rggb10, 64, 48}, "black=4096", {"black=4096", "1023", "10-bit", "black=64"}));
    EXPECT_TRUE(isRefused({P::Rggb10, 64, 48}, "gains=-1,1,1", {"-1", "0..64"}));
    EXPECT_TRUE(isRefused({P::Nv12, 64, 48}, "gains=2,1,1", {"Bayer", "nv12"}));
    EXPECT_TRUE(isRefused({P::Rgb, 64, 48}, "format=bggr8", {"to bggr8"}));
    EXPECT_TRUE(isRefused({P::Rggb8, 64, 1}, "", {"64x1", "2x2"}));
    EXPECT_TRUE(isRefused({P::Rggb8, 64, 48, {}, Field::TopFirst}, "", {"progressive"}));
}

TEST(Bayer, IsComposedAsRgbAndNeverAsAMosaic) {
    const std::string source = "framelane run pattern format=gbrg12p width=32 height=4 frames=1 ! compose ";
    const test::Outcome composed = test::shell(source + "format=rgb ! write path=-");
    ASSERT_EQ(composed.out.size(), 32U * 4 * 3) << composed.err;
    EXPECT_EQ(composed.out.substr(size_t{22} * 3, 3), std::string("\xFF\0\0", 3)) << "the sixth bar is red";
    const test::Outcome refused = test::shell(source + "format=gbrg12p ! discard");
    EXPECT_EQ(refused.status, 2);
    EXPECT_THAT(refused.err, testing::HasSubstr("to gbrg12p"));
}

TEST(Tensors, HaveTheirChannelsWhereTheirNamesSay) {
    const VideoFormat format{P::Rgb, 2, 1};
    const Bytes pixels{255, 51, 0, 102, 153, 204};
    const auto near = [](const std::vector<float>& values) { return Pointwise(FloatNear(1e-4F), values); };
    for (const std::string& on : backEnds()) {
        SCOPED_TRACE(on);
        // The mean and std are red's, green's and blue's in every layout.
        const std::string rest = " mean=0.5,0,0 std=0.25,1,0.5 on=" + on;
        EXPECT_THAT(convertedSamples<float>("format=rgbp-f32" + rest, format, pixels),
                    near({2, -0.4, 0.2, 0.6, 0, 1.6}));
        EXPECT_THAT(convertedSamples<float>("format=bgrp-f32" + rest, format, pixels),
                    near({0, 1.6, 0.2, 0.6, 2, -0.4}));
        EXPECT_THAT(convertedSamples<float>("format=rgb-f32" + rest, format, pixels),
                    near({2, 0.2, 0, -0.4, 0.6, 1.6}));
        EXPECT_THAT(convertedSamples("format=rgbp on=" + on, format, pixels),
                    ElementsAre(255, 102, 51, 153, 0, 204));
        std::vector<uint16_t> halves = convertedSamples<uint16_t>("format=rgbp-f16" + rest, format, pixels);
        std::vector<float> widened;
        cv::Mat(1, 6, CV_16F, halves.data()).convertTo(widened, CV_32F);
        EXPECT_THAT(widened, Pointwise(FloatNear(2e-3F), std::vector<float>{2, -0.4, 0.2, 0.6, 0, 1.6}));
    }
    EXPECT_TRUE(isRefused(format, "format=rgbp mean=0.5,0.5,0.5", {"rgbp", "format=rgbp-f32"}));
    EXPECT_TRUE(isRefused(format, "format=rgbp-f16 std=1,1,0.00001", {"0.0001..1"}));
    EXPECT_TRUE(isRefused({P::RgbpF16, 2, 1}, "format=rgb", {"from rgbp-f16"}));
}

TEST(Rgb565, EveryValueSurvivesARoundTripAndWhiteIsWhite) {
    std::vector<uint16_t> words(65536);
    std::iota(words.begin(), words.end(), 0);
    Bytes bytes(2 * words.size());
    std::memcpy(bytes.data(), words.data(), bytes.size());
    const Bytes rgb = convertedSamples("format=rgb", {P::Rgb565, 256, 256}, bytes);
    EXPECT_THAT(std::span(rgb).last(3), Each(255));
    EXPECT_TRUE(convertedSamples<uint16_t>("format=rgb565", {P::Rgb, 256, 256}, rgb) == words);
}

TEST(Align, TopLeftPutsTheBarsAfterThePictureAndKeepsAFillsFirstPixels) {
    const VideoFormat format{P::Gray8, 4, 2};
    const Bytes pixels{1, 2, 3, 4, 5, 6, 7, 8};
    for (const std::string& on : backEnds()) {
        const std::string letterbox = "width=4 height=4 fit=letterbox pad=9 on=" + on;
        EXPECT_EQ(convertedSamples(letterbox + " align=top-left", format, pixels),
                  (Bytes{1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 9, 9, 9, 9, 9}));
        EXPECT_EQ(convertedSamples(letterbox + " align=center", format, pixels),
                  (Bytes{9, 9, 9, 9, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 9}));
    }
    EXPECT_EQ(convertedSamples("width=2 height=2 fit=fill align=top-left", format, pixels),
              (Bytes{1, 2, 5, 6}));
    EXPECT_TRUE(isRefused(format, "width=2 align=top-left", {"align", "fit=letterbox"}));
}

}  // namespace
}  // namespace framelane
