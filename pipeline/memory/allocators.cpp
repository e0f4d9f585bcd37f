// SPDX-License-Identifier: MIT
#include "memory/allocators.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/dma-buf.h>
#include <linux/dma-heap.h>
#include <linux/udmabuf.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "base/system.h"
#include "base/text.h"
#include "memory/buffer_state.h"
#include "memory/cpu_cache.h"
#include "memory/hugepages.h"
#include "memory/transparent_pages.h"

namespace framelane {
namespace {

struct AllocatorRow {
    Allocator allocator;
    std::string_view name;
    std::string_view description;
};

constexpr std::array<AllocatorRow, 5> kAllocators = {{
    {Allocator::Udmabuf, "udmabuf", "ordinary pages, as a dma-buf and a memfd"},
    {Allocator::Memfd, "memfd", "ordinary pages, with no dma-buf"},
    {Allocator::Heap, "heap", "the system dma-heap"},
    {Allocator::Cma, "cma", "the contiguous dma-heap"},
    {Allocator::Hugepages, "hugepages", "contiguous memory from huge pages"},
}};

/// The default of the udmabuf module's size_limit_mb.
constexpr size_t kUdmabufLimit = size_t{64} << 20;
constexpr const char* kUdmabufNode = "/dev/udmabuf";
constexpr const char* kSystemHeapNode = "/dev/dma_heap/system";

Fd openNode(const std::string& path, const std::string& ifAbsent) {
    Fd node(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (node)
        return node;
    const int number = errno;
    const bool denied = number == EACCES || number == EPERM;
    throw systemError(
        ErrorCode::Failed, "cannot open " + path, number,
        denied ? "install Framelane's udev rules (70-framelane-memory.rules), and join the group video"
               : ifAbsent);
}

BufferParts allocateMemfd(size_t size, bool forUdmabuf) {
    Fd memfd = createMemfd(size);
    // Faulting pages in now keeps faults off the frame path. Beyond this size it would only delay the start.
    const bool populate = size <= kUdmabufLimit;
    if (populate &&
        (!forUdmabuf || udmabufMapsHugePages() || faccessat(AT_FDCWD, kUdmabufNode, R_OK, AT_EACCESS) != 0))
        preferHugePages(memfd.get(), size);
    Mapping mapping = Mapping::tryMap(memfd.get(), 0, size, Access::ReadWrite, populate);
    if (!mapping) {
        const int number = errno;
        throw systemError(ErrorCode::Failed, fmt::format("cannot map a buffer of {} bytes", size), number,
                          "free some memory, or use smaller frames or shorter queues");
    }
    return {.file = std::move(memfd), .mapping = std::move(mapping), .size = size, .origin = "memfd"};
}

/// The kernel zeroes a memfd's pages through the cache. Where devices do not snoop it, those lines could
/// later be written back over a device's pixels, or be dropped before they have replaced the pages' old
/// contents.
void writeBackNewPages(int udmabuf) {
    for (const uint64_t edge : {uint64_t{DMA_BUF_SYNC_START}, uint64_t{DMA_BUF_SYNC_END}}) {
        dma_buf_sync request{.flags = edge | DMA_BUF_SYNC_WRITE};
        retryInterrupted([&] { return ioctl(udmabuf, DMA_BUF_IOCTL_SYNC, &request); });
    }
}

void addUdmabuf(BufferParts& parts) {
    parts.dmaBuf = createUdmabuf(parts.file.get(), 0, parts.size);
    parts.origin = "udmabuf";
}

std::string cmaHeapPath() {
    // The contiguous heap's name depends on the device tree, the command line and the kernel's version.
    for (const char* path : {"/dev/dma_heap/default_cma_region", "/dev/dma_heap/reserved"})
        if (access(path, F_OK) == 0)
            return path;
    return "/dev/dma_heap/linux,cma";
}

std::shared_ptr<Buffer> allocateFromHeap(const std::string& path, size_t size, std::string_view origin) {
    const Fd heap = openNode(path, "this kernel has no such dma-heap; use another allocator");
    dma_heap_allocation_data request{.len = size, .fd_flags = O_RDWR | O_CLOEXEC};
    if (retryInterrupted([&] { return ioctl(heap.get(), DMA_HEAP_IOCTL_ALLOC, &request); }) != 0) {
        const int number = errno;
        throw systemError(ErrorCode::Failed, fmt::format("{} cannot allocate {} bytes", path, size), number,
                          "enlarge the heap, or use fewer buffers");
    }
    return adoptDmaBuf(Fd(int(request.fd)), Access::ReadWrite, origin);
}

Allocator allocatorFromEnvironment(Allocator otherwise) {
    const char* name = secure_getenv("FRAMELANE_ALLOCATOR");
    if (!name || !*name)
        return otherwise;
    try {
        return parseAllocator(name);
    } catch (const Error& error) {
        throw Error(error.code(), "FRAMELANE_ALLOCATOR: " + error.cause(), error.remedy());
    }
}

}  // namespace

Allocator parseAllocator(std::string_view name) {
    for (const AllocatorRow& row : kAllocators)
        if (row.name == lowerCase(name))
            return row.allocator;
    throw Error(ErrorCode::BadInput, fmt::format("there is no allocator {}", quote(name)),
                fmt::format("use one of {}", kAllocatorChoices));
}

Fd createMemfd(size_t size, unsigned extraFlags, const char* name) {
    Fd memfd(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING | extraFlags));
    if (!memfd || ftruncate(memfd.get(), off_t(size)) != 0 ||
        fcntl(memfd.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0) {
        const int number = errno;
        throw systemError(
            ErrorCode::Failed, fmt::format("cannot create a memfd of {} bytes", size), number,
            number == EFBIG ? "the limit on file size covers memfds too; raise it: ulimit -f" : "");
    }
    return memfd;
}

Fd createUdmabuf(int memfd, size_t offset, size_t size) {
    const Fd device =
        openNode(kUdmabufNode, "it needs a kernel with CONFIG_UDMABUF, and passing into a container");
    udmabuf_create request{
        .memfd = uint32_t(memfd), .flags = UDMABUF_FLAGS_CLOEXEC, .offset = offset, .size = size};
    Fd dmaBuf(retryInterrupted([&] { return ioctl(device.get(), UDMABUF_CREATE, &request); }));
    if (!dmaBuf) {
        const int number = errno;
        throw systemError(ErrorCode::Failed, fmt::format("/dev/udmabuf refuses a buffer of {} bytes", size),
                          number,
                          size > kUdmabufLimit ? "raise /sys/module/udmabuf/parameters/size_limit_mb" : "");
    }
    if (!cacheModel().coherentDma)
        writeBackNewPages(dmaBuf.get());
    return dmaBuf;
}

std::shared_ptr<Buffer> Buffer::allocate(size_t size, Allocator allocator) {
    if (size == 0 || size > size_t(PTRDIFF_MAX))
        throw Error(ErrorCode::BadInput, fmt::format("cannot allocate a buffer of {} bytes", size));
    size = roundUp(size, pageSize());
    if (allocator == Allocator::Default || allocator == Allocator::PreferDmaBuf)
        allocator = allocatorFromEnvironment(allocator);

    if (allocator == Allocator::Heap)
        return allocateFromHeap(kSystemHeapNode, size, "heap");
    if (allocator == Allocator::Cma)
        return allocateFromHeap(cmaHeapPath(), size, "cma");
    if (allocator == Allocator::Hugepages)
        return allocateHugepages(size);

    BufferParts parts = allocateMemfd(size, allocator != Allocator::Memfd);
    try {
        if (allocator != Allocator::Memfd)
            addUdmabuf(parts);
    } catch (const Error& error) {
        if (allocator == Allocator::Udmabuf)
            throw;
        parts.note = oneLine(error);
    }
    if (allocator == Allocator::PreferDmaBuf && !parts.dmaBuf) {
        try {
            std::shared_ptr<Buffer> buffer = allocateFromHeap(kSystemHeapNode, size, "heap");
            Internals::of(*buffer).note = parts.note;
            return buffer;
        } catch (const Error& error) {
            parts.note += "; also, " + error.cause();
        }
    }
    return makeBuffer(std::move(parts));
}

std::vector<DeviceInfo> listAllocators() {
    std::vector<DeviceInfo> list;
    for (const AllocatorRow& row : kAllocators) {
        DeviceInfo info{
            .kind = "allocator", .id = std::string(row.name), .name = std::string(row.description)};
        try {
            const std::shared_ptr<Buffer> buffer = Buffer::allocate(pageSize(), row.allocator);
            if (buffer->dmaBuf() >= 0)
                info.offers.emplace_back("dma-buf");
            if (buffer->pinnable())
                info.offers.emplace_back("pinnable");
        } catch (const Error& error) {
            info.problem = oneLine(error);
        }
        list.push_back(std::move(info));
    }
    return list;
}

}  // namespace framelane
