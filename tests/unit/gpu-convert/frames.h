// SPDX-License-Identifier: MIT
// Frames of any layout for the tests of `convert` on a GPU, and their comparison with the model.
#pragma once

#include <framelane/frame.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>

#include "model.h"
#include "tests/drivers/expectations.h"

namespace framelane::test {

/// Runs each test on both back ends. Its name ends with "/opencl" or "/vulkan".
#define FRAMELANE_ON_EACH_GPU(Suite)                                         \
    INSTANTIATE_TEST_SUITE_P(On, Suite, testing::Values("opencl", "vulkan"), \
                             [](const auto& each) { return each.param; })

struct Spacing {
    size_t rowPadding = 0;
    size_t planeGap = 0;   ///< Bytes before each plane.
    size_t alignment = 1;  ///< Of each stride.
    bool separateBuffers = false;
};

/// Every byte of its buffers is 0xFF.
inline Frame blankFrame(const VideoFormat& format, const Spacing& spacing = {}) {
    const kernels::FormatInfo info = kernels::formatInfo(format.pixels);
    Layout layout{.planeCount = info.planeCount};
    for (int index = 0; index < info.planeCount; ++index) {
        PlaneLayout& plane = layout.planes[index];
        const size_t rowBytes = info.rowBytes(index, format.width);
        const size_t start = spacing.separateBuffers ? 0 : layout.extent();
        const auto aligned = [&](size_t bytes) { return bytes + -bytes % spacing.alignment; };
        plane.buffer = spacing.separateBuffers ? index : 0;
        plane.offset = aligned(start + spacing.planeGap);
        plane.stride = aligned(rowBytes + spacing.rowPadding);
        plane.length = plane.stride * (info.rows(index, format.height) - 1) + rowBytes;
    }
    std::vector<std::shared_ptr<Buffer>> buffers;
    for (int index = 0; index < (spacing.separateBuffers ? info.planeCount : 1); ++index) {
        const auto& buffer =
            buffers.emplace_back(Buffer::allocate(layout.extent(index) + 256, Allocator::Memfd));
        std::memset(buffer->mapping(), 0xFF, buffer->size());
    }
    return Frame::wrap(format, layout, buffers);
}

/// The frame's memory as it is now, whatever its fence says.
template <class Byte = const uint8_t>
kernels::Planes<Byte> planesOf(const Frame& frame) {
    kernels::Planes<Byte> planes;
    for (int index = 0; index < frame.layout().planeCount; ++index) {
        const PlaneLayout& plane = frame.layout().planes[index];
        planes.data[index] = frame.buffers()[plane.buffer]->mapping() + plane.offset;
        planes.stride[index] = plane.stride;
    }
    return planes;
}

inline Frame frameOf(const VideoFormat& format, const model::Picture& picture, const Spacing& spacing = {}) {
    Frame frame = blankFrame(format, spacing);
    model::pack(format, picture, planesOf<uint8_t>(frame));
    return frame;
}

/// Empty if `output`, once it is ready, is within the model's tolerance.
inline std::string mismatch(const Frame& input, const kernels::ConvertOptions& options, const Frame& output) {
    output.fence().wait();
    return model::mismatch(kernels::planConversion(input.format(), options), planesOf(input),
                           planesOf(output));
}

}  // namespace framelane::test
