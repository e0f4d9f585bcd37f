// SPDX-License-Identifier: MIT
// Pools for frames that are made in the image of others.
#pragma once

#include <framelane/stream_config.h>

namespace framelane {

/// A pool for frames whose planes are moved whole: it has the strides of `like`, whatever pitch
/// `requirements` asks for. Compressed frames vary in length, so there is room for longer ones.
Pool poolLike(const VideoFormat& format, const Layout& like, const BufferRequirements& requirements,
              Allocator allocator);
/// Whether the planes of such a frame can be moved whole into one of the pool's.
bool takesPlanes(const Pool& pool, const VideoFormat& format, const Layout& layout);

/// The pool for frames that cannot be lent where they lie. One thread at a time may use it.
class Copier {
public:
    Copier(const BufferRequirements& requirements, Allocator allocator);

    /// A pool that such frames fit: the last one, if they do.
    Pool& poolFor(const VideoFormat& format, const Layout& layout);
    void reset() { pool_.reset(); }

private:
    BufferRequirements requirements_;
    Allocator allocator_;
    std::optional<Pool> pool_;
};

}  // namespace framelane
