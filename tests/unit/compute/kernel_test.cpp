// SPDX-License-Identifier: MIT
// The `opencl` and `vulkan` stages and their kernel interface. Each source here is valid in both languages.
#include <fmt/core.h>
#include <framelane/pipeline.h>

#include <bit>
#include <cmath>
#include <cstring>

#include "config.h"
#include "fixture.h"

namespace framelane::test {
namespace {

class Kernels : public OnEachApi {
protected:
    Bytes through(const StageSpec& stage, const VideoFormat& format, const Bytes& pixels) {
        return pixelsOf(Processor(stage, strictest()).process(frameOf(format, pixels)));
    }
};
FRAMELANE_ON_EACH_API(Kernels);

/// Adds 1, 2 and 3 to Y, Cb and Cr, so that a swap shows.
constexpr const char* kShiftComponents = R"(
    void process(fl_job job, int x, int y) {
        fl_set(job, FL_Y, x, y, (fl_get(job, FL_Y, x, y) + 1) & FL_OUT_MAX);
        fl_set(job, FL_CB, x, y, (fl_get(job, FL_CB, x, y) + 2) & FL_OUT_MAX);
        fl_set(job, FL_CR, x, y, (fl_get(job, FL_CR, x, y) + 3) & FL_OUT_MAX);
    })";

template <class Value>
Value valueAt(const Bytes& bytes, size_t index) {
    Value value{};
    std::memcpy(&value, &bytes.at(index * sizeof(Value)), sizeof(Value));
    return value;
}

TEST_P(Kernels, InvertNegatesColourAndKeepsAlpha) {
    const Bytes pixels = noise(kLarge, 1);
    EXPECT_TRUE(same(through(sampleStage("invert"), kLarge, pixels), inverted(pixels)));
}

TEST_P(Kernels, InPlaceChangesTheVeryBufferThatCameIn) {
    const Bytes pixels = noise(kLarge, 2);
    Frame frame = frameOf(kLarge, pixels);
    const std::shared_ptr<Buffer> buffer = frame.buffers()[0];
    Processor(sampleStage("invert", {{"in-place", "true"}}), strictest())
        .process(std::move(frame))
        .fence()
        .wait();
    EXPECT_TRUE(same(Bytes(buffer->mapping(), buffer->mapping() + pixels.size()), inverted(pixels)));
}

TEST_P(Kernels, SobelAgreesWithFFmpegAwayFromTheEdges) {
    const VideoFormat format{PixelFormat::Gray8, 160, 90};
    const std::string raw = "-f rawvideo -pix_fmt gray";
    const Outcome made =
        shell(fmt::format("ffmpeg -v error -i '{0}' -frames:v 1 -s 160x90 {1} in.raw && "
                          "ffmpeg -v error {1} -s 160x90 -i in.raw -vf sobel=scale=1.5 {1} out.raw",
                          realClip(), raw),
              folder_.path());
    ASSERT_EQ(made.status, 0) << made.err;
    const std::string input = readFile(folder_ / "in.raw");
    const std::string expected = readFile(folder_ / "out.raw");
    const Bytes edges =
        through(sampleStage("sobel", {{"param.gain", "1.5"}}), format, {input.begin(), input.end()});
    // FFmpeg truncates, and mirrors the border.
    for (int y = 1; y < format.height - 1; ++y)
        for (int x = 1; x < format.width - 1; ++x)
            ASSERT_NEAR(edges[y * 160 + x], uint8_t(expected[y * 160 + x]), 1) << x << "," << y;
    EXPECT_GT(*std::ranges::max_element(edges), 100);
}

TEST_P(Kernels, SobelFindsAnEdgeInOneColourAlone) {
    const VideoFormat format{PixelFormat::Bgra, 4, 1};
    const Bytes step{9, 9, 0, 70, 9, 9, 0, 71, 9, 9, 10, 72, 9, 9, 10, 73};
    EXPECT_EQ(through(sampleStage("sobel"), format, step),
              (Bytes{0, 0, 0, 70, 0, 0, 40, 71, 0, 0, 40, 72, 0, 0, 0, 73}));
}

TEST_P(Kernels, StridesOffsetsAndSeparatePlanesAreHidden) {
    const VideoFormat format{PixelFormat::Nv12, 800, 480};
    const auto layout = [](size_t stride, size_t luma, size_t chroma, int chromaBuffer) {
        return Layout{
            2, {{{0, luma, stride, stride * 480}, {chromaBuffer, chroma, stride, stride * 239 + 800}}}};
    };
    const Bytes pixels = noise(format, 3);
    Bytes expected = pixels;
    for (size_t index = 0; index < expected.size(); ++index)
        expected[index] += index < 800 * 480 ? 1 : 2 + index % 2;

    Processor stage(kernel(kShiftComponents), strictest());
    for (const Layout& where : {layout(832, 0, 832 * 480, 0), layout(800, 4096, 4096 + 800 * 488, 0),
                                layout(832, 0, 64, 1), layout(803, 5, 2, 1)}) {
        Frame output = frameOf(format, {}, where);
        stage.process(frameOf(format, pixels, where), output);
        EXPECT_TRUE(same(pixelsOf(output), expected)) << where.planes[0].stride;
        EXPECT_TRUE(paddingIntact(output)) << where.planes[0].stride;
    }
}

TEST_P(Kernels, OffsetsMayChangeWithEveryFrameAndNeedNoAlignment) {
    Processor stage(sampleStage("invert"), strictest());
    const std::shared_ptr<Buffer> file = Buffer::allocate(1 << 20);
    for (const size_t offset : {0, 6, 4097, 70003, 64, 999999}) {
        Layout layout = Layout::packed(kSmall);
        layout.planes[0].offset = offset;
        Frame frame = Frame::wrap(kSmall, layout, file);
        const Bytes pixels = noise(kSmall, offset);
        setPixels(frame, pixels);
        EXPECT_TRUE(same(pixelsOf(stage.process(frame)), inverted(pixels))) << offset;
    }
}

TEST_P(Kernels, ComponentsLieWhereFFmpegPutsThem) {
    const auto raw = [&](const std::string& from, const std::string& to, const Bytes& pixels) {
        writeFile(folder_ / "in.raw", {pixels.begin(), pixels.end()});
        const std::string bytes =
            shell(fmt::format(
                      "ffmpeg -v error -f rawvideo -s 34x6 -pix_fmt {} -i in.raw -f rawvideo -pix_fmt {} -",
                      from, to),
                  folder_.path())
                .out;
        return Bytes(bytes.begin(), bytes.end());
    };
    const char* copy =
        "void process(fl_job job, int x, int y) {"
        "    for (int c = 0; c < 4; ++c) fl_set(job, c, x, y, fl_get(job, c, x, y)); }";
    for (const auto& [from, to] : {std::pair{"uyvy422", "yuv422p"},
                                   {"yuv420p", "nv21"},
                                   {"rgb24", "bgra"},
                                   {"p010le", "yuv420p10le"}}) {
        const VideoFormat format{parsePixelFormat(from), 34, 6};
        Bytes pixels = noise(format, 4);
        for (size_t index = 0; format.pixels == PixelFormat::P010 && index < pixels.size(); index += 2)
            pixels[index] &= 0xc0;
        EXPECT_TRUE(same(through(kernel(copy, {{"format", to}}), format, pixels), raw(from, to, pixels)))
            << from;
    }
}

TEST_P(Kernels, EverySampleOfAnOddSizeIsWritten) {
    const VideoFormat format{PixelFormat::I420, 321, 241};
    Bytes expected = noise(format, 5);
    const Frame input = frameOf(format, expected);
    for (size_t index = 0; index < expected.size(); ++index)
        expected[index] += index < 321 * 241 ? 1 : index < 321 * 241 + 161 * 121 ? 2 : 3;
    Frame output = frameOf(format, {});
    Processor(kernel(kShiftComponents), strictest()).process(input, output);
    EXPECT_TRUE(same(pixelsOf(output), expected));
    EXPECT_TRUE(paddingIntact(output));
}

TEST_P(Kernels, ChromaOfAnInterlacedFrameStaysInItsField) {
    const VideoFormat format{.pixels = PixelFormat::Nv12, .width = 2, .height = 6, .field = Field::TopFirst};
    const Bytes pixels{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 10, 11, 20, 21, 30, 31};
    const char* source = R"(void process(fl_job job, int x, int y) {
        fl_set(job, FL_Y, x, y, fl_get(job, FL_CB, x, y));
        fl_set(job, FL_CB, x, y, y);
        fl_set(job, FL_CR, x, y, x);
    })";
    // The bottom field's last row has no chroma row of its own, and takes its field's last.
    EXPECT_EQ(through(kernel(source), format, pixels),
              (Bytes{10, 10, 20, 20, 10, 10, 20, 20, 30, 30, 20, 20, 0, 0, 1, 0, 4, 0}));
}

