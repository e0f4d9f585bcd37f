// SPDX-License-Identifier: MIT
// SDI ancillary packets, which Framelane's driver delivers through a metadata node beside the video node.
#pragma once

#include <framelane/frame.h>

#include "v4l2/driver_buffers.h"

namespace framelane::v4l2 {

/// Streams from the metadata node for as long as it lives. One thread at a time may use it.
class Ancillary {
public:
    /// Returns the path of the metadata node that belongs to a video node, or an empty text if it has none.
    static std::string nodeOf(const Device& video);

    /// Throws if the node cannot be used.
    explicit Ancillary(const std::string& path);

    /// Attaches, as `ancillary`, the packets that came within `toleranceNs` of the frame's capture, if there
    /// are any. It discards those of earlier frames. Returns false if some of this frame's packets were lost.
    bool attach(Frame& frame, int64_t timestampNs, int64_t toleranceNs);

private:
    struct Arrival {
        int index;
        int64_t timestampNs;
        size_t bytes;  ///< 0 if the driver flagged the buffer.
    };

    std::optional<Arrival> dequeue();
    void enqueue(int index);

    Device device_;
    std::vector<std::shared_ptr<Buffer>> buffers_;
    std::optional<Arrival> early_;  ///< It belongs to a frame that has not been dequeued yet.
    DriverBuffers driverBuffers_;
};

}  // namespace framelane::v4l2
