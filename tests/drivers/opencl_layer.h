// SPDX-License-Identifier: MIT
// What tests can ask of the strict OpenCL test layer. docs/testing.md describes it.
#pragma once

#include <atomic>

namespace framelane::test {

/// A comma list of what the layer offers, and of the faults that it has. It is read at each call.
inline constexpr const char* kLayerVariable = "FRAMELANE_TEST_OPENCL";

struct LayerCounts {
    std::atomic<int> imports;  ///< That succeeded, by any route.
    std::atomic<int> live;     ///< Of those, not yet destroyed.
    std::atomic<int> refusals;
    std::atomic<int> acquires;
    std::atomic<int> releases;
    std::atomic<int> builds;
};

/// The name under which clGetExtensionFunctionAddressForPlatform() gives the layer's LayerCounts.
inline constexpr const char* kLayerCounts = "framelaneTestLayerCounts";

}  // namespace framelane::test
