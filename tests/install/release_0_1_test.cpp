// SPDX-License-Identifier: MIT
// The C++ examples of the manual of release 0.1, which must keep compiling and working. Do not update them
// when the API changes: a change that breaks one needs an upgrade step in CHANGELOG.md.
#include <framelane/framelane.h>
#include <framelane/opencl.h>
#include <framelane/vulkan.h>
#include <gtest/gtest.h>

#include <algorithm>

namespace framelane::test {

// These need a camera, a dma-buf or the caller's GPU context, so they are only compiled and linked.

void typedStages() {
    Pipeline pipeline(stage::V4l2{.device = "/dev/video0"});
    pipeline.then(stage::Tee{"t"}).then(stage::Write{.path = "all.raw"});
    pipeline.branch("t").then(stage::Convert{.format = PixelFormat::Bgra}).then("checksum");
    pipeline.start();
    pipeline.stop();
    pipeline.wait();
}

void pushDmaBuf(Input& input, int dmaBufFd, const VideoFormat& format, const Layout& layout) {
    input.push(dmaBufFd, format, layout, {.sequence = 0}, [] {});
}

void ownOpenCl(Pipeline& pipeline, cl_command_queue queue) {
    pipeline.then(openclStage(queue,
                              [](const OpenClWork& work) {
                                  [[maybe_unused]] const DevicePlane<cl_mem>& now = work.input.planes[0];
                                  [[maybe_unused]] const DevicePlane<cl_mem>& past =
                                      work.history[0].planes[0];
                                  return cl_event{};
                              },
                              {.history = 2}));
}

void ownVulkan(Pipeline& pipeline, VkPhysicalDevice physical, VkDevice device, VkQueue queue,
               uint32_t family) {
    std::vector<const char*> extensions = vulkanImportExtensions(physical);
    const VulkanContext context{physical, device, queue, family, {extensions.begin(), extensions.end()}};
    pipeline.then(vulkanStage(context, [](const VulkanWork&) { return VulkanDone{}; }, {.history = 2}));
}

namespace {

const VideoFormat kGray{.pixels = PixelFormat::Gray8, .width = 16, .height = 2};

Frame paintedFrame(Pool& pool, uint8_t value) {
    Frame frame = pool.acquire();
    const WriteView view = frame.write();
    for (int y = 0; y < kGray.height; ++y)
        std::ranges::fill(view.plane(0).row(y), value);
    return frame;
}

int firstByte(const Frame& frame) {
    const ReadView pixels = frame.read();
    return pixels.plane(0).row(0)[0];
}

TEST(Release01, ALambdaSeesEachFrame) {
    std::vector<int> seen;
    Pipeline pipeline = Pipeline::parse("pattern kind=counter format=gray8 width=16 height=2 frames=3");
    pipeline.then([&](const Frame& frame) { seen.push_back(firstByte(frame)); });
    const Report report = pipeline.run({.copies = Copies::Forbid});
    EXPECT_EQ(seen, (std::vector{0, 1, 2}));
    EXPECT_EQ(report.copiedBytes, 0U);
}

TEST(Release01, FramesArePushedAndPulled) {
    Pool pool(kGray);
    Input input;
    Output output(/*hold=*/2);
    Pipeline pipeline(input.stage());
    pipeline.then("convert format=nv12").then(output.stage()).start();
    input.push(paintedFrame(pool, 7));
    EXPECT_EQ(output.pull().format().pixels, PixelFormat::Nv12);
    input.close();
    pipeline.wait();
}

TEST(Release01, AProcessorConvertsOnTheCallersThread) {
    Pool pool(kGray);
    Processor convert("convert width=8 height=1", {.threads = 1});
    const Frame result = convert.process(paintedFrame(pool, 7));
    EXPECT_EQ(result.format().width, 8);
    EXPECT_EQ(firstByte(result), 7);
}

TEST(Release01, ASlabGivesAlignedBlocks) {
    Slab slab(uint64_t{4} << 40);
    ASSERT_TRUE(slab.allocate(100, 1));
    const auto block = slab.allocate(1000, 4096);
    ASSERT_TRUE(block);
    EXPECT_EQ(block->offset % 4096, 0U);
    slab.free(*block);
}

}  // namespace

// The sharing suite runs the like of these two.

void publishOneFrame(const VideoFormat& format) {
    Publisher publisher("cam");
    Pool pool = publisher.makePool(format);
    publisher.publish(paintedFrame(pool, 7));
    publisher.close();
}

void subscribeToAll() {
    Subscriber subscriber("cam", {.hold = 4, .policy = Policy::Queue});
    while (const Frame frame = subscriber.next())
        firstByte(frame);
}

}  // namespace framelane::test
