// SPDX-License-Identifier: MIT
#include "graph/node.h"

#include <fmt/core.h>

#include <algorithm>

#include "graph/lookup.h"
#include "memory/buffer_state.h"

namespace framelane::graph {

Node::Node(std::string nodeName, const StageType& stageType, StageSpec stageSpec, RunContext& context)
    : name(std::move(nodeName)), type(stageType), spec(std::move(stageSpec)), context_(context) {
    report_ = {.name = name, .type = std::string(type.name), .on = ExecutionInfo{}.on};
    guarded([&] {
        if (!type.make)
            throw Error(ErrorCode::BadInput, whyUnavailable(type));
        for (const auto& [key, value] : spec.properties())
            findProperty(type, key);
        const Properties properties(spec.properties());
        if (type.role == Role::Source)
            frameLimit = properties.integer("frames", 0, INT64_MAX);
        stage_ = type.make(properties);
    });
}

Node::~Node() {
    releaseStage();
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

bool Node::inEditor() const {
    return parent ? parent->inEditor() : source() && source()->edits();
}

void Node::start() {
    if (started_)
        return;
    guarded([&] {
        for (Service& service : filter()->start(context_)) {
            if (!services_)
                services_ = std::make_unique<Services>();
            services_->threads.push_back(startThread(
                name + "-serve", [work = std::move(service), &end = services_->end] { work(end); }));
        }
    });
    started_ = true;
}

void Node::finish() {
    guarded([&] { stage_->finish(); });
    services_.reset();
    refreshExecutionInfo();
}

void Node::abandon() {
    stage_->abandon();
    services_.reset();
}

void Node::releaseStage() {
    services_.reset();
    stage_.reset();
}

Node& Node::linkOwner(Side side) {
    return (side == Side::Output || !parent) && !children.empty() ? *children.front() : *this;
}

void Node::declareCopy(Side side, std::string_view reason) {
    Node& owner = linkOwner(side);
    bool announced = false;
    {
        const std::lock_guard lock(owner.mutex_);
        std::string& known = owner.copyReasons_[size_t(side)];
        announced = !known.empty();
        if (!announced)
            known = reason.empty() ? "the stage gave no reason" : reason;
    }
    const bool forbidden = context_.options().copies == Copies::Forbid;
    if (announced && !forbidden)
        return;
    const LinkReport link = owner.linkReport();
    const std::string what = fmt::format("frames from {} to {}", link.from, link.to);
    if (forbidden)
        throw Error(ErrorCode::CopyForbidden, what + " need a copy, and copies are forbidden",
                    std::string(reason));
    notify(EventKind::Copy, fmt::format("{} are copied: {}", what, reason));
}

void Node::countCopy(Side side, size_t bytes, std::string_view reason) {
    declareCopy(side, reason);
    context_.copiedBytes += bytes;
    Node& owner = linkOwner(side);
    const std::lock_guard lock(owner.mutex_);
    owner.link_.copiedBytes += bytes;
}

void Node::declareRoute(Side side, const Route& route) {
    {
        Node& owner = linkOwner(side);
        const std::lock_guard lock(owner.mutex_);
        // Once bytes were copied, the report keeps the reason for them.
        if (owner.link_.copiedBytes == 0)
            owner.copyReasons_[size_t(side)].clear();
        if (side == Side::Input)
            link_.route = route.name;
        if (!route.note.empty())
            owner.link_.note = route.note;
    }
    if (route.copies())
        declareCopy(side, route.reason);
}

void Node::countIo(size_t bytes) {
    const std::lock_guard lock(mutex_);
    report_.ioBytes += bytes;
}

void Node::countDropped(uint64_t frames) {
    context_.dropped += frames;
    Node& owner = linkOwner(Side::Input);
    const std::lock_guard lock(owner.mutex_);
    owner.link_.dropped += frames;
}

void Node::countDma(Side side, size_t bytes) {
    Node& owner = linkOwner(side);
    const std::lock_guard lock(owner.mutex_);
    owner.link_.dmaBytes += bytes;
}

void Node::countRepeated(uint64_t frames) {
    const std::lock_guard lock(mutex_);
    report_.repeated += frames;
}

void Node::countLostTime(int64_t nanoseconds) {
    const std::lock_guard lock(mutex_);
    report_.lostUs += uint64_t(nanoseconds / 1000);
}

StagePosition Node::position() const {
    StagePosition position{.inEditor = inEditor()};
    const auto anyBelow = [](const auto& self, const Node& node) -> bool {
        return node.type.records || (node.junction() && node.junction()->policy == Policy::Queue) ||
               std::ranges::any_of(node.children, [&](const Node* child) { return self(self, *child); });
    };
    position.recorded = anyBelow(anyBelow, *this);
    position.onlySink = type.role == Role::Sink;
    for (const Node* above = parent; above; above = above->parent) {
        position.onlySink &= above->children.size() == 1;
        if (!position.policy && (above->junction() || above->source()))
            position.policy = Properties(above->spec.properties()).policy();
    }
    return position;
}

void Node::notify(EventKind kind, std::string message) {
    context_.notify({kind, name, std::move(message)});
}

const Cancel& Node::cancel() const {
    return type.role == Role::Source ? context_.stop : context_.abort;
}

void Node::describeInput(const StreamConfig& config) {
    if (parent && parent->junction())
        parent->describeInput(config);
    const std::lock_guard lock(mutex_);
    link_.format = config.format;
    link_.memory = memoryName(*config.buffers.front());
    if (junction())
        link_.route = "reference";
}

void Node::describePool(const StreamConfig& config) {
    const Buffer& first = *config.buffers.front();
    PoolReport pool{.allocator = std::string(first.origin()),
                    .stride = config.layout.planes[0].stride,
                    .note = Internals::of(first).note};
    int buffersInFrame = 1;
    for (int plane = 0; plane < config.layout.planeCount; ++plane)
        buffersInFrame = std::max(buffersInFrame, config.layout.planes[plane].buffer + 1);
    pool.frames = int(config.buffers.size()) / buffersInFrame;
    for (const std::shared_ptr<Buffer>& buffer : config.buffers)
        pool.bytes += buffer->size();
    const std::lock_guard lock(mutex_);
    report_.pool = std::move(pool);
}

void Node::refreshExecutionInfo() {
    ExecutionInfo executionInfo = stage_->executionInfo();
    const std::lock_guard lock(mutex_);
    report_.on = std::move(executionInfo.on);
    report_.path = std::move(executionInfo.path);
    report_.registered = executionInfo.registered;
}

void Node::countFrame(int64_t durationNs) {
    const std::lock_guard lock(mutex_);
    times_.add(uint64_t(std::max<int64_t>(durationNs, 0) + 500) / 1000);
}

std::string Node::sharedBecause() const {
    if (children.size() > 1)
        return fmt::format(
            "the branches of {} share its frames; work in place before the tee, or not in place", name);
    if (junction())
        return parent->sharedBecause();
    const std::lock_guard lock(mutex_);
    return sharedBecause_;
}

void Node::setSharedBecause(std::string reason) {
    const std::lock_guard lock(mutex_);
    sharedBecause_ = std::move(reason);
}

StageReport Node::stageReport() const {
    const std::lock_guard lock(mutex_);
    StageReport report = report_;
    report.frames = times_.count();
    if (const int64_t since = workingSinceNs)
        report.currentFrameUs = uint64_t(monotonicNs() - since) / 1000;
    report.p50Us = times_.percentile(0.50);
    report.p99Us = times_.percentile(0.99);
    return report;
}

LinkReport Node::linkReport() const {
    const std::lock_guard lock(mutex_);
    LinkReport link = link_;
    link.from = parent ? parent->name : "input";
    link.to = name;
    const auto& [reading, writing] = copyReasons_;
    link.reason = writing.empty() || reading.empty() || writing == reading ? std::max(writing, reading)
                                                                           : writing + "; and " + reading;
    if (!link.reason.empty())
        link.route = "copy";
    return link;
}

}  // namespace framelane::graph
