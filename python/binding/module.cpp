// SPDX-License-Identifier: MIT
// The module framelane._native: its options, its listings and its parts.
#include <fmt/core.h>
#include <framelane/adapter.h>
#include <framelane/catalog.h>
#include <framelane/description.h>
#include <framelane/streams.h>

#include "bindings.h"
#include "borrowed.h"

namespace framelane::python {
namespace {

/// Without a handler, and once the interpreter has gone, events go to stderr.
std::function<void(const Event&)> eventHandler(const py::object& handler) {
    return [shared = handler.is_none() ? nullptr : shareObject(handler)](const Event& event) {
        if (!shared || !Py_IsInitialized()) {
            std::fputs(fmt::format("framelane: {}: {}\n", event.stage, event.message).c_str(), stderr);
            return;
        }
        const GilHeld held;
        const py::error_scope pending;
        try {
            const py::dict fields(py::arg("kind") = toString(event.kind),
                                  py::arg("stage") = toText(event.stage),
                                  py::arg("message") = toText(event.message));
            callFromLibrary(*shared, py::make_tuple(fields));
        } catch (py::error_already_set& error) {
            error.discard_as_unraisable(*shared);
        }
    };
}

RunOptions makeOptions(bool forbidCopies, int threads, const py::object& onEvent, const std::string& name,
                       const std::string& trace, const std::string& directory, const std::string& group,
                       const std::string& editGroup) {
    return {.copies = forbidCopies ? Copies::Forbid : Copies::Warn,
            .threads = threads,
            .onEvent = eventHandler(onEvent),
            .share = {.directory = directory, .group = group, .editGroup = editGroup},
            .name = name,
            .tracePath = trace};
}

}  // namespace
}  // namespace framelane::python

// NOLINTNEXTLINE: the macro is pybind11's.
PYBIND11_MODULE(_native, module) {
    using namespace framelane;
    using namespace framelane::python;

    // NOLINTNEXTLINE(performance-unnecessary-value-param): pybind11 fixes the signature.
    py::register_local_exception_translator([](std::exception_ptr thrown) {
        try {
            std::rethrow_exception(std::move(thrown));
        } catch (const Error& error) {
            setError(error);
        }
    });

    py::class_<RunOptions>(module, "Options").def(py::init(&makeOptions));
    bindFrame(module);
    bindReaders(module);
    bindPipeline(module);
    bindProcessor(module);
    bindPublisher(module);

    module.attr("version") = version();
    module.def("quote", [](const std::string& value) { return py::bytes(quoteValue(value)); });
    module.def("describe_format", [](const std::string& name) {
        const PixelFormat format = parsePixelFormat(name);
        return std::tuple(toString(format), std::string(toString(kindOf(format))),
                          sampleLayoutOf(format).planarRgb);
    });
    module.def("plane_shapes", planeShapes);
    module.def("borrow", [](const FormatTuple& format, const py::sequence& planes) {
        return makeShared<Lease>(borrowFrame(toFormat(format), planes, Access::Read), Terms{});
    });
    module.def("devices", [] {
        const GilReleased released;
        return toJson(listDevices());
    });
    module.def("streams", [](const std::string& directory) {
        const GilReleased released;
        return toJson(listStreams(directory));
    });
}
