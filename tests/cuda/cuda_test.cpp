// SPDX-License-Identifier: MIT
// The `cuda` module. The suite CudaStandIn needs the stand-in's counters; the rest also run on a real driver.
#include <dlfcn.h>
#include <fcntl.h>
#include <framelane/endpoints.h>
#include <framelane/pipeline.h>
#include <framelane/pool.h>
#include <framelane/stages.h>
#include <gmock/gmock.h>

#include <bit>
#include <deque>
#include <random>
#include <thread>

#ifdef FRAMELANE_TEST_VULKAN
#include <vulkan/vulkan.h>
#endif

#include "cuda/context.h"
#include "stand_in.h"
#include "support/support.h"

namespace framelane::test {
namespace {

using cuda::driver;
using testing::HasSubstr;
using Bytes = std::vector<uint8_t>;

constexpr unsigned kFrames = 24;
constexpr int kPoolFrames = 5;
constexpr VideoFormat kBgra{PixelFormat::Bgra, 70, 18};
constexpr size_t kFrameBytes = size_t{4} * kBgra.width * kBgra.height;

Bytes noise(const VideoFormat& format, unsigned number) {
    Bytes bytes(Layout::packed(format).extent());
    std::ranges::generate(bytes, [random = std::mt19937(number)]() mutable { return uint8_t(random()); });
    return bytes;
}

void fill(Frame& frame, unsigned number) {
    const Bytes bytes = noise(frame.format(), number);
    const WriteView view = frame.write();
    const uint8_t* next = bytes.data();
    for (int index = 0; index < view.planeCount(); ++index)
        for (int y = 0; y < view.plane(index).rows; ++y, next += view.plane(index).rowBytes)
            std::copy_n(next, view.plane(index).rowBytes, view.plane(index).row(y).begin());
}

Bytes hostPixels(const Frame& frame) {
    Bytes bytes;
    const ReadView view = frame.read();
    for (int index = 0; index < view.planeCount(); ++index)
        for (int y = 0; y < view.plane(index).rows; ++y)
            std::ranges::copy(view.plane(index).row(y), std::back_inserter(bytes));
    return bytes;
}

/// Stands for a user's slow kernel: on the frame's stream it pauses, and then downloads the pixels.
class Readback {
public:
    explicit Readback(const std::shared_ptr<const cuda::Context>& context) : memory_(context) {
        const cuda::Context::Scope scope(*context);
        driver().memHostAlloc(memory_.put(), kCapacity, 0);
    }

    void queue(const cuda::DeviceFrame& frame) {
        driver().launchHostFunction(
            frame.stream, [](void*) { std::this_thread::sleep_for(std::chrono::milliseconds(2)); }, nullptr);
        size_t end = starts_.back();
        for (const cuda::DevicePlane& plane : frame.planes) {
            const cuda::Copy2d copy{
                .from = {.memoryType = cuda::kMemoryTypeDevice,
                         .device = plane.address,
                         .pitch = plane.stride},
                .to = {.memoryType = cuda::kMemoryTypeHost, .host = bytes() + end, .pitch = plane.rowBytes},
                .rowBytes = plane.rowBytes,
                .rows = size_t(plane.rows)};
            end += copy.rowBytes * copy.rows;
            ASSERT_LE(end, kCapacity);
            driver().memcpy2dAsync(&copy, frame.stream);
        }
        starts_.push_back(end);
    }

    StageSpec stage() {
        return cuda::inspect([this](const cuda::DeviceFrame& frame) { queue(frame); });
    }

    /// Call it once the queued work has finished.
    testing::AssertionResult saw(unsigned frames, const std::function<Bytes(unsigned)>& expected) const {
        if (starts_.size() != frames + 1)
            return testing::AssertionFailure() << starts_.size() - 1 << " frames arrived";
        for (unsigned number = 0; number < frames; ++number)
            if (Bytes(bytes() + starts_[number], bytes() + starts_[number + 1]) != expected(number))
                return testing::AssertionFailure() << "frame " << number << " has wrong pixels";
        return testing::AssertionSuccess();
    }

private:
    static constexpr size_t kCapacity = size_t{1} << 20;

    uint8_t* bytes() const { return static_cast<uint8_t*>(memory_.get()); }

