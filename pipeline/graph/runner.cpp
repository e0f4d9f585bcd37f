// SPDX-License-Identifier: MIT
#include "graph/runner.h"

#include <fmt/core.h>

#include <algorithm>

#include "frame/downstream_allocator.h"
#include "frame/layout.h"
#include "frame/lease.h"
#include "graph/planner.h"

namespace framelane::graph {

Runner::Shape::Shape(const VideoFormat& videoFormat, const Layout& layout,
                     std::span<const std::shared_ptr<Buffer>> buffers)
    : format(videoFormat) {
    for (int plane = 0; plane < layout.planeCount; ++plane) {
        const Buffer& buffer = *buffers[layout.planes[plane].buffer];
        strides[plane] = layout.planes[plane].stride;
        memory[plane] =
            (buffer.dmaBuf() >= 0 ? 1 : 0) | (buffer.pinnable() ? 2 : 0) | (buffer.writable() ? 4 : 0);
    }
}

StreamConfig Runner::prepare(const StreamConfig& input) {
    return node_.guarded([&] { return plan(input, nullptr); });
}

StreamConfig Runner::makePool(const VideoFormat& format, BufferRequirements requirements) {
    requirements += downstreamRequirements(node_, contract_.output);
    StreamConfig config = StreamConfig::of(pool_.emplace(poolFor(format, requirements)));
    node_.describePool(config);
    return config;
}

StreamConfig Runner::plan(StreamConfig input, const Frame* target) {
    reset();
    const Shape shape(input.format, input.layout, input.buffers);
    node_.describeInput(input);
    contract_ = negotiate(node_, input.format);
    if (std::string upstream = node_.parent ? node_.parent->sharedBecause() : ""; !upstream.empty())
        input.sharedBecause = std::move(upstream);
    input.sharedBecause = whyShared(input);

    copyReason_.clear();
    if (contract_.flow == Flow::InPlace && !input.sharedBecause.empty()) {
        if (node_.inEditor())
            throw notInPlace(input.sharedBecause);
        copyReason_ = "it works in place, but " + input.sharedBecause;
        node_.declareRoute(Side::Input, Route::copy(copyReason_));
        input = makePool(input.format, contract_.inputRequirements);
    }

    const bool produces = contract_.flow == Flow::Produce;
    StreamConfig output = !produces ? input
                          : target  ? StreamConfig::of(*target)
                                    : makePool(contract_.output, contract_.outputRequirements);
    const Routes routes = node_.filter()->prepare(input, produces ? &output : nullptr);
    node_.refreshExecutionInfo();
    executionInfoKnown_ = false;
    if (copyReason_.empty())
        node_.declareRoute(Side::Input, routes.input);
    node_.declareRoute(Side::Output, routes.output);

    output.format = contract_.output;
    output.layout = routes.view.value_or(output.layout);
    const bool keepsFrames = contract_.history + contract_.inputRequirements.frames > 0 ||
                             (contract_.flow == Flow::Pass && contract_.inFlight > 0);
    if (!produces && keepsFrames)
        output.sharedBecause =
            fmt::format("{} still holds the frames; work in place before it, or not in place", node_.name);
    node_.setSharedBecause(output.sharedBecause);

    input_ = shape;
    if (target)
        target_.emplace(*target);
    return output;
}

void Runner::planIfChanged(const Frame& frame, const Frame* target) {
    if (input_ != Shape(frame) || target_ != (target ? std::optional(Shape(*target)) : std::nullopt))
        plan(StreamConfig::of(frame), target);
    if (contract_.flow == Flow::InPlace && copyReason_.empty() && !frame.exclusive()) {
        StreamConfig config = StreamConfig::of(frame);
        config.sharedBecause =
            "something else still holds the frame; hand it over with std::move, and keep no copy";
        plan(std::move(config), target);
    }
}

Frame Runner::acquire() {
    if (whenStarved_ == WhenStarved::Grow && pool_->available() == 0) {
        const std::shared_ptr<Buffer> buffer = Buffer::allocate(pool_->buffers().front()->size());
        pool_->add({&buffer, 1});
        node_.describePool(StreamConfig::of(*pool_));
    }
    return pool_->acquire(node_.cancel().token());
}

bool Runner::replaceWithCopy(Frame& frame) {
    Frame copy = acquire();
    if (copy) {
        node_.countCopy(Side::Input, payloadBytes(frame.format(), frame.layout()), copyReason_);
        copyPixels(frame, copy);
        inheritDescription(frame, copy);
    }
    frame = std::move(copy);
    return bool(frame);
}

void Runner::waitForRoom() {
    if (inFlight_)
        inFlight_->waitForRoom();
}

void Runner::process(Frame& frame, Frame* target) {
    node_.start();
    node_.guarded([&] {
        planIfChanged(frame, target);
        waitForRoom();
        if (contract_.flow != Flow::Produce) {
            if (copyReason_.empty() || replaceWithCopy(frame))
                run(frame, frame);
            return;
        }
        Frame input = std::exchange(frame, {});
        if (!target)
            frame = acquire();
        if (Frame& output = target ? *target : frame) {
            inheritDescription(input, output);
            run(input, output);
        }
    });
}

void Runner::run(Frame& input, Frame& output) {
    // The stage may move from its input or change it, so what must outlast the call is taken first.
    const bool keepInput = contract_.history > 0 || (contract_.flow == Flow::Pass && contract_.inFlight > 0);
    Frame kept = keepInput ? input : Frame();
    if (history_.size() != size_t(contract_.history))
        history_.assign(size_t(contract_.history), kept);

    const int64_t startNs = monotonicNs();
    Work work{input, output, history_};
    node_.workingSinceNs = startNs;
    Fence fence = node_.filter()->process(work);
    node_.workingSinceNs = 0;

    if (fence.timeline()) {
        if (contract_.flow != Flow::Pass && output)
            output.setFence(fence);
        if (!inFlight_)
            inFlight_.emplace(node_, contract_);
        // A frame written in place is guarded by its own fence, and must stay exclusive for the next stage.
        inFlight_->add(std::move(fence), startNs,
                       keepInput                         ? kept
                       : contract_.flow == Flow::InPlace ? Frame()
                                                         : input,
                       history_);
    } else {
        node_.countFrame(monotonicNs() - startNs);
    }
    if (!history_.empty()) {
        std::shift_right(history_.begin(), history_.end(), 1);
        history_.front() = std::move(kept);
    }
    if (!std::exchange(executionInfoKnown_, true))
        node_.refreshExecutionInfo();
}

void Runner::drain() {
    if (inFlight_)
        inFlight_->drain();
}

void Runner::reset() {
    input_.reset();
    target_.reset();
    history_.clear();
    pool_.reset();
    drain();
    inFlight_.reset();
}

}  // namespace framelane::graph
