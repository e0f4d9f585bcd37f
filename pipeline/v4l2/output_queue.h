// SPDX-License-Identifier: MIT
// A video output's buffer queue, for one format.
#pragma once

#include <framelane/frame.h>
#include <framelane/stage_context.h>

#include <chrono>

#include "v4l2/driver_buffers.h"
#include "v4l2/formats.h"

namespace framelane::v4l2 {

/// It lends the frames' own dma-bufs to the driver, and holds each frame until the driver has finished with
/// it. Or else it copies them into the driver's buffers. One thread at a time may use it.
class OutputQueue {
public:
    /// How many frames wait in a driver that needs no more: one on the wire, and two to ride out a late one.
    static int depthFor(const Device& device);

    /// `format` is what the driver is set to. The device and the context must outlive the queue.
    OutputQueue(const Device& device, const DriverFormat& format, StageContext& context);

    /// Sets the queue up for dma-bufs, and has the driver check those of one frame. Returns the cause and the
    /// remedy if that fails, and then the queue is of no further use.
    std::string lendFrames(const Layout& layout, std::span<const std::shared_ptr<Buffer>> buffers);
    /// Sets the queue up to copy frames. `reason` is declared with each copy.
    void copyFrames(const VideoFormat& format, std::string reason);
    bool copies() const { return !copyReason_.empty(); }

    /// Waits for room, and queues the frame unless the run is cancelled. Returns the cause and the remedy if
    /// the driver cannot borrow this frame's memory.
    std::string send(const Frame& frame);
    /// Waits for the queued frames to be played, for as long as the driver keeps returning them.
    void drain();

private:
    struct Slot {
        Frame frame;  ///< The frame on loan, or the driver's own buffer.
        bool queued = false;
        /// The driver keeps its mapping of the last dma-buf in each slot. This is only compared.
        const Buffer* lastBuffer = nullptr;
        uint64_t lastUse = 0;
    };

    /// Returns 0 or the errno.
    int requestSlots(v4l2_memory memory, int count);
    std::string whyNotLent(const Layout& layout, std::span<const std::shared_ptr<Buffer>> buffers) const;
    std::string refusal(const Buffer& buffer, int number) const;
    int freeSlotFor(const Buffer* buffer) const;
    BufferCall queueCall(int index, const Layout& layout,
                         std::span<const std::shared_ptr<Buffer>> buffers) const;
    /// Takes back one buffer. Returns false if cancelled, or if none comes in time.
    bool reclaim(std::chrono::milliseconds timeout);

    const Device& device_;
    const DriverFormat format_;
    const Layout layout_;
    StageContext& context_;
    std::string copyReason_;
    std::vector<Slot> slots_;
    int depth_;
    int queued_ = 0;
    uint64_t sent_ = 0;
    DriverBuffers driverBuffers_;  ///< Last, so that the device stops before any frame is released.
};

}  // namespace framelane::v4l2
