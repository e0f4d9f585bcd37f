// SPDX-License-Identifier: MIT
// Buffers cut from huge pages: a Slab over each hugetlb memfd, and a udmabuf over each block.
#include "memory/hugepages.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <framelane/slab.h>
#include <glob.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cinttypes>
#include <cstdio>
#include <cstring>

#include "base/system.h"
#include "memory/allocators.h"
#include "memory/buffer_state.h"

namespace framelane {
namespace {

/// One huge page, or several for a buffer that is larger than a page.
class HugeArena {
public:
    /// Returns null if the system has too few pages of that size.
    static std::shared_ptr<HugeArena> reserve(size_t hugePage, size_t bytes) {
        const size_t size = roundUp(bytes, hugePage);
        Fd memfd = createMemfd(size, MFD_HUGETLB | unsigned(std::countr_zero(hugePage)) << MAP_HUGE_SHIFT);
        Mapping mapping = Mapping::tryMap(memfd.get(), 0, size, Access::ReadWrite);
        // Allocate the pages now: if a cgroup refused one at first use, the process would get SIGBUS.
        if (!mapping || retryInterrupted([&] { return fallocate(memfd.get(), 0, 0, off_t(size)); }) != 0)
            return nullptr;
        return std::make_shared<HugeArena>(std::move(memfd), std::move(mapping), hugePage, size);
    }

    HugeArena(Fd memfd, Mapping mapping, size_t hugePage, size_t size)
        : memfd_(std::move(memfd)),
          mapping_(std::move(mapping)),
          hugePage_(hugePage),
          exports_(epoll_create1(EPOLL_CLOEXEC)),
          slab_(size) {}

    int memfd() const { return memfd_.get(); }
    uint8_t* data() const { return mapping_.data(); }
    size_t size() const { return slab_.size(); }
    size_t hugePage() const { return hugePage_; }
    bool isOnePage() const { return slab_.size() == hugePage_; }

    std::optional<Slab::Block> take(size_t size) {
        // Once any block is published, other processes can read the whole memfd.
        if ((fcntl(memfd_.get(), F_GET_SEALS) & F_SEAL_FUTURE_WRITE) != 0)
            return std::nullopt;
        const std::lock_guard lock(mutex_);
        reclaim();
        const std::optional<Slab::Block> block = slab_.allocate(size);
        if (block)
            retired_.reserve(++blocks_);
        return block;
    }

    /// A device or another process may hold a block's dma-buf for longer than we hold its Buffer. An epoll
    /// set detects that: it lists a file until the last reference anywhere has gone, and holds no reference
    /// itself.
    void watch(const Slab::Block& block, int dmaBuf) {
        epoll_event entry{.data = {.u64 = block.offset}};
        if (epoll_ctl(exports_.get(), EPOLL_CTL_ADD, dmaBuf, &entry) != 0) {
            const int number = errno;
            throw systemError(ErrorCode::Failed, "cannot track a dma-buf of huge pages", number);
        }
    }

    void retire(const Slab::Block& block) {
        const std::lock_guard lock(mutex_);
        retired_.push_back(block);
    }

private:
    /// Returns nothing if /proc cannot be read.
    std::optional<std::vector<uint64_t>> exportedOffsets() const {
        const auto closeFile = [](FILE* file) { fclose(file); };
        const std::unique_ptr<FILE, decltype(closeFile)> list(
            fopen(fmt::format("/proc/self/fdinfo/{}", exports_.get()).c_str(), "re"));
        if (!list)
            return std::nullopt;
        std::vector<uint64_t> offsets;
        for (std::array<char, 256> line{}; fgets(line.data(), int(line.size()), list.get());)
            if (uint64_t offset = 0; sscanf(line.data(), "tfd: %*d events: %*x data: %" SCNx64, &offset) == 1)
                offsets.push_back(offset);
        return ferror(list.get()) == 0 ? std::optional(offsets) : std::nullopt;
    }

    void reclaim() {
        const auto exported = retired_.empty() ? std::nullopt : exportedOffsets();
        if (!exported)
            return;
        blocks_ -= std::erase_if(retired_, [&](const Slab::Block& block) {
            if (std::ranges::count(*exported, block.offset) > 0)
                return false;
            std::memset(data() + block.offset, 0, block.size);
            slab_.free(block);
            return true;
        });
    }

