// SPDX-License-Identifier: MIT
// Arithmetic and checks on formats and layouts.
#pragma once

#include <framelane/frame.h>

namespace framelane {

/// Throws BadInput unless the size is within kMaxSide and kMaxFrameBytes.
void checkSize(const VideoFormat& format);
/// Throws BadInput unless every plane's rows lie apart, and inside its buffer.
void checkLayout(const VideoFormat& format, const Layout& layout,
                 std::span<const std::shared_ptr<Buffer>> buffers);

/// As Layout::packed(), with each plane's offset a multiple of `planeAlignment`.
Layout alignedLayout(const VideoFormat& format, size_t pitchAlignment, size_t planeAlignment);

/// The layout of a part of the picture, in the same buffers. Its edges must not split a group of pixels.
Layout croppedLayout(const VideoFormat& format, Layout layout, const Rect& part);

/// A plane's rows, with no data. A compressed or tiled plane is one row.
Plane<uint8_t> planeShape(const VideoFormat& format, const Layout& layout, int plane);
/// The bytes of all rows, without their padding.
size_t payloadBytes(const VideoFormat& format, const Layout& layout);

/// Whether the frames have rows that we can address.
bool hasRows(const VideoFormat& format);

}  // namespace framelane