TEST_P(Kernels, LoadsOutsideClampAndStoresOutsideAreDropped) {
    const VideoFormat format{PixelFormat::Gray8, 2, 2};
    const char* source = R"(void process(fl_job job, int x, int y) {
        int far = fl_param_int(job, far);
        fl_store8(job, 0, x, y, fl_past8(job, far, far, x == 0 ? far : -far, y == 0 ? far : -far));
        fl_store8(job, 0, 2, y, 0);
        fl_store8(job, 0, x, -far, 0);
        fl_store8(job, 1, x, y, 0);
        fl_store32(job, 0, 0, y, 0);
    })";
    Frame output = frameOf(format, {}, Layout::packed(format, 16));
    Processor(kernel(source, {{"param.far", "2000000000"}}), strictest())
        .process(frameOf(format, {1, 2, 3, 4}), output);
    EXPECT_EQ(pixelsOf(output), (Bytes{4, 3, 2, 1}));
    EXPECT_TRUE(paddingIntact(output));
}

TEST_P(Kernels, AnotherFormatSizeEntryAndBlockReachTheKernel) {
    const VideoFormat format{PixelFormat::Gray16, 4, 1};
    const char* source = R"(void spread(fl_job job, int x, int y) {
        for (int plane = 0; plane < 3; ++plane)
            for (int k = 0; k < 2; ++k)
                fl_storef(job, plane, 2 * x + k, y, fl_float(fl_load16(job, 0, x, 0)) + 0.25f * fl_float(plane));
    })";
    const Bytes floats = through(
        kernel(
            source,
            {{"entry", "spread"}, {"format", "rgbp-f32"}, {"width", "7"}, {"height", "2"}, {"block", "2,1"}}),
        format, {1, 0, 2, 0, 3, 0, 0, 1});
    ASSERT_EQ(floats.size(), 7U * 2 * 3 * 4);
    for (size_t index = 0; index < 42; ++index)
        EXPECT_EQ(valueAt<float>(floats, index),
                  (std::array{1, 2, 3, 256}[index % 7 / 2]) + 0.25 * int(index / 14));
}