    Fd memfd_;
    Mapping mapping_;
    size_t hugePage_;
    Fd exports_;
    std::mutex mutex_;
    Slab slab_;
    size_t blocks_ = 0;
    std::vector<Slab::Block> retired_;  ///< Has room for every block, since a destructor adds to it.
};

/// Owns a buffer's block. The arena's pages go back to the system when its last block is freed.
struct HugeBlock {
    HugeBlock(std::shared_ptr<HugeArena> home, const Slab::Block& place)
        : arena(std::move(home)), block(place) {}
    HugeBlock(const HugeBlock&) = delete;
    HugeBlock& operator=(const HugeBlock&) = delete;
    ~HugeBlock() { arena->retire(block); }

    std::shared_ptr<HugeArena> arena;
    Slab::Block block;
};

/// Returns the kernel's huge page sizes, best first: the smallest page that holds `size`, and last the
/// smallest of all.
std::vector<size_t> hugePageSizesFor(size_t size) {
    std::vector<size_t> sizes;
    glob_t folders{};
    glob("/sys/kernel/mm/hugepages/hugepages-*kB", 0, nullptr, &folders);
    for (const char* folder : std::span(folders.gl_pathv, folders.gl_pathc))
        sizes.push_back(strtoull(strrchr(folder, '-') + 1, nullptr, 10) << 10);
    globfree(&folders);
    std::ranges::sort(sizes);
    const auto holding = std::ranges::lower_bound(sizes, size);
    std::reverse(sizes.begin(), holding);
    std::rotate(sizes.begin(), holding, sizes.end());
    return sizes;
}

constexpr std::string_view kHugeRemedy =
    "boot with hugepagesz=1G hugepages=N, N being the GiB of frames you need";

std::shared_ptr<HugeBlock> findHugeBlock(size_t size) {
    static std::mutex mutex;
    static std::vector<std::weak_ptr<HugeArena>> arenas;
    const std::lock_guard lock(mutex);
    std::erase_if(arenas, [](const std::weak_ptr<HugeArena>& arena) { return arena.expired(); });

    for (const size_t hugePage : hugePageSizesFor(size)) {
        for (const std::weak_ptr<HugeArena>& weak : arenas) {
            const std::shared_ptr<HugeArena> arena = weak.lock();
            // A buffer that fits one page must not straddle two, which need not be physically adjacent.
            if (!arena || arena->hugePage() != hugePage || (size <= hugePage && !arena->isOnePage()))
                continue;
            if (const std::optional<Slab::Block> block = arena->take(size))
                return std::make_shared<HugeBlock>(arena, *block);
        }
        if (const std::shared_ptr<HugeArena> arena = HugeArena::reserve(hugePage, size)) {
            arenas.push_back(arena);
            return std::make_shared<HugeBlock>(arena, arena->take(size).value());
        }
    }
    throw Error(ErrorCode::Failed, fmt::format("there are no free huge pages for a buffer of {} bytes", size),
                std::string(kHugeRemedy));
}

}  // namespace

std::shared_ptr<Buffer> allocateHugepages(size_t size) {
    const std::shared_ptr<HugeBlock> place = findHugeBlock(size);
    HugeArena& arena = *place->arena;
    BufferParts parts{.owner = place,
                      .file = Fd::duplicate(arena.memfd()),
                      .fileOffset = place->block.offset,
                      .borrowed = arena.data() + place->block.offset,
                      .size = size,
                      .origin = "hugepages"};
    if (size > arena.hugePage())
        parts.note = fmt::format("a frame is contiguous only in pieces of {} KiB; for whole frames, {}",
                                 arena.hugePage() >> 10, kHugeRemedy);
    // Without a dma-buf, huge pages still save RDMA and O_DIRECT their translation entries.
    try {
        parts.dmaBuf = createUdmabuf(arena.memfd(), parts.fileOffset, size);
    } catch (const Error& error) {
        parts.note = oneLine(error);
    }
    if (parts.dmaBuf)
        arena.watch(place->block, parts.dmaBuf.get());
    return makeBuffer(std::move(parts));
}

}  // namespace framelane
