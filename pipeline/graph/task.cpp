// SPDX-License-Identifier: MIT
#include "graph/task.h"

#include <algorithm>

#include "graph/planner.h"
#include "graph/scheduler.h"

namespace framelane::graph {
namespace {

constexpr int64_t kFirstPauseNs = 1'000'000'000;
constexpr int64_t kLongestPauseNs = 30'000'000'000;

}  // namespace

template <class Step>
bool Task::attempt(Step step) {
    try {
        node.guarded(step);
        return true;
    } catch (const Error& error) {
        mayRestart_ = scheduler_.fail(node, error);
        return false;
    }
}

void Task::start() {
    thread_ = startThread(node.name, [this] { run(); });
}

void Task::join() {
    if (thread_.joinable())
        thread_.join();
}

void Task::tearDown() {
    try {
        dropInput(true);
        settle();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
        // A stage that ran has reported its device's failure already.
    }
    if (!node.ended)
        node.abandon();
}

void Task::run() {
    const FenceWaitLimit::Scope limited(node.run().fenceWaitLimit);
    startedNs_ = monotonicNs();
    while (!attempt([&] { work(); }) && restart()) {
    }
    // The stages before it are told first, or they would go on making frames for it to drop.
    scheduler_.releaseInputs(node);
    dropInput(true);
    endStage();
    scheduler_.closeOutputs(node, node.cutShort);
}

void Task::endStage() {
    attempt([&] { settle(); });
    if (node.ended)
        return;
    const bool neverRan = node.stageReport().frames == 0 && (node.cutShort || node.segment->stop.requested());
    attempt([&] { neverRan ? node.abandon() : node.finish(); });
}

bool Task::restart() {
    if (monotonicNs() - startedNs_ > kLongestPauseNs)
        pauseNs_ = 0;
    while (mayRestart_) {
        dropInput(false);
        endStage();
        pauseNs_ = std::clamp(2 * pauseNs_, kFirstPauseNs, kLongestPauseNs);
        if (!mayRestart_ || !pauseUntil(monotonicNs() + pauseNs_))
            return false;
        if (attempt([&] { reopen(); })) {
            startedNs_ = monotonicNs();
            scheduler_.restarted(node);
            return true;
        }
    }
    return false;
}

std::optional<StreamConfig> SourceTask::open() {
    std::optional<StreamConfig> config = driver_.open(*node.source());
    node.refreshExecutionInfo();
    return config;
}

void SourceTask::interrupt() {
    // The stages that are still draining would take a stop for a reason to hurry.
    if (!node.ended || node.cutShort)
        node.segment->stop.request();
}

void SourceTask::work() {
    if (!std::exchange(announcedReady_, true))
        scheduler_.awaitReadyBehind(node);
    while (Frame frame = driver_.next())
        scheduler_.deliver(node, std::move(frame));
}

bool SourceTask::pauseUntil(int64_t monotonicTimeNs) {
    return node.cancel().sleepUntil(monotonicTimeNs);
}

void SourceTask::reopen() {
    node.replaceStage([&](Stage& stage) { driver_.open(static_cast<Source&>(stage)); });
}

ConsumerTask::ConsumerTask(Node& stageNode, Scheduler& scheduler)
    : Task(stageNode, scheduler), inbox(stageNode) {
    if (!node.filter() && !node.unmatched() && !dynamic_cast<PortStage*>(node.stage()))
        throw Error(ErrorCode::Failed,
                    node.name + ": it has inputs, but is neither a Filter nor a PortStage");
    const bool joins = node.inputs.size() > 1 || node.type.inputs.continuous;
    driver_ = (!node.filter() ? makePortDriver
               : joins        ? makeJoinDriver
                              : makeFilterDriver)(node, inbox, *this);
}

void ConsumerTask::receive(int input, Frame frame) {
    const bool claim = driver_->quick() && !frame.fence().timeline();
    if (!inbox.push(input, std::move(frame), claim))
        return;
    // The stage before this one may be a live source, which must not be made to wait.
    if (!guestFailure_ && driver_->readyAtOnce() && scheduler_.deliversAtOnce(node)) {
        try {
            driver_->activate();
        } catch (...) {
            guestFailure_ = std::current_exception();
            inbox.wake();
        }
    }
    inbox.release();
}

void ConsumerTask::work() {
    if (node.inputs.size() > 1 && !std::exchange(announcedReady_, true))
        scheduler_.awaitReadyBehind(node);
    for (Wake wake = Wake::now(); !wake.done && inbox.claimWhenDue(wake); wake = driver_->activate()) {
        if (guestFailure_)
            std::rethrow_exception(std::exchange(guestFailure_, nullptr));
        if (node.inputs.size() > 1)
            node.followLivenessOfInputs();
    }
    if (guestFailure_)
        std::rethrow_exception(std::exchange(guestFailure_, nullptr));
    for (int input = 0; input < int(requiredInputs(node)); ++input)
        if (inbox.failed(input))
            node.cutShort = true;
}

void ConsumerTask::dropInput(bool forGood) {
    if (forGood)
        inbox.dropAll();
    else
        inbox.discardUntil(0);
}

void ConsumerTask::reopen() {
    node.replaceStage([&](Stage& stage) { static_cast<Consumer&>(stage).open(node); });
    node.start();
    inbox.stopDiscarding();
}

void ConsumerTask::deliver(Frame frame) {
    scheduler_.deliver(node, std::move(frame));
}

bool ConsumerTask::waitsForItself(int input) const {
    return scheduler_.waitsFor(*node.inputs[size_t(input)]->from, node) && inbox.starved(input);
}

}  // namespace framelane::graph
