// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/buffer.h>

#include "fabric/library.h"

namespace framelane::fabric {

/// A domain, as registration sees it.
struct DomainTraits {
    fid_domain* domain = nullptr;
    bool rdma = false;              ///< A card reaches the memory, and not the CPU.
    bool dmaBuf = false;            ///< It may take a dma-buf as such.
    bool virtualAddresses = false;  ///< Peers name a byte by its address, and not by its offset.
    size_t keyBytes = sizeof(uint64_t);
};

enum class Purpose : uint8_t {
    ReadSource,  ///< Peers may read it.
    ReadTarget,  ///< Our reads write to it, and peers may do nothing.
};

/// What registering a buffer covers: the whole of its slab, if it lies in one.
struct Extent {
    uint8_t* first = nullptr;  ///< Null if it has no mapping.
    size_t bytes = 0;
    size_t pageBytes = 0;  ///< The largest that its pages and its alignment allow.
    bool slab = false;

    static Extent of(const Buffer& buffer);
    /// `first` is at `fileOffset` in a file made of pages of `backingBytes`.
    static size_t largestPage(const uint8_t* first, size_t fileOffset, size_t backingBytes);
    size_t translationEntries() const;
};

/// A byte of registered memory.
struct RegionAddress {
    uint8_t* local = nullptr;
    void* descriptor = nullptr;
    uint64_t key = 0;
    uint64_t address = 0;  ///< For a peer.
};

/// One memory region. Its key ends with it. The domain and the memory outlive it.
class Region {
public:
    /// Throws if no route takes the buffer.
    Region(const DomainTraits& traits, const Buffer& buffer, Purpose purpose);

    /// "fabric-dma-buf", "fabric-pinned", or for a provider that sends with the CPU, "fabric-mapped".
    std::string_view route() const { return route_; }
    const Extent& extent() const { return extent_; }
    /// In the buffer, or in another of its slab.
    RegionAddress addressOf(const Buffer& buffer, size_t offset) const;

private:
    Extent extent_;
    bool virtualAddresses_;
    std::string_view route_;
    Handle<fid_mr> region_;
};

/// libfabric 1.20's FI_MR_DMABUF and fi_mr_dmabuf, so that a build against older headers can use them.
struct DmaBufRange {
    static constexpr uint64_t kFlag = uint64_t{1} << 40;

    int fd = -1;
    uint64_t offset = 0;
    size_t length = 0;
    void* base = nullptr;
};

}  // namespace framelane::fabric
