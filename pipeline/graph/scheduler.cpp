// SPDX-License-Identifier: MIT
#include "graph/scheduler.h"

#include <algorithm>

#include "frame/lease.h"
#include "graph/planner.h"
#include "graph/queue_rules.h"

namespace framelane::graph {

Scheduler::Scheduler(Graph& graph) : graph_(graph), closedOutputs_(graph.nodes().size()) {
    planQueues(graph);
    for (const std::unique_ptr<Node>& node : graph.nodes()) {
        if (node->junction())
            tasks_.emplace_back();
        else if (node->source())
            tasks_.push_back(std::make_unique<SourceTask>(*node, *this));
        else
            tasks_.push_back(std::make_unique<ConsumerTask>(*node, *this));
    }
    onAbort_.emplace(graph.context().abort.token(), [this] {
        // First, so that no stage can take its end for a clean one.
        graph_.context().failSegments();
        for (const std::unique_ptr<Task>& task : tasks_)
            if (task)
                task->interrupt();
    });
}

Scheduler::~Scheduler() {
    const FenceWaitLimit::Scope limited(graph_.context().fenceWaitLimit);
    graph_.context().cancel();
    onAbort_.reset();
    join();
    for (const Node* node : graph_.sorted())
        if (tasks_[node->index])
            tasks_[node->index]->tearDown();
    // From the sinks up, so that frames have come home when their source goes.
    std::for_each(graph_.sorted().rbegin(), graph_.sorted().rend(), [](Node* node) { node->releaseStage(); });
}

ConsumerTask& Scheduler::consumerOf(const Link& link) const {
    return static_cast<ConsumerTask&>(*tasks_[link.to->index]);
}

void Scheduler::plan() {
    for (Node* node : graph_.sorted())
        if (Consumer* consumer = node->consumer())
            node->guarded([&] { consumer->open(*node); });
    for (Node* node : graph_.sorted())
        if (node->observer && node->consumer())
            node->guarded([&] {
                node->observer->checkStage(*node->consumer(), node->inputs[0]->from->sharedBecause());
            });

    std::vector<std::optional<StreamConfig>> leaving(tasks_.size());
    for (Node* node : graph_.sorted()) {
        std::vector<StreamConfig> inputs;
        size_t known = 0;
        for (const Link* link : node->inputs) {
            inputs.push_back(leaving[link->from->index].value_or(StreamConfig{}));
            known += leaving[link->from->index] ? 1 : 0;
        }
        if (node->source())
            leaving[node->index] = static_cast<SourceTask&>(*tasks_[node->index]).open();
        else if (node->junction())
            leaving[node->index] = leaving[node->inputs[0]->from->index];
        else if (known == inputs.size() ||
                 (node->type.inputs.mayBeAbsent() && leaving[node->inputs[0]->from->index]))
            leaving[node->index] = consumerOf(*node->inputs[0]).prepare(std::move(inputs));
        // A stage that makes its own pool has none yet, so the next ones plan at its first frame.
        if (leaving[node->index] && leaving[node->index]->buffers.empty() && node->consumer())
            leaving[node->index].reset();
        // A source that opens later may ask a join that these frames go to.
        for (Link* link : node->outputs)
            if (leaving[node->index] && link->to->inputs.size() > 1)
                link->to->describeInput(link->port, *leaving[node->index]);
    }
}

void Scheduler::start() {
    for (Node* node : graph_.sorted())
        if (node->consumer())
            node->start();
    std::for_each(graph_.sorted().rbegin(), graph_.sorted().rend(), [&](const Node* node) {
        if (tasks_[node->index])
            tasks_[node->index]->start();
    });
}

void Scheduler::wake(const Node& node) {
    if (!node.inputs.empty() && !node.junction())
        consumerOf(*node.inputs[0]).inbox.wake();
}

void Scheduler::awaitReadyBehind(const Node& head) {
    for (Node* node : graph_.sorted())
        if (node->segment == head.segment && node->consumer())
            node->guarded([&] { node->consumer()->awaitReady(); });
}

void Scheduler::deliver(Node& from, Frame frame) {
    if (from.observer && from.outputs.empty() && from.type.role != Role::Sink)
        from.observer->branchCompleted(frame);
    for (const Link* link : from.outputs) {
        // The last branch gets our own reference, so that a lone one holds the frame alone.
        Frame reference = link == from.outputs.back() ? std::exchange(frame, {}) : Frame(frame);
        if (!link->to->junction()) {
            consumerOf(*link).receive(link->port, std::move(reference));
            continue;
        }
        const int64_t nowNs = monotonicNs();
        link->to->countFrame({nowNs, nowNs, captureTime(reference)});
        deliver(*link->to, std::move(reference));
    }
}

bool Scheduler::deliversAtOnce(const Node& from) const {
    return std::ranges::all_of(from.outputs, [&](const Link* link) {
        return link->to->junction() ? deliversAtOnce(*link->to)
                                    : consumerOf(*link).inbox.takesAtOnce(link->port);
    });
}

const Node* Scheduler::blockingConsumer(const Node& from) const {
    for (const Link* link : from.outputs) {
        if (!link->to->junction() && consumerOf(*link).inbox.blocksProducer(link->port))
            return link->to;
        if (const Node* blocking = link->to->junction() ? blockingConsumer(*link->to) : nullptr)
            return blocking;
    }
    return nullptr;
}

const Node* Scheduler::awaitedBy(const Node& node) const {
    if (node.junction())
        return node.inputs[0]->from;
    if (const Node* consumer = blockingConsumer(node))
        return consumer;
    for (const Link* link : node.inputs)
        if (consumerOf(*link).inbox.starved(link->port))
            return link->from;
    return nullptr;
}

bool Scheduler::waitsFor(const Node& node, const Node& join, size_t steps) const {
    const Node* next = awaitedBy(node);
    // Asked again once the rest of the chain is known to stand still, as only then can the answer not change.
    return next == &join ||
           (next && steps < tasks_.size() && waitsFor(*next, join, steps + 1) && awaitedBy(node) == next);
}

bool Scheduler::hasFailed(const Node& node) const {
    return std::ranges::count(failures_, &node, &Failure::node) > 0;
}

bool Scheduler::othersGoOn() const {
    std::vector<bool> flowing(tasks_.size());
    bool anyEnd = false;
    for (const Node* node : graph_.sorted()) {
        const auto fed = [&](const Link* link) { return bool(flowing[link->from->index]); };
        flowing[node->index] =
            !hasFailed(*node) &&
            (node->type.inputs.continuous && node->live()
                 ? std::ranges::any_of(node->inputs, fed)
                 : std::ranges::all_of(std::span(node->inputs).first(requiredInputs(*node)), fed));
        anyEnd |= flowing[node->index] && node->outputs.empty() && !node->ended;
    }
    return anyEnd;
}

bool Scheduler::fail(Node& node, const Error& error) {
    RunContext& context = graph_.context();
    node.cutShort = true;
    bool news = false;
    bool alone = false;
    {
        const std::lock_guard lock(mutex_);
        news = !hasFailed(node);
        if (news)
            failures_.push_back({&node, error});
        // Frames that go back to their source must have been through every branch.
        alone = std::ranges::any_of(graph_.sorted(), &Node::live) && !node.observer && !context.failed() &&
                error.code() != ErrorCode::CopyForbidden && othersGoOn();
    }
    std::string message = oneLine(error);
    if (const std::string prefix = node.name + ": "; message.starts_with(prefix))
        message.erase(0, prefix.size());
    if (news)
        node.setError(message);
    if (!alone) {
        context.failSegments();
        context.fail();
        return false;
    }
    const bool restarts = context.options().retryBranches && !context.stop.requested();
    if (news)
        node.notify(EventKind::BranchFailed,
                    message + (restarts ? "; the other branches go on, and this one will be tried again"
                                        : "; its branch has ended, and the others go on"));
    return restarts;
}

void Scheduler::restarted(Node& node) {
    {
        const std::lock_guard lock(mutex_);
        std::erase_if(failures_, [&](const Failure& failure) { return failure.node == &node; });
    }
    node.setError({});
    node.notify(EventKind::BranchRestarted, "its branch is running again");
}

void Scheduler::closeOutputs(const Node& node, bool failed) {
    for (const Link* link : node.outputs) {
        if (link->to->junction())
            closeOutputs(*link->to, failed);
        else
            consumerOf(*link).inbox.close(link->port, failed);
    }
}

void Scheduler::releaseInputs(const Node& node) {
    for (const Link* link : node.inputs) {
        const Node& from = *link->from;
        std::unique_lock lock(mutex_);
        if (++closedOutputs_[from.index] < from.outputs.size())
            continue;
        lock.unlock();
        if (from.junction())
            releaseInputs(from);
        else
            tasks_[from.index]->interrupt();
    }
}

void Scheduler::join() {
    for (const std::unique_ptr<Task>& task : tasks_)
        if (task)
            task->join();
}

void Scheduler::wait() {
    join();
    if (!failures_.empty())
        throw Error(failures_.front().error);
}

}  // namespace framelane::graph