    cuda::Owned<void*, &cuda::Driver::memFreeHost> memory_;
    std::vector<size_t> starts_{0};
};

class Cuda : public testing::Test {
protected:
    void SetUp() override {
        if (void* library = dlopen("libcuda.so.1", RTLD_NOW))
            standIn_ = static_cast<StandIn*>(dlsym(library, "cudaStandIn"));
        ASSERT_TRUE(standIn_ || !std::getenv("FRAMELANE_TEST_CUDA")) << "the stand-in was not loaded";
        if (standIn_)
            std::construct_at(standIn_);
        try {
            context_ = std::make_shared<const cuda::Context>(0);
        } catch (const Error& error) {
            ASSERT_FALSE(standIn_) << error.what();
            GTEST_SKIP() << error.what();
        }
        readback_.emplace(context_);
    }

    void TearDown() override {
        readback_.reset();
        context_.reset();
        if (standIn_) {
            EXPECT_EQ(standIn_->violations, 0);
            EXPECT_EQ(standIn_->objects, 0);
        }
    }

    /// Pushes noise through a pipeline. Each buffer is overwritten as soon as the pipeline lets it go.
    Report feed(Pipeline& pipeline, Pool pool = Pool(kBgra, PoolOptions{.frames = kPoolFrames}),
                Copies copies = Copies::Forbid) {
        pipeline.start({.copies = copies, .onEvent = [](const Event&) {}});
        for (unsigned number = 0; number < kFrames; ++number) {
            Frame frame = pool.acquire();
            fill(frame, number);
            if (!input_->push(std::move(frame)))
                break;
        }
        input_->close();
        return pipeline.wait();
    }

    Pipeline newPipeline() { return Pipeline(input_.emplace().stage()); }

    /// Runs one frame that is mapped read-only and sealed, as a subscriber's are.
    Report runReadOnlyFrame() {
        Frame original = Pool(kBgra, PoolOptions{.frames = 1, .allocator = Allocator::Memfd}).acquire();
        fill(original, 0);
        const int file = original.buffers()[0]->file();
        EXPECT_EQ(fcntl(file, F_ADD_SEALS, F_SEAL_FUTURE_WRITE), 0);
        Pipeline pipeline = newPipeline();
        pipeline.then("cuda").then(readback_->stage()).start({.onEvent = [](const Event&) {}});
        input_->push(file, kBgra, original.layout());
        input_->close();
        Report report = pipeline.wait();
        EXPECT_TRUE(readback_->saw(1, source));
        return report;
    }

    static Bytes source(unsigned number) { return noise(kBgra, number); }