TEST_P(Kernels, EveryBlockOfSeveralRowsIsCalledOnceAtAnyWidth) {
    // A CPU joins calls into work items, unless the kernel asks which work item it is.
    const std::string column = api() == "opencl" ? "get_global_id(0)" : "gl_GlobalInvocationID.x";
    for (const auto& [width, x] : {std::pair{192, std::string("x")}, {40, "x"}, {100, "x"}, {192, column}}) {
        const VideoFormat format{PixelFormat::Gray8, width, 5};
        const std::string source = fmt::format(R"(void process(fl_job job, int x, int y) {{
            for (int row = 2 * y; row < 2 * y + 2; ++row)
                fl_store8(job, 0, x, row, fl_load8(job, 0, x, row) + fl_uint({}) + 1u);
        }})",
                                               x);
        const Bytes pixels = noise(format, 8);
        Bytes expected = pixels;
        for (size_t index = 0; index < expected.size(); ++index)
            expected[index] += index % width + 1;
        EXPECT_TRUE(
            same(through(kernel(source, {{"block", "1,2"}, {"in-place", "true"}}), format, pixels), expected))
            << width << " " << x;
    }
}

TEST_P(Kernels, ParametersChangeBetweenFramesAndFramesInFlightKeepTheirOwn) {
    const VideoFormat format{PixelFormat::Bgra, 2, 1};
    const char* source = R"(void process(fl_job job, int x, int y) {
        fl_store32(job, 0, x, y, x == 0 ? fl_as_uint(fl_param(job, gain)) : fl_uint(fl_param_int(job, mask)));
    })";
    Processor stage(kernel(source, {{"param.gain", "0.5"}, {"param.mask", "0xff00ff01"}}), strictest());
    std::vector<Frame> frames;
    for (const char* mask : {"-3", "true", "2.6"}) {
        frames.push_back(stage.process(frameOf(format, {})));
        stage.set("param.mask", mask);
        stage.set("param.gain", mask);
    }
    frames.push_back(stage.process(frameOf(format, {})));
    const std::array<std::pair<float, uint32_t>, 4> expected{
        {{0.5, 0xff00ff01}, {-3, -3}, {1, 1}, {2.6F, 3}}};
    for (size_t index = 0; index < frames.size(); ++index) {
        const Bytes bytes = pixelsOf(frames[index]);
        EXPECT_EQ(std::pair(valueAt<float>(bytes, 0), valueAt<uint32_t>(bytes, 1)), expected[index]);
    }
    EXPECT_TRUE(
        fails([&] { stage.set("param.other", "1"); }, ErrorCode::BadInput, {"param.other", "first value"}));
    EXPECT_TRUE(fails([&] { stage.set("param.gain", "1); evil("); }, ErrorCode::BadInput, {"not a number"}));
}

