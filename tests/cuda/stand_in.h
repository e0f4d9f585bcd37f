// SPDX-License-Identifier: MIT
// What a test can see and set in the stand-in for libcuda.so.1.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace framelane::test {

/// The stand-in exports one of these, as `cudaStandIn`.
struct StandIn {
    std::atomic<uint64_t> bytesUp = 0;
    std::atomic<int> registrations = 0;  ///< Made so far, like the next three.
    std::atomic<int> readOnlyRegistrations = 0;
    std::atomic<int> allocations = 0;
    std::atomic<int> imports = 0;
    /// The contexts, streams, events, allocations, registrations and imports that exist now.
    std::atomic<int> objects = 0;
    /// Calls that NVIDIA's documentation forbids, or that would make a real driver wait or race.
    std::atomic<int> violations = 0;

    std::atomic<bool> registersReadOnlyMemory = true;
    std::atomic<bool> paused = false;   ///< No stream makes progress.
    std::atomic<bool> faulted = false;  ///< As after a kernel has touched an illegal address.
    std::array<uint8_t, 16> uuid{1};
};

}  // namespace framelane::test
