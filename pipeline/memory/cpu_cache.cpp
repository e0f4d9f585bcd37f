// SPDX-License-Identifier: MIT
#include "memory/cpu_cache.h"

#include <fmt/core.h>
#include <linux/dma-buf.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cstring>
#include <fstream>

#include "base/system.h"
#include "memory/buffer_state.h"
#include "memory/cpu_access.h"

#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>
#define FRAMELANE_X86 1
#else
#define FRAMELANE_X86 0
#endif

namespace framelane {
namespace {

/// Small enough to stay in any CPU's second-level cache, where the memory is cached at all.
constexpr size_t kTimedBytes = size_t{64} << 10;
/// The quickest read counts, which discounts page faults and preemption.
constexpr int kTimedReads = 8;
/// Uncached memory has been measured at 15 to 30 times slower.
constexpr int64_t kUncachedSlowdown = 6;

/// Calls `visit` with the address of each cache line that a range touches.
template <class Visit>
void forEachCacheLine(const uint8_t* begin, size_t size, uintptr_t lineBytes, Visit visit) {
    const auto first = reinterpret_cast<uintptr_t>(begin);
    for (uintptr_t line = first & ~(lineBytes - 1); line < first + size; line += lineBytes)
        visit(line);
}

void flushLines(const Buffer& buffer, size_t offset, size_t size) {
    [[maybe_unused]] const uint8_t* begin = buffer.mapping() + offset;
#if FRAMELANE_X86
    // clflush waits for each line in turn, and so is many times slower than clflushopt.
    static const bool overlaps = [] {
        unsigned features = 0;
        unsigned other = 0;
        return __get_cpuid_count(7, 0, &other, &features, &other, &other) && (features & bit_CLFLUSHOPT);
    }();
    asm volatile("mfence" ::: "memory");
    if (overlaps)
        forEachCacheLine(begin, size, 64,
                         [](uintptr_t line) { asm volatile("clflushopt (%0)" ::"r"(line)); });
    else
        forEachCacheLine(begin, size, 64, [](uintptr_t line) { asm volatile("clflush (%0)" ::"r"(line)); });
    asm volatile("mfence" ::: "memory");
#elif defined(__aarch64__)
    // Bits 16 to 19 of the cache type register are the logarithm of the smallest line's words.
    uint64_t cacheType = 0;
    asm volatile("mrs %0, ctr_el0" : "=r"(cacheType)::"memory");
    forEachCacheLine(begin, size, uintptr_t{4} << (cacheType >> 16 & 15),
                     [](uintptr_t line) { asm volatile("dc civac, %0" ::"r"(line)); });
    asm volatile("dsb sy" ::: "memory");
#else
    // Elsewhere only the kernel may flush. This writes the whole buffer back, if its exporter supports it.
    static_cast<void>(size);
    dma_buf_sync request{.flags = DMA_BUF_SYNC_END | DMA_BUF_SYNC_WRITE};
    ioctl(buffer.dmaBuf(), DMA_BUF_IOCTL_SYNC, &request);
#endif
}

int64_t timeCopy(std::span<const uint8_t> bytes) {
    std::vector<uint8_t> copy(bytes.size());
    const int64_t startNs = monotonicNs();
    std::memcpy(copy.data(), bytes.data(), bytes.size());
    // This keeps the compiler from dropping a copy that nothing reads.
    asm volatile("" ::"r"(copy.data()) : "memory");
    return monotonicNs() - startNs;
}

}  // namespace

CacheModel& cacheModel() {
    static CacheModel model{.coherentDma = FRAMELANE_X86 != 0, .flush = flushLines, .timeRead = timeCopy};
    return model;
}

void flushCpuCache(const Buffer& buffer, size_t offset, size_t size) {
    if (buffer.mapping() && offset < buffer.size())
        cacheModel().flush(buffer, offset, std::min(size, buffer.size() - offset));
}

bool exporterSkipsCacheSync(int dmaBuf) {
    if (dmaBuf < 0 || cacheModel().coherentDma)
        return false;
    // This allocator serves the drivers that fill buffers with the CPU, such as those of USB cameras.
    std::ifstream info(fmt::format("/proc/self/fdinfo/{}", dmaBuf));
    for (std::string line; std::getline(info, line);)
        if (line == "exp_name:\tvideobuf2_vmalloc")
            return true;
    return false;
}

void flushForeignCapture(const Buffer& buffer) {
    if (Internals::of(buffer).syncedByUs && buffer.origin() == "import")
        flushCpuCache(buffer);
}

bool isUncached(const Buffer& buffer) {
    if (!buffer.mapping())
        return false;
    const CpuAccess access(buffer, Access::Read);
    const std::span<const uint8_t> bytes = access.bytes().first(std::min(buffer.size(), kTimedBytes));
    const std::vector<uint8_t> ordinary(bytes.size(), 1);
    int64_t bufferNs = INT64_MAX;
    int64_t ordinaryNs = INT64_MAX;
    for (int read = 0; read < kTimedReads; ++read) {
        bufferNs = std::min(bufferNs, cacheModel().timeRead(bytes));
        ordinaryNs = std::min(ordinaryNs, cacheModel().timeRead(ordinary));
    }
    // A clock that is too coarse to time the reads decides nothing.
    return ordinaryNs > 0 && bufferNs > kUncachedSlowdown * ordinaryNs;
}

}  // namespace framelane
