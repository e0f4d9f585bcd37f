// SPDX-License-Identifier: MIT
// The `convert` stage on the CPU, through the public API: views, placements, and layouts from the field.
#include <framelane/pool.h>
#include <framelane/processor.h>
#include <gmock/gmock.h>

#include <cstring>

#include "image.h"
#include "kernels/cpu/converter.h"
#include "tests/support/support.h"

namespace framelane {
namespace {

using model::Image;
using testing::DoubleNear;
using testing::Each;
using P = PixelFormat;

template <class Byte>
kernels::Planes<Byte> planesIn(const View<Byte>& view) {
    kernels::Planes<Byte> planes;
    for (int index = 0; index < view.planeCount(); ++index) {
        planes.data[index] = view.plane(index).data;
        planes.stride[index] = view.plane(index).stride;
    }
    return planes;
}

// Every byte that holds no sample is 0xFF.
Frame frameOf(const VideoFormat& format, const model::Picture& picture, const Layout& layout) {
    std::vector<std::shared_ptr<Buffer>> buffers;
    for (int buffer = 0; buffer <= layout.planes[layout.planeCount - 1].buffer; ++buffer) {
        buffers.push_back(Buffer::allocate(layout.extent(buffer), Allocator::Memfd));
        std::memset(buffers.back()->mapping(), 0xFF, buffers.back()->size());
    }
    Frame frame = Frame::wrap(format, layout, buffers);
    model::pack(format, picture, planesIn(frame.write()));
    return frame;
}

Frame frameOf(const VideoFormat& format, const model::Picture& picture) {
    return frameOf(format, picture, Layout::packed(format));
}

model::Picture flat(const VideoFormat& format, std::vector<double> values) {
    model::Picture picture = model::blank(format);
    for (size_t c = 0; c < picture.size(); ++c)
        std::ranges::fill(picture[c].samples, values[c]);
    return picture;
}

model::Picture pictureIn(const Frame& frame) {
    return model::unpack(frame.format(), planesIn(frame.read()));
}

std::vector<std::vector<double>> samplesIn(const Frame& frame) {
    std::vector<std::vector<double>> samples;
    for (const model::Component& component : pictureIn(frame))
        samples.push_back(component.samples);
    return samples;
}

Frame converted(const std::string& properties, Frame input, int threads = 1) {
    return Processor("convert " + properties, {.threads = threads}).process(std::move(input));
}

// Noise between guard pages, on every instruction set.
void expectModel(const VideoFormat& format, const kernels::ConvertOptions& options, int threads = 1) {
    const kernels::Conversion conversion = kernels::planConversion(format, options);
    const model::Picture picture = model::noise(format, 7);
    const model::Picture expected = model::convert(conversion, picture);
    const Image input(format);
    model::pack(format, picture, input.out());
    for (const std::string_view target : kernels::cpu::targets()) {
        const Image output(conversion.output);
        kernels::cpu::Converter(conversion, {.threads = threads, .target = target})
            .run(input.in(), output.out());
        const model::Difference difference =
            model::compare(conversion, expected, model::unpack(conversion.output, output.in()));
        EXPECT_LE(difference.worst, model::tolerance(conversion))
            << model::describe(conversion) << " on " << target << ": " << difference.where;
        EXPECT_TRUE(output.paddingIsUntouched()) << model::describe(conversion) << " on " << target;
    }
}

TEST(Convert, ChangingNothingPassesTheFrameOn) {
    const VideoFormat format{P::Nv12, 64, 48};
    const Frame input = frameOf(format, model::noise(format, 1));
    const Frame output = converted("format=NV12 width=64 height=48 range=limited matrix=bt601", input);
    EXPECT_EQ(output.buffers()[0], input.buffers()[0]);
    EXPECT_EQ(output.layout(), input.layout());
    EXPECT_EQ(output.format(), format);
    EXPECT_FALSE(output.metadata().placement);
}

TEST(Convert, ACropAloneAliasesItsInput) {
    for (const PixelFormat pixels : model::twoWayFormats()) {
        const VideoFormat format{pixels, 200, 20};
        const Frame input = frameOf(format, model::noise(format, 1));
        const int width = pixels == P::V210 ? 96 : 33;
        const Frame view = converted("crop=48,6," + std::to_string(width) + ",7", input);

        // Written through the input after the crop, and read through the view.
        const model::Picture later = model::noise(format, 2);
        kernels::OutputPlanes planes;
        for (int plane = 0; plane < input.layout().planeCount; ++plane) {
            planes.data[plane] = input.buffers()[0]->mapping() + input.layout().planes[plane].offset;
            planes.stride[plane] = input.layout().planes[plane].stride;
        }
        model::pack(format, later, planes);
        const kernels::Conversion crop = kernels::planConversion(format, {.crop = Rect{48, 6, width, 7}});
        model::Picture expected = model::convert(crop, later);
        if (kernels::formatInfo(pixels).hasSpareBits())
            expected.pop_back();
        EXPECT_LT(model::compare(crop, expected, pictureIn(view)).worst, 1e-6) << toString(pixels);
    }
}

TEST(Convert, AV210CropKeepsNoPixelBeyondItsEdge) {
    const VideoFormat format{P::V210, 96, 2};
    const Frame cropped = converted("crop=0,0,54,2", frameOf(format, flat(format, {900, 900, 900})));
    const ReadView view = cropped.read();
    // 54 pixels are nine blocks of 16 bytes.
    EXPECT_THAT(view.plane(0).row(1).subspan(144), testing::AllOf(testing::SizeIs(112), Each(0)));
}

TEST(Convert, APadWithoutAFitIsRefused) {
    const VideoFormat format{P::Nv12, 64, 48};
    const auto plan = [&](const std::string& more) {
        Processor("convert width=32 height=24 pad=114" + more).outputFormat(format);
    };
    EXPECT_TRUE(test::fails([&] { plan(""); }, ErrorCode::BadInput, {"pad", "fit=letterbox"}));
    EXPECT_NO_THROW(plan(" fit=letterbox"));
    EXPECT_NO_THROW(plan(" fit=stretch"));
}

TEST(Convert, APlacementLeadsBackToTheFirstPicture) {
    const VideoFormat format{P::Nv12, 1920, 1080};
    const Frame half = converted("crop=960,0,960,540", Pool(format, PoolOptions{.frames = 1}).tryAcquire());
    EXPECT_EQ(half.metadata().placement, (Placement{{960, 0, 960, 540}, {0, 0, 960, 540}}));
    const Frame boxed = converted("format=rgb width=640 height=640 fit=letterbox", half);
    EXPECT_EQ(boxed.metadata().placement, (Placement{{960, 0, 960, 540}, {0, 140, 640, 360}}));
    EXPECT_EQ(converted("format=bgra", boxed).metadata().placement, boxed.metadata().placement);
    EXPECT_EQ(converted("crop=320,100,320,220", boxed).metadata().placement,
              (Placement{{1440, 0, 480, 270}, {0, 40, 320, 180}}));
    EXPECT_FALSE(converted("crop=0,0,640,100", boxed).metadata().placement);
}

TEST(Convert, ATensorIsNormalisedInItsBarsToo) {
    const VideoFormat format{P::Rgb, 64, 32};
    const model::Picture tensor = pictureIn(
        converted("format=rgbp-f32 width=32 height=32 fit=letterbox pad=114 mean=0.5,0.25,0 std=0.5,0.25,1",
                  frameOf(format, flat(format, {255, 0, 51}))));
    EXPECT_NEAR(tensor[0].at(5, 8), 1, 1e-4);
    EXPECT_NEAR(tensor[1].at(5, 23), -1, 1e-4);
    EXPECT_NEAR(tensor[2].at(31, 16), 0.2, 1e-4);
    EXPECT_NEAR(tensor[0].at(5, 7), (114 / 255.0 - 0.5) / 0.5, 1e-4);
    EXPECT_NEAR(tensor[1].at(5, 24), (114 / 255.0 - 0.25) / 0.25, 1e-4);
}

TEST(Convert, LimitedBt709GivesRedBlackAndWhiteAndTagsThem) {
    const VideoFormat format{
        P::Uyvy, 96, 4, {Matrix::Bt709, Range::Limited, Transfer::Bt709, Primaries::Bt709}};
    for (const std::string size : {"", " width=48 height=2", " width=70 height=3"}) {
        const auto rgb = [&](double y, double cb, double cr) {
            return converted("format=rgba" + size, frameOf(format, flat(format, {y, cb, cr})));
        };
        const Frame red = rgb(63, 102, 240);
        EXPECT_THAT(samplesIn(red), testing::ElementsAre(Each(DoubleNear(255, 2)), Each(DoubleNear(0, 2)),
                                                         Each(DoubleNear(0, 2)), Each(255)));
        EXPECT_EQ(red.format().colour,
                  (Colour{Matrix::Unspecified, Range::Full, Transfer::Bt709, Primaries::Bt709}));
        EXPECT_THAT(samplesIn(rgb(16, 128, 128)), testing::ElementsAre(Each(0), Each(0), Each(0), Each(255)));
        EXPECT_THAT(samplesIn(rgb(235, 128, 128)), Each(Each(255)));
    }
}

TEST(Convert, RepackingLosesNothing) {
    const std::vector<std::vector<std::string>> chains{
        {"uyvy", "yuyv", "nv16", "v210", "y210", "yuv422p10", "yuv422p", "uyvy"},
        {"v210", "y210", "yuv422p10", "v210"},
        {"nv12", "nv21", "p010", "yuv420p10", "i420", "nv12"},
        {"yuv444p", "yuv444p10", "yuv444p"},
        {"rgb", "bgra", "bgr", "bgrx", "rgba", "rgb"},
        {"rgba", "bgra", "rgba"},
        {"gray8", "gray16", "gray8"}};
    for (const std::vector<std::string>& chain : chains) {
        const VideoFormat format{parsePixelFormat(chain.front()), 203, 9};
        const Frame first = frameOf(format, model::noise(format, 3));
        Frame frame = first;
        for (const std::string& name : chain)
            frame = converted("format=" + name, frame);
        EXPECT_EQ(samplesIn(frame), samplesIn(first)) << chain.front();
    }
}

TEST(Convert, PaddingOffsetsAndSeparateBuffersGiveThePixelsOfATightFrame) {
    const VideoFormat format{P::Nv12, 800, 480};
    const model::Picture picture = model::noise(format, 4);
    const Layout padded{2, {{{0, 0, 832, 832 * 480}, {0, 832 * 480, 832, 832 * 240}}}};
    const Layout shifted{2, {{{0, 4096, 800, 800 * 480}, {0, 4096 + 800 * 488, 800, 800 * 240}}}};
    const Layout apart{2, {{{0, 1, 801, 801 * 480}, {1, 3, 803, 803 * 240}}}};
    for (const std::string properties : {"format=bgra", "format=uyvy", "width=333 height=222"}) {
        const auto tight = samplesIn(converted(properties, frameOf(format, picture)));
        for (const Layout& layout : {padded, shifted, apart})
            EXPECT_TRUE(samplesIn(converted(properties, frameOf(format, picture, layout))) == tight)
                << properties;
    }
}

TEST(Convert, V210RowsThatEndInsideAGroupAreRight) {
    for (const int width : {1280, 2048}) {
        EXPECT_EQ(Layout::packed({P::V210, width, 5}).planes[0].stride, width == 1280 ? 3456U : 5504U);
        for (const PixelFormat other : {P::P010, P::Uyvy, P::Bgra, P::I444P10}) {
            expectModel({P::V210, width, 5}, {.format = other});
            expectModel({other, width, 5}, {.format = P::V210});
        }
    }
}

TEST(Convert, OddAndPortraitSizesStayBetweenTheirGuardPages) {
    for (const PixelFormat to : {P::Nv12, P::Bgra, P::Yuyv}) {
        expectModel({P::Uyvy, 424, 240}, {.format = to});
        expectModel({P::Rgb, 720, 48}, {.format = to});
        expectModel({P::I420, 321, 241}, {.format = to});
    }
    expectModel({P::Nv12, 1080, 1920}, {.format = P::I420}, 2);
}

TEST(Convert, TheBenchmarksWorkloadsAreRightAtTheirFullWidth) {
    expectModel({P::Uyvy, 3840, 192}, {.format = P::Nv12});
    expectModel({P::V210, 3840, 96}, {.format = P::P010});
    expectModel({P::Uyvy, 3840, 288}, {.format = P::Bgra, .width = 1920, .height = 144});
    expectModel({P::Nv12, 1920, 1080}, {.format = P::RgbpF32,
                                        .width = 640,
                                        .height = 640,
                                        .fit = kernels::Fit::Letterbox,
                                        .filter = kernels::Filter::Bilinear});
    expectModel({P::Uyvy, 3840, 216}, {.format = P::Nv12, .width = 1280, .height = 72});
}

// Rows of whole steps are written in place, and which loops can do that depends on the width.
TEST(Convert, RowsWrittenInPlaceEndAtTheirGuardPages) {
    for (const PixelFormat from : {P::Uyvy, P::Nv12, P::V210, P::Rgb})
        for (const PixelFormat to : {P::Nv21, P::I420, P::P010, P::Bgr, P::Rgba})
            for (const int width : {96, 192, 384, 512})
                expectModel({from, width, 4}, {.format = to});
}

TEST(Convert, AMatrixAloneIsRightInEveryRangeAndAtAnyWidth) {
    for (const PixelFormat from : {P::Rgb, P::Bgra, P::Argb, P::Gray8, P::Gray16, P::Nv12, P::I444})
        for (const PixelFormat to : {P::Gray8, P::Gray16, P::I444})
            for (const Range range : {Range::Limited, Range::Full})
                for (const int width : {1, 129, 192, 256})
                    expectModel({from, width + 2, 6},
                                {.format = to, .crop = Rect{2, 1, width, 4}, .range = range});
}

TEST(Convert, BytesAreReorderedWithAndWithoutBars) {
    for (const PixelFormat from : {P::Rgb, P::Bgra, P::Bgrx, P::Abgr, P::Gray8})
        for (const PixelFormat to : {P::Argb, P::Xrgb, P::Bgr, P::Gbrp})
            for (const int height : {6, 10})
                expectModel({from, 128, 6},
                            {.format = to, .width = 128, .height = height, .fit = kernels::Fit::Letterbox});
}

TEST(Convert, WholeRatiosAreRightWithAndWithoutACrop) {
    for (const PixelFormat from : {P::Yuyv, P::Nv21, P::I420, P::Nv16})
        for (const PixelFormat to : {P::Nv12, P::I420, P::Rgba})
            for (const int ratio : {2, 3})
                for (const int y : {0, 1, 2})
                    expectModel({from, 400, 16}, {.format = to,
                                                  .width = 396 / ratio,
                                                  .height = 12 / ratio,
                                                  .crop = Rect{2 * y, y, 396, 12}});
}

TEST(Convert, TheLargestRatiosAndSidesKeepTheTolerance) {
    for (const PixelFormat pixels : {P::V210, P::Nv12, P::Gray16, P::Bgra}) {
        expectModel({pixels, kMaxSide, 2}, {.width = 1, .height = 1});
        expectModel({pixels, 2, kMaxSide}, {.width = 1, .height = 1});
        expectModel({pixels, 1, 1}, {.width = kMaxSide, .height = 2});
        expectModel({pixels, kMaxSide, 2}, {.width = kMaxSide - 1, .height = 2});
        expectModel({pixels, kMaxSide, 2}, {.format = P::P010});
    }
}

// Each ratio takes another shape of table, or floats.
TEST(Convert, EveryRatioKeepsTheToleranceWithoutScalarCode) {
    for (const PixelFormat pixels : {P::Nv12, P::P010, P::Gray16, P::Bgra}) {
        for (const int width : {1300, 700, 420, 260, 150, 111, 57, 31, 9}) {
            const VideoFormat format{pixels, 1000, 1000 / width * 2 + 3};
            for (const kernels::Filter filter : {kernels::Filter::Area, kernels::Filter::Bilinear}) {
                const kernels::ConvertOptions options{.width = width, .height = 2, .filter = filter};
                expectModel(format, options);
                EXPECT_EQ(kernels::cpu::Converter(kernels::planConversion(format, options)).target(),
                          kernels::cpu::targets().front());
            }
        }
    }
}

// Equal samples round the same way every time, so their errors add up where those of noise cancel.
TEST(Convert, TheMeanOfAFlatPictureIsItsValue) {
    for (const int rows : {300, 5000, kMaxSide}) {
        const VideoFormat format{P::Gray16, 3, rows};
        for (const double value : {1001, 40013, 65503})
            EXPECT_THAT(samplesIn(converted("width=3 height=1", frameOf(format, flat(format, {value}))))[0],
                        Each(value))
                << rows << " rows";
    }
}

TEST(Convert, ATenBitSampleAboveItsRangeIsClampedToWhite) {
    const VideoFormat format{P::I420P10, 64, 4};
    const Frame input = frameOf(format, flat(format, {1024, 512, 512}));
    EXPECT_THAT(samplesIn(converted("format=rgb", input)), Each(Each(255)));
    EXPECT_THAT(samplesIn(converted("format=p010", input))[0], Each(1023));
}

TEST(Convert, AJpegFromFFmpegKeepsItsColourAndTheGuessIsSaidOnce) {
    const test::TempDir folder;
    for (const auto& [size, warnings] : {std::pair("32x720", 1), std::pair("32x576", 0)}) {
        const test::Outcome outcome = test::shell(
            std::string("ffmpeg -v error -y -f lavfi -i color=0xC03030,format=rgb24 -frames 1 -q 1 -s ") +
                size +
                " a.jpg && ffmpeg -v error -loop 1 -i a.jpg -frames 3 -f yuv4mpegpipe - | "
                "framelane run read path=- ! convert format=rgb ! write path=-",
            folder.path());
        ASSERT_GE(outcome.out.size(), 3U) << outcome.err;
        EXPECT_NEAR(uint8_t(outcome.out[0]), 192, 2);
        EXPECT_NEAR(uint8_t(outcome.out[1]), 48, 2);
        EXPECT_NEAR(uint8_t(outcome.out[2]), 48, 2);
        int said = 0;
        for (size_t at = 0; (at = outcome.err.find("a guess", at + 1)) != std::string::npos;)
            ++said;
        EXPECT_EQ(said, warnings) << outcome.err;
    }
}

TEST(Convert, ChromaIsNeverMixedAcrossFields) {
    const VideoFormat format{P::Uyvy, 64, 48, {}, Field::BottomFirst};
    const auto expectFieldsApart = [](const Frame& frame) {
        EXPECT_EQ(frame.format().field, Field::BottomFirst);
        for (const model::Component& component : pictureIn(frame))
            for (int y = 0; y < component.height; ++y)
                EXPECT_EQ(component.at(3, y), y % 2 ? 200 : 40) << toString(frame.format()) << ", row " << y;
    };
    model::Picture fields = model::blank(format);
    for (model::Component& component : fields)
        for (size_t i = 0; i < component.samples.size(); ++i)
            component.samples[i] = i / component.width % 2 ? 200 : 40;

    const Frame subsampled = converted("format=nv12", frameOf(format, fields));
    expectFieldsApart(subsampled);
    for (const std::string properties : {"format=yuv444p", "height=24 width=32", "height=30", "height=100"})
        expectFieldsApart(converted(properties, subsampled));
}

TEST(Convert, ThreadsChangeNoPixel) {
    const VideoFormat format{P::Uyvy, 1280, 720};
    const Frame input = frameOf(format, model::noise(format, 5));
    for (const std::string properties : {"format=nv12", "format=i420 width=500 height=500 fit=letterbox"})
        EXPECT_TRUE(samplesIn(converted(properties, input, 3)) == samplesIn(converted(properties, input)));
}

TEST(Convert, TheReportNamesTheInstructionSet) {
    const std::string run = "framelane run --report - 'pattern frames=1 ! convert format=v210 ! discard'";
    EXPECT_THAT(test::shell(run).out,
                testing::HasSubstr('"' + std::string(kernels::cpu::targets().front()) + '"'));
    EXPECT_THAT(test::shell("FRAMELANE_SIMD=scalar " + run).out, testing::HasSubstr("\"scalar\""));
    const test::Outcome wrong = test::shell("FRAMELANE_SIMD=mmx " + run);
    EXPECT_EQ(wrong.status, 2);
    EXPECT_THAT(wrong.err, testing::AllOf(testing::HasSubstr("mmx"), testing::HasSubstr("scalar")));
}

}  // namespace
}  // namespace framelane
