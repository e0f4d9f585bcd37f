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

/// Frames of one format and layout, to be used again and again. Copies refer to the same pool, and any
/// thread may use one. A frame outlives its pool, and keeps only its own buffers alive.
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
    /// The slot is not handed out again, and its buffers are let go once no frame refers to them.
    void retire(int slot);
    /// The slot that a frame came from, or -1 if it is not this pool's.
    int slotOf(const Frame& frame) const;
    /// Every buffer of every slot that has not retired, in slot order.
    std::vector<std::shared_ptr<Buffer>> buffers() const;

    int size() const;
    int available() const;

    /// An empty frame if none is free.
    Frame tryAcquire();
    /// Waits for a free frame. An empty frame if `stop` ended the wait.
    Frame acquire(const std::stop_token& stop = {});
    /// Polls readable while a frame is free. Borrowed.
    int readyFd();

private:
    friend struct Internals;
    struct FRAMELANE_HIDDEN State;
    std::shared_ptr<State> state_;
};

}  // namespace framelane