TEST_P(Kernels, TablesAreTheirFilesBytes) {
    const VideoFormat format{PixelFormat::Bgra, 6, 1};
    writeFile(folder_ / "a", std::string("\x01\x02\x03\x04\x05\x06\x07\x08\x09", 9));
    writeFile(folder_ / "b", "Z");
    const char* source = R"(void process(fl_job job, int x, int y) {
        fl_store32(job, 0, x, y, x == 0 ? fl_data8(job, a, 8) : x == 1 ? fl_data16(job, a, 1) :
                                 x == 2 ? fl_data32(job, a, 99) : x == 3 ? fl_data32(job, b, -1) :
                                 x == 4 ? fl_uint(fl_data_bytes(job, a)) : fl_data8(job, b, 3));
    })";
    EXPECT_EQ(through(kernel(source, {{"data.a", folder_ / "a"}, {"data.b", folder_ / "b"}}), format, {}),
              (Bytes{9, 0, 0, 0, 3, 4, 0, 0, 5, 6, 7, 8, 'Z', 0, 0, 0, 9, 0, 0, 0, 'Z', 0, 0, 0}));
}

TEST_P(Kernels, HistoryIsNewestFirstAndTheFirstFrameStandsIn) {
    const VideoFormat format{PixelFormat::Gray8, 3, 1};
    Processor stage(kernel("void process(fl_job job, int x, int y) {"
                           "    fl_set(job, FL_Y, x, y, fl_get_past(job, x, FL_Y, 0, 0)); }",
                           {{"history", "2"}}),
                    strictest());
    const std::vector<Bytes> expected{{1, 1, 1}, {2, 1, 1}, {3, 2, 1}, {4, 3, 2}};
    for (uint8_t number = 1; number <= 4; ++number)
        EXPECT_EQ(pixelsOf(stage.process(frameOf(format, Bytes(3, number)))), expected[number - 1]);
}

