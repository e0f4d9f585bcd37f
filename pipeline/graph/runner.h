// SPDX-License-Identifier: MIT
#pragma once

#include "graph/in_flight.h"

namespace framelane::graph {

/// Drives one filter on the caller's thread: gives it its pool, its history and frames that it may write,
/// and prepares it again when the frames change. Its errors name the stage.
class Runner {
public:
    /// When no frame is free: wait for a stage below to return one, or allocate another.
    enum class WhenStarved : uint8_t { Wait, Grow };

    Runner(Node& node, WhenStarved whenStarved) : node_(node), whenStarved_(whenStarved) {}

    /// Plans ahead of the first frame, and returns what will come out.
    StreamConfig prepare(const StreamConfig& input);
    /// Waits until the device can take another job.
    void waitForRoom();
    /// Replaces `frame` with the result, which may be empty. With a `target`, a stage that makes new frames
    /// computes into that instead, and `frame` is left empty.
    void process(Frame& frame, Frame* target = nullptr);
    /// Waits for the device to finish.
    void drain();
    /// As drain(), and lets go of every frame and pool.
    void reset();

private:
    /// What must stay the same for a plan to hold.
    struct Shape {
        VideoFormat format;
        std::array<size_t, kMaxPlanes> strides{};
        std::array<uint8_t, kMaxPlanes> memory{};

        Shape(const VideoFormat& videoFormat, const Layout& layout,
              std::span<const std::shared_ptr<Buffer>> buffers);
        explicit Shape(const Frame& frame) : Shape(frame.format(), frame.layout(), frame.buffers()) {}
        bool operator==(const Shape&) const = default;
    };

    StreamConfig plan(StreamConfig input, const Frame* target);
    StreamConfig makePool(const VideoFormat& format, BufferRequirements requirements);
    void planIfChanged(const Frame& frame, const Frame* target);
    Frame acquire();
    bool replaceWithCopy(Frame& frame);
    void run(Frame& input, Frame& output);

    Node& node_;
    WhenStarved whenStarved_;
    std::optional<Shape> input_;
    std::optional<Shape> target_;
    Contract contract_;
    std::optional<Pool> pool_;  ///< Of new frames, or of copies to work in place on.
    std::string copyReason_;    ///< Empty unless it is the latter.
    std::vector<Frame> history_;
    bool executionInfoKnown_ = false;
    std::optional<InFlight> inFlight_;
};

}  // namespace framelane::graph
