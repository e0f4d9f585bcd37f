// SPDX-License-Identifier: MIT
#pragma once

#include "graph/graph.h"
#include "graph/task.h"

namespace framelane::graph {

/// Runs a complete graph. Each working stage has a thread, so that they overlap; junctions run on the thread
/// that feeds them. One thread calls the first group of functions. To end the run, any may use the graph's
/// context.
class Scheduler {
public:
    explicit Scheduler(Graph& graph);
    /// Cancels the run, waits for its threads, and destroys the stages.
    ~Scheduler();

    /// Opens the stages, and prepares those whose inputs' formats are known.
    void plan();
    /// Makes the stages visible to other processes, and starts their threads.
    void start();
    /// Throws the first failure that was not mended by a restart.
    void wait();

    /// Has the stage look at its properties again. Any thread may call it.
    void wake(const Node& node);

    // For the tasks.
    void awaitReadyBehind(const Node& head);
    void deliver(Node& from, Frame frame);
    /// Whether deliver() is sure not to wait.
    bool deliversAtOnce(const Node& from) const;
    /// Whether `node` can do nothing until `join`, which is standing still, has taken a frame.
    bool waitsFor(const Node& node, const Node& join, size_t steps = 0) const;
    /// Ends the run, or only the stage's branch if a live pipeline has others. True if the stage should
    /// restart.
    bool fail(Node& node, const Error& error);
    void restarted(Node& node);
    /// Ends the stages before this one, unless they feed others too.
    void releaseInputs(const Node& node);
    /// Tells the stages behind this one that it will give no more frames.
    void closeOutputs(const Node& node, bool failed);

private:
    struct Failure {
        const Node* node = nullptr;
        Error error;
    };

    ConsumerTask& consumerOf(const Link& link) const;
    const Node* blockingConsumer(const Node& from) const;
    const Node* awaitedBy(const Node& node) const;
    bool hasFailed(const Node& node) const;
    bool othersGoOn() const;
    void join();

    Graph& graph_;
    std::vector<std::unique_ptr<Task>> tasks_;  ///< By Node::index; null for a junction.
    std::mutex mutex_;
    std::vector<Failure> failures_;
    std::vector<size_t> closedOutputs_;  ///< By Node::index: how many of its outputs nobody takes any more.
    std::optional<std::stop_callback<std::function<void()>>> onAbort_;
};

}  // namespace framelane::graph
