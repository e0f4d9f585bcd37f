// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/pool.h>

namespace framelane {

/// The functions with which a pool gets more buffers. A pool that was made from PoolOptions has them already.
/// They are called one at a time, on any thread, and throw if they fail.
struct PoolGrowth {
    using Buffers = std::vector<std::shared_ptr<Buffer>>;

    /// Allocates one frame's buffers, for a new slot.
    std::function<Buffers()> add{};
    /// Allocates one frame's buffers, to replace those of an existing slot.
    std::function<Buffers()> replace{};
    /// Used if there is no `replace`. It asks the pool's owner to make a new pool, and returns at once.
    std::function<void()> restart{};
    /// True if slots may be freed when they are no longer needed. A device's slots usually may not.
    bool shrinks = false;
    /// The number of frames that the pool already has beyond what its pipeline needs.
    int spare = 0;
};

/// Replaces the pool's functions, after waiting for any call in progress. Their owner must set an empty
/// PoolGrowth before it is destroyed.
void setGrowth(Pool& pool, PoolGrowth growth);

}  // namespace framelane
