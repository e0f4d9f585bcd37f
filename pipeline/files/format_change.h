// SPDX-License-Identifier: MIT
// What the containers share when the format changes in mid-stream.
#pragma once

#include <fmt/core.h>
#include <framelane/format.h>

namespace framelane::files {

inline bool sameGeometry(const VideoFormat& a, const VideoFormat& b) {
    return a.pixels == b.pixels && a.width == b.width && a.height == b.height;
}

/// Which field comes first may change from frame to frame, and that is no change of mode.
inline bool sameMode(VideoFormat first, const VideoFormat& second) {
    first.field = second.field;
    return first == second;
}

inline std::string describeChange(const VideoFormat& from, const VideoFormat& to) {
    return fmt::format("the format changed from {} to {}", toString(from), toString(to));
}

/// The stage that would keep every frame in the pixel format and size of `format`.
inline std::string convertingTo(const VideoFormat& format) {
    return fmt::format("convert format={} width={} height={}", toString(format.pixels), format.width,
                       format.height);
}

}  // namespace framelane::files
