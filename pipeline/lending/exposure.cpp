// SPDX-License-Identifier: MIT
#include "lending/exposure.h"

#include <algorithm>
#include <cstring>

#include "frame/layout.h"
#include "frame/lease.h"
#include "memory/cpu_access.h"

namespace framelane::lending {
namespace {

constexpr std::string_view kExposedByCrop =
    "they are part of a larger picture, which readers must not see; let a stage that makes new frames, such "
    "as a convert that scales or changes the format, do the cropping";
constexpr std::string_view kExposedByPadding =
    "their buffers hold other data around the picture, which readers must not see; make them in a pool, or "
    "zero the padding";

/// With more padding than this beyond the picture's own size, a copy is cheaper than a check.
constexpr size_t kMostPaddingChecked = size_t{1} << 20;

bool isZero(std::span<const uint8_t> bytes) {
    return bytes.empty() ||
           (bytes[0] == 0 && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

bool hasCleanPadding(const VideoFormat& format, const Layout& layout, const Buffer& buffer, int bufferIndex) {
    // The planes in this buffer, in the order in which they lie.
    std::array<std::pair<size_t, int>, kMaxPlanes> planes;
    planes.fill({SIZE_MAX, -1});
    size_t pictureBytes = 0;
    for (int plane = 0; plane < layout.planeCount; ++plane) {
        if (layout.planes[plane].buffer != bufferIndex)
            continue;
        planes[plane] = {layout.planes[plane].offset, plane};
        const Plane<uint8_t> shape = planeShape(format, layout, plane);
        pictureBytes += shape.rowBytes * size_t(shape.rows);
    }
    std::ranges::sort(planes);
    if (!buffer.mapping())
        return true;
    if (buffer.size() > 2 * pictureBytes + kMostPaddingChecked)
        return false;

    const CpuAccess access(buffer, Access::Read);
    size_t checked = 0;
    for (const auto& [offset, plane] : planes) {
        const Plane<uint8_t> shape = plane < 0 ? Plane<uint8_t>{} : planeShape(format, layout, plane);
        for (int y = 0; y < shape.rows; ++y) {
            const size_t row = offset + size_t(y) * shape.stride;
            if (row > checked && !isZero(access.bytes().subspan(checked, row - checked)))
                return false;
            checked = std::max(checked, row + shape.rowBytes);
        }
    }
    return isZero(access.bytes().subspan(checked));
}

std::string_view whyExposed(const VideoFormat& format, const Layout& layout,
                            std::span<const std::shared_ptr<Buffer>> buffers, size_t wholePictureBytes) {
    if (wholePictureBytes > 0)
        return hasRows(format) && payloadBytes(format, layout) < wholePictureBytes ? kExposedByCrop
                                                                                   : std::string_view();
    for (size_t index = 0; format.modifier == 0 && index < buffers.size(); ++index)
        if (!hasCleanPadding(format, layout, *buffers[index], int(index)))
            return kExposedByPadding;
    return {};
}

}  // namespace

std::string_view whyExposed(const Frame& frame) {
    return whyExposed(frame.format(), frame.layout(), frame.buffers(), wholePictureBytes(frame));
}

std::string_view whyExposed(const StreamConfig& config) {
    // What idle buffers hold says nothing about the frames to come.
    if (config.idle && config.wholePictureBytes == 0)
        return {};
    const size_t buffers = buffersPerFrame(config.layout);
    return whyExposed(config.format, config.layout, std::span(config.buffers).first(buffers),
                      config.wholePictureBytes);
}

}  // namespace framelane::lending