    StandIn* standIn_ = nullptr;
    std::shared_ptr<const cuda::Context> context_;
    std::optional<Readback> readback_;
    std::optional<Input> input_;
};

TEST_F(Cuda, SlowWorkOnTheStreamSeesEveryFramesOwnPixels) {
    Pipeline pipeline = newPipeline();
    const Report report = feed(pipeline.then(stage::Cuda{.device = 0}).then(readback_->stage()));
    EXPECT_TRUE(readback_->saw(kFrames, source));
    EXPECT_EQ(report.links.at(0).route, "dma");
    EXPECT_EQ(report.dmaBytes, kFrames * kFrameBytes);
    EXPECT_EQ(report.stages.at(1).path, context_->name());
}

TEST_F(Cuda, PaddedPlanesArrivePacked) {
    for (const PixelFormat pixels : {PixelFormat::I420, PixelFormat::Nv12, PixelFormat::RgbpF32}) {
        const VideoFormat format{pixels, 35, 11};
        readback_.emplace(context_);
        Pipeline pipeline = newPipeline();
        pipeline.then("cuda").then(cuda::inspect([&](const cuda::DeviceFrame& frame) {
            uint64_t next = frame.planes[0].address;
            for (const cuda::DevicePlane& plane : frame.planes) {
                EXPECT_EQ(plane.address, next);
                next += plane.rowBytes * size_t(plane.rows);
            }
            readback_->queue(frame);
        }));
        feed(pipeline, Pool(format, PoolOptions{.frames = kPoolFrames, .pitchAlignment = 64}));
        EXPECT_TRUE(readback_->saw(kFrames, [&](unsigned number) { return noise(format, number); }));
    }
}

TEST_F(Cuda, TwoStagesShareEachBuffersRegistration) {
    Readback second(context_);
    Pipeline pipeline = newPipeline();
    pipeline.then("tee name=t").then("cuda").then(readback_->stage());
    feed(pipeline.branch("t").then("cuda").then(second.stage()));
    EXPECT_TRUE(readback_->saw(kFrames, source));
    EXPECT_TRUE(second.saw(kFrames, source));
}

TEST_F(Cuda, AStageOnTheCpuAfterItGetsTheSamePixels) {
    unsigned number = 0;
    Pipeline pipeline = newPipeline();
    pipeline.then("cuda").then(readback_->stage());
    feed(pipeline.then([&](const Frame& frame) { EXPECT_EQ(hostPixels(frame), source(number++)); }));
    EXPECT_EQ(number, kFrames);
}

TEST_F(Cuda, AFrameThatWasChangedOrNeverUploadedIsRefused) {
    const StageSpec editing = edit([](Frame& frame) { fill(frame, 99); });
    const StageSpec crop = StageSpec("convert").set("crop", "2,2,8,8");
    for (const std::vector<StageSpec>& stages :
         {std::vector<StageSpec>{}, {stage::Cuda{}, editing}, {stage::Cuda{}, crop}}) {
        Pipeline pipeline = newPipeline();
        for (const StageSpec& each : stages)
            pipeline.then(each);
        pipeline.then(readback_->stage());
        EXPECT_TRUE(fails([&] { feed(pipeline, Pool(kBgra), Copies::Warn); }, ErrorCode::BadInput,
                          {"not on a CUDA device", "put a `cuda` stage"}));
    }
}

TEST_F(Cuda, FramesThatTheUserKeepsOutliveThePipeline) {
    constexpr unsigned kKept = 9;
    std::vector<Frame> kept;
    {
        Output output(kKept + 1);
        Pipeline pipeline = Pipeline::parse("pattern kind=moving format=bgra width=70 height=18 frames=9");
        pipeline.then("cuda").then(output.stage()).start();
        while (Frame frame = output.pull())
            kept.push_back(std::move(frame));
        pipeline.wait();
    }
    ASSERT_EQ(kept.size(), kKept);
    ASSERT_NE(hostPixels(kept[0]), hostPixels(kept[4]));
    for (const Frame& frame : kept)
        cuda::submit(frame, [&](const cuda::DeviceFrame& device) { readback_->queue(device); }).wait();
    EXPECT_TRUE(readback_->saw(kKept, [&](unsigned number) { return hostPixels(kept[number]); }));
}

TEST_F(Cuda, WorkQueuedBeforeAnExceptionFinishesBeforeTheFrameGoes) {
    const auto failing = [&](const cuda::DeviceFrame& frame) {
        readback_->queue(frame);
        throw Error(ErrorCode::Failed, "the user's own");
    };
    Pipeline pipeline = Pipeline::parse("pattern format=bgra width=70 height=18 frames=1 ! cuda");
    pipeline.then([&](const Frame& frame) {
        EXPECT_TRUE(
            fails([&] { cuda::submit(frame, failing).wait(); }, ErrorCode::Failed, {"the user's own"}));
        EXPECT_TRUE(readback_->saw(1, [&](unsigned) { return hostPixels(frame); }));
    });
    EXPECT_EQ(pipeline.run().frames, 1U);
}

TEST_F(Cuda, MemoryThatCannotBeRegisteredIsADeclaredCopy) {
    const Pool pool(kBgra, PoolOptions{.frames = kPoolFrames, .pitchAlignment = 64});
    // The driver refuses a range that overlaps one which it has.
    std::deque<cuda::Owned<void*, &cuda::Driver::memHostUnregister>> taken;
    for (const std::shared_ptr<Buffer>& buffer : pool.buffers()) {
        const cuda::Context::Scope scope(*context_);
        driver().memHostRegister(buffer->mapping(), 4096, 0);
        *taken.emplace_back(context_).put() = buffer->mapping();
    }
    Pipeline pipeline = newPipeline();
    const Report report = feed(pipeline.then("cuda").then(readback_->stage()), pool, Copies::Warn);
    EXPECT_TRUE(readback_->saw(kFrames, source));
    EXPECT_THAT(report.links.at(0).reason, HasSubstr("cannot register"));
    EXPECT_EQ(report.copiedBytes, kFrames * kFrameBytes);

    Pipeline strict = newPipeline();
    EXPECT_TRUE(fails([&] { feed(strict.then("cuda ! discard"), pool); }, ErrorCode::CopyForbidden,
                      {"cannot register"}));
}

TEST_F(Cuda, ASubscribersReadOnlyMemoryIsNotCopiedWhereTheDeviceSaysSo) {
    const LinkReport link = runReadOnlyFrame().links.at(0);
    EXPECT_EQ(link.route, context_->registersReadOnlyMemory() ? "dma" : "copy") << link.reason;
}

TEST_F(Cuda, AnAbsentDeviceIsNamed) {
    EXPECT_TRUE(fails([] { Pipeline::parse("pattern frames=1 ! cuda device=999 ! discard").run(); },
                      ErrorCode::BadInput, {"no CUDA device 999"}));
}

class CudaStandIn : public Cuda {
protected:
    void SetUp() override {
        Cuda::SetUp();
        ASSERT_TRUE(standIn_) << "the stand-in was not loaded";
    }
};

TEST_F(CudaStandIn, EachBufferIsRegisteredOnceAndEachFrameCrossesOnce) {
    Pipeline pipeline = newPipeline();
    const Report report =
        feed(pipeline.then("cuda").then(readback_->stage()), Pool(kBgra, PoolOptions{.frames = 3}));
    EXPECT_THAT(standIn_->registrations.load(), testing::AllOf(testing::Ge(1), testing::Le(3)));
    EXPECT_EQ(standIn_->readOnlyRegistrations, 0);
    // The stage's first four slots, and the test's own memory.
    EXPECT_EQ(standIn_->allocations, 5);
    EXPECT_EQ(standIn_->bytesUp, kFrames * kFrameBytes);
    EXPECT_EQ(standIn_->bytesUp, report.dmaBytes);
}

TEST_F(CudaStandIn, FramesReachTheUserWhileTheDeviceHasFinishedNothing) {
    standIn_->paused = true;
    std::atomic<int> calls = 0;
    Pipeline pipeline = Pipeline::parse("pattern format=bgra width=70 height=18 frames=8 ! cuda");
    pipeline.then(cuda::inspect([&](const cuda::DeviceFrame&) { ++calls; })).start();
    EXPECT_TRUE(eventually([&] { return calls >= 3; }));
    EXPECT_EQ(standIn_->bytesUp, 0U);
    standIn_->paused = false;
    pipeline.wait();
    EXPECT_EQ(calls, 8);
}

TEST_F(CudaStandIn, ReadOnlyMemoryIsRegisteredAsSuchOrElseCopied) {
    EXPECT_EQ(runReadOnlyFrame().copiedBytes, 0U);
    EXPECT_EQ(standIn_->readOnlyRegistrations, 1);
    standIn_->registersReadOnlyMemory = false;
    readback_.emplace(context_);
    EXPECT_THAT(runReadOnlyFrame().links.at(0).reason, HasSubstr("cannot register read-only memory"));
}

TEST_F(CudaStandIn, AFailedKernelEndsTheRunWithCudasError) {
    Pipeline pipeline = newPipeline();
    pipeline.then("cuda").then(cuda::inspect([&](const cuda::DeviceFrame&) { standIn_->faulted = true; }));
    EXPECT_TRUE(fails([&] { feed(pipeline); }, ErrorCode::Failed, {"CUDA_ERROR_ILLEGAL_ADDRESS"}));
}

TEST_F(CudaStandIn, TheToolRecordsAndPublishesWhatPassedThroughIt) {
    const TempDir folder;
    const Outcome outcome = shell(R"(
        export FRAMELANE_DIR=$PWD; set -e
        source='pattern kind=moving format=nv12 width=64 height=16 frames=5'
        framelane run "$source ! write path=plain.raw"
        framelane run "$source ! cuda ! publish stream=s wait=1" &
        framelane run --copies forbid 'subscribe stream=s ! cuda ! write path=cuda.raw'
        wait $!
        cmp plain.raw cuda.raw)",
                                  folder.path());
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_THAT(outcome.err, testing::Not(HasSubstr("CUDA stand-in:")));
}

TEST_F(CudaStandIn, TheStandInRefusesWhatTheDocumentationForbids) {
    const std::shared_ptr<Buffer> buffer = Buffer::allocate(4096, Allocator::Memfd);
    cuda::DeviceAddress address = 0;
    EXPECT_NE(driver().memAlloc.attempt(&address, 4096), cuda::kSuccess) << "no context is current";
    const cuda::Context::Scope scope(*context_);
    driver().memAlloc(&address, 4096);
    EXPECT_FALSE(Buffer::wrap({std::bit_cast<uint8_t*>(address), 4096})->pinnable()) << "the CPU reaches it";
    EXPECT_NE(driver().memHostRegister.attempt(Buffer::import(buffer->file())->mapping(), 4096, 0),
              cuda::kSuccess);

    cuda::StreamTimeline timeline(context_, 0);
    EXPECT_NE(driver().memcpyHtoDAsync.attempt(address, buffer->mapping(), 1, timeline.stream()),
              cuda::kSuccess);
    driver().memHostRegister(buffer->mapping(), 4096, 0);
    standIn_->paused = true;
    driver().memcpyHtoDAsync(address, buffer->mapping(), 1, timeline.stream());
    EXPECT_NE(driver().memHostUnregister.attempt(buffer->mapping()), cuda::kSuccess);
    EXPECT_NE(driver().memFree.attempt(address), cuda::kSuccess);
    standIn_->paused = false;
    timeline.drain();
    driver().memHostUnregister(buffer->mapping());
    driver().memFree(address);
    EXPECT_EQ(standIn_->violations.exchange(0), 4);
}

#ifdef FRAMELANE_TEST_VULKAN

class CudaAfterVulkan : public Cuda {
protected:
    /// Finds the Vulkan device that is CUDA's device 0. The stand-in takes the first one's identity.
    void SetUp() override {
        Cuda::SetUp();
        if (!context_)
            return;
        const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                            .apiVersion = VK_API_VERSION_1_1};
        const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                        .pApplicationInfo = &application};
        // It is never destroyed, as a driver that is unloaded looks like a leak.
        static VkInstance instance = VK_NULL_HANDLE;
        std::array<VkPhysicalDevice, 32> devices{};
        uint32_t count = 0;
        if (instance || vkCreateInstance(&info, nullptr, &instance) == VK_SUCCESS)
            vkEnumeratePhysicalDevices(instance, &(count = devices.size()), devices.data());
        for (uint32_t index = 0; index < count && device_.empty(); ++index) {
            VkPhysicalDeviceIDProperties id{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES};
            VkPhysicalDeviceProperties2 all{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                            .pNext = &id};
            vkGetPhysicalDeviceProperties2(devices[index], &all);
            if (standIn_)
                std::ranges::copy(id.deviceUUID, standIn_->uuid.begin());
            if (standIn_ || std::ranges::equal(id.deviceUUID, context_->uuid()))
                device_ = all.properties.deviceName;
        }
        ASSERT_TRUE(!standIn_ || !device_.empty()) << "there is no Vulkan device";
        if (device_.empty())
            GTEST_SKIP() << "Vulkan does not list " << context_->name();
    }

    StageSpec invert() const {
        return StageSpec(
            "vulkan",
            {{"file", sourcePath("samples/kernels/invert.comp")}, {"device", device_}, {"access", "dma"}});
    }

    /// The kernel inverts the colours and keeps alpha.
    static Bytes inverted(unsigned number) {
        Bytes bytes = source(number);
        for (size_t at = 0; at < bytes.size(); ++at)
            bytes[at] ^= at % 4 == 3 ? 0 : 0xff;
        return bytes;
    }

    Report feedAllowingCopies(Pipeline& pipeline) {
        return feed(pipeline, Pool(kBgra, PoolOptions{.frames = kPoolFrames}), Copies::Warn);
    }

    std::string device_;
};

