// SPDX-License-Identifier: MIT
// The life of one stage in a run: its thread, its end, and its restart after a failure.
#pragma once

#include "graph/driver.h"
#include "graph/source_driver.h"

namespace framelane::graph {

class Scheduler;

class Task {
public:
    Task(Node& stageNode, Scheduler& scheduler) : node(stageNode), scheduler_(scheduler) {}
    virtual ~Task() = default;

    void start();
    void join();
    /// Nothing takes the stage's frames any more, or the run was cancelled. Any thread may call it.
    virtual void interrupt() = 0;
    /// After join(), or if it was never started: lets go of every frame, and ends the stage unless that is
    /// done.
    void tearDown();

    Node& node;

protected:
    /// Runs the stage until its stream ends.
    virtual void work() = 0;
    /// Lets go of the frames that wait for the stage. `forGood` is false if it will be restarted.
    virtual void dropInput(bool /*forGood*/) {}
    /// Waits for the stage's device, and lets go of the frames that it holds.
    virtual void settle() {}
    /// False if the stream ended before that time.
    virtual bool pauseUntil(int64_t monotonicTimeNs) = 0;
    /// Takes a new stage in place of one that has failed.
    virtual void reopen() = 0;

    Scheduler& scheduler_;

private:
    void run();
    /// False if the step threw.
    template <class Step>
    bool attempt(Step step);
    void endStage();
    bool restart();

    int64_t startedNs_ = 0;
    int64_t pauseNs_ = 0;
    bool mayRestart_ = false;
    std::jthread thread_;
};

class SourceTask final : public Task {
public:
    SourceTask(Node& stageNode, Scheduler& scheduler) : Task(stageNode, scheduler), driver_(stageNode) {}

    std::optional<StreamConfig> open();
    void interrupt() override;

private:
    void work() override;
    bool pauseUntil(int64_t monotonicTimeNs) override;
    void reopen() override;

    SourceDriver driver_;
    bool announcedReady_ = false;
};

/// For a stage with inputs. While that is quick, the thread which brings a frame runs it too.
class ConsumerTask final : public Task, private Neighbours {
public:
    ConsumerTask(Node& stageNode, Scheduler& scheduler);

    StreamConfig prepare(std::vector<StreamConfig> inputs) { return driver_->prepare(std::move(inputs)); }
    /// For the thread of the stage before.
    void receive(int input, Frame frame);
    void interrupt() override { inbox.abandon(); }

    Inbox inbox;

private:
    void work() override;
    void dropInput(bool forGood) override;
    void settle() override { driver_->reset(); }
    bool pauseUntil(int64_t monotonicTimeNs) override { return inbox.discardUntil(monotonicTimeNs); }
    void reopen() override;

    void deliver(Frame frame) override;
    bool waitsForItself(int input) const override;

    std::unique_ptr<Driver> driver_;
    std::exception_ptr guestFailure_;  ///< What the stage threw on another stage's thread.
    bool announcedReady_ = false;
};

}  // namespace framelane::graph
