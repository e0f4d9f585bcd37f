// SPDX-License-Identifier: MIT
// The driver profiles, and what the OpenCL and Vulkan layers share to play them.
#pragma once

#include <cstddef>
#include <string_view>

#include "drivers/counters.h"

namespace framelane::test::layer {

/// What a driver does with a host pointer that it is asked to import.
enum class HostPointers : uint8_t {
    Any,
    /// It pins the pages for writing at the import, which fails for a read-only mapping.
    Writable,
    /// It pins them for writing at each submit, where a failure loses the device.
    WritableAtSubmit,
    /// As Writable, and no file may lie behind the mapping. A memfd is a file.
    Anonymous,
    None,
};

/// Which list of Vulkan memory types a driver has.
enum class MemoryTypes : uint8_t { Discrete, SharedCache, CarveOut, Uncached, NonCoherent };

struct Profile {
    std::string_view name;
    uint32_t vendor = 0;
    bool discrete = false;

    /// OpenCL drivers silently copy what they cannot import, and Vulkan drivers refuse it.
    HostPointers openClPointers = HostPointers::Any;
    /// What the profile adds to the options of the strict OpenCL layer.
    std::string_view openClOptions{};
    bool lateCallbacks = false;

    HostPointers vulkanPointers = HostPointers::Writable;
    MemoryTypes memoryTypes = MemoryTypes::Discrete;
    /// The number of queues in a discrete card's transfer family.
    uint32_t transferQueues = 2;
    uint32_t maxStorageBuffers = UINT32_MAX;
    /// The device reads this far past the end of a buffer, so an imported dma-buf must be larger.
    size_t readAheadBytes = 0;
};

/// The profile that the environment names now, or null. An unknown name aborts the process.
const Profile* currentProfile();

/// Reports that the application broke a rule, and aborts.
[[noreturn]] void breach(std::string_view rule);

/// The shared counters, or private ones while the environment names no file.
DriverCounters& counters();
void countLaunches(uint64_t launched, uint64_t inFlight);
/// Counts a transfer, if it crosses the bus.
void countTransfer(bool fromHost, bool toHost, uint64_t bytes);

/// How this process maps an address.
struct Mapping {
    bool writable = true;
    bool anonymous = true;
};
Mapping mappingAt(const void* pointer);
/// Whether a driver with that rule can pin the mapping.
bool canImport(HostPointers rule, const Mapping& mapping);

}  // namespace framelane::test::layer
