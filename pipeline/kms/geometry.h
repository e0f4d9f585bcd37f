// SPDX-License-Identifier: MIT
// Where a picture can go on a monitor. Arithmetic only: the device has the last word.
#pragma once

#include <xf86drmMode.h>

#include <framelane/stream_config.h>

namespace framelane::kms {

/// A whole framebuffer, shown at `target` in `mode`.
struct Projection {
    drmModeModeInfo mode{};
    Rect target;
    size_t plane = 0;  ///< An index into Head::planes, which the device chooses.
};

/// Best first: as large as fits the first mode, in a mode of its own size, and unscaled in the first mode.
std::vector<Projection> projections(std::span<const drmModeModeInfo> modes, const VideoFormat& format);

/// A framebuffer with the picture in its middle.
struct Canvas {
    VideoFormat format;
    Layout layout;
    Layout picture;
};

/// Best first: the picture alone; then, for planes that must cover the screen, with a border that fills a
/// mode. Only RGB gets one, as new memory is zeroed and that is black.
std::vector<Canvas> canvases(std::span<const drmModeModeInfo> modes, const VideoFormat& format,
                             const BufferRequirements& requirements);

}  // namespace framelane::kms
