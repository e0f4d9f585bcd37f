// SPDX-License-Identifier: MIT
// Frames in a device's own memory, and the transfers around them. `access=dma` makes any device work so.
#include <framelane/endpoints.h>
#include <framelane/pipeline.h>
#include <sys/stat.h>

#include <framelane/plugin.h>
#include "fixture.h"
#include "memory/buffer_state.h"

namespace framelane::test {
namespace {

class DeviceLocal : public OnEachApi {
protected:
    static constexpr unsigned kFrames = 12;
    static constexpr size_t kFrameBytes = size_t{4} * kSmall.width * kSmall.height;

    StageSpec invert(std::vector<StageSpec::Property> properties = {}) const {
        properties.emplace_back("access", "dma");
        return sampleStage("invert", std::move(properties));
    }

    /// A sink that compares each frame with what `expected` gives for the frame's number.
    StageSpec check(std::function<Bytes(unsigned)> expected) {
        return inspect([this, expected = std::move(expected), number = 0U](const Frame& frame) mutable {
            EXPECT_TRUE(same(pixelsOf(frame), expected(number))) << "frame " << number;
            ++number;
            ++checked_;
        });
    }

    /// Pushes noise through the pipeline, in buffers that are used again and again.
    Report feed(Input& input, Pipeline& pipeline, size_t pitchAlignment = 1) {
        Pool pool(kSmall, {.frames = 5, .pitchAlignment = pitchAlignment});
        pipeline.start(quiet_);
        for (unsigned number = 0; number < kFrames; ++number) {
            Frame frame = pool.acquire();
            setPixels(frame, source(number));
            input.push(std::move(frame));
        }
        input.close();
        return pipeline.wait();
    }

    static Bytes source(unsigned number) { return noise(kSmall, number); }
    static Bytes invertedSource(unsigned number) { return inverted(source(number)); }

