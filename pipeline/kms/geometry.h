// SPDX-License-Identifier: MIT
// Computes where a picture can go on a monitor. A test commit then decides which placement the device
// accepts.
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

/// Returns the candidates, best first: as large as fits the first mode, in a mode of the picture's own size,
/// and unscaled in the first mode.
std::vector<Projection> projections(std::span<const drmModeModeInfo> modes, const VideoFormat& format);

/// A framebuffer with the picture in its middle.
struct Canvas {
    VideoFormat format;
    Layout layout;
    Layout picture;
};

/// Returns the candidates, best first: the picture alone, and then, for planes that must cover the screen,
/// the picture with a border that fills a mode. Only RGB gets a border, as new memory is zeroed, which is
/// black only in RGB.
std::vector<Canvas> canvases(std::span<const drmModeModeInfo> modes, const VideoFormat& format,
                             const BufferRequirements& requirements);

}  // namespace framelane::kms
