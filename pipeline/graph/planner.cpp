// SPDX-License-Identifier: MIT
#include "graph/planner.h"

#include <fmt/core.h>

#include <algorithm>

#include "frame/layout.h"

namespace framelane::graph {
namespace {

/// Enough for neighbouring stages to overlap.
constexpr int kOverlapFrames = 2;
/// Enough to ride out a late wake-up, where the alternative is a drop.
constexpr int kLiveFrames = 4;

/// What the junctions since the last working stage ask of the next queue.
struct QueueWishes {
    /// A live source and a fork must not wait, so frames are dropped there. Further down a branch stages wait
    /// for each other, and no work is spent on a frame that is dropped later.
    bool mayDrop = false;
    std::optional<int> hold;
    Policy policy = Policy::Queue;
};

void planQueuesBelow(Node& node, bool live, QueueWishes wishes) {
    if (const Junction* junction = node.junction()) {
        wishes.mayDrop |= live && (node.children.size() > 1 || junction->hold.has_value());
        if (junction->hold)
            wishes.hold = junction->hold;
        wishes.policy = junction->policy.value_or(wishes.policy);
    } else if (node.filter()) {
        using enum QueueRule::WhenFull;
        node.queue.capacity = wishes.hold.value_or(wishes.mayDrop ? kLiveFrames : kOverlapFrames);
        node.queue.whenFull = wishes.policy == Policy::Latest ? DropOldest
                              : wishes.mayDrop                ? DropNewest
                                                              : Wait;
        wishes = {};
    }
    for (Node* child : node.children)
        planQueuesBelow(*child, live, wishes);
}

BufferRequirements requirementsBelow(const Node& node, const VideoFormat& format) {
    BufferRequirements total = BufferRequirements::none();
    for (const Node* child : node.children) {
        if (child->junction()) {
            total += requirementsBelow(*child, format);
            continue;
        }
        const Contract contract = negotiate(*child, format);
        total += contract.inputRequirements;
        total.frames += child->queue.capacity + 1 + contract.history + contract.inFlight;
        total.kept += contract.history;
        // Asked of a producer's stages too, so that any refusal comes before memory is allocated.
        BufferRequirements further = requirementsBelow(*child, contract.output);
        // A crop is a view of a larger frame than the offer would be for.
        if (contract.output.width != format.width || contract.output.height != format.height)
            further.allocator = nullptr;
        // The CPU copies a shared frame for a stage that works in place, so it must be in host memory.
        if (further.memory.writes && contract.history + contract.inputRequirements.frames > 0)
            further.memory = {};
        if (contract.flow != Flow::Produce)
            total += further;
    }
    if (node.children.size() > 1 || total.published)
        total.allocator = nullptr;
    if (node.children.size() > 1 && total.memory.writes)
        total.memory = {};
    return total;
}

void checkInPlace(const Node& node, const Contract& contract, const VideoFormat& input) {
    if (contract.flow == Flow::Produce || contract.output != input)
        throw notInPlace("it makes new frames");
    if (contract.history > 0)
        throw notInPlace("it keeps past frames");
    if (contract.inputRequirements.published)
        throw notInPlace("it sends the frames elsewhere");
    if (contract.flow == Flow::InPlace && !node.parent->sharedBecause().empty())
        throw notInPlace("it would need a copy, as others share its frames");
}

}  // namespace

void planQueues(Node& source) {
    const bool live = source.source()->live();
    const std::optional<Policy> relayed = source.source()->relays();
    if (!relayed)
        planQueuesBelow(source, live, {.mayDrop = live});
    else if (relayed == Policy::Latest)
        planQueuesBelow(source, true, {.mayDrop = true, .hold = 1, .policy = Policy::Latest});
    else  // The publisher keeps the queue; only a fork may have to drop.
        planQueuesBelow(source, true, {});
}

Error notInPlace(const std::string& why) {
    return {ErrorCode::BadInput, "an editor's stages must work in place, but " + why,
            "make it work in place, or read the stream and publish another: subscribe ! ... ! publish"};
}

void checkEditing(const Node& node) {
    // A stage that passes one of these on untouched, as `convert` may, does not pass both.
    for (const VideoFormat& trial :
         {VideoFormat{.pixels = PixelFormat::Nv12, .width = 1920, .height = 1080},
          VideoFormat{.pixels = PixelFormat::Rgba, .width = 1280, .height = 720}}) {
        Contract contract;
        try {
            contract = node.filter()->negotiate(trial);
        } catch (const std::exception&) {
            continue;
        }
        node.guarded([&] { checkInPlace(node, contract, trial); });
    }
}

Contract negotiate(const Node& node, const VideoFormat& input) {
    return node.guarded([&] {
        if (input.modifier != 0 && !node.type.anyModifier)
            throw Error(
                ErrorCode::BadInput,
                fmt::format("it takes linear frames, and these have the DRM modifier {:#x}", input.modifier),
                "have their producer export them with DRM_FORMAT_MOD_LINEAR");
        Contract contract = node.filter()->negotiate(input);
        if (contract.flow == Flow::InPlace && contract.history > 0)
            throw Error(ErrorCode::BadInput, "a stage that works in place overwrites its own history",
                        "drop one of in-place and history");
        if (node.inEditor())
            checkInPlace(node, contract, input);
        checkSize(contract.output);
        return contract;
    });
}

BufferRequirements downstreamRequirements(const Node& node, const VideoFormat& output) {
    checkSize(output);
    BufferRequirements requirements = requirementsBelow(node, output);
    ++requirements.frames;
    return requirements;
}

std::string whyShared(const StreamConfig& config) {
    if (config.sharedBecause.empty() && !std::ranges::all_of(config.buffers, &Buffer::writable))
        return "its input is read-only memory; do not work in place";
    return config.sharedBecause;
}

}  // namespace framelane::graph
