// SPDX-License-Identifier: MIT
#pragma once

#include "graph/junction.h"
#include "graph/link.h"
#include "graph/run_context.h"
#include "graph/stage_timing.h"
#include "graph/unmatched_inputs.h"

namespace framelane::graph {

/// An Error whose message already starts with a stage's name.
class StageError : public Error {
public:
    using Error::Error;
};

/// A stage in its place, with its accounts. The public members are fixed before the run; any thread may call
/// the rest, except where a function says otherwise.
class Node final : public StageContext {
public:
    /// Checks the properties, and makes the stage.
    Node(std::string nodeName, const StageType& stageType, StageSpec stageSpec, RunContext& context);
    ~Node() override;

    const std::string name;
    const StageType& type;
    const std::vector<PropertySpec> propertySpecs;
    /// As it was given, without later changes.
    const StageSpec spec;
    size_t index = 0;  ///< In the order written.
    std::vector<Link*> inputs;
    std::vector<Link*> outputs;
    /// The state that it shares with its source, or with the nearest join before it.
    RunState* segment;
    StagePosition place;
    /// Of the source from which it gets input 0.
    const DownstreamObserver* observer = nullptr;

    /// Each is null unless the stage is of that kind. Off the stage's own thread, hold lockStage() or
    /// RunContext::negotiation.
    Source* source() const { return dynamic_cast<Source*>(stage_.get()); }
    Consumer* consumer() const { return dynamic_cast<Consumer*>(stage_.get()); }
    /// Also null for a Filter that takes its several inputs unmatched.
    Filter* filter() const { return unmatched() ? nullptr : dynamic_cast<Filter*>(stage_.get()); }
    UnmatchedInputs* unmatched() const {
        return inputs.size() > 1 ? dynamic_cast<UnmatchedInputs*>(stage_.get()) : nullptr;
    }
    Stage* stage() const { return stage_.get(); }
    /// Null unless it is a `tee` or a `queue`.
    const Junction* junction() const { return junction_ ? &*junction_ : nullptr; }

    /// Runs the stage's code. Whatever that throws comes out as an Error that names the stage.
    template <class Call>
    auto guarded(Call call) const {
        try {
            return call();
        } catch (...) {
            rethrowNamed();
        }
    }

    RunContext& run() const { return context_; }
    bool live() const { return segment->live; }
    /// For a node with several inputs, which is live if any of them is.
    void followLivenessOfInputs();

    /// The stage's thread holds this while it calls a stage with inputs, so that changes come between frames.
    std::unique_lock<std::mutex> lockStage();
    /// The same lock, ahead of the stage's thread. Throws if the stage does not finish its frame in time.
    std::unique_lock<std::mutex> interruptStage();

    /// With the changes made while running.
    StageSpec currentSpec() const;
    Properties properties() const { return {type.name, propertySpecs, currentSpec().properties()}; }
    /// Tells the stage that `key` has changed, to what `changed` says. The caller holds the stage's lock.
    void change(std::string_view key, StageSpec changed);
    /// Rises with each change that calls for a new plan.
    std::atomic<uint64_t> planGeneration = 0;

    // These are for the stage's own thread.
    /// Starts a stage with inputs and its services, unless that has been done.
    void start();
    void finish();
    void abandon();
    /// Takes the place of a stage that has failed and ended. `open` gets the new one before others can see
    /// it.
    void replaceStage(const std::function<void(Stage&)>& open);
    /// Destroys the stage, and keeps the accounts.
    void releaseStage();

