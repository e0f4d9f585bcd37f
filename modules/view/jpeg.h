// SPDX-License-Identifier: MIT
// JPEG pictures from raw frames.
#pragma once

#include <framelane/pool.h>
#include <framelane/processor.h>

#include "picture.h"

namespace framelane::view {

struct JpegOptions {
    int quality = 80;
    int maxWidth = kMaxSide;
};

/// Encodes raw frames of any format that `convert` takes or makes. One thread at a time may use it.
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
    std::optional<Pool> painted_;  ///< The RGB form of a tensor.
};

/// The segments with the tables of T.81's annex K, which libjpeg writes into every baseline picture.
std::vector<uint8_t> standardHuffmanTables();

}  // namespace framelane::view
