// SPDX-License-Identifier: MIT
#include "graph/filter_runner.h"

#include <algorithm>

#include "base/cancel.h"
#include "frame/lease.h"

namespace framelane::graph {

StreamConfig FilterRunner::prepare(std::vector<StreamConfig> inputs) {
    return node_.guarded([&] {
        const std::unique_lock lock = node_.lockStage();
        return plan_.plan(std::move(inputs));
    });
}

bool FilterRunner::awaitInputs(std::span<const Frame> inputs) {
    return std::ranges::all_of(
        inputs, [&](const Frame& input) { return !input || input.fence().wait(node_.cancel().token()); });
}

Frame FilterRunner::process(const Call& call) {
    node_.start();
    return node_.guarded([&] {
        if (!plan_.covers(call.inputs, call.target)) {
            forgetFrames();
            const std::unique_lock lock = node_.lockStage();
            plan_.planFor(call.inputs, call.target);
            executionInfoKnown_ = false;
        }
        waitForRoom();

        Frame& first = call.inputs[0];
        const bool produces = plan_.contract().flow == Flow::Produce;
        Frame result;
        // The wait for the stage before is not this one's work, so it is done here, where it is not timed.
        const bool ready = (!plan_.needsCompleteInputs() || awaitInputs(call.inputs)) &&
                           (!plan_.copiesInput() || plan_.replaceWithCopy(first)) &&
                           (!produces || call.target || (result = plan_.acquire()));
        if (!ready) {
            node_.countDropped(1);
            return Frame();
        }

        Frame& output = !produces ? first : call.target ? *call.target : result;
        if (produces && first)
            inheritDescription(first, output);
        if (call.metadata)
            output.metadata() = *call.metadata;
        if (!first)
            setCaptureTime(output, monotonicNs());
        const std::optional<Field> field = first ? std::optional(first.format().field) : std::nullopt;
        run(call, output);
        if (field && output)
            plan_.carryFieldOrder(*field, output);
        return std::exchange(produces ? result : first, {});
    });
}

void FilterRunner::run(const Call& call, Frame& output) {
    const std::span<Frame> inputs = call.inputs;
    const Contract& contract = plan_.contract();
    // The stage may move from its input or change it, so what must outlast the call is taken first.
    const bool keepInput = contract.history > 0 || (contract.flow == Flow::Pass && contract.inFlight > 0);
    Frame kept = keepInput ? inputs[0] : Frame();
    if (history_.size() != size_t(contract.history))
        history_.assign(size_t(contract.history), kept);

    FrameTiming timing{.captureNs = captureTime(output), .sequence = output.metadata().sequence};
    const Fence inputFence = inputs[0] ? inputs[0].fence() : Fence();
    if (contract.flow == Flow::InPlace && output)
        markEditedInPlace(output);
    Work work{inputs[0], output, history_, inputs};
    Fence fence;
    {
        const std::unique_lock lock = node_.lockStage();
        const WorkInProgress working(node_, timing.startNs = monotonicNs(), !inFlight_);
        fence = node_.filter()->process(work);
        if (!std::exchange(executionInfoKnown_, true))
            node_.refreshExecutionInfo();
    }
    timing.endNs = monotonicNs();
    lastWorkNs_ = timing.endNs - timing.startNs;
    timing.startNs -= call.earlierWorkNs;

    if (fence.timeline()) {
        if (contract.flow != Flow::Pass && output)
            output.setFence(fence);
        if (!inFlight_)
            inFlight_.emplace(node_, contract, inputs.size());
        // A frame written in place is guarded by its own fence, and must stay exclusive for the next stage.
        const std::span<const Frame> first = keepInput                        ? std::span(&kept, 1)
                                             : contract.flow == Flow::InPlace ? std::span<Frame>()
                                                                              : inputs.first(1);
        inFlight_->add(std::move(fence), inputFence, timing, {first, inputs.subspan(1), history_});
    } else {
        node_.countFrame(timing, lastWorkNs_ + call.waitedNs);
    }
    if (!history_.empty()) {
        std::shift_right(history_.begin(), history_.end(), 1);
        history_.front() = std::move(kept);
    }
}

void FilterRunner::waitForRoom() {
    if (inFlight_)
        inFlight_->waitForRoom();
}

void FilterRunner::pace(bool behind) {
    // Overlapping jobs may be just what it takes to keep up, so that is tried again from time to time.
    constexpr unsigned kOverlappingFrames = 4;
    constexpr unsigned kTrialInterval = 256;
    framesBehind_ = behind ? framesBehind_ + 1 : 0;
    if (framesBehind_ % kTrialInterval >= kOverlappingFrames)
        drain();
    else
        waitForRoom();
}

void FilterRunner::drain() {
    if (inFlight_)
        inFlight_->drain();
}

void FilterRunner::forgetFrames() {
    history_.clear();
    drain();
    inFlight_.reset();
}

void FilterRunner::reset() {
    plan_.reset();
    try {
        forgetFrames();
    } catch (...) {
        inFlight_.reset();
        throw;
    }
}

}  // namespace framelane::graph
