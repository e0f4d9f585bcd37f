// SPDX-License-Identifier: MIT
#include <framelane/pipeline.h>

#include <fmt/core.h>

#include "api/file_guard.h"
#include "api/modules.h"
#include "api/report_file.h"
#include "control/server.h"
#include "graph/live_change.h"
#include "graph/report.h"
#include "graph/scheduler.h"

namespace framelane {

struct Pipeline::Impl {
    graph::Graph graph{stageRegistry()};
    bool planned = false;
    std::vector<files::PathLock> outputLocks;
    /// Held while properties change, and while the scheduler comes and goes.
    std::mutex schedulerMutex;
    std::unique_ptr<graph::Scheduler> scheduler;
    /// Guards `failure`, and keeps a report from reading the links while start() resolves the joins.
    std::mutex mutex;
    std::optional<Error> failure;
    std::unique_ptr<control::Server> control;  ///< Last, because its thread uses all the rest.

    graph::Graph& unplannedGraph() {
        if (planned)
            throw Error(ErrorCode::BadInput, "the pipeline has already been started or explained",
                        "make a new one");
        return graph;
    }

    void configure(const RunOptions& options) {
        checkFiles(graph, options);
        if (!options.reportPath.empty())
            checkOutputPath("report", options.reportPath);
        if (!options.tracePath.empty())
            checkOutputPath("trace", options.tracePath);
        graph.context().configure(options);
        graph.context().report = [this] { return graph::reportOf(graph); };
        planned = true;
    }

    void lockOutputs() {
        const RunOptions& options = graph.context().options();
        for (const std::string& path : {options.reportPath, options.tracePath})
            if (std::optional<files::PathLock> lock = lockOutputPath(path))
                outputLocks.push_back(std::move(*lock));
    }

    void startTrace() {
        const std::string& path = graph.context().options().tracePath;
        if (path.empty())
            return;
        std::vector<std::string> names;
        for (const std::unique_ptr<graph::Node>& node : graph.nodes())
            names.push_back(node->name);
        graph.context().trace.emplace(openOutputPath("trace", path), names);
    }

    void start() {
        control = control::Server::start(
            graph.context().options(),
            {.report = [this] { return toJson(report()); },
             .set = [this](const std::vector<std::string>& assignments) { change(assignments, true); }});
        lockOutputs();
        auto started = std::make_unique<graph::Scheduler>(graph);
        started->plan();
        startTrace();
        started->start();
        const std::lock_guard lock(schedulerMutex);
        scheduler = std::move(started);
    }

    void finish() {
        attempt([&] { scheduler->wait(); });
        {
            const std::lock_guard lock(schedulerMutex);
            scheduler.reset();
        }
        if (std::optional<graph::Trace>& trace = graph.context().trace)
            attempt([&] { trace->close(); });
        if (const std::string& path = graph.context().options().reportPath; !path.empty())
            attempt([&] { writeReport(report(), path); });
        release();
    }

    /// Frees the names and paths that the run had reserved.
    void release() {
        control.reset();
        outputLocks.clear();
    }

    void complete() {
        const std::lock_guard lock(mutex);
        unplannedGraph().complete();
        graph.checkEnds();
    }

    void change(const std::vector<std::string>& assignments, bool keep) {
        const std::lock_guard lock(schedulerMutex);
        if (!scheduler)
            throw Error(ErrorCode::BadInput, "the pipeline is not running",
                        "change properties between start() and the end of wait()");
        std::vector<graph::PropertyChange> changes;
        changes.reserve(assignments.size());
        for (const std::string& assignment : assignments)
            changes.push_back(graph::parseChange(graph, assignment));
        graph::applyChanges(changes, keep);
        for (const graph::PropertyChange& made : changes)
            scheduler->wake(*made.node);
    }

    Report report() {
        const std::lock_guard lock(mutex);
        Report result = graph::reportOf(graph);
        if (failure)
            result.error = oneLine(*failure);
        return result;
    }

    /// Runs `step`, and keeps the first failure.
    template <class Step>
    void attempt(Step step) {
        std::optional<Error> error;
        try {
            step();
        } catch (const Error& thrown) {
            error = thrown;
        } catch (const std::exception& thrown) {
            error = Error(ErrorCode::Failed, thrown.what());
        }
        const std::lock_guard lock(mutex);
        if (!failure)
            failure = error;
    }

    Report outcome() {
        if (failure)
            throw Error(*failure);
        return report();
    }
};

Pipeline::Pipeline() : impl_(std::make_unique<Impl>()) {}
Pipeline::Pipeline(Pipeline&&) noexcept = default;
Pipeline& Pipeline::operator=(Pipeline&&) noexcept = default;
Pipeline::~Pipeline() = default;

Pipeline::Pipeline(const StageSpec& source) : Pipeline() {
    then(source);
}

Pipeline Pipeline::parse(std::string_view description) {
    Pipeline pipeline;
    pipeline.then(description);
    return pipeline;
}

Pipeline& Pipeline::then(const StageSpec& stage) {
    impl_->unplannedGraph().append(stage);
    return *this;
}

Pipeline& Pipeline::then(std::string_view description) {
    impl_->unplannedGraph().append(description);
    return *this;
}

Pipeline& Pipeline::then(std::function<void(const Frame&)> function) {
    return then(inspect(std::move(function)));
}

Pipeline& Pipeline::branch(std::string_view tee) {
    impl_->unplannedGraph().branch(tee);
    return *this;
}

Pipeline& Pipeline::add(const StageSpec& source) {
    impl_->unplannedGraph().startChain();
    return then(source);
}

Pipeline& Pipeline::add(std::string_view description) {
    impl_->unplannedGraph().startChain();
    return then(description);
}

Pipeline& Pipeline::join(std::string_view stage) {
    impl_->unplannedGraph().join(stage);
    return *this;
}

void Pipeline::check(const RunOptions& options) {
    impl_->complete();
    checkFiles(impl_->graph, options);
}

Report Pipeline::explain(const RunOptions& options) {
    impl_->unplannedGraph().closeOpenEnds(StageSpec("discard"));
    impl_->configure(options);
    impl_->attempt([&] { graph::Scheduler(impl_->graph).plan(); });
    return impl_->outcome();
}

void Pipeline::start(const RunOptions& options) {
    impl_->complete();
    impl_->configure(options);
    impl_->attempt([&] { impl_->start(); });
    if (impl_->failure) {
        impl_->release();
        throw Error(*impl_->failure);
    }
}

Report Pipeline::wait() {
    if (!impl_->planned)
        throw Error(ErrorCode::BadInput, "the pipeline has not been started", "call start() first, or run()");
    if (impl_->scheduler)
        impl_->finish();
    return impl_->outcome();
}

Report Pipeline::run(const RunOptions& options) {
    start(options);
    return wait();
}

void Pipeline::stopForGood() {
    impl_->graph.context().stopForGood();
}

void Pipeline::stop() {
    impl_->graph.context().stop.request();
}

void Pipeline::cancel() {
    impl_->graph.context().cancel();
}

void Pipeline::set(const std::vector<std::string>& assignments) {
    impl_->change(assignments, true);
}

void Pipeline::set(std::string_view stage, std::string_view property, std::string_view value) {
    set({fmt::format("{}.{}={}", stage, property, value)});
}

void Pipeline::checkSet(const std::vector<std::string>& assignments) {
    impl_->change(assignments, false);
}

Report Pipeline::report() const {
    return impl_->report();
}

}  // namespace framelane
