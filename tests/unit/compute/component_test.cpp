// SPDX-License-Identifier: MIT
// fl_get(), fl_set() and their kin: whole words, v210, colour models and several inputs.
#include <fmt/core.h>

#include "compute/kernel_source.h"
#include "config.h"
#include "fixture.h"

namespace framelane::test {
namespace {

using Components = OnEachApi;
FRAMELANE_ON_EACH_API(Components);

/// Copies a block of BLOCK_WIDTH pixels component by component.
constexpr const char* kCopyBlock = R"(void process(fl_job job, int x, int y) {
    for (int k = 0; k < BLOCK_WIDTH; ++k)
        for (int c = 0; c < 4; ++c)
            fl_set(job, c, BLOCK_WIDTH * x + k, y, fl_get(job, c, BLOCK_WIDTH * x + k, y));
})";

std::string copyBlocksOf(int width) {
    return fmt::format("#define BLOCK_WIDTH {}\n{}", width, kCopyBlock);
}

/// Runs a kernel straight on a device, on frames that are packed into the device's own memory.
Bytes runOnDevice(const std::string& api, const compute::Kernel& kernel,
                  const std::vector<std::pair<VideoFormat, Bytes>>& inputs, const VideoFormat& output) {
    const std::shared_ptr<compute::Device> device = compute::sharedDevice(api);
    std::vector<std::unique_ptr<compute::Memory>> memories;
    std::vector<compute::Binding> bindings;
    const auto bind = [&](const VideoFormat& format, const Bytes& bytes) {
        const compute::Memory* memory = memories.emplace_back(device->allocate(bytes.size())).get();
        const compute::Binding whole{memory, 0, bytes.size(), bytes.size()};
        device->upload(whole, {bytes.data(), bytes.size(), bytes.size(), 1});
        const Layout layout = Layout::packed(format);
        for (const PlaneLayout& plane : std::span(layout.planes).first(layout.planeCount))
            bindings.push_back({memory, plane.offset, bytes.size() - plane.offset, plane.stride});
        return whole;
    };
    std::vector<VideoFormat> formats;
    for (const auto& [format, bytes] : inputs) {
        bind(formats.emplace_back(format), bytes);
        for (int age = 0; formats.size() == 1 && age < kernel.history; ++age)
            bind(format, Bytes(bytes.size(), kPadding));
    }
    Bytes result(Layout::packed(output).extent(), kPadding);
    const compute::Binding target = bind(output, result);

    compute::Source source = compute::kernelSource(kernel, formats, &output);
    source.defines += "#define FL_IN_ALIGNED 1\n#define FL_OUT_ALIGNED 1\n";
    const compute::Grid grid = kernel.grid.value_or(compute::Grid{output.width, output.height});
    device->submit({*device->compile(source), bindings, {}, grid}).wait();
    device->download(target, {result.data(), result.size(), result.size(), 1});
    return result;
}

TEST_P(Components, BlocksThatFillWordsGiveTheSamePixelsAndSpareThePadding) {
    for (const auto& [pixels, block] :
         {std::pair{PixelFormat::Uyvy, 2}, {PixelFormat::Nv12, 4}, {PixelFormat::Gray16, 2}}) {
        const VideoFormat format{pixels, pixels == PixelFormat::Uyvy ? 38 : 37, 5};
        const Bytes bytes = noise(format, 1);
        Frame output = frameOf(format, {}, Layout::packed(format, 16));
        Processor(kernel(copyBlocksOf(block), {{"block", fmt::format("{},1", block)}}), quiet_)
            .process(frameOf(format, bytes, Layout::packed(format, 16)), output);
        EXPECT_TRUE(same(pixelsOf(output), bytes)) << toString(pixels);
        EXPECT_TRUE(paddingIntact(output)) << toString(pixels);
    }
}

