// SPDX-License-Identifier: MIT
#include "frame/layout.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/system.h"
#include "kernels/frame_size.h"

namespace framelane {
namespace {

Error badLayout(const VideoFormat& format, const std::string& why) {
    return {ErrorCode::BadInput,
            fmt::format("the layout does not fit {} {}x{}: {}", toString(format.pixels), format.width,
                        format.height, why),
            "check the format, the size, and each plane's offset, stride and length"};
}

}  // namespace

bool hasRows(const VideoFormat& format) {
    return format.modifier == 0 && !kernels::formatInfo(format.pixels).compressed();
}

void checkSize(const VideoFormat& format) {
    kernels::checkFrameSize("a frame", kernels::formatInfo(format.pixels), format.width, format.height);
}

void checkLayout(const VideoFormat& format, const Layout& layout,
                 std::span<const std::shared_ptr<Buffer>> buffers) {
    checkSize(format);
    if (buffers.size() > kMaxPlanes || std::ranges::count(buffers, nullptr) > 0)
        throw badLayout(format, fmt::format("it takes up to {} buffers, none of them null", kMaxPlanes));
    const kernels::FormatInfo info = kernels::formatInfo(format.pixels);
    const bool rows = hasRows(format);
    if (layout.planeCount < 1 || layout.planeCount > kMaxPlanes ||
        (rows && layout.planeCount != info.planeCount))
        throw badLayout(format, fmt::format("it has {} planes, not {}", layout.planeCount, info.planeCount));

    for (int index = 0; index < layout.planeCount; ++index) {
        const PlaneLayout& plane = layout.planes[index];
        if (plane.buffer < 0 || size_t(plane.buffer) >= buffers.size())
            throw badLayout(
                format, fmt::format("plane {} is in buffer {}, which was not given", index, plane.buffer));
        const size_t size = buffers[plane.buffer]->size();
        if (plane.offset > size || plane.length > size - plane.offset)
            throw badLayout(format, fmt::format("plane {} has {} bytes from offset {}, in a buffer of {}",
                                                index, plane.length, plane.offset, size));
        if (!rows)
            continue;
        const size_t rowBytes = info.rowBytes(index, format.width);
        if (plane.stride < rowBytes || plane.stride > kMaxFrameBytes)
            throw badLayout(format, fmt::format("plane {} has a stride of {}, for rows of {} bytes", index,
                                                plane.stride, rowBytes));
        const size_t needed = plane.stride * size_t(info.rows(index, format.height) - 1) + rowBytes;
        if (plane.length < needed)
            throw badLayout(format,
                            fmt::format("plane {} has {} bytes, and needs {}", index, plane.length, needed));
    }
}

Layout alignedLayout(const VideoFormat& format, size_t pitchAlignment, size_t planeAlignment) {
    checkSize(format);
    if (!hasRows(format))
        throw Error(ErrorCode::BadInput, fmt::format("frames of {} have no fixed layout", toString(format)),
                    "use an uncompressed, linear format");
    if (std::min(pitchAlignment, planeAlignment) == 0 ||
        std::max(pitchAlignment, planeAlignment) > kMaxFrameBytes)
        throw Error(ErrorCode::BadInput, "an alignment must be from 1 byte to 1 GiB");
    const kernels::FormatInfo info = kernels::formatInfo(format.pixels);
    Layout layout{.planeCount = info.planeCount};
    size_t end = 0;
    for (int index = 0; index < info.planeCount; ++index) {
        PlaneLayout& plane = layout.planes[index];
        plane.offset = roundUp(end, planeAlignment);
        plane.stride = roundUp(info.rowBytes(index, format.width), pitchAlignment);
        plane.length = plane.stride * size_t(info.rows(index, format.height));
        end = plane.offset + plane.length;
    }
    return layout;
}

Layout Layout::packed(const VideoFormat& format, size_t pitchAlignment) {
    return alignedLayout(format, pitchAlignment, 1);
}

size_t Layout::extent(int buffer) const {
    size_t end = 0;
    for (int index = 0; index < std::min(planeCount, kMaxPlanes); ++index)
        if (planes[index].buffer == buffer)
            end = std::max(end, planes[index].offset + planes[index].length);
    return end;
}

size_t derivedStride(const kernels::FormatInfo& info, int plane, size_t firstStride) {
    const size_t numerator = size_t(info.planes[plane].groupBytes) * info.planes[0].groupPixels;
    const size_t denominator = size_t(info.planes[plane].groupPixels) * info.planes[0].groupBytes;
    return (firstStride * numerator + denominator - 1) / denominator;
}

size_t buffersPerFrame(const Layout& layout) {
    int last = 0;
    for (int index = 0; index < layout.planeCount; ++index)
        last = std::max(last, layout.planes[index].buffer);
    return size_t(last) + 1;
}

Layout croppedLayout(const VideoFormat& format, Layout layout, const Rect& part) {
    const kernels::FormatInfo info = kernels::formatInfo(format.pixels);
    for (int index = 0; index < layout.planeCount; ++index) {
        PlaneLayout& plane = layout.planes[index];
        plane.offset += size_t(info.rows(index, part.y)) * plane.stride + info.rowBytes(index, part.x);
        plane.length =
            size_t(info.rows(index, part.height) - 1) * plane.stride + info.rowBytes(index, part.width);
    }
    return layout;
}

Plane<uint8_t> planeShape(const VideoFormat& format, const Layout& layout, int plane) {
    const PlaneLayout& where = layout.planes[plane];
    if (!hasRows(format))
        return {.stride = where.length, .rowBytes = where.length, .rows = 1};
    const kernels::FormatInfo info = kernels::formatInfo(format.pixels);
    return {.stride = where.stride,
            .rowBytes = info.rowBytes(plane, format.width),
            .rows = info.rows(plane, format.height)};
}

size_t payloadBytes(const VideoFormat& format, const Layout& layout) {
    size_t bytes = 0;
    for (int plane = 0; plane < layout.planeCount; ++plane) {
        const Plane<uint8_t> shape = planeShape(format, layout, plane);
        bytes += shape.rowBytes * size_t(shape.rows);
    }
    return bytes;
}

}  // namespace framelane
