// SPDX-License-Identifier: MIT
#include "graph/stage_plan.h"

#include <fmt/core.h>
#include <framelane/adapter.h>

#include "base/cancel.h"
#include "frame/downstream_allocator.h"
#include "frame/layout.h"
#include "frame/lease.h"
#include "graph/planner.h"
#include "graph/tags.h"

namespace framelane::graph {
namespace {

constexpr std::string_view kFrameIsHeld =
    "something else still holds the frame; hand it over with std::move, and keep no copy";

bool sameGeometry(const VideoFormat& one, const VideoFormat& other) {
    return one.pixels == other.pixels && one.width == other.width && one.height == other.height &&
           one.modifier == other.modifier;
}

/// Whether a pool that was made for `had` will do for `wanted`.
bool satisfies(const BufferRequirements& had, const BufferRequirements& wanted) {
    const auto rest = [](const BufferRequirements& each) {
        return std::tuple(each.pitchAlignment, each.planeAlignment, each.spareBytes, each.published,
                          each.allocator, each.deviceAllocator, each.memory.kind, each.memory.uuid,
                          each.memory.exported);
    };
    return had.frames >= wanted.frames && rest(had) == rest(wanted);
}

}  // namespace

StagePlan::Shape::Shape(const VideoFormat& videoFormat, const Layout& layout,
                        std::span<const std::shared_ptr<Buffer>> buffers)
    : format(videoFormat) {
    for (int plane = 0; plane < layout.planeCount; ++plane) {
        const Buffer& buffer = *buffers[layout.planes[plane].buffer];
        strides[plane] = layout.planes[plane].stride;
        memory[plane] = (buffer.dmaBuf() >= 0 ? 1 : 0) | (buffer.pinnable() ? 2 : 0) |
                        (buffer.writable() ? 4 : 0) | (buffer.deviceMemory() ? 8 : 0);
    }
}

StagePlan::StagePlan(Node& node, WhenStarved whenStarved) : node_(node), whenStarved_(whenStarved) {}

StreamConfig StagePlan::providePool(const VideoFormat& format, BufferRequirements requirements) {
    requirements += downstreamRequirements(node_, contract_.output);
    if (!pool_ || !sameGeometry(pool_->format(), format) || !satisfies(poolRequirements_, requirements) ||
        poolOutputBytes_ != contract_.outputBytes) {
        pool_.reset();
        if (contract_.flow == Flow::Produce && contract_.outputBytes > 0)
            pool_.emplace(format, Layout{1, {{{.length = contract_.outputBytes}}}},
                          poolOptions(requirements));
        else
            pool_ = poolFor(format, requirements);
        poolRequirements_ = requirements;
        poolOutputBytes_ = contract_.outputBytes;
    }
    StreamConfig config = StreamConfig::of(*pool_);
    config.format = poolFormat_ = format;
    config.idle = pool_->available() == pool_->size();
    node_.describePool(config);
    return config;
}

void StagePlan::declareRoutes(const Routes& routes, size_t inputs) {
    if (copyReason_.empty())
        node_.declareRoute(Side::Input, routes.input);
    for (size_t input = 1; input < inputs; ++input)
        node_.declareRoute(Side::Input,
                           input <= routes.otherInputs.size() ? routes.otherInputs[input - 1] : Route{},
                           int(input));
    node_.declareRoute(Side::Output, routes.output);
}

StreamConfig StagePlan::plan(std::vector<StreamConfig> inputs, const Frame* target) {
    planned_ = false;
    generation_ = node_.planGeneration;
    inputs_.resize(inputs.size());
    std::vector<VideoFormat> formats;
    for (size_t index = 0; index < inputs.size(); ++index) {
        const StreamConfig& input = inputs[index];
        formats.push_back(input.format);
        // A Filter has to be prepared for an absent input when that comes back. A PortStage takes its inputs
        // in turn, and so keeps what it knows of the others.
        if (input.buffers.empty() && node_.filter())
            inputs_[index].reset();
        if (input.buffers.empty())
            continue;
        inputs_[index].emplace(input.format, input.layout, input.buffers);
        node_.describeInput(int(index), input);
    }
    contract_ = negotiate(node_, formats);
    // Some sources change the field order from frame to frame. Only a sink, which may record it, is told.
    swappedField_.reset();
    if (formats[0].field != Field::Progressive && node_.type.role != Role::Sink) {
        formats[0] = withFieldsSwapped(formats[0]);
        swappedField_ = negotiate(node_, formats).output.field;
    }

    StreamConfig& first = inputs[0];
    const std::string upstream = node_.inputs.empty() ? "" : node_.inputs[0]->from->sharedBecause();
    if (!upstream.empty())
        first.sharedBecause = upstream;
    first.sharedBecause = whyShared(first);
    copiesHeldFrame_ = first.sharedBecause == kFrameIsHeld;
    copyReason_.clear();
    if (contract_.flow == Flow::InPlace && !first.sharedBecause.empty()) {
        if (node_.observer)
            node_.observer->checkContract(contract_, first.format, first.sharedBecause);
        copyReason_ = "it works in place, but " + first.sharedBecause;
        node_.declareRoute(Side::Input, Route::copy(copyReason_));
        first = providePool(first.format, contract_.inputRequirements);
    }

    if (contract_.flow == Flow::InPlace && !first.buffers.empty() && first.buffers.front()->deviceMemory() &&
        copyReason_.empty() && mayDownload(contract_, downstreamRequirements(node_, contract_.output)))
        contract_.flow = Flow::Produce;

    const bool produces = contract_.flow == Flow::Produce;
    // A stage that works in place keeps its pool of copies for the next frame that somebody else holds.
    if (contract_.flow == Flow::Pass || target)
        pool_.reset();
    StreamConfig output = !produces           ? first
                          : target            ? StreamConfig::of(*target)
                          : contract_.ownPool ? StreamConfig{}
                                              : providePool(contract_.output, contract_.outputRequirements);
    const Routes routes = node_.consumer()->prepareInputs(inputs, produces ? &output : nullptr);
    node_.refreshExecutionInfo();
    declareRoutes(routes, inputs.size());

    output.format = contract_.output;
    output.layout = routes.view.value_or(output.layout);
    if (!produces && keepsInput(contract_))
        output.sharedBecause =
            fmt::format("{} still holds the frames; work in place before it, or not in place", node_.name);
    if (!contract_.ownPool)
        node_.setSharedBecause(output.sharedBecause);

    target_ = target ? std::optional(Shape(*target)) : std::nullopt;
    planned_ = true;
    return output;
}

void StagePlan::planFor(std::span<const Frame> inputs, const Frame* target) {
    const std::vector<VideoFormat> known = knownInputFormats(node_);
    std::vector<StreamConfig> configs;
    configs.reserve(inputs.size());
    for (size_t index = 0; index < inputs.size(); ++index)
        configs.push_back(inputs[index] ? StreamConfig::of(inputs[index])
                                        : StreamConfig{.format = known[index]});
    const bool inPlaceAlready = planned_ && contract_.flow == Flow::InPlace;
    const bool held = inputs[0] && whyShared(configs[0]).empty() && !inputs[0].exclusive();
    if (!inPlaceAlready || !held)
        plan(configs, target);
    if (held && contract_.flow == Flow::InPlace && (inPlaceAlready || copyReason_.empty())) {
        configs[0].sharedBecause = kFrameIsHeld;
        plan(std::move(configs), target);
    }
}

bool StagePlan::covers(std::span<const Frame> inputs, const Frame* target) const {
    return target_ == (target ? std::optional(Shape(*target)) : std::nullopt) && coversInputs(inputs);
}

bool StagePlan::coversInputs(std::span<const Frame> inputs) const {
    if (!planned_ || generation_ != node_.planGeneration)
        return false;
    for (size_t index = 0; index < inputs.size(); ++index) {
        if (!inputs[index])
            continue;
        Shape shape(inputs[index]);
        if (inputs_[index] == shape)
            continue;
        shape.format = withFieldsSwapped(shape.format);
        if ((index == 0 && !swappedField_) || inputs_[index] != shape)
            return false;
    }
    if (contract_.flow != Flow::InPlace || !inputs[0] || (copiesInput() && !copiesHeldFrame_))
        return true;
    return inputs[0].exclusive() != copiesHeldFrame_;
}

bool StagePlan::needsCompleteInputs() const {
    return !contract_.takesPendingFrames && contract_.inFlight == 0 &&
           contract_.inputRequirements.memory.kind != MemoryUse::Kind::Any;
}

Frame StagePlan::acquire() {
    if (!pool_)
        throw Error(ErrorCode::Failed, "it asked for a new frame, but its contract is not to produce any");
    if (whenStarved_ == WhenStarved::Grow && pool_->available() == 0) {
        growPool(*pool_);
        node_.describePool(StreamConfig::of(*pool_));
    }
    Frame frame = pool_->acquire(node_.cancel().token());
    if (frame && frame.format() != poolFormat_)
        frame.reinterpret(poolFormat_, frame.layout());
    return frame;
}

bool StagePlan::replaceWithCopy(Frame& frame) {
    Frame copy = acquire();
    if (copy) {
        node_.countCopy(Side::Input, payloadBytes(frame.format(), frame.layout()), copyReason_);
        copyFrame(frame, copy);
    }
    frame = std::move(copy);
    return bool(frame);
}

void StagePlan::carryFieldOrder(Field input, Frame& output) const {
    if (!swappedField_ || !inputs_[0] || input == inputs_[0]->format.field ||
        output.format().field != contract_.output.field)
        return;
    VideoFormat format = output.format();
    format.field = *swappedField_;
    output.reinterpret(format, output.layout());
}

void StagePlan::reset() {
    planned_ = false;
    pool_.reset();
}

}  // namespace framelane::graph
