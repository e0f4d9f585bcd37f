// SPDX-License-Identifier: MIT
// Drives a PortStage.
#include "base/cancel.h"
#include "frame/lease.h"
#include "graph/driver.h"
#include "graph/stage_plan.h"

namespace framelane::graph {
namespace {

class PortDriver : public Driver, private Ports {
public:
    PortDriver(Node& node, Inbox& inbox, Neighbours& neighbours)
        : node_(node),
          inbox_(inbox),
          neighbours_(neighbours),
          plan_(node, StagePlan::WhenStarved::Wait),
          arrived_(node.inputs.size()) {}

    StreamConfig prepare(std::vector<StreamConfig> inputs) override {
        return node_.guarded([&] {
            const std::unique_lock lock = node_.lockStage();
            return plan_.plan(std::move(inputs));
        });
    }

    Wake activate() override {
        node_.start();
        inbox_.setAwaited(-1);
        Wake wake;
        node_.guarded([&] {
            const std::unique_lock lock = node_.lockStage();
            startNs_ = monotonicNs();
            const WorkInProgress working(node_, startNs_);
            UnmatchedInputs* unmatched = node_.unmatched();
            wake = unmatched ? unmatched->activate(*this)
                             : static_cast<PortStage*>(node_.stage())->activate(*this);
            if (!finished_.empty() && !std::exchange(executionInfoKnown_, true))
                node_.refreshExecutionInfo();
            countWork();
        });
        flush();
        if (inputCount() == 1 && !wake.atNs && wake.readableFd < 0)
            inbox_.setAwaited(0);
        // A stage that waits for inputs which have all ended would wait for ever.
        bool allEnded = !wake.atNs && wake.readableFd < 0;
        for (int input = 0; input < inputCount(); ++input)
            allEnded &= inbox_.ended(input);
        if (allEnded)
            return std::exchange(toldOfEnd_, true) ? Wake::never() : wake.done ? wake : Wake::now();
        return wake;
    }

    void reset() override {
        outbox_.clear();
        plan_.reset();
    }

private:
    int inputCount() const override { return int(node_.inputs.size()); }
    bool ended(int input) const override { return inbox_.ended(checked(input)); }
    bool live(int input) const override { return node_.inputs[size_t(checked(input))]->from->live(); }

    Frame take(int input) override {
        Frame& frame = arrived_[size_t(checked(input))];
        frame = inbox_.take(input);
        if (!frame)
            return {};
        if (!plan_.covers(arrived_)) {
            plan_.planFor(arrived_);
            executionInfoKnown_ = false;
        }
        Frame taken = std::exchange(frame, {});
        bool ready = !plan_.needsCompleteInputs() ||
                     waitingElsewhere([&] { return taken.fence().wait(node_.cancel().token()); });
        if (ready && input == 0 && plan_.copiesInput()) {
            makeRoomInPool();
            ready = plan_.replaceWithCopy(taken);
        }
        if (!ready) {
            node_.countDroppedOn(*node_.inputs[size_t(input)], 1);
            return {};
        }
        if (input == 0)
            captureNs_ = captureTime(taken);
        if (node_.type.role == Role::Sink) {
            finished_.push_back({.captureNs = captureTime(taken), .sequence = taken.metadata().sequence});
            if (node_.observer && input == 0)
                node_.observer->branchCompleted(taken);
        }
        return taken;
    }

    Frame acquire() override {
        makeRoomInPool();
        return waitingElsewhere([&] { return plan_.acquire(); });
    }

    /// The pool's frames may all be waiting here to be sent.
    void makeRoomInPool() {
        if (!plan_.canAcquireAtOnce())
            waitingElsewhere([&] {
                flush();
                return true;
            });
    }

    void push(Frame frame) override {
        if (!frame)
            return;
        if (captureTime(frame) == 0)
            setCaptureTime(frame, captureNs_);
        finished_.push_back({.captureNs = captureTime(frame), .sequence = frame.metadata().sequence});
        outbox_.push_back(std::move(frame));
    }

    int checked(int input) const {
        if (input < 0 || input >= inputCount())
            throw Error(ErrorCode::Failed, "it has no input " + std::to_string(input));
        return input;
    }

    /// Runs a step whose time is not the stage's own.
    template <class Step>
    std::invoke_result_t<Step> waitingElsewhere(Step step) {
        const int64_t fromNs = monotonicNs();
        node_.workingSinceNs = 0;
        auto result = step();
        node_.workingSinceNs = startNs_ += monotonicNs() - fromNs;
        return result;
    }

    /// Shares the activation's time among the frames that it finished.
    void countWork() {
        const int64_t endNs = monotonicNs();
        if (finished_.empty()) {
            node_.countWork(startNs_, endNs);
            return;
        }
        const int64_t shareNs = (endNs - startNs_) / int64_t(finished_.size());
        for (FrameTiming& frame : finished_) {
            frame.startNs = startNs_;
            frame.endNs = startNs_ += shareNs;
            node_.countFrame(frame);
        }
        finished_.clear();
    }

    void flush() {
        for (Frame& frame : outbox_)
            neighbours_.deliver(std::move(frame));
        outbox_.clear();
    }

    Node& node_;
    Inbox& inbox_;
    Neighbours& neighbours_;
    StagePlan plan_;
    std::vector<Frame> arrived_;  ///< Empty, except for the frame that is being taken.
    std::vector<Frame> outbox_;  ///< Sent once the stage is unlocked, as the next one may make this one wait.
    std::vector<FrameTiming> finished_;
    int64_t startNs_ = 0;
    int64_t captureNs_ = 0;
    bool toldOfEnd_ = false;
    bool executionInfoKnown_ = false;
};

}  // namespace

std::unique_ptr<Driver> makePortDriver(Node& node, Inbox& inbox, Neighbours& neighbours) {
    return std::make_unique<PortDriver>(node, inbox, neighbours);
}

}  // namespace framelane::graph