TEST_P(Kernels, ASlowKernelNeverSeesItsInputReused) {
    // The sum keeps the loop alive, and the load depends on it.
    const char* source = R"(void process(fl_job job, int x, int y) {
        uint sum = fl_uint(x);
        for (int i = 0; i < fl_param_int(job, rounds); ++i)
            sum = sum * sum + 12345u;
        fl_store32(job, 0, x, y, fl_load32(job, 0, fl_int(sum % 64u), y));
    })";
    Pipeline pipeline = Pipeline::parse("pattern kind=counter format=bgra width=64 height=32 frames=12");
    pipeline.then(kernel(source, {{"param.rounds", "50000"}}))
        .then(sampleStage("invert", {{"in-place", "true"}}));
    int seen = 0;
    pipeline.then([&](const Frame& frame) {
        EXPECT_TRUE(same(pixelsOf(frame), inverted(Bytes(64 * 32 * 4, seen++))));
    });
    const Report report = pipeline.run(strictest());
    EXPECT_EQ(seen, 12);
    EXPECT_EQ(report.stages[1].on, api());
    if (isSoftwareDevice(api())) {
        EXPECT_EQ(report.links[1].route, api() + "-host-pointer");
    }
}

TEST_P(Kernels, AFileSavedOnWindowsRunsTheSame) {
    const Bytes pixels = noise(kSmall, 6);
    const char* source =
        "\xef\xbb\xbf#version 450\r\n#define FLIP \\\r\n 0xffffffu\r\n// caf\xc3\xa9\r\n"
        "void process(fl_job job, int x, int y) {\r\n"
        "    fl_store32(job, 0, x, y, fl_load32(job, 0, x, y) ^ FLIP);\r\n}";
    EXPECT_TRUE(same(through(kernel(source), kSmall, pixels), inverted(pixels)));
}

TEST_P(Kernels, ACompileErrorNamesTheUsersFileAndLineAndLeavesTheOutputAlone) {
    writeFile(folder_ / "my \"best\" kernel",
              "\nvoid process(fl_job job, int x, int y) {\n    oops = 1;\n}\n");
    writeFile(folder_ / "out.raw", "precious");
    const Outcome outcome = shell(
        fmt::format(R"(framelane run pattern frames=1 ! {} 'file=my "best" kernel' ! write path=out.raw)",
                    api()),
        folder_.path());
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr("my \"best\" kernel:3:"));
    EXPECT_THAT(outcome.err, HasSubstr("oops"));
    EXPECT_EQ(readFile(folder_ / "out.raw"), "precious");
}

#if FRAMELANE_HAVE_OPENCL
TEST(OpenClKernels, PrintfGoesToStandardErrorWhileVideoGoesToStandardOutput) {
    const TempDir folder;
    writeFile(folder / "talk.cl", R"(void process(fl_job job, int x, int y) {
        if (x + y == 0)
            printf("hello\n");
        fl_store8(job, 0, x, y, 'v');
    })");
    const std::string start =
        "framelane run pattern format=gray8 width=4 height=2 frames=3 ! opencl file=talk.cl ! ";
    const Outcome piped = shell(start + "write path=- container=raw | cat", folder.path());
    EXPECT_EQ(piped.out, std::string(24, 'v')) << piped.err;
    EXPECT_THAT(piped.err, HasSubstr("hello"));
    EXPECT_EQ(shell(start + "discard", folder.path()).out, "hello\nhello\nhello\n");
}
#endif

