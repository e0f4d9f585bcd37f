// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/stream_config.h>
#include "files/input_file.h"
#include "files/packing.h"

namespace framelane::files {

/// A pool for a file's frames of one format, and the reads that fill it.
class FrameReader {
public:
    /// The pool has the file's own layout if that meets the requirements, and else an aligned one.
    FrameReader(const VideoFormat& format, const Packing& packing, const BufferRequirements& requirements,
                Allocator allocator);

    Pool& pool() { return pool_; }
    /// Whether the pool can take such a frame. Its field order may differ.
    bool takes(VideoFormat format, const Packing& packing) const;

    /// Checks, before any read, whether reads would use O_DIRECT, so that `explain` can say so.
    void predictDirectIo(InputFile& file, const Packing& packing);
    /// Fills a frame of the pool from the file's position. Returns the number of bytes read.
    size_t read(InputFile& file, Frame& frame, const VideoFormat& format, const Packing& packing);

private:
    void buildRuns(uint8_t* buffer, const Packing& packing);

    Packing packing_;  ///< For a compressed format, the largest that fits.
    Pool pool_;
    std::optional<Scatter> scatter_;
    Runs runs_;
};

}  // namespace framelane::files
