// SPDX-License-Identifier: MIT
// Where frames come from, as seen by whoever lends them to other processes. Any thread may use these
// interfaces. Their calls are slow unless they are const, so a thread that moves frames should not.
#pragma once

#include <framelane/pool.h>

namespace framelane {

/// Swaps all of a pool's buffers for new ones, which no other process has seen.
class BufferReplacer {
public:
    virtual ~BufferReplacer() = default;

    /// Allocates the new buffers, and returns the quick step that switches to them. Frames that are in use
    /// keep their old buffers. A device that must restart instead is asked to, and the result is empty.
    virtual std::function<void()> prepareReplacement() = 0;
};

/// Takes a frame's buffers out of use for good, because another process may still be reading them.
class BufferRetirer {
public:
    enum class Support : uint8_t {
        BestEffort,   ///< The buffers are another process's, which decides.
        ShrinksPool,  ///< It works, and the pool has one frame fewer.
        Reallocates,  ///< It works, and the pool can allocate a replacement.
    };

    virtual ~BufferRetirer() = default;

    virtual Support retirementSupport() const = 0;
    /// Uses up one reserved frame.
    virtual void retire(const Frame& frame) = 0;
};

/// A pool, or another process's stream: something that can provide more frames at once.
class Supply {
public:
    virtual ~Supply() = default;

    /// Provides for `frames` more to be held at once. If it cannot, it throws the reason and keeps none.
    virtual void reserve(int frames, const std::stop_token& stop) = 0;
    virtual void unreserve(int frames) noexcept = 0;

    // These two are quick.
    virtual BufferRetirer& retirer() = 0;
    /// Null if the buffers cannot be replaced.
    virtual BufferReplacer* replacer() { return nullptr; }
};

/// Null for a frame that was wrapped around somebody's own buffers.
Supply* supplyOf(const Frame& frame);
/// As supplyOf(), to be kept.
std::shared_ptr<Supply> sharedSupplyOf(const Frame& frame);
std::shared_ptr<Supply> supplyOf(const Pool& pool);
/// The number by which its supply knows the frame.
int slotInSupply(const Frame& frame);

}  // namespace framelane