    std::atomic<unsigned> checked_ = 0;
};
FRAMELANE_ON_EACH_API(DeviceLocal);

std::vector<std::string> linkMemory(const Report& report) {
    std::vector<std::string> names;
    names.reserve(report.links.size());
    for (const LinkReport& link : report.links)
        names.push_back(link.memory == "device" ? "device" : "host");
    return names;
}

TEST_P(DeviceLocal, FramesCrossOnceEachWayAndStayOnTheDeviceBetweenStages) {
    Input input;
    Pipeline pipeline(input.stage());
    pipeline.then(invert()).then(invert({{"in-place", "true"}})).then(invert()).then(check(invertedSource));
    const Report report = feed(input, pipeline, 64);
    EXPECT_EQ(checked_, kFrames);
    EXPECT_THAT(linkMemory(report), testing::ElementsAre("host", "device", "device", "host"));
    EXPECT_EQ(report.links.front().dmaBytes, kFrames * kFrameBytes);
    EXPECT_EQ(report.links.back().dmaBytes, kFrames * kFrameBytes);
    EXPECT_EQ(report.dmaBytes, kFrameBytes * kFrames * 2);
    EXPECT_THAT(report.links.front().note, HasSubstr("access=dma"));
}

TEST_P(DeviceLocal, ALastStageThatWorksInPlaceAddsNoCrossing) {
    Input input;
    Pipeline pipeline(input.stage());
    pipeline.then(invert()).then(invert({{"in-place", "true"}})).then(invert({{"in-place", "true"}}));
    const Report report = feed(input, pipeline.then(check(invertedSource)), 64);
    EXPECT_EQ(checked_, kFrames);
    EXPECT_THAT(linkMemory(report), testing::ElementsAre("host", "device", "device", "host"));
    EXPECT_EQ(report.dmaBytes, kFrameBytes * kFrames * 2);
}

TEST_P(DeviceLocal, PastFramesAreUploadedOnceAndAReusedBufferAgain) {
    Input input;
    Pipeline pipeline(input.stage());
    pipeline.then(
        kernel("void process(fl_job job, int x, int y) {"
               "    fl_store32(job, 0, x, y, fl_past32(job, x % 3, 0, x, y)); }",
               {{"history", "2"}, {"access", "dma"}}));
    pipeline.then(check([](unsigned number) {
        const std::array past{source(number), source(std::max(number, 1U) - 1),
                              source(std::max(number, 2U) - 2)};
        Bytes mixed(kFrameBytes);
        for (size_t at = 0; at < mixed.size(); ++at)
            mixed[at] = past[at / 4 % kSmall.width % 3][at];
        return mixed;
    }));
    EXPECT_EQ(feed(input, pipeline).links.front().dmaBytes, kFrames * kFrameBytes);
    EXPECT_EQ(checked_, kFrames);
}

TEST_P(DeviceLocal, ALinkIsInHostMemoryIfAnyConsumerNeedsThat) {
    struct Case {
        const char* title;
        StageSpec second;
        const char* memory;
    };
    for (const Case& each :
         {Case{"both on the device", invert(), "device"},
          Case{"one aliases", sampleStage("invert", {{"access", "alias"}}), "host"},
          Case{"one needs a copy to work in place", invert({{"in-place", "true"}}), "host"}}) {
        SCOPED_TRACE(each.title);
        checked_ = 0;
        Input input;
        Pipeline pipeline(input.stage());
        pipeline.then(invert()).then("tee name=t").then(invert()).then(check(source));
        pipeline.branch("t").then(each.second).then(check(source));
        EXPECT_EQ(linkMemory(feed(input, pipeline)).at(1), each.memory);
        EXPECT_EQ(checked_, 2 * kFrames);
    }
}

TEST_P(DeviceLocal, ACropBetweenTwoStagesKeepsFramesOnTheDevice) {
    Input input;
    Pipeline pipeline(input.stage());
    pipeline.then(invert()).then("convert crop=3,2,10,4").then(invert()).then(check([](unsigned number) {
        const Bytes whole = source(number);
        Bytes part;
        for (int y = 2; y < 6; ++y)
            std::copy_n(whole.begin() + ptrdiff_t{4} * (y * kSmall.width + 3), 40, std::back_inserter(part));
        return part;
    }));
    EXPECT_THAT(linkMemory(feed(input, pipeline)), testing::ElementsAre("host", "device", "device", "host"));
    EXPECT_EQ(checked_, kFrames);
}

// The planes have odd sizes and strides, so they move row by row, from offsets that are no multiple of a
// stride.
TEST_P(DeviceLocal, TransfersTouchNothingButThePicturesRows) {
    const VideoFormat format{PixelFormat::I420, 35, 11};
    const Bytes pixels = noise(format, 1);
    Processor stage(kernel("void process(fl_job job, int x, int y) {"
                           "    for (int c = 0; c < 3; ++c) fl_set(job, c, x, y, fl_get(job, c, x, y)); }",
                           {{"access", "dma"}}),
                    quiet_);
    Frame output = frameOf(format, {}, Layout::packed(format, 13));
    stage.process(frameOf(format, pixels, Layout::packed(format, 7)), output);
    EXPECT_TRUE(same(pixelsOf(output), pixels));
    EXPECT_TRUE(paddingIntact(output));
    EXPECT_EQ(stage.report().dmaBytes, 2 * pixels.size());
}

TEST_P(DeviceLocal, PixelsThatAKernelLeavesOutAreZerosAndNotOldDeviceMemory) {
    Processor(invert(), quiet_).process(frameOf(kSmall, source(0))).fence().wait();
    Processor stage(kernel("void process(fl_job job, int x, int y) {}", {{"access", "dma"}}), quiet_);
    EXPECT_TRUE(same(pixelsOf(stage.process(frameOf(kSmall, source(1)))), Bytes(kFrameBytes)));
}

TEST_P(DeviceLocal, ACopyIntoStagingIsDeclaredAndATransferIsNot) {
    const auto unpinnable = [] {
        Frame frame = frameOf(kSmall, source(0), {}, Allocator::Memfd);
        Internals::of(*frame.buffers()[0]).pinnable = false;
        return frame;
    };
    Processor stage(invert({{"in-place", "true"}}), quiet_);
    EXPECT_TRUE(same(pixelsOf(stage.process(unpinnable())), invertedSource(0)));
    EXPECT_EQ(stage.report().copiedBytes, 2 * kFrameBytes);
    EXPECT_EQ(stage.report().dmaBytes, 2 * kFrameBytes);
    EXPECT_TRUE(fails([&] { Processor(invert(), forbid_).process(unpinnable()); }, ErrorCode::CopyForbidden,
                      {"cannot share this memory"}));
}

/// A sink that asks for frames in device memory, as a stage of another API would.
class ExternalConsumer : public graph::Filter {
public:
    ExternalConsumer(const DeviceUuid& uuid, std::function<void(const Frame&)> look)
        : uuid_(uuid), look_(std::move(look)) {}

