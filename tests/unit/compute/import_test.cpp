// SPDX-License-Identifier: MIT
// Which host memory is imported, and what the probes touch.
#include <algorithm>
#include <cstring>

#include "base/system.h"
#include "compute/importer.h"
#include "config.h"
#include "drivers/counters.h"
#include "fixture.h"
#include "memory/buffer_state.h"
#if FRAMELANE_HAVE_VULKAN
#include "compute/vulkan/device.h"
#endif

namespace framelane::test {
namespace {

class Imports : public OnEachApi {};
FRAMELANE_ON_EACH_API(Imports);

TEST_P(Imports, TheProbeOnlySamplesADisplaysBuffer) {
    const std::shared_ptr<Buffer> buffer = Buffer::allocate(size_t{3} << 20, Allocator::Memfd);
    Internals::of(*buffer).origin = "dumb";
    std::memset(buffer->mapping(), 1, buffer->size());
    const auto device = compute::sharedDevice(api());
    compute::Importer(*device).find(*buffer, {0, buffer->size()}, true);
    // The probe leaves zeros wherever it has been.
    EXPECT_LE(std::count(buffer->mapping(), buffer->mapping() + buffer->size(), 0), 4 * 4096);
}

TEST_P(Imports, ABufferLargerThanTheDriverTakesIsNeverOfferedToIt) {
    const auto device = compute::sharedDevice(api());
    const compute::ImportRoute route{
        .name = "small", .kind = compute::ImportKind::HostPointer, .maxBytes = pageSize()};
    EXPECT_TRUE(fails([&] { device->import(route, *Buffer::allocate(2 * pageSize(), Allocator::Memfd)); },
                      ErrorCode::Failed, {"imports at most"}));
}

/// These run under each driver profile.
class ProfileImports : public OnEachApi {
protected:
    static std::string profile() {
        const char* name = getenv(kProfileVariable);
        return name ? name : "";
    }
};
FRAMELANE_ON_EACH_API(ProfileImports);

// AMD's Mesa drivers take only such memory, and Intel's take it although Framelane may only read it.
TEST_P(ProfileImports, HeapMemoryIsImportedByEveryDriverThatTakesHostPointers) {
    const bool takesNone =
        profile() == "v3dv" || profile() == "panvk" || (profile() == "nvidia" && api() == "opencl");
    const auto device = compute::sharedDevice(api());
    for (const Access access : {Access::ReadWrite, Access::Read}) {
        Bytes heap = noise(kSmall, 1);
        const std::shared_ptr<Buffer> buffer = Buffer::wrap(heap, access);
        compute::Importer importer(*device);
        const bool imported = importer.find(*buffer, {0, heap.size()}, false) != nullptr;
        EXPECT_EQ(imported, !takesNone) << (imported ? "" : importer.refusal(*buffer));
    }
}

#if FRAMELANE_HAVE_VULKAN
TEST(ProfileStaging, DownloadsPreferCachedMemoryToCoherentMemory) {
    const char* profile = getenv(kProfileVariable);
    const auto memory = compute::sharedDevice("vulkan")->allocate(64, compute::MemoryKind::Download);
    // Only panvk's cached type is not coherent.
    EXPECT_EQ(compute::vulkan::Memory::of({memory.get()}).coherent,
              !profile || std::string_view(profile) != "panvk");
}
#endif

#if FRAMELANE_HAVE_OPENCL
TEST(OpenClDrivers, ALaterBufferThatTheDriverSilentlyCopiesIsNotTrusted) {
    const auto device = compute::findBackend("opencl")->open(0);
    compute::Importer importer(*device);
    const auto imports = [&](const char* options) {
        const LayerOptions driver(options);
        return importer.find(*Buffer::allocate(4096, Allocator::Memfd), {0, 4096}, true) != nullptr;
    };
    EXPECT_TRUE(imports(""));
    EXPECT_FALSE(imports("copy-host-pointer"));
    EXPECT_TRUE(imports(""));
}

TEST(OpenClDrivers, ADeviceWithOnlyOpenClC11IsRefusedWithTheRemedy) {
    const LayerOptions driver("opencl-c-1.1");
    EXPECT_TRUE(
        fails([] { compute::sharedDevice("opencl"); }, ErrorCode::Failed, {"OpenCL C 1.2", "rusticl"}));
}
#endif

}  // namespace
}  // namespace framelane::test
