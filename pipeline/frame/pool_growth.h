// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/pool.h>

namespace framelane {

/// How a pool gets more buffers. One that was made from PoolOptions knows that already. The functions are
/// called one at a time, on any thread, and throw the reason if they fail.
struct PoolGrowth {
    using Buffers = std::vector<std::shared_ptr<Buffer>>;

    /// One frame's buffers, for the next slot.
    std::function<Buffers()> add{};
    /// One frame's buffers, to take the place of a slot's.
    std::function<Buffers()> replace{};
    /// Without `replace`: asks the pool's owner to make a new pool, and does not wait for it.
    std::function<void()> restart{};
    /// Whether slots may retire when they are no longer needed. A device's usually may not.
    bool shrinks = false;
    /// The frames that the pool already has beyond what its pipeline needs.
    int spare = 0;
};

/// Waits for any call in progress. The owner of the functions sets an empty PoolGrowth before it is
/// destroyed.
void setGrowth(Pool& pool, PoolGrowth growth);

}  // namespace framelane
