// SPDX-License-Identifier: MIT
// Drives a Filter that has one input.
#include "graph/driver.h"
#include "graph/filter_runner.h"

namespace framelane::graph {
namespace {

/// About what it costs to wake another thread and move a frame to its core.
constexpr int64_t kThreadHopNs = 25'000;
constexpr int kQuickFramesInARow = 4;

class FilterDriver : public Driver {
public:
    FilterDriver(Node& node, Inbox& inbox, Neighbours& neighbours)
        : node_(node), inbox_(inbox), neighbours_(neighbours), runner_(node, StagePlan::WhenStarved::Wait) {}

    StreamConfig prepare(std::vector<StreamConfig> inputs) override {
        return runner_.prepare(std::move(inputs));
    }

    Wake activate() override {
        Frame frame = inbox_.take(0);
        if (!frame) {
            inbox_.setAwaited(0);
            return inbox_.ended(0) ? Wake::never() : Wake::onInput();
        }
        // A sink writes nothing, and may take the frame away.
        if (node_.observer && node_.type.role == Role::Sink)
            node_.observer->branchCompleted(frame);
        Frame result = runner_.process({.inputs = {&frame, 1}});
        frame = {};

        const bool onDevice = runner_.plan().contract().inFlight > 0;
        const bool wasQuick = node_.type.sharesThread && !onDevice && runner_.lastWorkNs() < kThreadHopNs;
        quickFrames_.store(wasQuick ? std::min(quickFrames_ + 1, kQuickFramesInARow) : 0,
                           std::memory_order_relaxed);
        if (result)
            neighbours_.deliver(std::move(result));
        // Before taking the next frame, or this stage would hold one more than the plan allows for.
        if (onDevice)
            runner_.pace(inbox_.behind());
        else
            runner_.waitForRoom();
        return Wake::now();
    }

    void reset() override {
        quickFrames_ = 0;
        runner_.reset();
    }

    bool quick() const override { return quickFrames_.load(std::memory_order_relaxed) == kQuickFramesInARow; }

    bool readyAtOnce() const override {
        const Frame next = inbox_.peek(0);
        return next && runner_.plan().covers({&next, 1}) && runner_.plan().canAcquireAtOnce();
    }

private:
    Node& node_;
    Inbox& inbox_;
    Neighbours& neighbours_;
    FilterRunner runner_;
    std::atomic<int> quickFrames_ = 0;
};

}  // namespace

std::unique_ptr<Driver> makeFilterDriver(Node& node, Inbox& inbox, Neighbours& neighbours) {
    return std::make_unique<FilterDriver>(node, inbox, neighbours);
}

}  // namespace framelane::graph
