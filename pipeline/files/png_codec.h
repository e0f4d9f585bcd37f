// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/frame.h>

#include <string>

namespace framelane::files {

/// Throws BadInput, with the `convert` that would help, unless this build can write the format as PNG.
void checkPngHolds(const VideoFormat& format);

/// Replaces `bytes` with a whole PNG file. Limited range is expanded, and HDR or a wide gamut is tagged.
void encodePng(const Frame& frame, std::string& bytes);

}  // namespace framelane::files
