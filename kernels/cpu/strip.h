// SPDX-License-Identifier: MIT
// A few rows of a picture that stay in cache between two steps of a conversion.
#pragma once

#include "kernels/cpu/band.h"
#include "kernels/cpu/scratch.h"

namespace framelane::kernels::cpu {

class Strip {
public:
    Strip(PixelFormat pixels, int width, int rows) : info_(formatInfo(pixels)) {
        for (int plane = 0; plane < info_.planeCount; ++plane) {
            // An odd number of cache lines, so that a column is spread over every set of the cache.
            strides_[plane] = ((info_.rowBytes(plane, width) + 63) / 64 | 1) * 64;
            memory_[plane] = Scratch(strides_[plane] * info_.rows(plane, rows));
        }
    }

    /// The planes of a whole picture whose rows from `top` on are this strip. No other row may be touched.
    template <class Byte = uint8_t>
    Planes<Byte> planes(int top = 0) {
        Planes<Byte> planes{.stride = strides_};
        for (int plane = 0; plane < info_.planeCount; ++plane)
            planes.data[plane] = memory_[plane].bytes() - strides_[plane] * info_.rows(plane, top);
        return planes;
    }

private:
    FormatInfo info_;
    std::array<size_t, kMaxFormatPlanes> strides_{};
    std::array<Scratch, kMaxFormatPlanes> memory_;
};

/// For a converter that runs inside a band, and writes to a strip.
inline Tuning stripTuning(const Setup& setup) {
    return {.target = setup.kernels ? setup.kernels->name : "scalar", .streamingBytes = SIZE_MAX};
}

}  // namespace framelane::kernels::cpu
