// SPDX-License-Identifier: MIT
#include "graph/queue_rules.h"

#include <algorithm>

namespace framelane::graph {
namespace {

/// Enough for neighbouring stages to overlap.
constexpr int kOverlapFrames = 2;
/// Enough to ride out a late wake-up, where the alternative is a drop.
constexpr int kLiveFrames = 4;

/// What is known about the frames that leave a stage.
struct Upstream {
    bool mayBeLive = false;
    /// A live source or a fork has come since the last working stage. Neither may wait for a live branch.
    bool mustNotWait = false;
    /// The source has just taken the newest frame from a queue of its own.
    bool alreadyFresh = false;
    /// The user chose a queue that keeps the order, earlier on this branch.
    bool inOrder = false;
    const Junction* queue = nullptr;  ///< The user's, since the last working stage.
    std::optional<Policy> policy;     ///< The nearest that the user chose.
};

/// Whether the frames that enter this node should all reach a recorder.
bool leadsToRecorder(const Node& node) {
    if (const Junction* junction = node.junction(); junction && junction->policy)
        return junction->policy == Policy::Queue;
    return node.type.backlog == Backlog::Recorded ||
           std::ranges::any_of(node.outputs, [](const Link* link) { return link->to->place.recorded; });
}

Upstream afterSource(const Node& node) {
    const std::optional<Policy> policy = node.source()->upstreamPolicy();
    const bool live = node.source()->live();
    return {.mayBeLive = live || policy,
            // A queue that keeps the order does the waiting and the dropping itself.
            .mustNotWait = policy ? policy == Policy::Latest : live,
            .alreadyFresh = policy == Policy::Latest,
            .inOrder = policy == Policy::Queue,
            .policy = declares(node.type, "policy") && node.spec.find("policy")
                          ? node.properties().find<Policy>("policy")
                          : std::nullopt};
}

Upstream afterJunction(const Node& node, Upstream upstream) {
    const Junction& junction = *node.junction();
    if (junction.hold)
        upstream.queue = &junction;
    if (junction.policy)
        upstream.policy = junction.policy;
    if (node.outputs.size() > 1) {
        upstream.mustNotWait = upstream.mayBeLive;
        upstream.inOrder = false;
    }
    return upstream;
}

QueueRule ruleFor(const Link& link, const Upstream& upstream) {
    using enum QueueRule::Kind;
    const Node& node = *link.to;
    const bool recorded = node.place.recorded;
    if (const Junction* queue = upstream.queue) {
        const bool latest = queue->policy == Policy::Latest;
        return {.kind = latest               ? Latest
                        : upstream.mayBeLive ? DropNewest
                                             : Wait,
                .capacity = queue->hold.value_or(1),
                .coversHiccups =
                    upstream.mayBeLive && !latest && !queue->holdChosen && (recorded || queue->policy),
                .chosen = true};
    }
    if (!upstream.mayBeLive)
        return {Wait, kOverlapFrames};
    // A join keeps the frames of one input waiting for those of another.
    const bool mustNotWait = upstream.mustNotWait || node.inputs.size() > 1;
    if (upstream.alreadyFresh && node.inputs.size() == 1 && (!recorded || upstream.policy == Policy::Latest))
        return {DropOldest, 1};
    if (link.port > 0)
        return {DropOldest, kLiveFrames, recorded};
    if (recorded || upstream.inOrder || node.type.backlog == Backlog::InOrder)
        return mustNotWait ? QueueRule{DropNewest, kLiveFrames, recorded} : QueueRule{Wait, kOverlapFrames};
    return mustNotWait ? QueueRule{DropOldest, kLiveFrames} : QueueRule{Fresh, kOverlapFrames};
}

Upstream afterConsumer(Node& node, const std::vector<Upstream>& leaving) {
    const Upstream& first = leaving[node.inputs.front()->from->index];
    Upstream upstream{.inOrder = first.queue ? first.queue->policy != Policy::Latest : first.inOrder,
                      .policy = first.policy};
    for (Link* input : node.inputs) {
        input->queue = ruleFor(*input, leaving[input->from->index]);
        upstream.mayBeLive |= leaving[input->from->index].mayBeLive;
    }
    return upstream;
}

void assignSegment(Node& node) {
    node.segment = node.inputs.size() == 1 ? node.inputs.front()->from->segment : &node.run().addSegment();
    if (const Source* source = node.source())
        node.segment->live = source->live();
    else
        node.followLivenessOfInputs();
}

}  // namespace

void planQueues(Graph& graph) {
    const std::vector<Node*>& sorted = graph.sorted();
    const auto ends = std::ranges::count_if(sorted, [](const Node* node) { return node->outputs.empty(); });
    for (auto node = sorted.rbegin(); node != sorted.rend(); ++node)
        (*node)->place = {.onlySink = (*node)->type.role == Role::Sink && ends == 1,
                          .recorded = leadsToRecorder(**node)};

    std::vector<Upstream> leaving(sorted.size());
    for (Node* node : sorted) {
        assignSegment(*node);
        if (node->source()) {
            leaving[node->index] = afterSource(*node);
            continue;
        }
        const Upstream& first = leaving[node->inputs.front()->from->index];
        node->place.policy = first.policy;
        node->place.inEditor = node->observer != nullptr;
        leaving[node->index] = node->junction() ? afterJunction(*node, first) : afterConsumer(*node, leaving);
    }
}

}  // namespace framelane::graph
