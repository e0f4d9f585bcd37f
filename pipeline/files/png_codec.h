// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/frame.h>

#include <memory>
#include <string>
#include <vector>

struct libdeflate_compressor;

namespace framelane::files {

/// Throws BadInput, with the `convert` that would help, unless this build can write the format as PNG.
void checkPngHolds(const VideoFormat& format);

/// Keeps its buffers from one picture to the next.
class PngEncoder {
public:
    /// Replaces `bytes` with a whole PNG file. Limited range is expanded, and HDR or a wide gamut is tagged.
    void encode(const Frame& frame, std::string& bytes);

private:
    std::shared_ptr<libdeflate_compressor> compressor_;
    std::vector<uint8_t> rows_;
    std::vector<uint8_t> filtered_;
    std::string compressed_;
};

}  // namespace framelane::files
