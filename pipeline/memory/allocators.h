// SPDX-License-Identifier: MIT
// The allocators behind Buffer::allocate().
#pragma once

#include <framelane/buffer.h>
#include <framelane/catalog.h>
#include <framelane/fd.h>

namespace framelane {

/// The values of an `allocator` property.
inline constexpr std::string_view kAllocatorChoices = "udmabuf|memfd|heap|cma|hugepages";

Allocator parseAllocator(std::string_view name);

/// Lists the allocators, and tries each to see whether it works.
std::vector<DeviceInfo> listAllocators();

/// Creates a memfd of `size` bytes that can neither shrink nor grow, and can take more seals.
Fd createMemfd(size_t size, unsigned extraFlags = 0, const char* name = "framelane");
/// Creates a dma-buf over whole pages of such a memfd. Errors name the cause and the remedy.
Fd createUdmabuf(int memfd, size_t offset, size_t size);

}  // namespace framelane
