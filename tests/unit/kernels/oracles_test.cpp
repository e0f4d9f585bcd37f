// SPDX-License-Identifier: MIT
// The model against other people's code: FFmpeg for where samples lie, zimg for colour, siting and fields,
// and OpenCV for the filters. And `convert` itself against zimg, on real footage.
#include <gtest/gtest.h>

#include <cmath>
#include <opencv2/core/cuda.hpp>  // Defines the Event that OpenCV declares, or the linter takes it for ours.
#include <opencv2/imgproc.hpp>
#include <zimg++.hpp>

extern "C" {
#include <libavutil/pixdesc.h>
}

#include "image.h"
#include "tests/support/support.h"

namespace framelane::model {
namespace {

using kernels::Conversion;
using kernels::Filter;
using P = PixelFormat;

std::vector<uint8_t> packedBytes(const VideoFormat& format, const Picture& picture) {
    Image image(format);
    image.fill(0);
    pack(format, picture, image.out());
    return image.bytes();
}

Picture fromPackedBytes(const VideoFormat& format, const std::string& bytes) {
    const Layout layout = Layout::packed(format);
    if (bytes.size() != layout.extent())
        throw std::runtime_error("expected one " + toString(format) + " frame");
    kernels::InputPlanes planes;
    for (int plane = 0; plane < layout.planeCount; ++plane) {
        planes.data[plane] = reinterpret_cast<const uint8_t*>(bytes.data()) + layout.planes[plane].offset;
        planes.stride[plane] = layout.planes[plane].stride;
    }
    return unpack(format, planes);
}

cv::Mat matOf(const Component& component) {
    return cv::Mat(component.samples, true).reshape(1, component.height);
}

Component componentOf(const cv::Mat& mat) {
    cv::Mat doubles;
    mat.convertTo(doubles, CV_64F);
    return {mat.cols, mat.rows, doubles.reshape(1, 1)};
}

zimgxx::zimage_format zimgFormat(const VideoFormat& format) {
    const kernels::FormatInfo info = kernels::formatInfo(format.pixels);
    const bool yuv = info.model == kernels::Model::Yuv;
    constexpr zimg_matrix_coefficients_e kMatrices[] = {ZIMG_MATRIX_RGB, ZIMG_MATRIX_ST170_M,
                                                        ZIMG_MATRIX_BT709, ZIMG_MATRIX_BT2020_NCL};
    constexpr zimg_chroma_location_e kSitings[] = {ZIMG_CHROMA_LEFT, ZIMG_CHROMA_LEFT, ZIMG_CHROMA_CENTER,
                                                   ZIMG_CHROMA_TOP_LEFT};
    zimgxx::zimage_format result;
    result.width = format.width;
    result.height = format.height;
    result.pixel_type = info.depth == 32 ? ZIMG_PIXEL_FLOAT : ZIMG_PIXEL_WORD;
    result.depth = info.depth;
    result.subsample_w = info.chromaShiftX;
    result.subsample_h = info.chromaShiftY;
    result.color_family = yuv ? ZIMG_COLOR_YUV : ZIMG_COLOR_RGB;
    result.matrix_coefficients = kMatrices[int(format.colour.matrix)];
    result.pixel_range = format.colour.range == Range::Full ? ZIMG_RANGE_FULL : ZIMG_RANGE_LIMITED;
    result.chroma_location = kSitings[int(format.colour.siting)];
    return result;
}

// Bilinear, field by field if the frame is interlaced.
Picture withZimg(const Conversion& conversion, const Picture& input) {
    const bool floats = conversion.output.pixels == P::RgbpF32;
    const auto aligned = [](const Component& like, int type) {
        return cv::Mat(like.height, (like.width + 63) / 64 * 64, type).colRange(0, like.width);
    };
    Picture output = blank(conversion.output);
    output.resize(3);
    std::array<cv::Mat, 3> from;
    std::array<cv::Mat, 3> to;
    for (int c = 0; c < 3; ++c) {
        from[c] = aligned(input[c], CV_16U);
        matOf(input[c]).convertTo(from[c], CV_16U);
        to[c] = aligned(output[c], floats ? CV_32F : CV_16U);
    }

    const int fields = conversion.input.field == Field::Progressive ? 1 : 2;
    for (int field = 0; field < fields; ++field) {
        std::array formats{zimgFormat(conversion.input), zimgFormat(conversion.output)};
        for (zimgxx::zimage_format& format : formats) {
            format.height /= fields;
            format.field_parity = fields == 1  ? ZIMG_FIELD_PROGRESSIVE
                                  : field == 0 ? ZIMG_FIELD_TOP
                                               : ZIMG_FIELD_BOTTOM;
        }
        zimgxx::zfilter_graph_builder_params params;
        params.resample_filter = params.resample_filter_uv = ZIMG_RESIZE_BILINEAR;
        const zimgxx::FilterGraph graph = zimgxx::FilterGraph::build(formats[0], formats[1], &params);
        zimgxx::zimage_buffer source;
        zimgxx::zimage_buffer target;
        for (int c = 0; c < 3; ++c) {
            source.plane[c] = {from[c].ptr(field), ptrdiff_t(from[c].step) * fields, ZIMG_BUFFER_MAX};
            target.plane[c] = {to[c].ptr(field), ptrdiff_t(to[c].step) * fields, ZIMG_BUFFER_MAX};
        }
        const cv::Mat temporary(1, int(graph.get_tmp_size()) + 1, CV_8U);
        graph.process(source.as_const(), target, temporary.data);
    }
    for (int c = 0; c < 3; ++c)
        output[c] = componentOf(floats ? cv::Mat(cv::min(cv::max(to[c], 0), 1)) : to[c]);
    return output;
}

void expectZimg(const VideoFormat& format, const kernels::ConvertOptions& options, double within) {
    const Conversion conversion = kernels::planConversion(format, options);
    const Picture input = noise(format, 11);
    const Difference difference =
        compare(conversion, withZimg(conversion, input), convert(conversion, input));
    EXPECT_LE(difference.worst, within) << describe(conversion) << ": " << difference.where;
}

// zimg works in single precision, and rounds integer output.
constexpr double kFloat = 0.002;
constexpr double kRounded = 0.51;
constexpr double kRoundedTwice = 1.1;

TEST(Model, LaysSamplesOutAsFfmpegDescribesThem) {
    for (const PixelFormat pixels : twoWayFormats()) {
        // FFmpeg has no pixel format for these.
        if (pixels == P::V210 || pixels == P::Rgbp)
            continue;
        const VideoFormat format{pixels, 21, 5};
        const AVPixFmtDescriptor* descriptor =
            av_pix_fmt_desc_get(av_get_pix_fmt(std::string(kernels::formatInfo(pixels).ffmpeg).c_str()));
        ASSERT_NE(descriptor, nullptr) << toString(pixels);
        const Picture picture = noise(format, 1);
        const Image image(format, 8);
        pack(format, picture, image.out());
        const uint8_t* data[4] = {image.in().data[0], image.in().data[1], image.in().data[2]};
        const int strides[4] = {int(image.in().stride[0]), int(image.in().stride[1]),
                                int(image.in().stride[2])};
        for (int c = 0; c < descriptor->nb_components; ++c) {
            std::vector<uint16_t> theirs(picture[c].samples.size());
            for (int y = 0; y < picture[c].height; ++y)
                av_read_image_line(&theirs[size_t(y) * picture[c].width], data, strides, descriptor, 0, y, c,
                                   picture[c].width, 0);
            EXPECT_EQ(std::vector<double>(theirs.begin(), theirs.end()), picture[c].samples)
                << toString(pixels);
        }
    }
}

TEST(Model, PacksV210AsFfmpegDecodesIt) {
    const VideoFormat format{P::V210, 1280, 5};
    const Picture picture = noise(format, 1);
    const std::vector<uint8_t> bytes = packedBytes(format, picture);
    const test::TempDir folder;
    test::writeFile(folder / "in.v210", {bytes.begin(), bytes.end()});
    const test::Outcome decoded = test::shell(
        "ffmpeg -v error -f v210 -s 1280x5 -i in.v210 -f rawvideo -pix_fmt yuv422p10le -", folder.path());
    ASSERT_EQ(decoded.status, 0) << decoded.err;
    const Picture theirs = fromPackedBytes({P::I422P10, 1280, 5}, decoded.out);
    for (int c = 0; c < 3; ++c)
        EXPECT_EQ(theirs[c].samples, picture[c].samples);
}

TEST(Model, DecodesEveryMatrixRangeDepthAndSitingAsZimgDoes) {
    for (const PixelFormat pixels : {P::I420, P::I422P10, P::I444})
        for (const Matrix matrix : {Matrix::Bt601, Matrix::Bt709, Matrix::Bt2020})
            for (const Range range : {Range::Limited, Range::Full})
                for (const Siting siting : {Siting::Left, Siting::Center, Siting::TopLeft})
                    expectZimg({pixels, 32, 16, {.matrix = matrix, .range = range, .siting = siting}},
                               {.format = P::RgbpF32}, kFloat);
}

TEST(Model, EncodesAndChangesMatrixAndRangeAsZimgDoes) {
    for (const Matrix matrix : {Matrix::Bt601, Matrix::Bt709, Matrix::Bt2020}) {
        for (const Range range : {Range::Limited, Range::Full}) {
            for (const PixelFormat to : {P::I444, P::I444P10, P::I422P10})
                expectZimg({P::Rgb, 32, 16}, {.format = to, .matrix = matrix, .range = range}, kRounded);
            expectZimg({P::I444P10, 32, 16}, {.format = P::I444, .matrix = matrix, .range = range}, kRounded);
        }
    }
}

// To RGB, zimg would interpolate chroma twice: before the matrix, and again as it enlarges.
TEST(Model, EnlargesAsZimgDoes) {
    for (const PixelFormat to : {P::I420P10, P::I444P10})
        expectZimg({P::I420P10, 36, 28}, {.format = to, .width = 64, .height = 36}, kRoundedTwice);
}

TEST(Model, TreatsFieldsAsZimgDoes) {
    const VideoFormat format{P::I420P10, 32, 24, {}, Field::TopFirst};
    expectZimg(format, {.format = P::RgbpF32}, kFloat);
    for (const PixelFormat to : {P::I420P10, P::I444P10})
        expectZimg(format, {.format = to, .width = 48, .height = 40}, kRoundedTwice);
}

TEST(Model, FiltersAsOpenCvDoes) {
    // With odd sides no position falls exactly between two pixels, where `nearest` could go either way.
    const VideoFormat format{P::Gray8, 129, 75};
    const Picture input = noise(format, 3);
    for (const auto& [filter, interpolation] : {std::pair{Filter::Area, cv::INTER_AREA},
                                                {Filter::Bilinear, cv::INTER_LINEAR},
                                                {Filter::Nearest, cv::INTER_NEAREST_EXACT}}) {
        for (const cv::Size size : {cv::Size(43, 25), {85, 51}, {13, 7}, {150, 91}}) {
            const Conversion conversion = kernels::planConversion(
                format, {.width = size.width, .height = size.height, .filter = filter});
            cv::Mat theirs;
            cv::resize(matOf(input[0]), theirs, size, 0, 0, interpolation);
            const Difference difference =
                compare(conversion, {componentOf(theirs)}, convert(conversion, input));
            EXPECT_LE(difference.worst, 0.01) << describe(conversion) << ": " << difference.where;
        }
    }
}

TEST(RealFootage, ConvertAgreesWithZimgTo50Decibels) {
    const test::TempDir folder;
    const test::Outcome decoded = test::shell(
        "ffmpeg -v error -i '" + test::realClip() + "' -frames:v 1 -f rawvideo -pix_fmt yuv420p in.raw",
        folder.path());
    ASSERT_EQ(decoded.status, 0) << decoded.err;
    const VideoFormat format{P::I420, 1920, 1080};
    const Picture input = fromPackedBytes(format, test::readFile(folder / "in.raw"));

    for (const auto& [pixels, width, height] :
         {std::tuple{P::Bgra, 1920, 1080}, {P::Uyvy, 1920, 1080}, {P::Nv12, 1280, 720}, {P::Rgb, 960, 540}}) {
        const std::string properties = "format=" + toString(pixels) + " width=" + std::to_string(width) +
                                       " height=" + std::to_string(height);
        const test::Outcome run = test::shell(
            "framelane run read path=in.raw format=i420 width=1920 height=1080 ! "
            "convert " +
                properties + " ! write path=-",
            folder.path());
        ASSERT_EQ(run.status, 0) << run.err;
        const Conversion conversion =
            kernels::planConversion(format, {.format = pixels, .width = width, .height = height});
        const Picture ours = fromPackedBytes(conversion.output, run.out);
        const Picture theirs = withZimg(conversion, input);
        for (int c = 0; c < 3; ++c) {
            const double decibels = cv::PSNR(matOf(ours[c]), matOf(theirs[c]));
            std::printf("%s, component %d: %.1f dB\n", properties.c_str(), c, decibels);
            EXPECT_GE(decibels, 50);
        }
    }
}

}  // namespace
}  // namespace framelane::model
