// SPDX-License-Identifier: MIT
// JPEG pictures from raw frames, and from a camera's MJPEG.
#pragma once

#include <framelane/processor.h>

#include "picture.h"

namespace framelane::view {

struct JpegOptions {
    int quality = 80;
    int maxWidth = kMaxSide;
};

/// Encodes raw frames of any format that `convert` takes. One thread at a time may use it.
class JpegEncoder {
public:
    JpegEncoder(const JpegOptions& options, RunOptions run);

    /// Throws BadInput for a format that cannot be encoded.
    void prepare(const VideoFormat& format);
    void encode(const Frame& frame, Picture& picture);

private:
    JpegOptions options_;
    RunOptions run_;
    std::shared_ptr<void> compressor_;
    std::optional<VideoFormat> prepared_;
    std::optional<Processor> converter_;
};

/// Copies a frame of MJPEG. Most USB cameras leave out the standard Huffman tables, which some browsers need,
/// so this adds them if there are none. Throws BadInput if the bytes do not start with a JPEG's headers.
void copyJpeg(std::span<const uint8_t> jpeg, Picture& picture);

}  // namespace framelane::view
