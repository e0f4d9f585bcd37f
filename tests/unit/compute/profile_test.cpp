// SPDX-License-Identifier: MIT
// Whole pipelines under the driver profiles of tests/drivers/. scripts/with-driver runs these.
#include <fmt/core.h>
#include <framelane/endpoints.h>
#include <framelane/pipeline.h>

#include <future>

#include "drivers/counters.h"
#include "fixture.h"

namespace framelane::test {
namespace {

class UnderProfile : public OnEachApi {
protected:
    void SetUp() override {
        ASSERT_THAT(compute::sharedDevice(api())->capabilities().name, HasSubstr("test profile"))
            << "run this by scripts/with-driver";
        options_.share.directory = folder_.path();
        counters_.reset();
    }

    void TearDown() override {
        counters_.paused = counters_.callbacksPaused = false;
        EXPECT_EQ(counters_.devicesLost, 0U);
    }

    /// A sink that compares each frame with what `expected` gives for the frame's number.
    StageSpec compareWith(std::function<Bytes(unsigned)> expected) {
        return inspect([this, expected = std::move(expected)](const Frame& frame) {
            EXPECT_TRUE(same(pixelsOf(frame), expected(compared_))) << "frame " << compared_;
            ++compared_;
        });
    }

    DriverCounters& counters_ = driverCounters();
    RunOptions options_ = quiet_;
    std::atomic<unsigned> compared_ = 0;
};

/// For every profile.
class AnyProfile : public UnderProfile {
protected:
    static constexpr unsigned kFrames = 6;
    static constexpr size_t kFrameBytes = size_t{4} * kSmall.width * kSmall.height;

    /// Writes the frames to a raw file, and returns the stage that reads it.
    std::string reader() const {
        std::string all;
        for (unsigned number = 0; number < kFrames; ++number)
            std::ranges::copy(noise(kSmall, number), std::back_inserter(all));
        writeFile(folder_ / "in.raw", all);
        return fmt::format("read path='{}' format=bgra width={} height={}", folder_ / "in.raw", kSmall.width,
                           kSmall.height);
    }

    /// A kernel and a `convert`, with what each makes of a frame.
    std::vector<std::pair<StageSpec, std::function<Bytes(unsigned)>>> gpuStages() const {
        const auto swapped = [](unsigned number) {
            Bytes bytes = noise(kSmall, number);
            for (size_t at = 0; at < bytes.size(); at += 4)
                std::swap(bytes[at], bytes[at + 2]);
            return bytes;
        };
        return {{sampleStage("invert"), [](unsigned number) { return inverted(noise(kSmall, number)); }},
                {StageSpec("convert", {{"format", "rgba"}, {"on", api()}}), swapped}};
    }

    /// The link into the GPU stage either shares every frame, or copies every frame and says why.
    void expectImportOrDeclaredCopy(const Report& report) {
        EXPECT_EQ(compared_.exchange(0), kFrames);
        const LinkReport& link = report.links.at(0);
        const bool copies = link.route == "copy";
        EXPECT_EQ(link.copiedBytes, copies ? kFrames * kFrameBytes : 0) << link.route;
        EXPECT_EQ(link.reason.find("cannot share this memory") != std::string::npos, copies) << link.reason;
    }

    /// Another process, so that its buffers arrive as any subscriber's do.
    std::string publisher(const std::string& rest) const {
        return fmt::format("FRAMELANE_DIR='{}' exec framelane run \"{} ! {}\"", folder_.path().string(),
                           reader(), rest);
    }
};
FRAMELANE_ON_EACH_API(AnyProfile);

TEST_P(AnyProfile, ASubscribersFramesReachTheDeviceByAnImportOrADeclaredCopy) {
    for (const auto& [stage, expected] : gpuStages()) {
        SCOPED_TRACE(stage.type());
        Child source(publisher("publish stream=frames wait=1"));
        Pipeline pipeline = Pipeline::parse("subscribe stream=frames policy=queue");
        pipeline.then(stage).then(compareWith(expected));
        expectImportOrDeclaredCopy(pipeline.run(options_));
        EXPECT_EQ(source.wait().status, 0);
    }
}

TEST_P(AnyProfile, AMappedFilesFramesReachTheDeviceByAnImportOrADeclaredCopy) {
    for (const auto& [stage, expected] : gpuStages()) {
        SCOPED_TRACE(stage.type());
        Pipeline pipeline = Pipeline::parse(reader() + " map=true");
        pipeline.then(stage).then(compareWith(expected));
        expectImportOrDeclaredCopy(pipeline.run(options_));
    }
}

TEST_P(AnyProfile, AKernelThatWorksInPlaceLeavesAMappedFileAlone) {
    Pipeline pipeline = Pipeline::parse(reader() + " map=true");
    const std::string before = readFile(folder_ / "in.raw");
    pipeline.then(sampleStage("invert", {{"in-place", "true"}})).then(compareWith(gpuStages()[0].second));
    EXPECT_GE(pipeline.run(options_).copiedBytes, kFrames * kFrameBytes);
    EXPECT_EQ(compared_, kFrames);
    EXPECT_TRUE(readFile(folder_ / "in.raw") == before);
}

TEST_P(AnyProfile, AKernelsFramesReachASubscriber) {
    Child source(
        publisher(fmt::format("{} file='{}' ! publish stream=frames wait=1", api(), sample("invert"))));
    Pipeline pipeline = Pipeline::parse("subscribe stream=frames policy=queue");
    pipeline.then(compareWith(gpuStages()[0].second)).run(options_);
    EXPECT_EQ(compared_, kFrames);
    EXPECT_EQ(source.wait().status, 0);
}

TEST_P(AnyProfile, FramesDoNotWaitForTheDriversCallbacks) {
    counters_.callbacksPaused = true;
    Pipeline pipeline = Pipeline::parse(reader());
    pipeline.then(sampleStage("invert")).then(compareWith(gpuStages()[0].second));
    auto run = std::async(std::launch::async, [&] { pipeline.run(options_); });
    EXPECT_TRUE(eventually([&] { return compared_ == kFrames; }));
    counters_.callbacksPaused = false;
    run.get();
}

/// For the profiles of discrete cards.
class DiscreteProfile : public UnderProfile {
protected:
    static constexpr VideoFormat kCaptured{PixelFormat::Uyvy, 64, 16};
    static constexpr size_t kPixels = size_t{kCaptured.width} * kCaptured.height;

