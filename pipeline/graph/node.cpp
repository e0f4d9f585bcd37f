// SPDX-License-Identifier: MIT
#include "graph/node.h"

#include <fmt/core.h>

#include <algorithm>

#include "frame/fence_wait.h"
#include "frame/layout.h"
#include "graph/lookup.h"
#include "graph/planner.h"
#include "memory/buffer_state.h"

namespace framelane::graph {
namespace {

std::string upstreamName(const Link& link) {
    return link.from ? link.from->name : "input";
}

}  // namespace

Node::Node(std::string nodeName, const StageType& stageType, StageSpec stageSpec, RunContext& context)
    : name(std::move(nodeName)),
      type(stageType),
      propertySpecs(allProperties(type)),
      spec(std::move(stageSpec)),
      segment(&context),
      context_(context),
      currentSpec_(spec) {
    report_ = {.name = name, .type = std::string(type.name), .on = ExecutionInfo{}.on};
    unlinked_.to = this;
    stage_ = makeStage();
    if (const auto* junction = dynamic_cast<const Junction*>(stage_.get()))
        junction_ = *junction;
}

Node::~Node() {
    releaseStage();
}

std::unique_ptr<Stage> Node::makeStage() const {
    return guarded([&] {
        if (!type.make)
            throw Error(ErrorCode::BadInput, whyUnavailable(type));
        return type.make(properties());
    });
}

void Node::rethrowNamed() const {
    try {
        throw;
    } catch (const StageError&) {
        throw;
    } catch (const Error& error) {
        throw StageError(error.code(), name + ": " + error.cause(), error.remedy());
    } catch (const std::bad_alloc&) {
        throw StageError(ErrorCode::Failed, name + ": out of memory", "use smaller frames or shorter queues");
    } catch (const std::exception& error) {
        throw StageError(ErrorCode::Failed, name + ": " + error.what());
    } catch (...) {
        throw StageError(ErrorCode::Failed, name + ": it threw something that is not a std::exception");
    }
}

void Node::followLivenessOfInputs() {
    segment->live = std::ranges::any_of(inputs, [](const Link* link) { return link->from->live(); });
}

std::unique_lock<std::mutex> Node::lockStage() {
    const std::lock_guard turn(turnstile_);
    return std::unique_lock(stageMutex_);
}

std::unique_lock<std::mutex> Node::interruptStage() {
    constexpr std::chrono::seconds kPatience{5};
    const auto deadline = std::chrono::steady_clock::now() + kPatience;
    const std::lock_guard turn(turnstile_);
    std::unique_lock lock(stageMutex_, std::defer_lock);
    while (!lock.try_lock()) {
        if (std::chrono::steady_clock::now() > deadline)
            throw StageError(
                ErrorCode::Failed,
                fmt::format("{}: it has been busy with one frame for {} s", name, kPatience.count()),
                "try again once it moves on");
        std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
    return lock;
}

StageSpec Node::currentSpec() const {
    const std::lock_guard lock(mutex_);
    return currentSpec_;
}

void Node::change(std::string_view key, StageSpec changed) {
    guarded([&] { stage_->set(key, Properties(type.name, propertySpecs, changed.properties())); });
    const std::lock_guard lock(mutex_);
    currentSpec_ = std::move(changed);
}

void Node::start() {
    if (started_)
        return;
    guarded([&] {
        for (Service& service : consumer()->start(*segment)) {
            if (!services_)
                services_ = std::make_unique<Services>();
            services_->threads.push_back(startThread(
                name + "-serve", [work = std::move(service), &end = services_->end] { work(end); }));
        }
    });
    started_ = true;
}

void Node::markEnded() {
    ended = true;
    const std::lock_guard lock(mutex_);
    timing_.end(monotonicNs());
}

void Node::finish() {
    markEnded();
    const std::unique_lock lock = lockStage();
    guarded([&] { stage_->finish(); });
    services_.reset();
    refreshExecutionInfo();
}

void Node::abandon() {
    markEnded();
    const std::unique_lock lock = lockStage();
    stage_->abandon();
    services_.reset();
}

void Node::replaceStage(const std::function<void(Stage&)>& open) {
    services_.reset();
    const std::unique_lock stageLock = lockStage();
    std::unique_ptr<Stage> stage = makeStage();
    guarded([&] { open(*stage); });
    {
        const std::lock_guard lock(context_.negotiation);
        stage_.swap(stage);
    }
    started_ = false;
    cutShort = ended = false;
    const std::lock_guard lock(mutex_);
    timing_.end(0);
}

void Node::releaseStage() {
    services_.reset();
    // A thread of an earlier stage, such as a decoder's, may still be asking what this one needs.
    std::unique_lock lock(context_.negotiation);
    std::unique_ptr<Stage> stage = std::move(stage_);
    lock.unlock();
    // Destroying a stage waits for its device.
    if (unfinishedWork.timeline())
        releaseAfter(std::exchange(unfinishedWork, {}), std::move(stage));
}

Link& Node::linkAt(Side side, int input) const {
    if ((side == Side::Output || inputs.empty()) && !outputs.empty())
        return *outputs.front();
    return inputs.empty() ? unlinked_ : *inputs[size_t(input)];
}

void Node::declareCopy(Link& link, Side side, std::string_view reason) {
    const bool news = link.setCopyReason(side, reason);
    const bool forbidden = context_.options().copies == Copies::Forbid;
    if (!news && !forbidden)
        return;
    const std::string what = fmt::format("frames from {} to {}", upstreamName(link), link.to->name);
    if (forbidden)
        throw Error(ErrorCode::CopyForbidden, what + " need a copy, and copies are forbidden",
                    std::string(reason));
    notify(EventKind::Copy, fmt::format("{} are copied: {}", what, reason));
}

void Node::countCopyOn(Link& link, Side side, size_t bytes, std::string_view reason) {
    declareCopy(link, side, reason);
    segment->copiedBytes += bytes;
    link.countCopy(bytes);
}

void Node::declareRoute(Side side, const Route& route, int input) {
    Link& link = linkAt(side, input);
    link.setRoute(side, route);
    if (route.copies())
        declareCopy(link, side, route.reason);
}

void Node::countIo(size_t bytes) {
    const std::lock_guard lock(mutex_);
    report_.ioBytes += bytes;
}

void Node::countDroppedOn(Link& link, uint64_t frames) {
    if (frames == 0)
        return;
    segment->dropped += frames;
    link.countDropped(frames);
    if (context_.trace)
        context_.trace->addDrop(index, frames);
}

void Node::countRepeated(uint64_t frames) {
    const std::lock_guard lock(mutex_);
    report_.repeated += frames;
}

void Node::countLostTime(int64_t nanoseconds) {
    const std::lock_guard lock(mutex_);
    report_.lostUs += uint64_t(nanoseconds / 1000);
}

void Node::describeRecorder(const RecorderReport& state) {
    const std::lock_guard lock(mutex_);
    report_.recorder = state;
}

void Node::notify(EventKind kind, std::string message) {
    context_.notify({kind, name, std::move(message)});
}

BufferRequirements Node::downstreamRequirements(const VideoFormat& format) {
    return graph::downstreamRequirements(*this, format);
}

void Node::announce(const StreamConfig& config, const Route& route) {
    describePool(config);
    setSharedBecause(whyShared(config));
    declareRoute(Side::Output, route);
}

const Cancel& Node::cancel() const {
    return type.role == Role::Source ? segment->stop : segment->abort;
}

void Node::describeInput(int input, const StreamConfig& config) {
    Link& link = linkAt(Side::Input, input);
    link.describe(config);
    if (junction())
        link.setRoute(Side::Input, {"reference"});
    if (link.from && link.from->junction())
        link.from->describeInput(0, config);
}

void Node::describePool(const StreamConfig& config) {
    const Buffer& first = *config.buffers.front();
    PoolReport pool{.allocator = std::string(first.origin()),
                    .stride = config.layout.planes[0].stride,
                    .note = Internals::of(first).note};
    pool.frames = int(config.buffers.size() / buffersPerFrame(config.layout));
    for (const std::shared_ptr<Buffer>& buffer : config.buffers)
        pool.bytes += buffer->size();
    const std::lock_guard lock(mutex_);
    report_.pool = std::move(pool);
}

void Node::refreshExecutionInfo() {
    ExecutionInfo info = stage_->executionInfo();
    const std::lock_guard lock(mutex_);
    report_.on = std::move(info.on);
    report_.path = std::move(info.path);
    report_.registered = info.registered;
}

void Node::countFrame(const FrameTiming& frame, int64_t workNs) {
    if (context_.trace && !junction())
        context_.trace->addFrame(index, frame);
    const std::lock_guard lock(mutex_);
    timing_.addFrame(frame);
    timing_.addWork(frame.endNs, workNs);
}

void Node::countWork(int64_t startNs, int64_t endNs) {
    const std::lock_guard lock(mutex_);
    timing_.addWork(endNs, endNs - startNs);
}

void Node::setError(std::string error) {
    const std::lock_guard lock(mutex_);
    report_.error = std::move(error);
}

std::string Node::sharedBecause() const {
    if (outputs.size() > 1)
        return fmt::format(
            "the branches of {} share its frames; work in place before the tee, or not in place", name);
    if (junction())
        return inputs.front()->from->sharedBecause();
    const std::lock_guard lock(mutex_);
    return sharedBecause_;
}

void Node::setSharedBecause(std::string reason) {
    const std::lock_guard lock(mutex_);
    sharedBecause_ = std::move(reason);
}

StageReport Node::stageReport() const {
    const bool givesFrames = type.role == Role::Source && !outputs.empty();
    const Fraction rate = givesFrames ? outputs.front()->format().value_or(VideoFormat{}).rate : Fraction{};
    const double silenceUs = 1e6 * std::max(2.0, rate.num == 0 ? 0 : 3.0 * rate.den / rate.num);
    const std::lock_guard lock(mutex_);
    StageReport report = report_;
    const int64_t sinceNs = workingSinceNs;
    timing_.fill(report, monotonicNs(), sinceNs);
    if (givesFrames)
        report.signal = report.lastFrameUs && double(*report.lastFrameUs) < silenceUs;
    return report;
}

std::vector<LinkReport> Node::linkReports() const {
    std::vector<LinkReport> reports;
    for (size_t input = 0; type.role != Role::Source && input < std::max<size_t>(inputs.size(), 1); ++input) {
        const Link& link = inputs.empty() ? unlinked_ : *inputs[input];
        reports.push_back(link.report());
        reports.back().from = upstreamName(link);
        reports.back().to = name;
    }
    return reports;
}

}  // namespace framelane::graph
