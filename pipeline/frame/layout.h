// SPDX-License-Identifier: MIT
// Arithmetic and checks on formats and layouts.
#pragma once

#include <framelane/frame.h>

namespace framelane {

namespace kernels {
struct FormatInfo;
}

/// Throws BadInput unless the size is within kMaxSide and kMaxFrameBytes.
void checkSize(const VideoFormat& format);
/// Throws BadInput if a plane's rows overlap, or extend beyond its buffer.
void checkLayout(const VideoFormat& format, const Layout& layout,
                 std::span<const std::shared_ptr<Buffer>> buffers);

/// As Layout::packed(), with each plane's offset a multiple of `planeAlignment`.
Layout alignedLayout(const VideoFormat& format, size_t pitchAlignment, size_t planeAlignment);

/// Returns the layout of a part of the picture, in the same buffers. The part's edges must not split a group
/// of pixels.
Layout croppedLayout(const VideoFormat& format, Layout layout, const Rect& part);

/// Returns the size and number of a plane's rows, with a null pointer. A compressed or tiled plane is one
/// row.
Plane<uint8_t> planeShape(const VideoFormat& format, const Layout& layout, int plane);
/// Returns the total size of all rows, without their padding.
size_t payloadBytes(const VideoFormat& format, const Layout& layout);

/// Returns a plane's stride where only the first plane's is stated, as V4L2 derives it: I420's chroma has
/// half the stride of its luma, and NV12's the same.
size_t derivedStride(const kernels::FormatInfo& info, int plane, size_t firstStride);
/// Returns the number of buffers that one frame has.
size_t buffersPerFrame(const Layout& layout);

/// Returns true if frames of this format have rows that we can address.
bool hasRows(const VideoFormat& format);

}  // namespace framelane
