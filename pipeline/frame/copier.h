// SPDX-License-Identifier: MIT
// Pools for copies of frames.
#pragma once

#include <framelane/stream_config.h>

namespace framelane {

/// Makes a pool for copies that move whole planes. It has the strides of `like`, whatever pitch
/// `requirements` asks for. Compressed frames vary in length, so it leaves room for longer ones.
Pool poolLike(const VideoFormat& format, const Layout& like, const BufferRequirements& requirements,
              Allocator allocator);
/// Returns true if whole planes of such a frame can be copied into a frame of the pool.
bool takesPlanes(const Pool& pool, const VideoFormat& format, const Layout& layout);

/// Keeps a pool for copies of frames that cannot be shared directly. One thread at a time may use it.
class Copier {
public:
    Copier(const BufferRequirements& requirements, Allocator allocator);

    /// Returns a pool that fits such frames. The previous pool is reused if it fits.
    Pool& poolFor(const VideoFormat& format, const Layout& layout);
    void reset() { pool_.reset(); }

private:
    BufferRequirements requirements_;
    Allocator allocator_;
    std::optional<Pool> pool_;
};

}  // namespace framelane
