// SPDX-License-Identifier: MIT
// Marks are written at fixed intervals, as a frame's offsets are known only once it has arrived.
#include "v4l2/marks.h"

#include <algorithm>
#include <cstring>

#include "kernels/formats.h"
#include "memory/cpu_access.h"

namespace framelane::v4l2 {
namespace {

constexpr std::string_view kMark = "\x9c\x1d not a frame\xe3\x62";
constexpr size_t kMarkSpacing = 1024;

/// Returns true if a mark at `offset` in the plane's buffer covers only pixels that the device writes.
bool onPixels(const Frame& frame, int index, const Rect& written, size_t offset) {
    const PlaneLayout& plane = frame.layout().planes[index];
    if (offset < plane.offset || offset + kMark.size() > plane.offset + plane.length)
        return false;
    const kernels::FormatInfo info = kernels::formatInfo(frame.format().pixels);
    if (info.compressed())
        return true;

    // Only whole groups count: the last one of a v210 row is mostly padding.
    const kernels::PlaneInfo& shape = info.planes[index];
    const int right = std::min(written.x + written.width, frame.format().width);
    const size_t end = size_t(right / shape.groupPixels) * shape.groupBytes;
    const size_t column = (offset - plane.offset) % plane.stride;
    const int row = int((offset - plane.offset) / plane.stride);
    return column >= info.rowBytes(index, written.x) && column + kMark.size() <= end &&
           row >= info.rows(index, written.y) && row < (written.y + written.height) >> shape.rowShift;
}

}  // namespace

void writeMarks(const Buffer& buffer) {
    const CpuAccess access(buffer, Access::ReadWrite);
    for (size_t offset = 0; offset + kMark.size() <= buffer.size(); offset += kMarkSpacing)
        std::memcpy(&access.bytes()[offset], kMark.data(), kMark.size());
}

bool eraseSurvivingMarks(const Frame& frame, const Rect& written) {
    bool left = false;
    for (int index = 0; index < int(frame.buffers().size()); ++index) {
        const CpuAccess access(*frame.buffers()[index], Access::ReadWrite);
        const std::span<uint8_t> bytes = access.bytes();
        for (size_t offset = 0; offset + kMark.size() <= bytes.size(); offset += kMarkSpacing) {
            if (std::memcmp(&bytes[offset], kMark.data(), kMark.size()) != 0)
                continue;
            std::memset(&bytes[offset], 0, kMark.size());
            for (int plane = 0; plane < frame.layout().planeCount; ++plane)
                if (frame.layout().planes[plane].buffer == index && onPixels(frame, plane, written, offset))
                    left = true;
        }
    }
    return left;
}

}  // namespace framelane::v4l2