    static uint8_t lookUp(int sum) { return uint8_t(sum * sum / 7); }

    /// convert, a kernel with history and a table, one in place, and one that changes the frame's size.
    void addStages(Pipeline& pipeline, int height) {
        std::string table;
        for (int sum = 0; sum <= 3 * 255; ++sum)
            table += char(lookUp(sum));
        writeFile(folder_ / "table", table);
        const auto eachPixel = [&](const std::string& value, std::vector<StageSpec::Property> properties) {
            return kernel(
                "void process(fl_job job, int x, int y) { fl_store8(job, 0, x, y, " + value + "); }",
                std::move(properties));
        };
        pipeline.then(StageSpec("convert", {{"format", "nv16"}, {"on", api()}}))
            .then(eachPixel("fl_data8(job, table, fl_load8(job, 0, x, y) + fl_past8(job, 1, 0, x, y) + "
                            "fl_past8(job, 2, 0, x, y))",
                            {{"format", "gray8"}, {"history", "2"}, {"data.table", folder_ / "table"}}))
            .then(eachPixel("~fl_load8(job, 0, x, y)", {{"in-place", "true"}}))
            .then(eachPixel("fl_load8(job, 0, x, 2 * y)", {{"height", std::to_string(height / 2)}}));
    }

    /// What the stages make of a UYVY frame and the two before it.
    static Bytes resultOf(const std::array<Bytes, 3>& past, int width) {
        Bytes result;
        for (size_t pixel = 0; pixel < past[0].size() / 2; ++pixel)
            if (const size_t luma = 2 * pixel + 1; pixel / width % 2 == 0)
                result.push_back(255 - lookUp(past[0][luma] + past[1][luma] + past[2][luma]));
        return result;
    }

