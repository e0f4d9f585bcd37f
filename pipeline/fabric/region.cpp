// SPDX-License-Identifier: MIT
#include "fabric/region.h"

#include <fmt/core.h>

#include <bit>

#include "base/system.h"
#include "fabric/errors.h"
#include "fabric/key.h"

namespace framelane::fabric {
namespace {

#ifdef FI_MR_DMABUF
static_assert(DmaBufRange::kFlag == FI_MR_DMABUF && sizeof(DmaBufRange) == sizeof(fi_mr_dmabuf) &&
              offsetof(DmaBufRange, offset) == offsetof(fi_mr_dmabuf, offset) &&
              offsetof(DmaBufRange, length) == offsetof(fi_mr_dmabuf, len) &&
              offsetof(DmaBufRange, base) == offsetof(fi_mr_dmabuf, base_addr) &&
              offsetof(fi_mr_attr, dmabuf) == offsetof(fi_mr_attr, mr_iov));
#endif

/// The attributes followed by zeros, since a libfabric that is newer than these headers reads more fields.
struct RegionAttributes {
    fi_mr_attr known{};
    std::array<uint64_t, 16> newer{};
};

/// A provider that makes its own keys ignores the one that we request.
uint64_t randomKey(size_t keyBytes) {
    uint64_t key = 0;
    fillRandom({reinterpret_cast<uint8_t*>(&key), std::min(keyBytes, sizeof key)});
    return key;
}

}  // namespace

size_t Extent::largestPage(const uint8_t* first, size_t fileOffset, size_t backingBytes) {
    const uintptr_t shift = (reinterpret_cast<uintptr_t>(first) - fileOffset) | backingBytes;
    return size_t{1} << std::countr_zero(shift);
}

Extent Extent::of(const Buffer& buffer) {
    const size_t huge = hugetlbPageSize(buffer.file());
    return {.first = buffer.mapping(),
            .bytes = buffer.size(),
            .pageBytes = huge != 0 ? largestPage(buffer.mapping(), buffer.fileOffset(), huge) : pageSize()};
}

size_t Extent::translationEntries() const {
    return roundUp(reinterpret_cast<uintptr_t>(first) % pageBytes + bytes, pageBytes) / pageBytes;
}

Region::Region(const DomainTraits& traits, const Buffer& buffer, Purpose purpose)
    : extent_(Extent::of(buffer)), virtualAddresses_(traits.virtualAddresses) {
    const auto attempt = [&](const void* memory, uint64_t flags) {
        const RegionAttributes attributes{
            {.mr_iov = static_cast<const iovec*>(memory),
             .iov_count = 1,
             .access = purpose == Purpose::ReadSource ? FI_REMOTE_READ : FI_READ,
             .requested_key = randomKey(traits.keyBytes)}};
        fid_mr* region = nullptr;
        const int result = fi_mr_regattr(traits.domain, &attributes.known, flags, &region);
        region_.reset(result == 0 ? region : nullptr);
        return result;
    };

    const DmaBufRange range{.fd = buffer.dmaBuf(), .length = extent_.bytes, .base = extent_.first};
    if (traits.dmaBuf && range.fd >= 0 && attempt(&range, DmaBufRange::kFlag) == 0) {
        route_ = "fabric-dma-buf";
        return;
    }
    if (!extent_.first || (traits.rdma && !buffer.pinnable()))
        throw Error(
            ErrorCode::Failed,
            fmt::format("memory from `{}` cannot be {}, and the provider does not take it as a dma-buf",
                        buffer.origin(), extent_.first ? "pinned" : "mapped"),
            "use allocator=udmabuf (on `v4l2`, with memory=import), or provider=tcp");
    const iovec pages{extent_.first, extent_.bytes};
    if (const int result = attempt(&pages, 0); result != 0) {
        const std::string what = fmt::format("cannot register {} KiB", extent_.bytes >> 10);
        if (!traits.rdma)
            throw fabricError(what, result);
        throw RegistrationFailure(
            fabricError(what, result, "raise the limit on locked memory (ulimit -l), or use provider=tcp"));
    }
    route_ = traits.rdma ? "fabric-pinned" : "fabric-mapped";
}

RegionAddress Region::addressOf(size_t offset) const {
    const uintptr_t address = reinterpret_cast<uintptr_t>(extent_.first) + offset;
    // A dma-buf with no mapping is registered at address 0.
    return {.local = reinterpret_cast<uint8_t*>(address),  // NOLINT(performance-no-int-to-ptr)
            .descriptor = fi_mr_desc(region_.get()),
            .key = fi_mr_key(region_.get()),
            .address = virtualAddresses_ ? address : offset};
}

}  // namespace framelane::fabric
