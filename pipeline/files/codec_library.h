// SPDX-License-Identifier: MIT
// The codec module, which is loaded only when a file needs it. Any thread may call these.
#pragma once

#include <framelane/codecs.h>

namespace framelane::files {

inline constexpr std::string_view kCodecLibraryRemedy =
    "install the package framelane-ffmpeg, or FFmpeg's libraries and build with -Dffmpeg=enabled";

bool hasCodecLibrary();
/// Throws BadInput if the module is not installed, or cannot be loaded.
const codecs::Library& codecLibrary();

}  // namespace framelane::files
