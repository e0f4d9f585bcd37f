// SPDX-License-Identifier: MIT
// The origin of frames, as seen by code that lends them to other processes. Any thread may use these
// interfaces. Their non-const calls are slow, so a thread that moves frames should not make them.
#pragma once

#include <framelane/pool.h>

namespace framelane {

/// Swaps all of a pool's buffers for new ones, which no other process has seen.
class BufferReplacer {
public:
    virtual ~BufferReplacer() = default;

    /// Allocates the new buffers, and returns a quick function that switches to them. Frames that are in use
    /// keep their old buffers. If a device must restart instead, this asks it to, and returns an empty
    /// function.
    virtual std::function<void()> prepareReplacement() = 0;
};

/// Takes a frame's buffers out of use for good, because another process may still be reading them.
class BufferRetirer {
public:
    enum class Support : uint8_t {
        BestEffort,   ///< The buffers belong to another process, which decides.
        ShrinksPool,  ///< The pool has one frame fewer afterwards.
        Reallocates,  ///< The pool can allocate a replacement.
    };

    virtual ~BufferRetirer() = default;

    virtual Support retirementSupport() const = 0;
    /// This uses up one reserved frame.
    virtual void retire(const Frame& frame) = 0;
};

/// A pool, or another process's stream: something that can provide more frames at once.
class Supply {
public:
    virtual ~Supply() = default;

    /// Makes room for `frames` more to be held at once. If that is impossible, it throws and reserves none.
    virtual void reserve(int frames, const std::stop_token& stop) = 0;
    virtual void unreserve(int frames) noexcept = 0;

    // These two are quick.
    virtual BufferRetirer& retirer() = 0;
    /// Returns null if the buffers cannot be replaced.
    virtual BufferReplacer* replacer() { return nullptr; }
};

/// Returns null for a frame that wraps the caller's own buffers.
Supply* supplyOf(const Frame& frame);
/// As supplyOf(), but shares ownership.
std::shared_ptr<Supply> sharedSupplyOf(const Frame& frame);
std::shared_ptr<Supply> supplyOf(const Pool& pool);
/// Returns the number by which the frame's supply identifies it.
int slotInSupply(const Frame& frame);

}  // namespace framelane
