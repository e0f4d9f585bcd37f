// SPDX-License-Identifier: MIT
// Measures bouncing where debugfs can be read, and otherwise infers it from sysfs.
#include "v4l2/bounce.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "base/system.h"
#include "base/text.h"

namespace framelane::v4l2 {
namespace {

constexpr uint64_t kSwiotlbSlotBytes = 2048;

std::optional<uint64_t> readNumber(const std::string& path) {
    uint64_t number = 0;
    if (std::ifstream(path) >> number)
        return number;
    return std::nullopt;
}

/// One past the highest physical address of RAM. Unlike /proc/iomem, anyone may read this.
uint64_t endOfRam(const std::string& root) {
    std::ifstream zones(root + "/proc/zoneinfo");
    uint64_t spanned = 0;
    uint64_t end = 0;
    for (std::string word; zones >> word;) {
        if (word == "spanned")
            zones >> spanned;
        else if (uint64_t start = 0; word == "start_pfn:" && zones >> start)
            end = std::max(end, start + spanned);
    }
    return end * pageSize();
}

bool behindIommu(const std::string& device) {
    std::string type;
    std::ifstream(device + "/iommu_group/type") >> type;
    std::error_code absent;
    return type != "identity" && std::filesystem::exists(device + "/iommu_group", absent);
}

}  // namespace

BounceCheck::BounceCheck(const std::string& device, std::string root)
    : root_(std::move(root)), before_(bytesBouncing()) {
    const std::optional<uint64_t> bits = readNumber(root_ + device + "/dma_mask_bits");
    if (bits && *bits < 64 && endOfRam(root_) > uint64_t{1} << *bits && !behindIommu(root_ + device))
        narrowBits_ = bits;
}

std::optional<uint64_t> BounceCheck::bytesBouncing() const {
    const std::optional<uint64_t> slots = readNumber(root_ + "/sys/kernel/debug/swiotlb/io_tlb_used");
    return slots ? std::optional(*slots * kSwiotlbSlotBytes) : std::nullopt;
}

std::string BounceCheck::verdict(size_t bytes, bool imported) const {
    const std::string remedy = imported ? "use memory=export, or enable the IOMMU" : "enable the IOMMU";
    const std::optional<uint64_t> after = bytesBouncing();
    if (before_ && after) {
        // The count is for the whole machine, so a small rise counts only if this device is likely to bounce.
        const uint64_t rise = *after - std::min(*before_, *after);
        if (rise >= (narrowBits_ ? 1 : std::max<size_t>(bytes / 2, 1)))
            return "the device cannot address the buffers, so the kernel copies frames through swiotlb; " +
                   remedy;
        return {};
    }
    // A driver allocates its own buffers within its device's reach.
    if (narrowBits_ && imported)
        return fmt::format(
            "the device addresses only {} bits of this machine's RAM and has no IOMMU, so the kernel is "
            "likely to copy frames through swiotlb; {}",
            *narrowBits_, remedy);
    return {};
}

}  // namespace framelane::v4l2
