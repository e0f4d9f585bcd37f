// SPDX-License-Identifier: MIT
#pragma once

#include "kernels/cpu/simd/kernels.h"

namespace framelane::kernels::cpu {

/// Zeroed memory that is aligned to a cache line, and that a loop may overrun by kSlack bytes.
class Scratch {
public:
    Scratch() = default;
    explicit Scratch(size_t bytes) : lines_((bytes + kSlack) / sizeof(CacheLine) + 1) {}

    uint8_t* bytes() { return reinterpret_cast<uint8_t*>(lines_.data()); }
    const uint8_t* bytes() const { return reinterpret_cast<const uint8_t*>(lines_.data()); }
    int16_t* samples() { return reinterpret_cast<int16_t*>(lines_.data()); }

private:
    struct alignas(64) CacheLine {
        std::array<int16_t, 32> samples;
    };
    std::vector<CacheLine> lines_;
};

}  // namespace framelane::kernels::cpu
