// SPDX-License-Identifier: MIT
#pragma once

#include "graph/in_flight.h"
#include "graph/stage_plan.h"

namespace framelane::graph {

/// Calls one Filter on the caller's thread: gives it its output frame, its history and frames that it may
/// write, and holds what a device is reading. Its errors name the stage.
class FilterRunner {
public:
    FilterRunner(Node& node, StagePlan::WhenStarved whenStarved) : node_(node), plan_(node, whenStarved) {}

    /// Plans ahead of the first frame, and returns what will come out.
    StreamConfig prepare(std::vector<StreamConfig> inputs);

    struct Call {
        /// One frame of each input. Input 0 may be moved from, unless the stage is continuous.
        std::span<Frame> inputs;
        /// A stage that makes new frames computes into this, and the result is empty.
        Frame* target = nullptr;
        /// Replaces the metadata that a new frame would inherit.
        const Metadata* metadata = nullptr;
        /// How long a Lookahead has already worked on the frame, and how much of that held the stage up.
        int64_t earlierWorkNs = 0;
        int64_t waitedNs = 0;
    };
    /// The result may be empty.
    Frame process(const Call& call);

    const StagePlan& plan() const { return plan_; }
    /// How long the last call of the stage took.
    int64_t lastWorkNs() const { return lastWorkNs_; }

    /// Waits until the device can take another job.
    void waitForRoom();
    /// As waitForRoom(). A device that stays `behind` a live source gets one job at a time, since the frames
    /// of any others would only grow old in its queue.
    void pace(bool behind);
    /// Waits for the device to finish.
    void drain();
    /// As drain(), and lets go of every frame and pool.
    void reset();

private:
    void forgetFrames();
    bool awaitInputs(std::span<const Frame> inputs);
    void run(const Call& call, Frame& output);

    Node& node_;
    StagePlan plan_;
    std::vector<Frame> history_;
    bool executionInfoKnown_ = false;
    int64_t lastWorkNs_ = 0;
    unsigned framesBehind_ = 0;
    std::optional<InFlight> inFlight_;
};

}  // namespace framelane::graph
