// SPDX-License-Identifier: MIT
// Detects whether the kernel copies a device's frames through bounce buffers (swiotlb), as it silently does
// for memory that the device cannot address.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace framelane::v4l2 {

/// Construct it before a device's buffers are mapped for DMA, and call verdict() afterwards.
class BounceCheck {
public:
    /// `device` is the hardware's folder in sysfs. `root` is where /sys and /proc are.
    explicit BounceCheck(const std::string& device, std::string root = {});

    /// Returns the cause and the remedy if frames bounce, or may, and else an empty text. `bytes` is the
    /// total size of the buffers.
    std::string verdict(size_t bytes, bool imported) const;

private:
    /// Only root can read this.
    std::optional<uint64_t> bytesBouncing() const;

    std::string root_;
    std::optional<uint64_t> before_;
    /// The device's address bits, if they do not reach all of RAM and no IOMMU makes up for that.
    std::optional<uint64_t> narrowBits_;
};

}  // namespace framelane::v4l2