TEST_F(CudaAfterVulkan, FramesStayOnTheGpu) {
    Pipeline pipeline = newPipeline();
    const Report report = feedAllowingCopies(pipeline.then(invert()).then("cuda").then(readback_->stage()));
    EXPECT_TRUE(readback_->saw(kFrames, inverted));
    EXPECT_EQ(report.links.at(1).memory, "device");
    EXPECT_EQ(report.links.at(1).route, "cuda-external-memory");
    EXPECT_EQ(report.dmaBytes, kFrames * kFrameBytes) << "only Vulkan's upload crosses the bus";
    if (standIn_) {
        EXPECT_EQ(standIn_->bytesUp, 0U);
        EXPECT_LE(standIn_->imports, report.stages.at(1).pool.value_or(PoolReport{}).frames);
    }
}

TEST_F(CudaAfterVulkan, AStageThatNeedsHostMemoryAfterItGetsRightPixels) {
    for (const bool inPlace : {false, true}) {
        readback_.emplace(context_);
        Pipeline pipeline = newPipeline();
        pipeline.then(invert()).then("cuda").then(readback_->stage());
        if (inPlace)
            pipeline.then(invert().set("in-place", "true")).then(invert());
        unsigned number = 0;
        feedAllowingCopies(
            pipeline.then([&](const Frame& frame) { EXPECT_EQ(hostPixels(frame), inverted(number++)); }));
        EXPECT_EQ(number, kFrames);
        EXPECT_TRUE(readback_->saw(kFrames, inverted));
    }
}

#endif

}  // namespace
}  // namespace framelane::test
