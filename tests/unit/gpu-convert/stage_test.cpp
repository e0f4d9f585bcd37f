// SPDX-License-Identifier: MIT
// `convert on=opencl` and `on=vulkan` as users meet them: real sizes and layouts, fences and caches.
#include <framelane/framelane.h>
#include <framelane/plugin.h>

#include <atomic>
#include <thread>

#include "compute/binder.h"
#include "compute/convert/device_plan.h"
#include "compute/devices.h"
#include "frames.h"
#include "tests/support/support.h"

namespace framelane::test {
namespace {

using kernels::ConvertOptions;

VideoFormat video(std::string_view pixels, int width, int height) {
    return {.pixels = parsePixelFormat(pixels), .width = width, .height = height};
}

Frame noiseFrame(const VideoFormat& format, const Spacing& spacing = {}, uint32_t seed = 1) {
    return frameOf(format, model::noise(format, seed), spacing);
}

model::Picture flatPicture(const VideoFormat& format, const std::array<double, 3>& codes) {
    model::Picture picture = model::blank(format);
    for (size_t c = 0; c < codes.size(); ++c)
        std::ranges::fill(picture[c].samples, codes[c]);
    return picture;
}

model::Picture pictureOf(const Frame& frame) {
    frame.fence().wait();
    return model::unpack(frame.format(), planesOf(frame));
}

class GpuStage : public testing::TestWithParam<std::string> {
protected:
    static std::string stage(const std::string& properties) {
        return "convert on=" + GetParam() + " " + properties;
    }
    static Processor processor(const std::string& properties) {
        return Processor(stage(properties), strictestOptions(GetParam()));
    }

