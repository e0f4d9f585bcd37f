// SPDX-License-Identifier: MIT
// Drives a Filter that has one input.
#include "graph/driver.h"
#include "graph/filter_runner.h"
#include "graph/lookahead.h"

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
        auto* const lookahead = dynamic_cast<Lookahead*>(node_.stage());
        const size_t depth = lookahead ? size_t(lookahead->depth()) : 1;
        takeFrames(depth);
        if (taken_.empty()) {
            inbox_.setAwaited(0);
            return inbox_.ended(0) ? Wake::never() : Wake::onInput();
        }
        if (const int fd = depth > 1 ? beginFrames(*lookahead) : -1; fd >= 0) {
            if (waitingSinceNs_ == 0)
                node_.workingSinceNs = waitingSinceNs_ = monotonicNs();
            return Wake::whenReadable(fd);
        }
        const int64_t waitedNs = waitingSinceNs_ == 0 ? 0 : monotonicNs() - std::exchange(waitingSinceNs_, 0);
        if (waitedNs > 0)
            node_.workingSinceNs = 0;
        const int64_t earlierNs = depth > 1 && lookahead->begun() > 0 ? lookahead->readyAfterNs() : 0;
        Frame frame = std::move(taken_.front());
        taken_.erase(taken_.begin());
        // A sink writes nothing, and may take the frame away.
        if (node_.observer && node_.type.role == Role::Sink)
            node_.observer->branchCompleted(frame);
        Frame result =
            runner_.process({.inputs = {&frame, 1}, .earlierWorkNs = earlierNs, .waitedNs = waitedNs});
        frame = {};

        const bool onDevice = runner_.plan().contract().inFlight > 0;
        // A stage that looks ahead waits to be woken, which it cannot do on another stage's thread.
        const bool looksAhead = !taken_.empty() || (lookahead && lookahead->depth() > 1);
        const bool wasQuick =
            node_.type.sharesThread && !onDevice && !looksAhead && runner_.lastWorkNs() < kThreadHopNs;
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
        node_.countDropped(taken_.size());
        taken_.clear();
        if (std::exchange(waitingSinceNs_, 0) != 0)
            node_.workingSinceNs = 0;
        runner_.reset();
    }

    bool quick() const override { return quickFrames_.load(std::memory_order_relaxed) == kQuickFramesInARow; }

    bool readyAtOnce() const override {
        const Frame next = inbox_.peek(0);
        return next && runner_.plan().covers({&next, 1}) && runner_.plan().canAcquireAtOnce();
    }

private:
    void takeFrames(size_t most) {
        taken_.reserve(most);
        while (taken_.size() < most) {
            Frame frame = inbox_.take(0);
            if (!frame)
                return;
            taken_.push_back(std::move(frame));
        }
    }

    /// Begins the frames that the present plan covers, and returns as Lookahead::pendingFd() does.
    int beginFrames(Lookahead& stage) {
        return node_.guarded([&] {
            const std::unique_lock lock = node_.lockStage();
            for (auto next = size_t(stage.begun());
                 next < taken_.size() && runner_.plan().covers({&taken_[next], 1}); ++next)
                stage.begin(taken_[next]);
            return stage.begun() > 0 ? stage.pendingFd() : -1;
        });
    }

    Node& node_;
    Inbox& inbox_;
    Neighbours& neighbours_;
    FilterRunner runner_;
    std::vector<Frame> taken_;    ///< Oldest first. Only a stage that looks ahead has several.
    int64_t waitingSinceNs_ = 0;  ///< For the oldest to be ready.
    std::atomic<int> quickFrames_ = 0;
};

}  // namespace

std::unique_ptr<Driver> makeFilterDriver(Node& node, Inbox& inbox, Neighbours& neighbours) {
    return std::make_unique<FilterDriver>(node, inbox, neighbours);
}

}  // namespace framelane::graph
