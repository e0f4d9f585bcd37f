// SPDX-License-Identifier: MIT
// The class Pipeline. Its calls block, so framelane._pipeline makes the long ones on a thread of their own.
#include <framelane/pipeline.h>

#include "bindings.h"
#include "function_stage.h"
#include "reader.h"

namespace framelane::python {
namespace {

struct Run {
    explicit Run(const std::string& description) : pipeline(Pipeline::parse(description)) {}

    std::shared_ptr<Account> account = std::make_shared<Account>();
    Pipeline pipeline;
    /// The hold of the last stage, if that is a function with the default.
    std::shared_ptr<int> defaultHold;

    /// A stage that follows one that keeps frames cannot work in place, so a function keeps them by default
    /// only at the end of its branch.
    void extendBranch() {
        if (const std::shared_ptr<int> hold = std::exchange(defaultHold, nullptr))
            *hold = 0;
    }
};

using StageProperties = std::vector<StageSpec::Property>;
using OutputTuple = std::tuple<std::optional<std::string>, std::optional<int>, std::optional<int>>;

void append(const Handle<Run>& self, StageSpec stage, const StageProperties& properties) {
    for (const auto& [key, value] : properties)
        stage.set(key, value);
    self.use([&](Run& run) { run.pipeline.then(stage); });
}

void appendFunction(const Handle<Run>& self, const py::object& callable, const py::list& failures,
                    const py::object& drop, int hold, bool holdIsDefault, std::optional<bool> edits,
                    const std::optional<OutputTuple>& output, const StageProperties& properties) {
    Run* const run = self.get().get();
    StageFunction function{.function = shareObject(callable),
                           .failures = shareObject(failures),
                           .drop = shareObject(drop),
                           .hold = std::make_shared<int>(hold),
                           .edits = edits,
                           .account = run->account,
                           .stopPipeline = [run] { run->pipeline.stop(); }};
    if (output) {
        const auto& [pixels, width, height] = *output;
        function.output = {pixels ? std::optional(parsePixelFormat(*pixels)) : std::nullopt, width, height};
    }
    append(self, makeFunctionStage(function), properties);
    run->extendBranch();
    if (holdIsDefault)
        run->defaultHold = function.hold;
}

auto withText(Pipeline& (Pipeline::*method)(std::string_view), bool extendsBranch) {
    return [=](const Handle<Run>& self, const std::string& text) {
        self.use([&](Run& run) { (run.pipeline.*method)(text); });
        if (extendsBranch)
            self.get()->extendBranch();
        else
            self.get()->defaultHold.reset();
    };
}

auto withNothing(void (Pipeline::*method)()) {
    return [method](const Handle<Run>& self) { self.use([&](Run& run) { (run.pipeline.*method)(); }); };
}

}  // namespace

void bindPipeline(py::module_& module) {
    py::class_<Handle<Run>>(module, "Pipeline")
        .def(py::init([](const std::string& description) {
            const GilReleased released;
            return Handle<Run>(makeShared<Run>(description));
        }))
        .def("then", withText(&Pipeline::then, true))
        .def("add", withText(&Pipeline::add, false))
        .def("branch", withText(&Pipeline::branch, false))
        .def("join", withText(&Pipeline::join, true))
        .def("then_function", appendFunction)
        .def("then_reader",
             [](const Handle<Run>& self, int hold, const StageProperties& properties) {
                 auto [stage, reader] = makeLoopStage(self.get()->account, hold);
                 append(self, std::move(stage), properties);
                 return Handle<Reader>(std::move(reader));
             })
        .def("explain",
             [](const Handle<Run>& self, const RunOptions& options) {
                 return self.use([&](Run& run) { return toJson(run.pipeline.explain(options)); });
             })
        .def("start",
             [](const Handle<Run>& self, const RunOptions& options) {
                 self.get()->account->configure(options);
                 self.use([&](Run& run) { run.pipeline.start(options); });
             })
        .def("wait", [](const Handle<Run>& self) { self.use([](Run& run) { run.pipeline.wait(); }); })
        .def("stop", withNothing(&Pipeline::stop))
        .def("cancel", withNothing(&Pipeline::cancel))
        .def("set",
             [](const Handle<Run>& self, const std::vector<std::string>& assignments) {
                 self.use([&](Run& run) { run.pipeline.set(assignments); });
             })
        .def("report", [](const Handle<Run>& self) {
            return self.use([](Run& run) { return run.account->toJson(run.pipeline.report()); });
        });
}

}  // namespace framelane::python
