// SPDX-License-Identifier: MIT
// OpenCL's routes against the drivers that the strict test layer plays, and that layer's own strictness.
#include "compute/opencl/device.h"
#include "drivers/opencl_layer.h"
#include "fixture.h"

namespace framelane::test {
namespace {

LayerCounts& layerCounts() {
    cl_platform_id platform = nullptr;
    clGetPlatformIDs(1, &platform, nullptr);
    void* counts = clGetExtensionFunctionAddressForPlatform(platform, kLayerCounts);
    if (!counts)
        throw std::runtime_error("OPENCL_LAYERS does not name the strict test layer; run this by meson test");
    return *static_cast<LayerCounts*>(counts);
}

/// The input's route on a driver with these options. The pixels must be right by any route.
Route routeOnDriver(const char* options, Allocator allocator) {
    const LayerOptions driver(options);
    const int live = layerCounts().live;
    Route route;
    {
        Inverter inverter(compute::findBackend("opencl")->open(0));
        Frame input = frameOf(kLarge, {}, {}, allocator);
        Frame output = frameOf(kLarge, {}, {}, allocator);
        route = inverter.prepare(input, output, true).input;
        const Bytes pixels = noise(kLarge, 1);
        setPixels(input, pixels);
        inverter.run(input, output);
        EXPECT_TRUE(same(pixelsOf(output), inverted(pixels))) << options;
        EXPECT_EQ(inverter.copied[0], route.copies() ? pixels.size() : 0) << options;
    }
    EXPECT_TRUE(eventually([&] { return layerCounts().live <= live; }));
    EXPECT_EQ(layerCounts().acquires, layerCounts().releases);
    return route;
}

TEST(OpenClDrivers, MaliTakesHostMemoryByItsOwnImport) {
    EXPECT_EQ(routeOnDriver("arm,arm-host,copy-host-pointer", Allocator::Memfd).name, "opencl-arm");
}

TEST(OpenClDrivers, ExternalMemoryWithoutDmaBufsIsNoRoute) {
    const LayerOptions driver("khr-opaque");
    const std::vector<compute::Capabilities> devices = compute::findBackend("opencl")->list();
    ASSERT_EQ(devices.at(0).routes.size(), 1U);
    EXPECT_EQ(devices[0].routes[0].name, "opencl-host-pointer");
}

TEST(OpenClDrivers, AHostPointerThatIsCopiedRefusedOrCutShortIsNotTrusted) {
    EXPECT_THAT(routeOnDriver("copy-host-pointer", Allocator::Memfd).reason,
                HasSubstr("misses the CPU's writes"));
    EXPECT_THAT(routeOnDriver("wrong-past-2mb", Allocator::Memfd).reason, HasSubstr("from byte 2097152"));
    const std::string refused = routeOnDriver("khr,refuse-host-pointer", Allocator::Memfd).reason;
    EXPECT_THAT(refused, HasSubstr("CL_INVALID_HOST_PTR"));
    EXPECT_THAT(refused, HasSubstr("/dev/udmabuf"));
}

TEST(OpenClDrivers, ADownloadAfterAFailedJobFailsToo) {
    using compute::Queue;
    const auto opened = compute::findBackend("opencl")->open(0);
    auto& device = static_cast<compute::opencl::Device&>(*opened);
    cl_context context = nullptr;
    const auto nothing = [&](cl_command_queue queue) {
        context = compute::opencl::queryValue<cl_context>(clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT);
        return compute::opencl::EventHandle();
    };
    const Fence good = device.runOn(Queue::Compute, {}, nothing);
    ASSERT_TRUE(device.runOn(Queue::Download, {}, nothing).wait());

    // PoCL aborts if a command waits for a failed event, so the event goes straight into the timeline.
    compute::opencl::EventHandle failure(clCreateUserEvent(context, nullptr));
    clSetUserEventStatus(failure.get(), CL_OUT_OF_RESOURCES);
    const Fence job = static_cast<compute::opencl::Timeline&>(*good.timeline()).append(std::move(failure));
    ASSERT_TRUE(eventually([&] { return device.lost(); }));

    ASSERT_TRUE(device.follow(Queue::Download, job));
    EXPECT_THROW(device.runOn(Queue::Download, {}, nothing).wait(), Error);
}

TEST(GuestOpenClDrivers, ADmaBufImportThatDoesNotAliasGivesWayToTheNextRoute) {
    const int acquires = layerCounts().acquires;
    EXPECT_EQ(routeOnDriver("khr,copy-dma-buf", Allocator::Udmabuf).name, "opencl-host-pointer");
    EXPECT_GT(layerCounts().acquires, acquires);
    EXPECT_THAT(
        routeOnDriver("khr,arm,wrong-past-2mb", Allocator::Heap).reason,
        testing::ContainsRegex("opencl-dma-buf: .* 2097152; opencl-arm: .* 2097152; .* cannot be pinned"));
}

TEST(GuestOpenClDrivers, TheLayerRefusesAnUnpinnablePointerAndAbortsAtUnacquiredMemory) {
    const LayerOptions driver("khr");
    const auto device = compute::findBackend("opencl")->open(0);
    const std::shared_ptr<Buffer> heap = Buffer::allocate(4096, Allocator::Heap);
    const compute::Import import = device->import(device->capabilities().routes.front(), *heap);
    const compute::Binding binding{import.memory.get(), 0, 4, 4};

    auto* const context = compute::opencl::queryValue<cl_context>(
        clGetMemObjectInfo, compute::opencl::Memory::of(binding).handle.get(), CL_MEM_CONTEXT);
    cl_int status = CL_SUCCESS;
    clCreateBuffer(context, CL_MEM_USE_HOST_PTR, 4096, heap->mapping(), &status);
    EXPECT_EQ(status, CL_INVALID_HOST_PTR);
    std::array<uint8_t, 4> bytes{};
    EXPECT_DEATH(device->download(binding, {bytes.data(), 4, 4, 1}), "not acquired");
}

}  // namespace
}  // namespace framelane::test
