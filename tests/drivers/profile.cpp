// SPDX-License-Identifier: MIT
#include "drivers/profile.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <string>

namespace framelane::test::layer {
namespace {

using enum HostPointers;

constexpr Profile kProfiles[] = {
    // No one vendor's card. Its OpenCL locks host pages and reaches them across the bus, as ROCm does.
    // Intel's Arc cards may offer a single copy engine, and so a single transfer queue.
    {.name = "discrete", .discrete = true, .transferQueues = 1},
    // Mesa's anv makes an i915 userptr without the read-only flag, and the kernel pins it only at execbuf.
    // Intel's OpenCL imports dma-bufs, and copies read-only mappings.
    {.name = "anv",
     .vendor = 0x8086,
     .openClPointers = Writable,
     .openClOptions = "khr",
     .vulkanPointers = WritableAtSubmit,
     .memoryTypes = MemoryTypes::SharedCache},
    // An AMD APU. Mesa's radv and rusticl both go through libdrm, which sets AMDGPU_GEM_USERPTR_ANONONLY.
    {.name = "radv",
     .vendor = 0x1002,
     .openClPointers = Anonymous,
     .vulkanPointers = Anonymous,
     .memoryTypes = MemoryTypes::CarveOut},
    // The Raspberry Pi, with rusticl for OpenCL.
    {.name = "v3dv",
     .vendor = 0x14e4,
     .openClPointers = None,
     .vulkanPointers = None,
     .memoryTypes = MemoryTypes::Uncached,
     .maxStorageBuffers = 8,
     .readAheadBytes = 64},
    // Mesa on a Mali GPU that does not snoop the CPU's caches.
    {.name = "panvk",
     .vendor = 0x13b5,
     .openClPointers = None,
     .vulkanPointers = None,
     .memoryTypes = MemoryTypes::NonCoherent},
    {.name = "nvidia",
     .vendor = 0x10de,
     .discrete = true,
     .openClPointers = None,
     .openClOptions = "khr-opaque",
     .lateCallbacks = true},
};

DriverCounters* mapCounters(const char* path) {
    const int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    void* address = fd >= 0 && ftruncate(fd, sizeof(DriverCounters)) == 0
                        ? mmap(nullptr, sizeof(DriverCounters), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                        : MAP_FAILED;
    if (address == MAP_FAILED)
        breach(std::string("cannot map the counters in ") + path);
    close(fd);
    return static_cast<DriverCounters*>(address);
}

}  // namespace

const Profile* currentProfile() {
    const char* name = std::getenv(kProfileVariable);
    if (!name || !*name)
        return nullptr;
    const Profile* found = std::ranges::find(kProfiles, name, &Profile::name);
    if (found == std::end(kProfiles)) {
        std::string message = std::string(name) + " is no profile; the profiles are";
        for (const Profile& profile : kProfiles)
            message.append(" ").append(profile.name);
        breach(message);
    }
    return found;
}

void breach(std::string_view rule) {
    std::fprintf(stderr, "driver test layer: %.*s\n", int(rule.size()), rule.data());
    std::abort();
}

DriverCounters& counters() {
    static std::mutex mutex;
    static DriverCounters unshared;
    static DriverCounters* shared = nullptr;
    const std::lock_guard lock(mutex);
    if (const char* path = shared ? nullptr : std::getenv(kCountersVariable))
        shared = mapCounters(path);
    return shared ? *shared : unshared;
}

void countLaunches(uint64_t launched, uint64_t inFlight) {
    std::atomic<uint64_t>& most = counters().mostLaunchesInFlight;
    for (uint64_t seen = most; seen < inFlight && !most.compare_exchange_weak(seen, inFlight);) {
    }
    counters().launches += launched;
}

void countTransfer(bool fromHost, bool toHost, uint64_t bytes) {
    if (fromHost != toHost)
        (fromHost ? counters().bytesUp : counters().bytesDown) += bytes;
}

Mapping mappingAt(const void* pointer) {
    const std::unique_ptr<FILE, int (*)(FILE*)> maps(std::fopen("/proc/self/maps", "re"), std::fclose);
    uintptr_t begin = 0;
    uintptr_t end = 0;
    char access[5] = {};
    uint64_t inode = 0;
    while (maps && std::fscanf(maps.get(), "%" SCNxPTR "-%" SCNxPTR " %4s %*s %*s %" SCNu64 "%*[^\n]", &begin,
                               &end, access, &inode) == 4)
        if (uintptr_t(pointer) >= begin && uintptr_t(pointer) < end)
            return {.writable = access[1] == 'w', .anonymous = inode == 0};
    // A process that is out of fds cannot look, and gets the benefit of the doubt.
    return {.writable = !maps, .anonymous = !maps};
}

bool canImport(HostPointers rule, const Mapping& mapping) {
    return rule == Any || (rule != None && mapping.writable && (rule != Anonymous || mapping.anonymous));
}

}  // namespace framelane::test::layer

framelane::test::DriverCounters& framelane::test::driverCounters() {
    if (!std::getenv(kCountersVariable)) {
        const int fd = memfd_create("driver-counters", MFD_CLOEXEC);
        const std::string path = "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(fd);
        setenv(kCountersVariable, path.c_str(), 1);
    }
    return layer::counters();
}
