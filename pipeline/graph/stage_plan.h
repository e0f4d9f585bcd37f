// SPDX-License-Identifier: MIT
#pragma once

#include "graph/node.h"

namespace framelane::graph {

/// What has been agreed with a stage that has inputs: its contract, its routes and its pool. It plans again
/// when the frames or the properties change. One thread at a time uses it, with the stage locked for every
/// function that plans.
class StagePlan {
public:
    /// When no frame is free: wait for a stage below to return one, or allocate another.
    enum class WhenStarved : uint8_t { Wait, Grow };

    StagePlan(Node& node, WhenStarved whenStarved);

    /// Negotiates, makes the pool, and prepares the stage. Returns what will come out. With a `target`, a
    /// stage that makes new frames computes into the like of that, and gets no pool.
    StreamConfig plan(std::vector<StreamConfig> inputs, const Frame* target = nullptr);
    /// The same, for frames that have arrived. An input whose frame is empty keeps its last format.
    void planFor(std::span<const Frame> inputs, const Frame* target = nullptr);
    /// Whether the plan holds for these frames. Empty ones are ignored.
    bool covers(std::span<const Frame> inputs, const Frame* target = nullptr) const;
    bool coversInputs(std::span<const Frame> inputs) const;

    const Contract& contract() const { return contract_; }
    /// Whether a stage that works in place must be given a copy of input 0.
    bool copiesInput() const { return !copyReason_.empty(); }
    /// Whether the graph waits for the inputs' fences before it calls the stage.
    bool needsCompleteInputs() const;

    /// A frame of the pool. Empty if the run was cancelled.
    Frame acquire();
    bool canAcquireAtOnce() const { return !pool_ || pool_->available() > 0; }
    /// Makes the declared copy. False, with an empty frame, if the run was cancelled.
    bool replaceWithCopy(Frame& frame);
    /// Gives `output` the other field order, if `input` has another than was planned for.
    void carryFieldOrder(Field input, Frame& output) const;

    /// Lets go of the pool. The next frame needs a new plan.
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

    StreamConfig providePool(const VideoFormat& format, BufferRequirements requirements);
    void declareRoutes(const Routes& routes, size_t inputs);

    Node& node_;
    WhenStarved whenStarved_;
    bool planned_ = false;
    uint64_t generation_ = 0;
    std::vector<std::optional<Shape>> inputs_;
    std::optional<Shape> target_;
    Contract contract_;
    /// The output's field order when input 0 has the other one. Set if that needs no new plan.
    std::optional<Field> swappedField_;
    std::optional<Pool> pool_;  ///< Of new frames, or of copies to work in place on.
    BufferRequirements poolRequirements_;
    size_t poolOutputBytes_ = 0;
    VideoFormat poolFormat_;  ///< What the pool's frames are tagged as now.
    std::string copyReason_;
    /// The copy is only needed because somebody else holds that one frame.
    bool copiesHeldFrame_ = false;
};

}  // namespace framelane::graph