TEST_P(Components, SetsStoresAndLoadsInPlaceKeepTheirOrder) {
    const char* source = R"(void process(fl_job job, int x, int y) {
        if (y == 0) {
            // Loads see what was set, and the other components stay.
            fl_set(job, FL_G, x, y, 50);
            fl_set(job, FL_R, x, y, fl_get(job, FL_G, x, y) + fl_int(fl_load8(job, 0, 1, y)) + 1);
        } else if (y == 1) {
            // The later write wins.
            fl_set(job, FL_B, x, y, 60);
            fl_set(job, FL_G, x, y, 61);
            fl_store8(job, 0, 0, y, 62);
            fl_store8(job, 0, 2, y, 63);
            fl_set(job, FL_R, x, y, 64);
        } else if (y == 2) {
            // A call may set other pixels, and what falls outside is dropped.
            fl_set(job, FL_A, x, y, 70);
            fl_set(job, FL_A, x, y + 1, 71);
            fl_set(job, FL_A, x + 1, y, 72);
            fl_set(job, FL_A, x + (1 << 24), y, 73);
            fl_set(job, FL_B, x, -1, 74);
            fl_set(job, FL_B, x, y, 75);
        }
    })";
    const VideoFormat format{PixelFormat::Bgra, 1, 4};
    const Frame result = Processor(kernel(source, {{"in-place", "true"}}), quiet_)
                             .process(frameOf(format, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16},
                                              Layout::packed(format, 16)));
    EXPECT_EQ(pixelsOf(result), (Bytes{1, 50, 101, 4, 62, 61, 64, 8, 75, 10, 11, 70, 13, 14, 15, 71}));
    EXPECT_TRUE(paddingIntact(result));
}

TEST_P(Components, V210IsReadAndWrittenAsFFmpegDoes) {
    const VideoFormat planar{PixelFormat::I422P10, 48, 3};
    const VideoFormat packed{PixelFormat::V210, 48, 3};
    // Codes from 16 to 1007, as FFmpeg's encoder clamps those that SDI reserves.
    Bytes samples = noise(planar, 2);
    for (size_t index = 0; index < samples.size(); index += 2) {
        samples[index] = 16 + samples[index] % 224;
        samples[index + 1] &= 3;
    }
    writeFile(folder_ / "in.raw", {samples.begin(), samples.end()});
    const std::string made =
        shell("ffmpeg -v error -f rawvideo -s 48x3 -pix_fmt yuv422p10le -i in.raw -c:v v210 -f rawvideo -",
              folder_.path())
            .out;
    const Bytes words(made.begin(), made.end());
    ASSERT_EQ(words.size(), 3U * 128);

    const auto copy = [&](const VideoFormat& from, const Bytes& bytes, const VideoFormat& to, int block) {
        const StageSpec stage = kernel(
            copyBlocksOf(block), {{"format", toString(to.pixels)}, {"block", fmt::format("{},1", block)}});
        Frame output = frameOf(to, {});
        Processor(stage, quiet_).process(frameOf(from, bytes), output);
        return pixelsOf(output);
    };
    EXPECT_TRUE(same(copy(packed, words, planar, 1), samples));
    EXPECT_TRUE(same(copy(planar, samples, packed, 1), words));
    EXPECT_TRUE(same(copy(packed, words, packed, 6), words));
}

TEST_P(Components, BitFieldsAreReadAndWrittenAsCodeValues) {
    const auto copy = [&](PixelFormat from, const Bytes& bytes, PixelFormat to, int block) {
        const StageSpec stage =
            kernel(copyBlocksOf(block), {{"format", toString(to)}, {"block", fmt::format("{},1", block)}});
        Frame output = frameOf({to, 2, 1}, {});
        Processor(stage, quiet_).process(frameOf({from, 2, 1}, bytes), output);
        return pixelsOf(output);
    };
    // 31, 21 and 0, and then 0, 63 and 1, stand for 8-bit values.
    const Bytes rgb565{0xA0, 0xFA, 0xE1, 0x07};
    const Bytes rgb{255, 85, 0, 0, 255, 8};
    EXPECT_EQ(copy(PixelFormat::Rgb565, rgb565, PixelFormat::Rgb, 1), rgb);
    EXPECT_EQ(copy(PixelFormat::Rgb, rgb, PixelFormat::Rgb565, 1), rgb565);
    EXPECT_EQ(copy(PixelFormat::Rgb, rgb, PixelFormat::Rgb565, 2), rgb565);
    // Red is 0x3FF, green 0x155 and blue 0x001, and then they are 0, 0x200 and 0x3FF.
    const Bytes x2rgb10{0x01, 0x54, 0xF5, 0xFF, 0xFF, 0x03, 0x08, 0xC0};
    const Bytes rgb48{0xFF, 0x03, 0x55, 0x01, 0x01, 0x00, 0x00, 0x00, 0x00, 0x02, 0xFF, 0x03};
    EXPECT_EQ(copy(PixelFormat::X2Rgb10, x2rgb10, PixelFormat::Rgb48, 1), rgb48);
    EXPECT_EQ(copy(PixelFormat::Rgb48, rgb48, PixelFormat::X2Rgb10, 1), x2rgb10);
}

