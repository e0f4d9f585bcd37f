// SPDX-License-Identifier: MIT
// The header line of a YUV4MPEG2 stream, to and from a format.
#pragma once

#include "files/packing.h"

namespace framelane::files {

inline constexpr std::string_view kY4mMagic = "YUV4MPEG2";
inline constexpr std::string_view kY4mFrame = "FRAME";
inline constexpr size_t kLongestY4mLine = 4096;

struct Y4mHeader {
    VideoFormat format;
    bool mixedFields = false;  ///< Each frame's own line gives its field order.
    bool alpha = false;        ///< A fourth plane follows the format's three.
    bool byGStreamer = false;  ///< The tags are in y4menc's order.
};

/// `line` has no line ending. Throws BadInput, also for a size beyond the limits.
Y4mHeader parseY4mHeader(std::string_view line);
/// The field order on a FRAME line of a mixed stream. Progressive film with pulldown has none.
Field y4mFrameField(std::string_view line, PixelFormat pixels);
/// GStreamer 1.22 writes its buffers as they are: with rows of whole 32-bit words, and in I420 an even
/// number of them.
Packing gstreamerPacking(const VideoFormat& format);

/// Throws BadInput, with the `convert` that would help, unless Y4M can hold the format.
void checkY4mHolds(const VideoFormat& format);
/// Returns the header, with its line ending.
std::string y4mHeaderLine(const VideoFormat& format);

}  // namespace framelane::files