TEST_P(Kernels, BadInputIsRefusedWithItsCauseAndRemedy) {
    const std::string good = "void process(fl_job job, int x, int y) {}";
    const auto refused = [&](const StageSpec& stage, std::initializer_list<std::string_view> parts,
                             const VideoFormat& format = kSmall) {
        return fails([&] { through(stage, format, {}); }, ErrorCode::BadInput, parts);
    };
    EXPECT_TRUE(refused(StageSpec(api()), {"file"}));
    EXPECT_TRUE(refused(StageSpec(api(), {{"file", "absent"}}), {"absent", "ENOENT"}));
    EXPECT_TRUE(refused(StageSpec(api(), {{"file", "/"}}), {"EISDIR"}));
    EXPECT_TRUE(refused(StageSpec(api(), {{"file", "/dev/zero"}}), {"too large", "1 MiB"}));
    EXPECT_TRUE(refused(kernel(""), {"is empty"}));
    EXPECT_TRUE(refused(kernel(std::string("\xff\xfev\0o\0", 6)), {"UTF-8"}));
    for (const char* source :
         {"// process(fl_job)\nvoid main() {}", "void other(fl_job job, int x, int y) {}"})
        EXPECT_TRUE(refused(kernel(source), {"does not compile", "void process(", "entry="})) << source;
    EXPECT_TRUE(refused(kernel(good, {{"entry", "a(); b"}}), {"not a name"}));
    EXPECT_TRUE(refused(kernel(good, {{"param.a b", "1"}}), {"not a name"}));
    EXPECT_TRUE(refused(kernel(good, {{"param.a", "1e99"}}), {"param.a", "float"}));
    EXPECT_TRUE(refused(kernel(good, {{"data.t", "absent"}}), {"table 'absent'"}));
    EXPECT_TRUE(refused(kernel(good, {{"history", "9"}}), {"history"}));
    EXPECT_TRUE(refused(kernel(good, {{"history", "1"}, {"in-place", "true"}}), {"history", "in place"}));
    EXPECT_TRUE(refused(kernel(good, {{"width", "8"}, {"in-place", "true"}}), {"in place"}));
    EXPECT_TRUE(refused(kernel(good, {{"format", "mjpeg"}}), {"mjpeg"}));
    EXPECT_TRUE(refused(kernel(good, {{"device", "no such"}}), {"no such", "0 ("}));
    EXPECT_TRUE(refused(kernel(good, {{"device", "15"}}), {"'15'"}));
    EXPECT_TRUE(refused(kernel("void process(fl_job job, int x, int y) { fl_param(job, gain); }"),
                        {"gain", "param.NAME=VALUE"}));
    EXPECT_TRUE(refused(sampleStage("invert"), {"invert.c", "format=bgra"}, {PixelFormat::Nv12, 4, 4}));
    const VideoFormat tiled{.pixels = PixelFormat::Bgra, .width = 4, .height = 4, .modifier = 1ULL << 56 | 1};
    EXPECT_TRUE(
        fails([&] { Processor(kernel(good)).outputFormat(tiled); }, ErrorCode::BadInput, {"modifier"}));
}

TEST_P(Kernels, DevicesAreListedAndSharedByIndexOrName) {
    const std::vector<DeviceInfo> list = compute::listDevices();
    const auto first = std::ranges::find(list, api(), &DeviceInfo::kind);
    ASSERT_NE(first, list.end());
    EXPECT_THAT(first->offers, testing::Contains(testing::StartsWith(api() + "-")));
    EXPECT_EQ(compute::sharedDevice(api(), first->id),
              compute::sharedDevice(api(), first->name.substr(1, 6)));
}

TEST_P(Kernels, AMachineWithNoDriverIsToldWhatToInstall) {
    const Outcome outcome =
        shell(fmt::format("OCL_ICD_VENDORS='{0}' VK_DRIVER_FILES='{0}' VK_ICD_FILENAMES='{0}' framelane run "
                          "pattern ! {1} 'file={2}' ! discard",
                          folder_.path().string(), api(), sample("invert")));
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr("no " + api() + " device\n  install"));
}

}  // namespace
}  // namespace framelane::test
