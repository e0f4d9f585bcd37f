// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/buffer.h>

#include "fabric/library.h"

namespace framelane::fabric {

/// What registration needs to know about a domain.
struct DomainTraits {
    fid_domain* domain = nullptr;
    bool rdma = false;              ///< A card reaches the memory, and not the CPU.
    bool dmaBuf = false;            ///< The domain may accept a dma-buf fd.
    bool virtualAddresses = false;  ///< Peers name a byte by its address, and not by its offset.
    size_t keyBytes = sizeof(uint64_t);
};

enum class Purpose : uint8_t {
    ReadSource,  ///< Peers may read the memory.
    ReadTarget,  ///< Our reads write to the memory, and peers have no access.
};

/// The memory that registering a buffer covers. It never includes the buffer's neighbours in a slab.
struct Extent {
    uint8_t* first = nullptr;  ///< Null if the buffer has no mapping.
    size_t bytes = 0;
    size_t pageBytes = 0;  ///< The largest page that the backing and the alignment allow.

    static Extent of(const Buffer& buffer);
    /// `first` is at `fileOffset` in a file made of pages of `backingBytes`.
    static size_t largestPage(const uint8_t* first, size_t fileOffset, size_t backingBytes);
    size_t translationEntries() const;
};

/// The address of a byte of registered memory, for this host and for a peer.
struct RegionAddress {
    uint8_t* local = nullptr;
    void* descriptor = nullptr;
    uint64_t key = 0;
    uint64_t address = 0;  ///< For a peer.
};

/// The registration of one buffer. Its key stops working when it is destroyed. The domain and the buffer
/// outlive it.
class Region {
public:
    /// Throws if no route takes the buffer: RegistrationFailure if an RDMA device refuses pinnable memory.
    Region(const DomainTraits& traits, const Buffer& buffer, Purpose purpose);

    /// "fabric-dma-buf", "fabric-pinned", or for a provider that sends with the CPU, "fabric-mapped".
    std::string_view route() const { return route_; }
    const Extent& extent() const { return extent_; }
    RegionAddress addressOf(size_t offset) const;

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
