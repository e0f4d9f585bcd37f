// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/frame.h>

#include <vector>

namespace framelane {

struct PoolOptions {
    int frames = 4;
    Allocator allocator = Allocator::Default;
    size_t pitchAlignment = 1;
    size_t planeAlignment = 1;
    size_t spareBytes = 0;  ///< After the last plane, for devices that read beyond it.
};

/// Reusable frames of one format and layout. Copies of a Pool refer to the same pool, and any thread may use
/// one. A frame may outlive its pool, and keeps only its own buffers alive.
class FRAMELANE_API Pool {
public:
    explicit Pool(const VideoFormat& format, const PoolOptions& options = {});
    /// Frames of a layout that you choose, each in one buffer. The alignments in `options` are not used.
    Pool(const VideoFormat& format, const Layout& layout, const PoolOptions& options);
    /// An empty pool, for buffers that you add().
    Pool(const VideoFormat& format, const Layout& layout);

    const VideoFormat& format() const;
    const Layout& layout() const;

    /// Adds one frame's buffers, and returns their slot. Slots count up from 0 and are never reused.
    int add(std::span<const std::shared_ptr<Buffer>> buffers);
    /// Takes a slot out of use. Its buffers are released once no frame refers to them.
    void retire(int slot);
    /// Returns the slot that a frame came from, or -1 if the frame is not from this pool.
    int slotOf(const Frame& frame) const;
    /// Every buffer of every slot that has not retired, in slot order.
    std::vector<std::shared_ptr<Buffer>> buffers() const;

    int size() const;
    int available() const;

    /// Returns an empty frame if none is free.
    Frame tryAcquire();
    /// Waits for a free frame. Returns an empty frame if `stop` ended the wait.
    Frame acquire(const std::stop_token& stop = {});
    /// Returns an fd that is readable while a frame is free. The pool still owns it.
    int readyFd();

private:
    friend struct Internals;
    struct FRAMELANE_HIDDEN State;
    std::shared_ptr<State> state_;
};

}  // namespace framelane