    graph::Contract negotiate(const VideoFormat& input) const override {
        const MemoryUse use{.kind = MemoryUse::Kind::Device, .uuid = uuid_, .exported = true};
        return {.output = input, .inputRequirements = {.memory = use}};
    }
    Fence process(graph::Work& work) override {
        look_(work.input);
        return {};
    }

private:
    DeviceUuid uuid_;
    std::function<void(const Frame&)> look_;
};

TEST_P(DeviceLocal, AnotherApiOnTheSameGpuGetsExportedMemoryFromVulkanOnly) {
    DeviceUuid uuid = compute::sharedDevice(api())->capabilities().uuid;
    for (const bool sameGpu : {true, false}) {
        uuid[0] ^= sameGpu ? 0 : 1;
        const auto look = [&](const Frame& frame) {
            const DeviceMemory* memory = frame.buffers()[0]->deviceMemory();
            ASSERT_EQ(memory != nullptr, sameGpu && api() == "vulkan");
            ++checked_;
            if (!memory)
                return;
            struct stat status {};
            EXPECT_EQ(fstat(memory->fd, &status), 0);
            EXPECT_EQ(memory->uuid, uuid);
            EXPECT_GE(memory->allocationSize, memory->offset + kFrameBytes);
            EXPECT_TRUE(fails([&] { frame.read(); }, ErrorCode::Failed, {"GPU's own memory"}));
        };
        Input input;
        Pipeline pipeline(input.stage());
        pipeline.then(invert()).then(graph::customStage({.name = "external", .make = [&](const Properties&) {
                                                             return std::make_unique<ExternalConsumer>(uuid,
                                                                                                       look);
                                                         }}));
        feed(input, pipeline);
    }
    EXPECT_EQ(checked_, 2 * kFrames);
}

TEST_P(DeviceLocal, AutoChoosesByTheDeviceAndSaysWhy) {
    Processor stage(sampleStage("invert"), quiet_);
    stage.process(frameOf(kSmall, source(0)));
    const bool discrete = compute::sharedDevice(api())->capabilities().discrete;
    EXPECT_THAT(stage.report().links.at(0).note, HasSubstr(discrete ? "chose dma, as the device is discrete"
                                                                    : "chose alias, as the device shares"));
    EXPECT_EQ(stage.report().dmaBytes, discrete ? 2 * kFrameBytes : 0);
    EXPECT_THAT(
        shell("framelane explain pattern width=16 height=16 ! convert format=bgra on=" + api() + " ! discard")
            .out,
        HasSubstr("access=auto chose"));
    EXPECT_TRUE(fails([] { Processor("convert access=dma"); }, ErrorCode::BadInput, {"access", "on=opencl"}));
}

TEST_P(DeviceLocal, ACpuDeviceGetsAWarningUnlessItWasChosen) {
    const compute::Capabilities& device = compute::sharedDevice(api())->capabilities();
    std::vector<std::string> warnings;
    const RunOptions options{.onEvent = [&](const Event& event) { warnings.push_back(event.message); }};
    const Processor chosen(sampleStage("invert", {{"device", device.name}}), options);
    EXPECT_THAT(warnings, testing::IsEmpty());
    const Processor kernelByDefault(sampleStage("invert"), options);
    const Processor convertByDefault("convert on=" + api(), options);
    EXPECT_EQ(warnings.size(), device.gpu ? 0U : 2U);
    EXPECT_THAT(warnings, testing::Each(HasSubstr("runs on the CPU (" + device.name)));
}

// AMD's Mesa driver imports no memfd. lavapipe needs /dev/udmabuf for its own dma-bufs, so this runs in a
// guest.
TEST(GuestRadvProfile, WithNoDmaBufsOfOurOwnTheDriverAllocatesTheFrames) {
    const std::string source = "pattern format=bgra width=64 height=8 frames=3";
    std::vector<Bytes> expected;
    Pipeline::parse(source)
        .then([&](const Frame& frame) { expected.push_back(inverted(pixelsOf(frame))); })
        .run();
    ASSERT_LT(Buffer::allocate(1)->dmaBuf(), 0);

    std::vector<Bytes> actual;
    const Report report =
        Pipeline::parse(source)
            .then(StageSpec("vulkan").set("file", sourcePath("samples/kernels/invert.comp")))
            .then([&](const Frame& frame) { actual.push_back(pixelsOf(frame)); })
            .run({.copies = Copies::Forbid});
    EXPECT_EQ(actual, expected);
    EXPECT_EQ(report.links.at(0).route, "vulkan-dma-buf");
    for (const size_t stage : {0, 1})
        EXPECT_EQ(report.stages.at(stage).pool.value_or(PoolReport{}).allocator, "vulkan");
}

}  // namespace
}  // namespace framelane::test
