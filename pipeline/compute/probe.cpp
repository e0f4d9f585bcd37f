// SPDX-License-Identifier: MIT
#include "compute/probe.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "base/system.h"
#include "compute/host_mapping.h"
#include "compute/sources.h"
#include "memory/buffer_state.h"
#include "memory/cpu_access.h"

namespace framelane::compute {
namespace {

constexpr size_t kMiB = size_t{1} << 20;
constexpr uint32_t kBlockWords = 1024;
constexpr size_t kBlockBytes = 4 * kBlockWords;
/// Below the 128 MiB that every device can bind.
constexpr size_t kWindowBytes = 32 * kMiB;

using Sums = std::vector<uint32_t>;

uint32_t patternWord(size_t index, uint32_t seed) {
    return (uint32_t(index) + seed) * 2654435761U;
}

/// One block every MiB and the last, for memory that the CPU takes seconds to read in full.
std::vector<Extent> sampledWindows(const Import& import) {
    const size_t size = import.size / 4 * 4;
    std::vector<Extent> windows;
    for (size_t at = 0; at + 2 * kBlockBytes <= size; at += kMiB)
        windows.push_back({at, at + kBlockBytes});
    windows.push_back({size - std::min(size, kBlockBytes), size});
    return windows;
}

/// A buffer that holds many frames, such as a mapped file, is also probed well past the first and at its end.
std::vector<Extent> probeWindows(const Import& import, const Buffer& buffer, Extent frame) {
    // A display's buffers may be in a discrete GPU's memory, which the CPU reads uncached, across the bus.
    if (buffer.origin() == "dumb")
        return sampledWindows(import);
    const size_t begin = frame.begin < 16 * kMiB ? 0 : std::min(frame.begin, import.size);
    const size_t end = std::min(std::max(frame.end, begin + 16 * kMiB), import.size);
    std::vector<Extent> windows;
    const auto cover = [&](size_t from, size_t to) {
        for (size_t at = roundUp(import.start + from, 4) - import.start; at + 4 <= to; at += kWindowBytes)
            windows.push_back({at, at + std::min(kWindowBytes, (to - at) / 4 * 4)});
    };
    cover(begin, end);
    cover(import.size - std::min(import.size - end, kMiB), import.size);
    return windows;
}

/// The sum of each block as the device sees it. With a seed, the device then writes that pattern.
Sums sumOnDevice(Device& device, const Import& import, Extent window, uint32_t seed = 0) {
    const auto program = device.compile({.text = std::string(kProbeSource), .buffers = 2, .written = 0b11});
    Sums sums((window.size() + kBlockBytes - 1) / kBlockBytes);
    const size_t bytes = sums.size() * sizeof(uint32_t);
    const std::unique_ptr<Memory> result = device.allocate(bytes);
    const std::array<Binding, 2> bindings{
        {{import.memory.get(), import.start + window.begin, window.size()}, {result.get(), 0, bytes, bytes}}};
    const std::array values{kBlockWords, seed};
    device.submit({*program, bindings, values, {int(sums.size()), 1}}).wait();
    device.download(bindings[1], {reinterpret_cast<uint8_t*>(sums.data()), bytes, bytes, 1});
    return sums;
}

template <class WordAt>
Sums sumBlocks(Extent window, WordAt wordAt) {
    Sums sums((window.size() + kBlockBytes - 1) / kBlockBytes);
    for (size_t index = 0; index < window.size() / 4; ++index)
        sums[index / kBlockWords] += wordAt(index) * uint32_t(2 * index + 1);
    return sums;
}

Sums sumOnCpu(const Buffer& buffer, Extent window) {
    const CpuAccess access(buffer, Access::Read);
    const uint8_t* bytes = access.bytes().data() + window.begin;
    return sumBlocks(window, [bytes](size_t index) {
        uint32_t word = 0;
        std::memcpy(&word, bytes + 4 * index, 4);
        return word;
    });
}

Sums sumOfPattern(Extent window, uint32_t seed) {
    return sumBlocks(window, [seed](size_t index) { return patternWord(index, seed); });
}

void fillPattern(const Buffer& buffer, Extent window, uint32_t seed) {
    const CpuAccess access(buffer, Access::ReadWrite);
    uint8_t* bytes = access.bytes().data() + window.begin;
    for (size_t index = 0; index < window.size() / 4; ++index) {
        const uint32_t word = patternWord(index, seed);
        std::memcpy(bytes + 4 * index, &word, 4);
    }
}

Error probeFailure(std::string_view what, Extent window, size_t block) {
    return {ErrorCode::Failed, fmt::format("the import succeeds, but {} from byte {}", what,
                                           window.begin + block * kBlockBytes)};
}

void requireEqual(const Sums& seen, const Sums& expected, std::string_view what, Extent window) {
    if (const auto wrong = std::ranges::mismatch(seen, expected).in1; wrong != seen.end())
        throw probeFailure(what, window, wrong - seen.begin());
}

/// `cpuView` is the imported memory, or a writable view of it.
void probeByWriting(Device& device, const Import& import, bool deviceWrites, const Buffer& cpuView,
                    std::span<const Extent> windows) {
    constexpr uint32_t kCpuSeed = 0x1234567;
    constexpr uint32_t kDeviceSeed = 0x7654321;
    // A driver that keeps a copy makes it by the first use at the latest.
    if (!windows.empty())
        sumOnDevice(device, import, {windows[0].begin, windows[0].begin + 4});
    for (const Extent& window : windows) {
        fillPattern(cpuView, window, kCpuSeed);
        const Sums seen = sumOnDevice(device, import, window, deviceWrites ? kDeviceSeed : 0);
        const Sums written = sumOnCpu(cpuView, window);
        {
            const CpuAccess access(cpuView, Access::ReadWrite);
            std::memset(access.bytes().data() + window.begin, 0, window.size());
        }
        requireEqual(seen, sumOfPattern(window, kCpuSeed), "the device misses the CPU's writes", window);
        if (deviceWrites)
            requireEqual(written, sumOfPattern(window, kDeviceSeed), "the CPU misses the device's writes",
                         window);
    }
}

void probeByReading(Device& device, const Import& import, const Buffer& buffer, Extent frame) {
    // Another device may be filling the buffer. A block is wrong only if, in every attempt, the CPU saw it
    // unchanged and the device saw something else.
    constexpr int kAttempts = 3;
    for (const Extent& window : probeWindows(import, buffer, frame)) {
        Sums before = sumOnCpu(buffer, window);
        std::vector<bool> wrong(before.size(), true);
        for (int attempt = 0; attempt < kAttempts && std::ranges::count(wrong, true) > 0; ++attempt) {
            const Sums seen = sumOnDevice(device, import, window);
            const Sums after = seen == before ? before : sumOnCpu(buffer, window);
            for (size_t block = 0; block < wrong.size(); ++block)
                wrong[block] = wrong[block] && before[block] == after[block] && seen[block] != after[block];
            before = after;
        }
        if (const auto first = std::find(wrong.begin(), wrong.end(), true); first != wrong.end())
            throw probeFailure("the device reads other data", window, first - wrong.begin());
    }
}

std::shared_ptr<Buffer> allocateAnonymous(size_t size) {
    size = roundUp(size, pageSize());
    void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (const int number = errno; pages == MAP_FAILED)
        throw systemError(ErrorCode::Failed, "cannot map memory for a probe", number);
    return makeBuffer({.owner = std::shared_ptr<void>(pages, [size](void* start) { munmap(start, size); }),
                       .borrowed = static_cast<uint8_t*>(pages),
                       .size = size,
                       .origin = "host"});
}

/// A writable buffer for the CPU, and the same memory as a driver would find `like`.
struct StandIn {
    std::shared_ptr<Buffer> cpuView;
    std::shared_ptr<Buffer> deviceView;
};

StandIn hostPointerStandIn(const Buffer& like, size_t size) {
    const HostMapping mapping = describeMapping(like);
    if (!mapping.writable && !like.writable()) {
        const std::shared_ptr<Buffer> memfd = Buffer::allocate(size, Allocator::Memfd);
        return {memfd, Buffer::import(memfd->file(), Access::Read)};
    }
    const auto pages = mapping.anonymous ? allocateAnonymous(size) : Buffer::allocate(size, Allocator::Memfd);
    return {pages, like.writable() ? pages : Buffer::wrap({pages->mapping(), pages->size()}, Access::Read)};
}

/// Empty if this user can allocate no dma-buf.
StandIn dmaBufStandIn(const Buffer& like, size_t size) {
    const Allocator closest = like.origin() == "cma"    ? Allocator::Cma
                              : like.origin() == "heap" ? Allocator::Heap
                                                        : Allocator::Udmabuf;
    for (const Allocator allocator : {closest, Allocator::Heap, Allocator::Cma}) {
        try {
            const std::shared_ptr<Buffer> buffer = Buffer::allocate(size, allocator);
            return {buffer, like.writable() ? buffer : Buffer::import(buffer->dmaBuf(), Access::Read)};
        } catch (const Error&) {
            continue;
        }
    }
    return {};
}

/// False if there is no stand-in that the route takes.
bool probeStandIn(Device& device, const ImportRoute& route, const Buffer& like, size_t size) {
    const size_t bytes = size + route.spareBytes;
    const StandIn standIn =
        route.kind == ImportKind::DmaBuf ? dmaBufStandIn(like, bytes) : hostPointerStandIn(like, bytes);
    if (!standIn.cpuView)
        return false;
    Import import;
    try {
        import = device.import(route, *standIn.deviceView);
    } catch (const Error&) {
        // A device that needs contiguous memory takes a capture buffer and refuses a udmabuf.
        if (route.kind == ImportKind::DmaBuf)
            return false;
        throw;
    }
    probeByWriting(device, import, like.writable(), *standIn.cpuView,
                   probeWindows(import, *standIn.cpuView, {0, size}));
    return true;
}

}  // namespace

void probe(Device& device, const Import& import, const Buffer& buffer, Extent frame, bool idle) {
    if (idle && buffer.writable() && buffer.mapping())
        return probeByWriting(device, import, true, buffer, probeWindows(import, buffer, frame));
    const size_t size = std::min(import.size, std::max(frame.size(), 16 * kMiB));
    const bool stoodIn = probeStandIn(device, *import.route, buffer, size);
    if (buffer.mapping())
        probeByReading(device, import, buffer, frame);
    else if (!stoodIn)
        throw Error(ErrorCode::Failed,
                    "the dma-buf cannot be mapped to probe it, and no other can be allocated");
}

void spotCheck(Device& device, const Import& import, const Buffer& buffer) {
    const size_t first = roundUp(import.start, 4) - import.start;
    const Extent word{first, first + 4};
    if (buffer.writable() && word.end <= import.size)
        probeByWriting(device, import, true, buffer, {&word, 1});
}

}  // namespace framelane::compute
