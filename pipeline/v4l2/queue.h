// SPDX-License-Identifier: MIT
// A device's buffer queue, for one mode.
#pragma once

#include <atomic>

#include "frame/pool_growth.h"
#include "v4l2/driver_buffers.h"
#include "v4l2/mode.h"
#include "v4l2/timestamps.h"

namespace framelane::v4l2 {

struct QueueOptions {
    int frames = 4;  ///< How many buffers to ask the driver for.
    int needed = 4;  ///< How many the pipeline needs. Any more are spare, for subscribers.
    size_t spareBytes = 0;
    std::optional<Allocator> import{};
    /// Allocates from a downstream stage instead of the `import` allocator, for a format that has one buffer.
    std::function<std::shared_ptr<Buffer>()> allocateDownstream{};
    /// The device is known to write by DMA, so its frames are never in the CPU's cache.
    bool filledByDma = false;
};

/// A buffer that the driver has finished with.
struct Captured {
    Frame frame;  ///< Empty if the driver flagged it, left it short, or did not have it.
    uint32_t sequence = 0;
    uint32_t field = V4L2_FIELD_NONE;
    int64_t timestampNs = 0;   ///< Monotonic.
    uint32_t flags = 0;        ///< V4L2_BUF_FLAG_*.
    v4l2_timecode timecode{};  ///< Valid with V4L2_BUF_FLAG_TIMECODE.
};

/// The driver's buffers are the slots of a pool, and a queued buffer is a frame that the queue holds. So no
/// buffer is queued while anyone may touch it, and frames can outlive the queue and the device. The pool
/// grows on other threads, up to the driver's limit.
class Queue {
public:
    /// Allocates the buffers and has the driver check them, but leaves none queued.
    Queue(const Device& device, const Mode& mode, const QueueOptions& options);
    ~Queue();

    Pool& pool() { return pool_; }
    /// "export", "mmap", "import" or "userptr".
    std::string_view method() const;
    /// Why the kernel copies each frame, and the remedy. Empty if it does not.
    const std::string& bounceReason() const { return bounceReason_; }

    void start();
    /// Queues every buffer that has returned to the pool.
    void refill();
    int queued() const { return queued_; }
    /// Returns nothing if the driver has no finished buffer. It does not wait.
    std::optional<Captured> dequeue();
    const Timestamps& timestamps() const { return timestamps_; }
    /// True if the driver has stopped the stream with an error.
    bool failed() const { return failed_; }
    /// True if the pool's buffers must be replaced, as after an eviction. That takes a new queue.
    bool obsolete() const { return obsolete_; }

private:
    using Buffers = PoolGrowth::Buffers;

    int requestBuffers(v4l2_memory memory, int count);
    /// Returns how many buffers the driver created with the spare bytes. `refusal` gets the errno of a
    /// failure.
    int createBuffers(v4l2_memory memory, int count, int& refusal);
    void exportBuffers();
    Buffers exportFrame(int index);
    std::shared_ptr<Buffer> exportPlane(int index, int plane, const v4l2_plane& described);
    void importBuffers();
    Buffers allocateFrame() const;
    Buffers grow();
    void checkImports();
    /// Returns 0 or the errno.
    int enqueue(Frame frame);
    int enqueueUnverified(Frame frame);
    void flushDriversWrites(const Frame& frame) const;
    bool verified(const Frame& frame) const;
    void checkArrival(const Frame& frame) const;

    const Device& device_;
    const Mode mode_;
    const QueueOptions options_;
    Pool pool_;
    int driverSlots_ = 0;
    int poolSlots_ = 0;  ///< How many slots were ever added. A slot's number is the driver's index.
    std::atomic<bool> exported_ = true;
    std::atomic<bool> obsolete_ = false;

    std::vector<Frame> queuedFrames_;  ///< Indexed as the driver's buffers are.
    int queued_ = 0;
    BufferCache<bool> verified_;  ///< Imported memory in which a frame has arrived.
    Timestamps timestamps_{0};
    bool failed_ = false;
    std::string bounceReason_;
    DriverBuffers driverBuffers_;  ///< Last, so that the device stops before any memory is freed.
};

}  // namespace framelane::v4l2
