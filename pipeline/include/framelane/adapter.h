// SPDX-License-Identifier: MIT
// The library's own rules, for code that connects it to another framework, as the GStreamer plugin does.
#pragma once

#include <framelane/pool.h>

namespace framelane {

struct PixelFormatInfo {
    PixelFormat pixels{};
    /// The `format` field of GStreamer's caps, as a static string. Empty if it has none.
    std::string_view gstreamerName;
    /// Whether `convert` and kernels understand its samples. Other formats only pass through.
    bool convertible = false;
};

/// Every format that has a name.
FRAMELANE_API std::vector<PixelFormatInfo> listPixelFormats();

/// The format's colour tags, with the matrix, range and siting that the library assumes for missing ones.
FRAMELANE_API Colour colourWithDefaults(const VideoFormat& format);

/// Gives `to` the metadata and attachments of `from`.
FRAMELANE_API void copyDescription(const Frame& from, Frame& to);
/// Copies pixels, tags, metadata and attachments into an exclusive frame of the same pixel format and size.
/// The caller declares the copy.
FRAMELANE_API void copyFrame(const Frame& from, Frame& to);

/// Adds one frame to a pool that has each frame in one buffer.
FRAMELANE_API void growPool(Pool& pool);

}  // namespace framelane
