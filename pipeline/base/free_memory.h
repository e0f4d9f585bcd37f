// SPDX-License-Identifier: MIT
// Checks that a pool fits in memory. Allocating too large a memfd does not fail, but wakes the OOM killer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace framelane {

/// How many more bytes this process can get, from the machine and within the limits of its control groups.
struct FreeMemory {
    uint64_t ram = UINT64_MAX;       ///< Unused, or holding caches that the kernel can drop.
    uint64_t withSwap = UINT64_MAX;  ///< Also free swap, and the machine's reserved huge pages.
    bool limitedByCgroup = false;    ///< True if a control group, and not the machine, sets `withSwap`.
};

/// Reads /proc and /sys/fs/cgroup, of version 1 or 2, below `root`. A missing file sets no limit.
FreeMemory freeMemory(const std::string& root = {});

/// Throws Failed if these frames exceed FreeMemory::withSwap.
void checkPoolFits(int frames, size_t frameBytes);
/// Throws Failed if `bytes`, which another process is asking for, is over half of FreeMemory::ram.
void checkGrowthFits(size_t bytes);

}  // namespace framelane
