// SPDX-License-Identifier: MIT
#pragma once

#include "graph/graph.h"
#include "graph/inbox.h"
#include "graph/runner.h"
#include "graph/source_driver.h"

namespace framelane::graph {

/// Runs a graph, with a thread for the source and for each filter, so that they overlap. Junctions run on
/// the thread that feeds them. One thread calls it; to end the run, any may use the graph's context.
class Scheduler {
public:
    explicit Scheduler(Graph& graph);
    /// Cancels the run, waits for its threads, and destroys the stages.
    ~Scheduler();

    /// Opens the stages, and prepares them if the source knows its format.
    void plan();
    void start();
    /// Throws the first failure.
    void wait();

private:
    /// A node, with what runs it. Only a filter has an inbox and a runner.
    struct Task {
        Node* node = nullptr;
        std::vector<Task*> children;
        std::optional<Inbox> inbox;
        std::optional<Runner> runner;
        bool ended = false;
        std::jthread thread;
    };

    Task& addTask(Node& node);
    void prepareBelow(Task& task, const StreamConfig& config);
    void runSource(Task& task);
    void runFilter(Task& task);
    void deliver(Task& from, Frame frame);
    void end(Task& task);
    void closeBelow(Task& task);
    void abandonInboxes();
    void join();
    /// Runs `step`. If it throws, that fails the run: the source stops, and the other stages drain.
    template <class Step>
    void attempt(Step step);

    Graph& graph_;
    SourceDriver source_;
    Source* editor_ = nullptr;  ///< The source, if it edits.
    std::vector<std::unique_ptr<Task>> tasks_;
    std::mutex mutex_;
    std::exception_ptr failure_;
    std::optional<std::stop_callback<std::function<void()>>> onAbort_;
};

}  // namespace framelane::graph