    static void expectModel(const Frame& input, const std::string& properties,
                            const ConvertOptions& options) {
        EXPECT_EQ(mismatch(input, options, processor(properties).process(input)), "");
    }
};

TEST_P(GpuStage, CommonWorkloadsMatchTheModel) {
    const Frame uyvy = noiseFrame(video("uyvy", 1152, 36));
    expectModel(uyvy, "format=nv12", {.format = PixelFormat::Nv12});
    expectModel(noiseFrame(video("v210", 1152, 36)), "format=p010", {.format = PixelFormat::P010});
    expectModel(uyvy, "format=bgra width=576 height=18",
                {.format = PixelFormat::Bgra, .width = 576, .height = 18});
    expectModel(uyvy, "format=nv12 width=384 height=12",
                {.format = PixelFormat::Nv12, .width = 384, .height = 12});
    expectModel(noiseFrame(video("nv12", 480, 270), {.alignment = 4}),
                "format=rgbp-f32 width=160 height=160 fit=letterbox pad=114 filter=bilinear "
                "mean=0.485,0.456,0.406 std=0.229,0.224,0.225",
                {.format = PixelFormat::RgbpF32,
                 .width = 160,
                 .height = 160,
                 .fit = kernels::Fit::Letterbox,
                 .pad = 114,
                 .filter = kernels::Filter::Bilinear,
                 .mean = {0.485, 0.456, 0.406},
                 .std = {0.229, 0.224, 0.225}});
}

TEST_P(GpuStage, StridesOffsetsAndSeparateBuffersChangeNoPixel) {
    const VideoFormat format = video("nv12", 800, 480);
    const model::Picture picture = model::noise(format, 1);
    Processor convert = processor("format=yuyv");
    const Frame tight = convert.process(frameOf(format, picture));
    EXPECT_EQ(mismatch(frameOf(format, picture), {.format = PixelFormat::Yuyv}, tight), "");
    const model::Picture expected = pictureOf(tight);
    // The second leaves 8 rows before the chroma. The last changes only offsets, so nothing is planned anew.
    for (const Spacing& spacing : {Spacing{.rowPadding = 32},
                                   {.planeGap = 6400},
                                   {.planeGap = 4096, .separateBuffers = true},
                                   {.planeGap = 4097, .separateBuffers = true}}) {
        const model::Picture actual = pictureOf(convert.process(frameOf(format, picture, spacing)));
        for (size_t c = 0; c < expected.size(); ++c)
            EXPECT_TRUE(actual[c].samples == expected[c].samples)
                << spacing.rowPadding << " " << spacing.planeGap;
    }
}

TEST_P(GpuStage, V210RowsEndInTheMiddleOfAGroup) {
    for (const int width : {1280, 2048}) {
        expectModel(noiseFrame(video("v210", width, 5)), "format=yuv422p10",
                    {.format = PixelFormat::I422P10});
        expectModel(noiseFrame(video("y210", width, 5)), "format=v210", {.format = PixelFormat::V210});
    }
}

TEST_P(GpuStage, AwkwardSizesAreWrittenToTheLastSample) {
    for (const auto& [width, height] : {std::pair{424, 240}, {720, 64}, {1080, 1920}, {321, 241}})
        expectModel(noiseFrame(video("i420", width, height)), "format=nv21", {.format = PixelFormat::Nv21});
}

TEST_P(GpuStage, LimitedBt709GivesRedBlackAndWhite) {
    VideoFormat format = video("nv12", 16, 16);
    format.colour = {.matrix = Matrix::Bt709, .range = Range::Limited, .transfer = Transfer::Pq};
    using Codes = std::array<double, 3>;
    for (const auto& [yuv, rgb] : {std::pair<Codes, Codes>{{63, 102, 240}, {255, 0, 0}},
                                   {{16, 128, 128}, {0, 0, 0}},
                                   {{235, 128, 128}, {255, 255, 255}}}) {
        const Frame output =
            processor("format=rgb transfer=pq").process(frameOf(format, flatPicture(format, yuv)));
        for (size_t c = 0; c < rgb.size(); ++c)
            EXPECT_NEAR(pictureOf(output)[c].at(7, 7), rgb[c], yuv[1] == 128 ? 0 : 2);
        EXPECT_EQ(output.format().colour.range, Range::Full);
        EXPECT_EQ(output.format().colour.transfer, Transfer::Pq);
    }
}

TEST_P(GpuStage, FieldsNeverMix) {
    VideoFormat format = video("uyvy", 64, 48);
    format.field = Field::BottomFirst;
    const auto codeOfRow = [](int y) { return y % 2 == 0 ? 40 : 200; };
    model::Picture picture = model::blank(format);
    for (model::Component& component : picture)
        for (int y = 0; y < component.height; ++y)
            std::fill_n(&component.at(0, y), component.width, codeOfRow(y));

    const Frame output = processor("format=i420 width=40 height=28").process(frameOf(format, picture));
    EXPECT_EQ(output.format().field, Field::BottomFirst);
    for (const model::Component& component : pictureOf(output))
        for (int y = 0; y < component.height; ++y)
            EXPECT_EQ(component.at(3, y), codeOfRow(y)) << "row " << y;
}

TEST_P(GpuStage, WhatCannotBeDoneIsRefusedAtPlanningByName) {
    EXPECT_TRUE(fails([] { processor("width=2 height=2").outputFormat(video("gray16", 3840, 2160)); },
                      ErrorCode::BadInput, {"gray16 3840x2160", "gray16 2x2", "two converts"}));
    VideoFormat tiled = video("nv12", 64, 64);
    tiled.modifier = 0x0100000000000002;
    EXPECT_TRUE(
        fails([&] { processor("format=rgb").outputFormat(tiled); }, ErrorCode::BadInput, {"modifier"}));
}

TEST_P(GpuStage, OtherSizesAndCropsShareAProgram) {
    using compute::convert::Build;
    const auto program = [](Build build, const VideoFormat& input, const ConvertOptions& options) {
        return compute::sharedDevice(GetParam())
            ->compile(
                compute::convert::makeDevicePlan(kernels::planConversion(input, options), build, {true, true})
                    .source);
    };
    const ConvertOptions toNv12{.format = PixelFormat::Nv12};
    const auto hd = program(Build::Specialised, video("uyvy", 1920, 1080), toNv12);
    EXPECT_EQ(hd, program(Build::Specialised, video("uyvy", 3840, 2160), toNv12));
    const auto general = program(Build::General, video("uyvy", 64, 64), toNv12);
    EXPECT_NE(general, hd);
    EXPECT_EQ(general,
              program(Build::General, video("v210", 99, 17),
                      {.format = PixelFormat::Bgr, .width = 20, .height = 9, .crop = Rect{1, 2, 50, 9}}));
}

TEST_P(GpuStage, APipelineOfTwoConvertsCopiesNothing) {
    Input input;
    Output output;
    Pipeline pipeline(input.stage());
    pipeline.then(stage("format=nv12")).then(stage("format=bgra width=40 height=20")).then(output.stage());
    pipeline.start(strictestOptions(GetParam()));

    // More frames than the pools hold, each with a picture of its own.
    constexpr int kFrames = 24;
    const VideoFormat format = video("uyvy", 96, 48);
    const std::jthread source([&] {
        for (int number = 0; number < kFrames; ++number)
            input.push(noiseFrame(format, {}, number));
        input.close();
    });
    Processor first = processor("format=nv12");
    int received = 0;
    while (const Frame frame = output.pull()) {
        const Frame middle = first.process(noiseFrame(format, {}, received++));
        middle.fence().wait();
        EXPECT_EQ(mismatch(middle, {.format = PixelFormat::Bgra, .width = 40, .height = 20}, frame), "");
    }
    EXPECT_EQ(received, kFrames);
    const Report report = pipeline.wait();
    for (const int index : {1, 2}) {
        EXPECT_EQ(report.stages.at(index).on, GetParam());
        if (isSoftwareDevice(GetParam())) {
            EXPECT_EQ(report.links.at(index - 1).route, GetParam() + "-host-pointer");
        }
    }
}

/// A job that occupies a device's one queue until it is opened, by spinning on a word of host memory.
class Gate {
public:
    explicit Gate(const std::string& api) : device_(compute::sharedDevice(api)) {
        const auto route = std::ranges::find(device_->capabilities().routes, compute::ImportKind::HostPointer,
                                             &compute::ImportRoute::kind);
        import_ = device_->import(*route, *word_);
        const std::string look = api == "opencl" ? "atomic_add((volatile __global uint*)job.bases[0], 0u)"
                                                 : "atomicAdd(fl_words0[0], 0u)";
        // A driver may limit the turns of one invocation, so there are many. Together they last for minutes.
        program_ = device_->compile({.text = "FL_FUNCTION void fl_main(fl_job job, int x, int y) {\n"
                                             "    for (int i = 0; i < 60000 && x < 8 && " +
                                             look +
                                             " == 0u; ++i) {}\n"
                                             "}\n",
                                     .buffers = 1,
                                     .written = 1});
        const compute::Binding binding{import_.memory.get(), 0, 4};
        fence_ = device_->submit({*program_, {&binding, 1}, {}, {8, 65535}});
    }
    ~Gate() {
        std::atomic_ref(*reinterpret_cast<uint32_t*>(word_->mapping())) = 1;
        fence_.wait();
    }

