// SPDX-License-Identifier: MIT
// `convert` and `compose` on MJPEG, against libavcodec.
#include <dlfcn.h>
#include <fmt/core.h>

#include <atomic>
#include <cstdio>
#include <future>

// It needs <cstdio> before it.
#include <jpeglib.h>

#include "compute/mjpeg/decoder.h"
#include "compute/mjpeg/plan.h"
#include "image.h"
#include "pictures.h"
#include "tests/unit/core/fixtures.h"

namespace {
std::atomic<int> decodings = 0;
}

/// In place of libjpeg's, to count the calls.
extern "C" boolean jpeg_start_decompress(j_decompress_ptr decoder) {
    static const auto real =
        reinterpret_cast<decltype(&jpeg_start_decompress)>(dlsym(RTLD_NEXT, "jpeg_start_decompress"));
    ++decodings;
    return real(decoder);
}

namespace framelane::test {
namespace {

using Colours = JpegOptions::Colours;
using testing::ElementsAre;
using testing::HasSubstr;

/// Two inverse DCTs that each meet the standard's accuracy can differ by this much.
constexpr int kIdctTolerance = 2;

Frame convertJpeg(const std::string& properties, const JpegOptions& options) {
    return Processor("convert " + properties)
        .process(mjpegFrame(jpegOf(options), options.width, options.height));
}

struct Received {
    std::vector<uint64_t> numbers;
    std::vector<PlaneBytes> pictures;
    std::vector<std::string> warnings;
    Report report;
};

/// Runs a pipeline on the frames, which it numbers from 0.
Received runOn(std::vector<Frame> frames, const std::string& stage, int threads) {
    Received received;
    Input input;
    Pipeline pipeline(input.stage());
    pipeline.then(stage).then([&](const Frame& frame) {
        received.numbers.push_back(frame.metadata().sequence);
        received.pictures.push_back(bytesOf(frame));
    });
    RunOptions options{.threads = threads};
    options.onEvent = [&](const Event& event) {
        if (event.kind == EventKind::Warning)
            received.warnings.push_back(event.message);
    };
    pipeline.start(options);
    for (uint64_t number = 0; number < frames.size(); ++number) {
        frames[number].metadata() = {.sequence = number, .timestampNs = int64_t(number) * 100'000'000};
        input.push(std::move(frames[number]));
    }
    input.close();
    received.report = pipeline.wait();
    return received;
}

TEST(Mjpeg, EachSamplingDecodesAsLibavcodecDoesAtOddSizes) {
    for (const auto& [width, height] : {std::pair(1, 1), {7, 9}, {16, 16}, {131, 77}, {65, 33}}) {
        for (const auto& [format, across, down] :
             {std::tuple("i420", 2, 2), {"yuv422p", 2, 1}, {"yuv444p", 1, 1}, {"gray8", 0, 0}}) {
            for (const int form : {0, 1, 2}) {
                const JpegOptions options{.width = width,
                                          .height = height,
                                          .horizontalSampling = std::max(across, 1),
                                          .verticalSampling = std::max(down, 1),
                                          .colours = across == 0 ? Colours::Grey : Colours::YCbCr,
                                          .progressive = form == 1,
                                          .restartInterval = form == 2 ? 3 : 0};
                EXPECT_LE(largestDifference(bytesOf(convertJpeg(fmt::format("format={}", format), options)),
                                            decodedByLibavcodec(jpegOf(options))),
                          kIdctTolerance)
                    << format << " " << width << "x" << height << " form " << form;
            }
        }
    }
}

TEST(Mjpeg, UnusualSamplingsAndRgbDecodeToo) {
    for (const auto& [across, down] : {std::pair(1, 2), {4, 1}}) {
        const JpegOptions options{.horizontalSampling = across, .verticalSampling = down};
        EXPECT_GT(psnr(bytesOf(convertJpeg("", options))[0], decodedByLibavcodec(jpegOf(options)).at(0)), 45);
    }
    const JpegOptions rgb{.colours = Colours::Rgb};
    const std::vector<uint8_t> pixels = bytesOf(convertJpeg("format=rgb", rgb))[0];
    PlaneBytes planes(3);
    for (size_t at = 0; at < pixels.size(); ++at)
        planes[at % 3].push_back(pixels[at]);
    EXPECT_LE(largestDifference(planes, decodedByLibavcodec(jpegOf(rgb))), kIdctTolerance);
}

TEST(Mjpeg, TheDecoderStaysInsideItsPlanesAtEveryReduction) {
    for (const int reduction : {1, 2, 4, 8}) {
        for (const auto& [across, down] : {std::pair(2, 2), {2, 1}, {1, 1}, {4, 1}}) {
            const JpegOptions options{.horizontalSampling = across, .verticalSampling = down};
            const std::string jpeg = jpegOf(options);
            compute::mjpeg::Decoder decoder(options.width, options.height);
            const auto pixels =
                decoder.readHeader({reinterpret_cast<const uint8_t*>(jpeg.data()), jpeg.size()}, reduction);
            ASSERT_TRUE(pixels) << decoder.problem();
            const int width = (options.width + reduction - 1) / reduction;
            const model::Image planes(
                {*pixels, width + -width % 128 + 128, (options.height + reduction - 1) / reduction}, 64);
            EXPECT_TRUE(decoder.readPixels(planes.out())) << decoder.problem();
            EXPECT_TRUE(planes.paddingIsUntouched());
        }
    }
}

TEST(Mjpeg, ColourIsFullRangeBt601AtAnySizeUnlessTheSourceSaysOtherwise) {
    VideoFormat camera{PixelFormat::Mjpeg, 1920, 1080};
    const VideoFormat output = Processor("convert").outputFormat(camera);
    EXPECT_EQ(output.pixels, PixelFormat::I422);
    EXPECT_EQ(output.colour,
              (Colour{.matrix = Matrix::Bt601, .range = Range::Full, .siting = Siting::Center}));
    camera.colour = {Matrix::Bt709, Range::Limited};
    EXPECT_EQ(Processor("convert").outputFormat(camera).colour.range, Range::Limited);

    // The formulas of JFIF, on libavcodec's planes.
    const JpegOptions options{.horizontalSampling = 1};
    const PlaneBytes yuv = decodedByLibavcodec(jpegOf(options));
    std::vector<uint8_t> expected;
    for (size_t at = 0; at < yuv.at(0).size(); ++at) {
        const double y = yuv[0][at];
        const double cb = yuv[1][at] - 128.0;
        const double cr = yuv[2][at] - 128.0;
        for (const double value : {y + 1.402 * cr, y - 0.344136 * cb - 0.714136 * cr, y + 1.772 * cb})
            expected.push_back(uint8_t(std::clamp(value + 0.5, 0.0, 255.0)));
    }
    EXPECT_LE(largestDifference(bytesOf(convertJpeg("format=rgb", options)), {expected}), 2 * kIdctTolerance);
}

TEST(Mjpeg, ScalingInTheDctIsAtLeast40DecibelsFromAFullDecode) {
    std::vector<std::string> jpegs{jpegOf({.width = 1920, .height = 1080}),
                                   jpegOf({.width = 1920, .height = 1080, .verticalSampling = 2})};
    // The footage is soft. Photographs that have been shrunk are sharper than any webcam's pictures.
    for (const char* name : {"pic1/IMG-20191006-WA0002.jpg", "pic2/IMG_20200608_111614.jpg"})
        jpegs.push_back(
            shell(fmt::format("ffmpeg -v error -i {} -s 1920x1080 -pix_fmt yuvj422p -q:v 2 -f mjpeg -",
                              (std::filesystem::path(realClip()).parent_path() / ".." / name).string()))
                .out);
    for (size_t index = 0; index < jpegs.size(); ++index) {
        const Frame frame = mjpegFrame(jpegs[index], 1920, 1080);
        int scaledInTheDct = 0;
        for (const std::string size :
             {"width=960", "width=900", "width=640 height=640 fit=letterbox", "width=544", "width=470",
              "width=224", "width=190", "width=94", "crop=256,128,640,480 height=160 rotate=90",
              "crop=1,1,640,480 width=160"}) {
            const Frame reduced = Processor("convert format=rgb " + size).process(frame);
            const Frame full = Processor("convert format=rgb filter=area " + size).process(frame);
            const double decibels = psnr(bytesOf(reduced)[0], bytesOf(full)[0]);
            RecordProperty(fmt::format("{} {}", index, size), fmt::format("{:.1f}", decibels));
            EXPECT_GE(decibels, 40) << index << " " << size;
            EXPECT_EQ(reduced.metadata().placement, full.metadata().placement);
            scaledInTheDct += std::isinf(decibels) ? 0 : 1;
        }
        EXPECT_EQ(scaledInTheDct, index == 3 ? 7 : 8);
    }
}

TEST(Mjpeg, TheDecodedPictureIsNeverSmallerThanTheOutput) {
    const auto reduction = [](const kernels::ConvertOptions& options, Field field = Field::Progressive) {
        return compute::mjpeg::reductionFor(
            compute::mjpeg::planConversion({PixelFormat::Mjpeg, 1920, 1080, {}, field}, options), false);
    };
    EXPECT_EQ(reduction({.width = 960}), 2);
    EXPECT_EQ(reduction({.width = 962}), 1);
    EXPECT_EQ(reduction({.width = 640}), 2);
    EXPECT_EQ(reduction({.width = 640, .height = 640}), 1);
    EXPECT_EQ(reduction({.width = 90}), 8);
    EXPECT_EQ(reduction({.width = 100}, Field::TopFirst), 1);
}

TEST(Mjpeg, WhatCamerasLeaveOutOrAddChangesNoPixel) {
    const std::string clean = jpegOf();
    const std::string withoutEnd = clean.substr(0, clean.size() - 2);
    const auto inserted = [&](uint8_t code, const std::string& bytes) {
        return std::string(clean).insert(markerAt(clean, code), bytes);
    };
    Processor convert("convert");
    const PlaneBytes expected = bytesOf(convert.process(mjpegFrame(clean)));
    int index = 0;
    for (const std::string& variant :
         {withoutHuffmanTables(clean), clean + std::string(5000, '\0'), clean + std::string(99, '\xff'),
          clean + clean.substr(700), "junk" + clean, withoutEnd, withoutEnd + std::string(300, '\0'),
          inserted(0xd9, "stray"), inserted(0xd9, std::string(500, '\0')), inserted(0xdb, "stray"),
          inserted(0xda, "\xff\xff\xff")}) {
        // The tables of one frame must not serve the next.
        ASSERT_TRUE(convert.process(mjpegFrame(jpegOf({.ownHuffmanTables = true, .view = 5}))));
        const Frame frame = convert.process(mjpegFrame(variant));
        EXPECT_TRUE(frame && bytesOf(frame) == expected) << "variant " << index;
        ++index;
    }
    EXPECT_EQ(convert.report().dropped, 0U);
}

TEST(Mjpeg, AFrameThatIsCutAnywhereIsDroppedEvenIfZerosFollow) {
    for (const bool progressive : {false, true}) {
        const std::string whole = jpegOf({.width = 24, .height = 16, .progressive = progressive});
        Processor convert("convert", {.threads = 1});
        for (size_t length = 0; length < whole.size() - 2; ++length)
            ASSERT_FALSE(convert.process(
                mjpegFrame(whole.substr(0, length) + std::string(length % 2 * 900, 0), 24, 16)))
                << length << " of " << whole.size();
        EXPECT_EQ(convert.report().dropped, whole.size() - 2);
    }
}

TEST(Mjpeg, DamagedFramesAreCountedAndTheRestArriveInOrder) {
    const std::string clean = jpegOf();
    const std::vector<std::string> damaged{clean.substr(0, clean.size() / 2),
                                           "",
                                           std::string(clean).erase(clean.size() - 600, 400),
                                           std::string(clean).replace(clean.size() - 600, 2, "\xff\xd3"),
                                           claiming(clean, 65000, 65000),
                                           claiming(clean, 16000, 16000),
                                           std::string(3000, 'x')};
    for (const int threads : {1, 2, 4}) {
        std::vector<Frame> frames;
        std::vector<uint64_t> numbers;
        std::vector<PlaneBytes> expected;
        for (int view = 0; view < 21; ++view) {
            // Neighbours differ in their sampling, and in how long they take.
            const std::string jpeg = jpegOf({.verticalSampling = 1 + view / 4 % 2,
                                             .quality = view % 2 == 0 ? 100 : 20,
                                             .progressive = view % 2 == 0,
                                             .view = view});
            numbers.push_back(frames.size());
            frames.push_back(mjpegFrame(jpeg));
            expected.push_back({decodedByLibavcodec(jpeg).at(0)});
            if (view % 3 == 2)
                frames.push_back(mjpegFrame(damaged[size_t(view / 3)]));
        }
        const Received received = runOn(std::move(frames), "convert format=gray8", threads);
        ASSERT_EQ(received.numbers, numbers) << threads;
        for (size_t index = 0; index < numbers.size(); ++index)
            EXPECT_LE(largestDifference(received.pictures[index], expected[index]), kIdctTolerance) << index;
        EXPECT_EQ(received.report.dropped, damaged.size());
        EXPECT_THAT(received.warnings, ElementsAre(HasSubstr("MJPEG frame 3 cannot be decoded")));
    }
}

TEST(Mjpeg, AChangeOfSizeOrToRawVideoLosesNoFrame) {
    std::vector<Frame> frames;
    for (int index = 0; index < 18; ++index) {
        const int width = 32 + 16 * (index / 3 % 3);
        frames.push_back(width == 64 ? filledFrame(9, {PixelFormat::Gray8, 64, 16})
                                     : mjpegFrame(jpegOf({.width = width, .height = 16}), width, 16));
    }
    const Received received = runOn(std::move(frames), "convert format=gray16", 4);
    ASSERT_EQ(received.pictures.size(), 18U);
    for (size_t index = 0; index < 18; ++index)
        EXPECT_EQ(received.pictures[index][0].size(), (32 + 16 * (index / 3 % 3)) * 16 * 2) << index;
}

TEST(Mjpeg, ALiveFrameLeavesBeforeTheNextArrivesAndACropCanChange) {
    Input input(true);
    Output output;
    Pipeline pipeline(input.stage());
    pipeline.then("convert name=c").then(output.stage()).start({.threads = 4});
    for (int width = 100; width > 90; width -= 2) {
        pipeline.set("c", "crop", fmt::format("0,0,{},20", width));
        for (int repeat = 0; repeat < 3; ++repeat) {
            ASSERT_TRUE(input.push(mjpegFrame(jpegOf())));
            EXPECT_EQ(output.pull().format().width, width);
        }
    }
    input.close();
    EXPECT_EQ(pipeline.wait().dropped, 0U);
}

TEST(Mjpeg, ACancelledRunLetsGoOfEveryFrame) {
    std::atomic<int> held = 0;
    const Frame jpeg = mjpegFrame(jpegOf());
    Input input;
    Output output(1);
    Pipeline pipeline(input.stage());
    pipeline.then("convert").then(output.stage()).start({.threads = 4});
    auto feeder = std::async([&] {
        for (bool open = true; open;) {
            ++held;
            open = input.push(Frame::wrap(jpeg.format(), jpeg.layout(), jpeg.buffers(), [&] { --held; }));
        }
    });
    ASSERT_TRUE(output.pull());
    pipeline.cancel();
    feeder.get();
    pipeline.wait();
    EXPECT_EQ(held, 0);
}

TEST(Mjpeg, AProcessorDecodesEachPrefetchedFrameOnceAlsoAcrossANewPlan) {
    std::vector<Frame> frames(12);
    for (int view = 0; view < 12; ++view)
        frames[view] = mjpegFrame(jpegOf({.width = 128, .height = 64, .view = view}), 128, 64);
    Processor serial("convert format=bgr", {.threads = 1});
    std::vector<PlaneBytes> expected;
    std::ranges::transform(frames, std::back_inserter(expected),
                           [&](const Frame& frame) { return bytesOf(serial.process(frame)); });

    Processor parallel("convert format=bgr", {.threads = 3});
    const int ahead = parallel.framesAhead(frames[0].format());
    ASSERT_EQ(ahead, 2);
    decodings = 0;
    for (int next = 0; next < 12 + ahead; ++next) {
        if (next < 12)
            parallel.prefetch(frames[next]);
        if (next == 6)
            parallel.set("crop", "0,0,128,64");
        if (next >= ahead) {
            EXPECT_TRUE(bytesOf(parallel.process(frames[next - ahead])) == expected[next - ahead]) << next;
        }
    }
    // The new plan forgets the three that were begun.
    EXPECT_THAT(decodings.load(), testing::AllOf(testing::Ge(12), testing::Le(15)));
}

TEST(Mjpeg, AGpuFinishesWhatTheCpuDecodes) {
    for (const std::string on : {"opencl", "vulkan", "vulkan access=dma"}) {
        const auto run = [](const std::string& where) {
            std::vector<Frame> frames;
            frames.reserve(8);
            for (int view = 0; view < 8; ++view)
                frames.push_back(mjpegFrame(
                    view == 2
                        ? "none"
                        : jpegOf(
                              {.width = 128, .height = 64, .verticalSampling = 1 + view / 5, .view = view}),
                    128, 64));
            return runOn(std::move(frames), "convert format=bgr width=32 on=" + where, 2);
        };
        const Received cpu = run("cpu");
        const Received gpu = run(on);
        ASSERT_THAT(gpu.numbers, ElementsAre(0, 1, 3, 4, 5, 6, 7)) << on;
        for (size_t index = 0; index < gpu.pictures.size(); ++index)
            EXPECT_LE(largestDifference(gpu.pictures[index], cpu.pictures[index]), 2) << on << " " << index;
        EXPECT_EQ(gpu.report.copiedBytes, 0U) << on;
    }
}

TEST(Mjpeg, ComposeKeepsTheLastGoodPictureOfADamagedInput) {
    const JpegOptions first{.width = 64, .height = 32};
    const JpegOptions second{.width = 64, .height = 32, .view = 9};
    const Received received = runOn(
        {mjpegFrame(jpegOf(first), 64, 32), mjpegFrame("none", 64, 32), mjpegFrame(jpegOf(second), 64, 32)},
        "compose fps=10", 2);
    ASSERT_EQ(received.pictures.size(), 3U);
    EXPECT_LE(largestDifference(received.pictures[0], decodedByLibavcodec(jpegOf(first))), kIdctTolerance);
    EXPECT_EQ(received.pictures[1], received.pictures[0]);
    EXPECT_LE(largestDifference(received.pictures[2], decodedByLibavcodec(jpegOf(second))), kIdctTolerance);
    EXPECT_EQ(received.report.dropped, 1U);
}

}  // namespace
}  // namespace framelane::test