TEST_P(Components, AnotherColourModelsNamesAreRefused) {
    const auto run = [&](const std::string& body, PixelFormat from, const char* to) {
        Processor(kernel("void process(fl_job job, int x, int y) {\n" + body + "}", {{"format", to}}), quiet_)
            .process(frameOf({from, 4, 2}, {}));
    };
    const auto refused = [&](const std::string& body, PixelFormat from, const char* to, const char* name) {
        return fails([&] { run(body, from, to); }, ErrorCode::BadInput, {name, ":2:", "convert format="});
    };
    EXPECT_TRUE(refused("for (int c = FL_R; c <= FL_B; ++c) fl_set(job, c, x, y, 9);", PixelFormat::I420,
                        "i420", "FL_R"));
    EXPECT_TRUE(refused("int c = FL_CB; fl_set(job, c, x, y, 9);", PixelFormat::Bgra, "bgra", "FL_CB"));
    EXPECT_TRUE(
        refused("fl_set(job, FL_G, x, y, fl_get (job, FL_G, x, y));", PixelFormat::I420, "bgra", "FL_G"));
    EXPECT_TRUE(
        refused("fl_set(job, FL_Y, x, y, fl_get(job, FL_Y, x, y));", PixelFormat::I420, "bgra", "FL_Y"));
    EXPECT_NO_THROW(run("fl_set(job, FL_G, x, y, fl_get(job, FL_Y, x, y));", PixelFormat::I420, "bgra"));
    EXPECT_NO_THROW(
        run("if (FL_IN_RGB_MODEL != 0) fl_set(job, FL_G, x, y, 1); else fl_set(job, FL_Y, x, y, 1);",
            PixelFormat::I420, "i420"));
    EXPECT_TRUE(fails([&] { run("fl_get(job, FL_R, x, y);", PixelFormat::RgbpF32, "bgra"); },
                      ErrorCode::BadInput, {"float", "fl_load32"}));
}

TEST_P(Components, AParameterOrTableThatTheKernelNeverNamesIsWarnedOf) {
    writeFile(folder_ / "table", "1");
    const char* source = R"(void process(fl_job job, int x, int y) {
#ifdef FL_PARAM_fast
        fl_store8(job, 0, x, y, fl_param_int(job, gain));
#endif
    })";
    std::vector<std::string> warnings;
    const RunOptions options{.onEvent = [&](const Event& event) {
        if (event.message.find("spelling") != std::string::npos)
            warnings.push_back(event.message);
    }};
    const StageSpec stage = kernel(
        source,
        {{"param.gain", "1"}, {"param.gian", "2"}, {"param.fast", "1"}, {"data.lut", folder_ / "table"}});
    Processor(stage, options).process(frameOf({PixelFormat::Gray8, 4, 1}, {}));
    EXPECT_THAT(warnings, testing::ElementsAre(HasSubstr("param.gian"), HasSubstr("data.lut")));
}