    bool closed() const { return !fence_.signalled(); }

private:
    std::shared_ptr<compute::Device> device_;
    std::shared_ptr<Buffer> word_ = Buffer::allocate(4, Allocator::Memfd);
    compute::Import import_;
    std::shared_ptr<const compute::Program> program_;
    Fence fence_;
};

/// A sink that keeps frames as they arrive. For any other, the graph would first wait for their fences.
class PendingFrameKeeper : public graph::Filter {
public:
    PendingFrameKeeper(std::span<Frame> frames, std::atomic<int>& count) : frames_(frames), count_(count) {}

    graph::Contract negotiate(const VideoFormat& input) const override {
        return {.output = input,
                .inputRequirements = {.frames = int(frames_.size())},
                .takesPendingFrames = true};
    }
    Fence process(graph::Work& work) override {
        frames_[count_] = work.input;
        ++count_;
        return {};
    }

private:
    std::span<Frame> frames_;
    std::atomic<int>& count_;
};

/// A real GPU would not see the gate open, or would reset itself first.
using SoftwareDeviceStage = GpuStage;

// While the device can finish nothing, several frames still pass both stages: so neither waits on the host.
TEST_P(SoftwareDeviceStage, ConsecutiveStagesQueueSeveralFramesWithoutWaitingForAny) {
    constexpr int kQueued = compute::kFramesInFlight + 1;
    std::array<Frame, kQueued + 1> results;
    std::atomic<int> arrived = 0;
    Input input;
    Pipeline pipeline(input.stage());
    pipeline.then(stage("format=nv12")).then(stage("format=bgra width=40 height=20"));
    pipeline.then(graph::customStage({.name = "keep", .make = [&](const Properties&) {
                                          return std::make_unique<PendingFrameKeeper>(results, arrived);
                                      }}));
    pipeline.start(strictestOptions(GetParam()));

    // Planning does wait for the device, so one frame goes first.
    const VideoFormat format = video("uyvy", 96, 48);
    input.push(noiseFrame(format, {}, 0));
    ASSERT_TRUE(eventually([&] { return arrived == 1; }));
    results[0].fence().wait();
    {
        std::jthread source;
        const Gate gate(GetParam());
        source = std::jthread([&] {
            for (int number = 1; number <= kQueued; ++number)
                input.push(noiseFrame(format, {}, number));
        });
        ASSERT_TRUE(eventually([&] { return arrived == kQueued + 1; })) << arrived - 1 << " frames passed";
        for (int number = 1; number <= kQueued; ++number)
            EXPECT_FALSE(results[number].fence().signalled());
        EXPECT_TRUE(gate.closed());
    }
    input.close();
    EXPECT_EQ(pipeline.wait().copiedBytes, 0U);

    Processor first = processor("format=nv12");
    for (int number = 0; number <= kQueued; ++number) {
        const Frame middle = first.process(noiseFrame(format, {}, number));
        middle.fence().wait();
        EXPECT_EQ(mismatch(middle, {.format = PixelFormat::Bgra, .width = 40, .height = 20}, results[number]),
                  "");
    }
}

FRAMELANE_ON_EACH_GPU(GpuStage);
FRAMELANE_ON_EACH_GPU(SoftwareDeviceStage);

}  // namespace
}  // namespace framelane::test
