// SPDX-License-Identifier: MIT
#pragma once

#include "files/input_file.h"
#include "files/packing.h"
#include "frame/stream_config.h"

namespace framelane::files {

/// A pool for a file's frames of one format, and the reads that fill it.
class FrameReader {
public:
    /// The pool has the file's own layout if `requirements` allow, and else one that they do.
    FrameReader(const VideoFormat& format, const Packing& packing, const BufferRequirements& requirements,
                Allocator allocator);

    Pool& pool() { return pool_; }
    /// Whether the pool can take such a frame. Its field order may differ.
    bool takes(VideoFormat format, const Packing& packing) const;

    /// Lets the file say, before any read, whether it would be direct.
    void rehearse(InputFile& file, const Packing& packing);
    /// Fills a frame of the pool from the file's position. Returns the bytes that there were.
    size_t read(InputFile& file, Frame& frame, const VideoFormat& format, const Packing& packing);

private:
    void layRuns(uint8_t* buffer, const Packing& packing);

    Packing packing_;  ///< For a compressed format, the largest that fits.
    Pool pool_;
    std::optional<Scatter> scatter_;
    Runs runs_;
};

}  // namespace framelane::files