TEST_P(Components, EachInputIsReadByItsOwnFormatAndSize) {
    const compute::Kernel kernel{.source = R"(
#if FL_INPUTS != 3 || !defined(FL_IN1_NV12) || FL_IN2_WIDTH != 2
#error the constants are wrong
#endif
        void process(fl_job job, int x, int y) {
            // Column x reads input x, whose number the compiler therefore cannot know.
            int value = y == 0   ? fl_get_input(job, x, 0, 1, 0)
                        : y == 1 ? fl_get_input(job, x, 2, 99, 99)
                        : y == 2 ? fl_int(fl_input16(job, x, 1, 1, 0))
                        : y == 3 ? FL_INPUT_WIDTH(x) * 100 + FL_INPUT_ROWS(x, 0)
                                 : fl_get_past(job, 1, 0, 0, 0) + fl_get_input(job, 2, 0, 0, 0);
            fl_store16(job, 0, x, y, value);
        })",
                                 .history = 1};
    const Bytes result =
        runOnDevice(api(), kernel,
                    {{{PixelFormat::Bgra, 3, 1}, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}},
                     {{PixelFormat::Nv12, 4, 2}, {20, 21, 22, 23, 24, 25, 26, 27, 30, 31, 32, 33}},
                     {{PixelFormat::Gray16, 2, 1}, {0, 1, 0, 2}}},
                    {PixelFormat::Gray16, 4, 5});
    std::vector<int> values;
    for (size_t index = 0; index < result.size(); index += 2)
        values.push_back(result[index] | result[index + 1] << 8);
    // There is no input 3, so the last column reads the nearest. Its constants are those of input 0.
    EXPECT_EQ(values, (std::vector{7,      21,     512,   512,    // The first component of pixel 1.
                                   9,      33,     65535, 65535,  // The third of the last pixel.
                                   0x0403, 0x2120, 512,   512,    // Bytes 2 and 3 of the nearest plane to 1.
                                   301,    402,    201,   301,    //
                                   511,    511,    511,   511}));
}

TEST_P(Components, BlendStretchesTheSecondInputAndMatchesItsDepth) {
    const compute::Kernel blend{.source = readFile(sample("blend"))};
    // P010 keeps its ten bits at the top of each 16, so the upper bytes are the codes at 8 bits.
    const Bytes result = runOnDevice(api(), blend,
                                     {{{PixelFormat::Uyvy, 4, 1}, {100, 10, 110, 20, 120, 30, 130, 40}},
                                      {{PixelFormat::P010, 2, 2}, {0, 0, 0, 0, 0, 50, 0, 200, 0, 60, 0, 70}}},
                                     {PixelFormat::Uyvy, 4, 1});
    EXPECT_EQ(result, (Bytes{80, 30, 90, 35, 90, 115, 100, 120}));
}

#if FRAMELANE_HAVE_VULKAN
// With these definitions the prelude loses every store of less than a word.
TEST(WholeWords, ACallThatFillsAWordNeverStoresAPartOfIt) {
    const auto copy = [](const VideoFormat& format, int block) {
        const compute::Kernel kernel{
            .source = copyBlocksOf(block),
            .defines = "#define FL_BYTE_STORAGE 0\n#define atomicAnd(a, b)\n#define atomicOr(a, b)\n",
            .grid = compute::Grid{format.width / block, format.height}};
        const Bytes bytes = noise(format, 3);
        return runOnDevice("vulkan", kernel, {{format, bytes}}, format) == bytes;
    };
    EXPECT_TRUE(copy({PixelFormat::Bgra, 8, 2}, 1));
    EXPECT_TRUE(copy({PixelFormat::Yuyv, 8, 2}, 2));
    EXPECT_TRUE(copy({PixelFormat::Nv12, 8, 2}, 4));
    EXPECT_FALSE(copy({PixelFormat::Nv12, 8, 2}, 1));
}

TEST(WholeWords, TheViewsOfAWrittenBufferAreDeclaredAsAliases) {
    const TempDir folder;
    writeFile(folder / "views.comp",
              "#version 450\n#define FL_BUFFERS 2\n#define FL_VALUES 4\n#define FL_GRID_WIDTH 1\n"
              "#define FL_BYTE_STORAGE 1\n#define FL_GROUP_WIDTH 1\n#define FL_GROUP_HEIGHT 1\n"
              "#define FL_EACH_READ(F) F(0)\n#define FL_EACH_WRITTEN(F) F(1)\n" +
                  readFile(sourcePath("kernels/vulkan/prelude.glsl")) +
                  "void fl_main(fl_job job, int x, int y) { fl_write16(job, 1, 0, 0, 1u);"
                  "    fl_write8(job, 1, 0, 0, 1u); fl_write32(job, 1, 1, 0, fl_read32(job, 1, 0, 0)); }");
    const Outcome outcome =
        shell("glslangValidator --target-env vulkan1.1 -H views.comp | grep -c ' Decorate .* Aliased'",
              folder.path());
    EXPECT_EQ(outcome.out, "3\n") << outcome.err;
}
#endif

}  // namespace
}  // namespace framelane::test