    void countCopy(Side side, size_t bytes, std::string_view reason) override {
        countCopyOn(linkAt(side), side, bytes, reason);
    }
    void countIo(size_t bytes) override;
    void countDropped(uint64_t frames) override { countDroppedOn(linkAt(Side::Input), frames); }
    void countDma(Side side, size_t bytes) override { linkAt(side).countDma(bytes); }
    void countInputCopy(int input, size_t bytes, std::string_view reason) override {
        countCopyOn(linkAt(Side::Input, input), Side::Input, bytes, reason);
    }
    void countInputDma(int input, size_t bytes) override { linkAt(Side::Input, input).countDma(bytes); }
    void countRepeated(uint64_t frames) override;
    void countLostTime(int64_t nanoseconds) override;
    void describeRecorder(const RecorderReport& state) override;
    void notify(EventKind kind, std::string message) override;
    BufferRequirements downstreamRequirements(const VideoFormat& format) override;
    void announce(const StreamConfig& config, const Route& route) override;
    const Cancel& cancel() const override;
    Workers& workers() override { return context_.workers(); }
    StagePosition position() const override { return place; }
    RunOptions runOptions() const override { return context_.options(); }
    Report pipelineReport() const override { return context_.report ? context_.report() : Report{}; }
    bool willRestart() const override { return cutShort || segment->willRestart(); }

    /// The stage has finished or has been abandoned.
    std::atomic<bool> ended = false;
    /// The stage, or one that it depends on, has failed.
    std::atomic<bool> cutShort = false;
    /// When the stage began the oldest frame that it has not finished; 0 if there is none.
    std::atomic<int64_t> workingSinceNs = 0;
    /// A device has not finished the stage's work, although the run was cancelled. The stage is destroyed
    /// only after this fence.
    Fence unfinishedWork;

    /// The link that keeps the accounts of that side. A source has only its output, and a sink its input.
    Link& linkAt(Side side, int input = 0) const;
    void countDroppedOn(Link& link, uint64_t frames);
    /// Records what comes along an input's link, and along those of the junctions before it.
    void describeInput(int input, const StreamConfig& config);
    /// Records a route before frames take it. Throws if it is a copy, and copies are forbidden.
    void declareRoute(Side side, const Route& route, int input = 0);
    void describePool(const StreamConfig& config);
    void refreshExecutionInfo();
    /// `workNs` of the frame's time were the stage's own work.
    void countFrame(const FrameTiming& frame, int64_t workNs);
    void countFrame(const FrameTiming& frame) { countFrame(frame, frame.endNs - frame.startNs); }
    /// Work that belongs to no frame.
    void countWork(int64_t startNs, int64_t endNs);
    void setError(std::string error);

    /// Why the frames that leave this node may not be written in place. Empty if they may.
    std::string sharedBecause() const;
    void setSharedBecause(std::string reason);

    StageReport stageReport() const;
    /// Of each input.
    std::vector<LinkReport> linkReports() const;

private:
    /// Ends its threads when it goes.
    struct Services {
        ~Services() { end.request(); }

        Cancel end;
        std::vector<std::jthread> threads;
    };

    [[noreturn]] void rethrowNamed() const;
    std::unique_ptr<Stage> makeStage() const;
    void declareCopy(Link& link, Side side, std::string_view reason);
    void countCopyOn(Link& link, Side side, size_t bytes, std::string_view reason);
    void markEnded();

    RunContext& context_;
    std::optional<Junction> junction_;
    mutable Link unlinked_;  ///< Stands in for both links of a stage outside a pipeline.
    std::mutex turnstile_;   ///< Whoever holds it is the next to get `stageMutex_`.
    std::mutex stageMutex_;
    mutable std::mutex mutex_;
    StageSpec currentSpec_;
    StageReport report_;
    StageTiming timing_;
    std::string sharedBecause_;
    std::unique_ptr<Stage> stage_;
    bool started_ = false;
    std::unique_ptr<Services> services_;
};

/// Shows in the report that a stage is working on a frame, until the end of its scope.
class WorkInProgress {
public:
    /// If not `shown`, something else keeps track.
    WorkInProgress(Node& node, int64_t sinceNs, bool shown = true) : node_(shown ? &node : nullptr) {
        if (node_)
            node_->workingSinceNs = sinceNs;
    }
    WorkInProgress(const WorkInProgress&) = delete;
    WorkInProgress& operator=(const WorkInProgress&) = delete;
    ~WorkInProgress() {
        if (node_)
            node_->workingSinceNs = 0;
    }

private:
    Node* node_;
};

}  // namespace framelane::graph
