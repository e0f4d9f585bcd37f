// SPDX-License-Identifier: MIT
#pragma once

#include "graph/histogram.h"
#include "graph/run_context.h"
#include "graph/stage.h"

namespace framelane::graph {

/// An Error whose message already starts with a stage's name.
class StageError : public Error {
public:
    using Error::Error;
};

/// The queue in front of a filter.
struct QueueRule {
    enum class WhenFull : uint8_t { Wait, DropNewest, DropOldest };

    int capacity = 0;
    WhenFull whenFull = WhenFull::Wait;
};

/// A stage in its place, with the accounts of it and of the link that leads to it. The public members are
/// fixed before the run; any thread may call the rest.
class Node final : public StageContext {
public:
    /// Checks the properties, and makes the stage.
    Node(std::string nodeName, const StageType& stageType, StageSpec stageSpec, RunContext& context);
    ~Node() override;

    const std::string name;
    const StageType& type;
    const StageSpec spec;
    Node* parent = nullptr;
    std::vector<Node*> children;
    QueueRule queue;
    std::optional<uint64_t> frameLimit;

    /// Each is null unless the stage is of that kind.
    Source* source() const { return dynamic_cast<Source*>(stage_.get()); }
    Filter* filter() const { return dynamic_cast<Filter*>(stage_.get()); }
    const Junction* junction() const { return dynamic_cast<const Junction*>(stage_.get()); }

    /// Runs the stage's code. Whatever that throws comes out as an Error that names the stage.
    template <class Call>
    auto guarded(Call call) const {
        try {
            return call();
        } catch (...) {
            rethrowNamed();
        }
    }

    /// Whether the pipeline's source lends its frames to be edited.
    bool inEditor() const;
    RunState& run() const { return context_; }

    /// Starts a filter and its services, unless that has been done.
    void start();
    void finish();
    void abandon();
    /// Destroys the stage, and keeps the accounts.
    void releaseStage();

    void countCopy(Side side, size_t bytes, std::string_view reason) override;
    void countIo(size_t bytes) override;
    void countDropped(uint64_t frames) override;
    void countDma(Side side, size_t bytes) override;
    void countRepeated(uint64_t frames) override;
    void countLostTime(int64_t nanoseconds) override;
    StagePosition position() const override;
    /// When the stage began the oldest frame that it has not finished; 0 if there is none.
    std::atomic<int64_t> workingSinceNs = 0;
    void notify(EventKind kind, std::string message) override;
    const Cancel& cancel() const override;
    Workers& workers() override { return context_.workers(); }

    /// Records what comes along the link into this node, and into the junctions before it.
    void describeInput(const StreamConfig& config);
    /// Records a route before frames take it. Throws if it is a copy, and copies are forbidden.
    void declareRoute(Side side, const Route& route);
    void describePool(const StreamConfig& config);
    void refreshExecutionInfo();
    void countFrame(int64_t durationNs);

    /// Why the frames that leave this node may not be written in place. Empty if they may.
    std::string sharedBecause() const;
    void setSharedBecause(std::string reason);

    StageReport stageReport() const;
    LinkReport linkReport() const;

private:
    /// Ends its threads when it goes.
    struct Services {
        ~Services() { end.request(); }

        Cancel end;
        std::vector<std::jthread> threads;
    };

    [[noreturn]] void rethrowNamed() const;
    /// The node that keeps the accounts of the link on that side.
    Node& linkOwner(Side side);
    void declareCopy(Side side, std::string_view reason);

    RunContext& context_;
    mutable std::mutex mutex_;
    LinkReport link_;
    std::array<std::string, 2> copyReasons_;  ///< By the Side of the stage that copies.
    StageReport report_;
    Histogram times_;
    std::string sharedBecause_;
    std::unique_ptr<Stage> stage_;
    bool started_ = false;
    std::unique_ptr<Services> services_;
};

}  // namespace framelane::graph
