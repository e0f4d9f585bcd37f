// SPDX-License-Identifier: MIT
// The dma-buf routes, which need the guest's kernel.
#include <fcntl.h>
#include <libdrm/drm.h>
#include <linux/dma-buf.h>
#include <linux/dma-heap.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <future>

#include "fixture.h"

namespace {
std::atomic<int> badCloses = 0;
}

// Stands in front of the C library's for the whole process, drivers included.
extern "C" int close(int fd) {
    const int result = int(syscall(SYS_close, fd));
    badCloses += result != 0 && errno == EBADF && fd >= 0;
    return result;
}

namespace framelane::test {
namespace {

/// Runs for each route: its name, with underscores.
class GuestRoutes : public testing::TestWithParam<std::string> {
protected:
    static std::string route() {
        std::string name = GetParam();
        std::ranges::replace(name, '_', '-');
        return name;
    }
    static bool vulkan() { return GetParam().starts_with("vulkan"); }
    static const char* layerOption() { return GetParam() == "opencl_arm" ? "arm" : "khr"; }

    /// Opening a device takes seconds here.
    static std::shared_ptr<compute::Device> device() {
        static auto& open = *new std::map<std::string, std::shared_ptr<compute::Device>>;
        auto& device = open[GetParam()];
        if (!device)
            device = compute::findBackend(vulkan() ? "vulkan" : "opencl")->open(0);
        return device;
    }

    LayerOptions options_{layerOption()};
};

std::vector<std::string> dmaBufRoutes() {
    std::vector<std::string> routes;
    for (const std::string& api : builtApis()) {
        routes.push_back(api + "_dma_buf");
        if (api == "opencl")
            routes.emplace_back("opencl_arm");
    }
    return routes;
}
INSTANTIATE_TEST_SUITE_P(On, GuestRoutes, testing::ValuesIn(dmaBufRoutes()), nameOfParam);

std::shared_ptr<Buffer> readOnlyExport(size_t size) {
    const Fd heap(open("/dev/dma_heap/system", O_RDONLY | O_CLOEXEC));
    dma_heap_allocation_data request{.len = size, .fd_flags = O_RDONLY | O_CLOEXEC};
    EXPECT_EQ(ioctl(heap.get(), DMA_HEAP_IOCTL_ALLOC, &request), 0);
    return Buffer::import(Fd(int(request.fd)).get());
}

// vgem's interface, whose header Debian 12 does not install.
struct VgemAttach {
    uint32_t handle, flags, fence, padding;
};
struct VgemSignal {
    uint32_t fence, flags;
};
constexpr uint32_t kVgemWrite = 1;
constexpr auto kVgemAttach = DRM_IOWR(DRM_COMMAND_BASE + 1, VgemAttach);
constexpr auto kVgemSignal = DRM_IOW(DRM_COMMAND_BASE + 2, VgemSignal);

/// A device that is writing to a dma-buf, played by vgem.
class PendingWrite {
public:
    explicit PendingWrite(int dmaBuf) : vgem_(open("/dev/dri/card0", O_RDWR | O_CLOEXEC)) {
        drm_prime_handle prime{.fd = dmaBuf};
        EXPECT_EQ(ioctl(vgem_.get(), DRM_IOCTL_PRIME_FD_TO_HANDLE, &prime), 0);
        VgemAttach attach{.handle = prime.handle, .flags = kVgemWrite};
        EXPECT_EQ(ioctl(vgem_.get(), kVgemAttach, &attach), 0);
        fence_ = attach.fence;
    }