    static Bytes expected(unsigned number) {
        return resultOf({noise(kCaptured, number), noise(kCaptured, std::max(number, 1U) - 1),
                         noise(kCaptured, std::max(number, 2U) - 2)},
                        kCaptured.width);
    }
};
FRAMELANE_ON_EACH_API(DiscreteProfile);

TEST_P(DiscreteProfile, EachFrameCrossesTheBusOnceEachWayWithThreeInFlight) {
    constexpr size_t kBytesUp = 2 * kPixels;
    constexpr size_t kBytesDown = kPixels / 2;
    constexpr unsigned kCounted = 20;
    constexpr unsigned kBuffers = 8;
    constexpr unsigned kKernels = 4;

    Input camera;
    Pipeline pipeline(camera.stage());
    addStages(pipeline, kCaptured.height);
    pipeline.then("publish stream=result wait=1");
    Pipeline subscriber = Pipeline::parse("subscribe stream=result policy=queue");
    subscriber.then(compareWith(expected));
    pipeline.start(options_);
    subscriber.start(options_);

    // As a camera does, it fills a fixed set of buffers in turn.
    std::vector<Frame> buffers;
    buffers.reserve(kBuffers);
    for (unsigned index = 0; index < kBuffers; ++index)
        buffers.push_back(frameOf(kCaptured, {}));
    std::array<std::atomic<bool>, kBuffers> busy{};
    const auto capture = [&](unsigned first, unsigned count) {
        for (unsigned number = first; number < first + count; ++number) {
            const Frame& memory = buffers[number % kBuffers];
            std::atomic<bool>& taken = busy[number % kBuffers];
            ASSERT_TRUE(eventually([&] { return !taken.exchange(true); }));
            Frame frame = Frame::wrap(kCaptured, memory.layout(), memory.buffers(), [&] { taken = false; });
            setPixels(frame, noise(kCaptured, number));
            camera.push(std::move(frame));
        }
    };

    // The table's upload and the probes belong to the start, and so are left out of the count.
    capture(0, kBuffers);
    EXPECT_TRUE(eventually([&] { return compared_ == kBuffers; }));
    counters_.reset();
    counters_.paused = true;
    auto captured = std::async(std::launch::async, capture, kBuffers, kCounted);
    EXPECT_TRUE(eventually([&] {
        return counters_.bytesUp >= 3 * kBytesUp && counters_.mostLaunchesInFlight >= 3 * (kKernels - 1);
    })) << counters_.bytesUp / kBytesUp
        << " frames and " << counters_.mostLaunchesInFlight << " launches";
    EXPECT_EQ(compared_, kBuffers);
    counters_.paused = false;
    captured.get();
    camera.close();
    const Report report = pipeline.wait();
    subscriber.wait();

    EXPECT_EQ(compared_, kBuffers + kCounted);
    EXPECT_EQ(counters_.bytesUp, kCounted * kBytesUp);
    EXPECT_EQ(counters_.bytesDown, kCounted * kBytesDown);
    EXPECT_EQ(counters_.kernelHostBytes, 0U);
    EXPECT_EQ(counters_.launches, kCounted * kKernels);

    constexpr size_t kAll = kBuffers + kCounted;
    std::vector<std::pair<bool, uint64_t>> links;
    links.reserve(report.links.size());
    for (const LinkReport& link : report.links)
        links.emplace_back(link.memory == "device", link.dmaBytes);
    EXPECT_EQ(links,
              (decltype(links){
                  {false, kAll * kBytesUp}, {true, 0}, {true, 0}, {true, 0}, {false, kAll * kBytesDown}}));
    EXPECT_EQ(report.dmaBytes, kAll * (kBytesUp + kBytesDown));
    // NVIDIA's OpenCL imports nothing, so there the CPU also copies each frame to and from staging memory.
    EXPECT_EQ(report.copiedBytes, sharesOwnPools(api()) ? 0 : report.dmaBytes);
}

TEST_P(DiscreteProfile, AliasingRunsKernelsAcrossTheBusInstead) {
    Processor stage(sampleStage("invert", {{"access", "alias"}}), options_);
    const Bytes pixels = noise(kSmall, 1);
    const Frame input = frameOf(kSmall, pixels);
    Frame output = frameOf(kSmall, {});
    stage.process(input, output);
    counters_.reset();
    stage.process(input, output);
    EXPECT_TRUE(same(pixelsOf(output), inverted(pixels)));
    EXPECT_EQ(counters_.kernelHostBytes >= 2 * pixels.size(), sharesOwnPools(api()));
    EXPECT_EQ(counters_.bytesUp + counters_.bytesDown, sharesOwnPools(api()) ? 0 : 2 * pixels.size());
}

using GuestProfile = DiscreteProfile;
FRAMELANE_ON_EACH_API(GuestProfile);

TEST_P(GuestProfile, VividsFramesCrossTheBusOnceEachWay) {
    constexpr int kWidth = 320;
    constexpr int kHeight = 180;
    constexpr size_t kBytesUp = size_t{2} * kWidth * kHeight;
    constexpr size_t kBytesDown = kBytesUp / 4;
    // Without its text the picture is still, so it does not matter which frames a slow machine drops.
    const std::string camera =
        fmt::format("v4l2 format=uyvy width={} height={} control.osd_text_mode=2", kWidth, kHeight);
    Bytes picture;
    Pipeline::parse(camera + " frames=1")
        .then([&](const Frame& frame) { picture = pixelsOf(frame); })
        .run(options_);

    Pipeline pipeline = Pipeline::parse(camera + " frames=12");
    addStages(pipeline, kHeight);
    pipeline.then(compareWith([&](unsigned) { return resultOf({picture, picture, picture}, kWidth); }));
    const Report report = pipeline.run(options_);

    EXPECT_GT(compared_, 0U);
    EXPECT_EQ(report.links.front().memory, "dma-buf");
    EXPECT_EQ(report.copiedBytes, 0U) << report.links.front().reason;
    // The divisions leave out the tables and the probes' sums, which are much smaller than a frame.
    EXPECT_EQ(counters_.bytesUp / kBytesUp, report.stages.at(1).frames);
    EXPECT_EQ(counters_.bytesDown / kBytesDown, report.stages.at(4).frames);
    EXPECT_EQ(report.dmaBytes,
              report.stages.at(1).frames * kBytesUp + report.stages.at(4).frames * kBytesDown);
}

}  // namespace
}  // namespace framelane::test
