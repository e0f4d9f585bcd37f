// SPDX-License-Identifier: MIT
// How a test chooses a driver profile, reads what the layers counted, and pauses the device.
// docs/testing.md describes the profiles.
#pragma once

#include <atomic>
#include <cstdint>

namespace framelane::test {

/// Names the profile. A device keeps the profile that was set when it was opened.
inline constexpr const char* kProfileVariable = "FRAMELANE_TEST_DRIVER";
/// Names a file that holds a DriverCounters. Every process that has the variable adds to the same counts.
inline constexpr const char* kCountersVariable = "FRAMELANE_TEST_DRIVER_COUNTERS";

/// Work is counted when it is submitted. scripts/with-driver prints the counts in this order.
struct DriverCounters {
    /// Bytes that transfer commands move from host memory to a discrete card's memory.
    std::atomic<uint64_t> bytesUp;
    std::atomic<uint64_t> bytesDown;
    /// The size of the host memory that is bound to kernels on a discrete card, summed over launches. A
    /// kernel may read or write any of it across the bus. Vulkan's uniform buffers are left out.
    std::atomic<uint64_t> kernelHostBytes;
    std::atomic<uint64_t> launches;
    /// The most kernel launches that were submitted and not finished at one time.
    std::atomic<uint64_t> mostLaunchesInFlight;
    std::atomic<uint64_t> devicesLost;

    /// Work that is submitted while a test sets this does not finish until the test clears it.
    std::atomic<bool> paused;
    /// While a test sets this, a profile with late callbacks delivers none.
    std::atomic<bool> callbacksPaused;

    void reset() {
        bytesUp = bytesDown = kernelHostBytes = launches = mostLaunchesInFlight = devicesLost = 0;
    }
};

/// The counters in the file that kCountersVariable names. If it is not set, this makes a file and sets the
/// variable, so that the layers in this process and in its children use it from then on.
DriverCounters& driverCounters();

}  // namespace framelane::test