    void finish() {
        VgemSignal signal{.fence = fence_};
        EXPECT_EQ(ioctl(vgem_.get(), kVgemSignal, &signal), 0);
    }

private:
    Fd vgem_;
    uint32_t fence_ = 0;
};

TEST_P(GuestRoutes, UdmabufsAndHeapBuffersAliasAndLeaveNothingBehind) {
    const std::array pictures{noise(kLarge, 1), noise(kLarge, 2)};
    const auto stream = [&](Allocator allocator, bool idle) {
        Inverter inverter(device());
        Frame input = frameOf(kLarge, {}, {}, allocator);
        Frame output = frameOf(kLarge, {}, {}, allocator);
        const Routes routes = inverter.prepare(input, output, idle);
        EXPECT_EQ(routes.input.name, route()) << routes.input.reason;
        EXPECT_EQ(routes.output.name, route()) << routes.output.reason;
        for (const Bytes& pixels : pictures) {
            setPixels(input, pixels);
            inverter.run(input, output);
            EXPECT_TRUE(same(pixelsOf(output), inverted(pixels)));
        }
        EXPECT_EQ(inverter.copied, (std::array<size_t, 2>{}));
    };
    const auto held = [] { return std::pair(countFds(), countMappings("dmabuf")); };
    Inverter(device()).prepare(frameOf(kLarge, {}, {}, Allocator::Memfd),
                               frameOf(kLarge, {}, {}, Allocator::Memfd));
    const std::pair baseline = held();
    stream(Allocator::Udmabuf, true);
    stream(Allocator::Heap, false);
    EXPECT_TRUE(eventually([&] { return held() <= baseline; }));
}

TEST_P(GuestRoutes, AMemfdNeverGoesAsADmaBuf) {
    const Frame frame = frameOf(kLarge, {}, {}, Allocator::Memfd);
    EXPECT_THAT(Inverter(device()).prepare(frame, frame, true).input.name,
                testing::EndsWith("-host-pointer"));
}

TEST_P(GuestRoutes, AReadOnlyExportIsImportedForReadingOrCopiedWithTheReason) {
    const Layout layout = Layout::packed(kLarge);
    const Frame input = Frame::wrap(kLarge, layout, readOnlyExport(layout.extent()));
    Frame output = frameOf(kLarge, {});
    Inverter inverter(device());
    const Route taken = inverter.prepare(input, output).input;
    // lavapipe maps every import for writing.
    EXPECT_EQ(taken.name, vulkan() ? "copy" : route()) << taken.reason;
    EXPECT_EQ(taken.reason.find("cannot be pinned") != std::string::npos, vulkan()) << taken.reason;
    inverter.run(input, output);
    EXPECT_TRUE(same(pixelsOf(output), inverted(Bytes(layout.extent()))));
}

TEST_P(GuestRoutes, TwoThousandFailedImportsLeakNothingAndCloseNothingTwice) {
    const std::shared_ptr<compute::Device> target = device();
    const LayerOptions refusing((std::string(layerOption()) + ",refuse-dma-buf").c_str());
    const std::shared_ptr<Buffer> buffer = readOnlyExport(4096);
    rlimit usual{};
    getrlimit(RLIMIT_NOFILE, &usual);
    const rlimit low{256, usual.rlim_max};
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &low), 0);

    const std::tuple before(countFds(), countMappings("dmabuf"), badCloses.load());
    int failures = 0;
    for (int count = 0; count < 2000; ++count)
        failures += bool(fails([&] { target->import(target->capabilities().routes.front(), *buffer); },
                               ErrorCode::Failed, {vulkan() ? "vkAllocateMemory" : "CL_INVALID_PROPERTY"}));
    EXPECT_EQ(failures, 2000);
    EXPECT_EQ(std::tuple(countFds(), countMappings("dmabuf"), badCloses.load()), before);
    setrlimit(RLIMIT_NOFILE, &usual);
}

TEST_P(GuestRoutes, AnotherDevicesFenceHoldsTheKernelBackAsASyncFileOrInsideTheDmaBuf) {
    Inverter inverter(device());
    Frame output = frameOf(kLarge, {});
    const Frame own = frameOf(kLarge, {}, {}, Allocator::Heap);
    const int dmaBuf = own.buffers()[0]->dmaBuf();
    for (const bool syncFile : {true, false}) {
        Frame input = Frame::wrap(kLarge, own.layout(), syncFile ? own.buffers()[0] : Buffer::import(dmaBuf));
        inverter.prepare(input, output);
        const Bytes pixels = noise(kLarge, syncFile);
        PendingWrite writer(dmaBuf);
        if (syncFile) {
            dma_buf_export_sync_file request{.flags = DMA_BUF_SYNC_READ};
            ASSERT_EQ(ioctl(dmaBuf, DMA_BUF_IOCTL_EXPORT_SYNC_FILE, &request), 0);
            input.setFence(Fence::fromSyncFile(Fd(request.fd)));
        }
        auto run = std::async(std::launch::async, [&] { inverter.run(input, output); });
        EXPECT_EQ(run.wait_for(std::chrono::milliseconds(500)), std::future_status::timeout);
        std::ranges::copy(pixels, own.buffers()[0]->mapping());
        writer.finish();
        run.get();
        EXPECT_TRUE(same(pixelsOf(output), inverted(pixels)));
    }
}

#ifdef __x86_64__
// radv adds each job's fence to every dma-buf that it has imported.
TEST_P(GuestRoutes, TheCpuDoesNotWaitForOtherJobsFencesInAPipelinesOwnBuffers) {
    const Frame input = frameOf(kLarge, {}, {}, Allocator::Udmabuf);
    const Frame output = frameOf(kLarge, {}, {}, Allocator::Udmabuf);
    Inverter(device()).prepare(input, output, true);
    PendingWrite otherJob(output.buffers()[0]->dmaBuf());
    const ReadView pixels = output.read();
    // vgem signals a fence by itself after ten seconds, so this one would have signalled if we had waited.
    pollfd fence{.fd = output.buffers()[0]->dmaBuf(), .events = POLLIN};
    EXPECT_EQ(poll(&fence, 1, 0), 0);
    otherJob.finish();
}
#endif

}  // namespace
}  // namespace framelane::test
