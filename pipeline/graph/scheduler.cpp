// SPDX-License-Identifier: MIT
#include "graph/scheduler.h"

#include "graph/planner.h"

namespace framelane::graph {

Scheduler::Scheduler(Graph& graph) : graph_(graph), source_(graph.root()) {
    Source* source = graph.root().source();
    graph.context().live = source->live();
    if (source->edits())
        editor_ = source;
    planQueues(graph.root());
    addTask(graph.root());
    onAbort_.emplace(graph.context().abort.token(), [this] { abandonInboxes(); });
}

Scheduler::~Scheduler() {
    graph_.context().cancel();
    onAbort_.reset();
    join();
    for (const std::unique_ptr<Task>& task : tasks_) {
        task->runner.reset();
        if (!task->ended)
            task->node->abandon();
    }
    // From the sinks up, so that frames have come home when their source goes.
    for (auto task = tasks_.rbegin(); task != tasks_.rend(); ++task)
        (*task)->node->releaseStage();
}

Scheduler::Task& Scheduler::addTask(Node& node) {
    Task& task = *tasks_.emplace_back(std::make_unique<Task>());
    task.node = &node;
    if (node.filter()) {
        task.inbox.emplace(node.queue);
        task.runner.emplace(node, Runner::WhenStarved::Wait);
    }
    for (Node* child : node.children)
        task.children.push_back(&addTask(*child));
    return task;
}

void Scheduler::plan() {
    for (const std::unique_ptr<Node>& node : graph_.nodes())
        if (Filter* filter = node->filter())
            node->guarded([&] { filter->open(*node); });
    for (const std::unique_ptr<Node>& node : graph_.nodes())
        if (editor_ && node->filter())
            checkEditing(*node);
    if (const std::optional<StreamConfig> config = source_.open())
        prepareBelow(*tasks_.front(), *config);
}

void Scheduler::prepareBelow(Task& task, const StreamConfig& config) {
    for (Task* child : task.children)
        prepareBelow(*child, child->runner ? child->runner->prepare(config) : config);
}

void Scheduler::start() {
    for (const std::unique_ptr<Task>& task : tasks_)
        if (task->runner)
            task->node->start();
    for (const std::unique_ptr<Task>& task : tasks_)
        if (task->runner)
            task->thread = startThread(task->node->name, [this, &own = *task] { runFilter(own); });
    Task& root = *tasks_.front();
    root.thread = startThread(root.node->name, [this, &root] { runSource(root); });
}

template <class Step>
void Scheduler::attempt(Step step) {
    try {
        step();
    } catch (...) {
        {
            const std::lock_guard lock(mutex_);
            if (!failure_)
                failure_ = std::current_exception();
        }
        graph_.context().fail();
    }
}

void Scheduler::runSource(Task& task) {
    attempt([&] {
        for (const std::unique_ptr<Node>& node : graph_.nodes())
            if (Filter* filter = node->filter())
                node->guarded([&] { filter->awaitReady(); });
        while (Frame frame = source_.next())
            deliver(task, std::move(frame));
    });
    end(task);
}

void Scheduler::runFilter(Task& task) {
    attempt([&] {
        while (Frame frame = task.inbox->pop()) {
            // A sink writes nothing, and may take the frame away.
            if (editor_ && task.node->type.role == Role::Sink)
                editor_->completed(frame);
            task.runner->process(frame);
            if (frame)
                deliver(task, std::exchange(frame, {}));
            // Before taking the next frame, or this stage would hold one more than the plan allows for.
            task.runner->waitForRoom();
        }
    });
    task.node->countDropped(task.inbox->abandon());
    attempt([&] { task.runner->reset(); });
    end(task);
}

void Scheduler::deliver(Task& from, Frame frame) {
    if (editor_ && from.children.empty() && from.node->type.role != Role::Sink)
        editor_->completed(frame);
    for (Task* to : from.children) {
        // The last branch gets our own reference, so that a lone one holds the frame alone.
        Frame reference = to == from.children.back() ? std::exchange(frame, {}) : Frame(frame);
        if (!to->inbox) {
            to->node->countFrame(0);
            deliver(*to, std::move(reference));
        } else if (!to->inbox->push(std::move(reference), graph_.context().live)) {
            to->node->countDropped(1);
        }
    }
}

void Scheduler::end(Task& task) {
    task.ended = true;
    const bool neverRan = task.node->stageReport().frames == 0 && graph_.context().stop.requested();
    attempt([&] { neverRan ? task.node->abandon() : task.node->finish(); });
    closeBelow(task);
}

void Scheduler::closeBelow(Task& task) {
    for (Task* child : task.children)
        child->inbox ? child->inbox->close() : closeBelow(*child);
}

void Scheduler::abandonInboxes() {
    for (const std::unique_ptr<Task>& task : tasks_)
        if (task->inbox)
            task->node->countDropped(task->inbox->abandon());
}

void Scheduler::join() {
    for (const std::unique_ptr<Task>& task : tasks_)
        if (task->thread.joinable())
            task->thread.join();
}

void Scheduler::wait() {
    join();
    if (failure_)
        std::rethrow_exception(failure_);
}

}  // namespace framelane::graph
