// SPDX-License-Identifier: MIT
// A Python callable as a stage.
#pragma once

#include <framelane/stage.h>

#include "lease.h"

namespace framelane::python {

/// What differs between a stage's new frames and those of its input 0.
struct OutputFormat {
    std::optional<PixelFormat> pixels;
    std::optional<int> width;
    std::optional<int> height;
};

struct StageFunction {
    /// Takes a frame of each input, and then the new frame if there is one.
    std::shared_ptr<py::object> function;
    /// A list, for the exception if it raises one.
    std::shared_ptr<py::object> failures;
    /// The result that leaves a frame out.
    std::shared_ptr<py::object> drop;
    /// It is read when the stage opens.
    std::shared_ptr<int> hold;
    /// Whether it writes to input 0. By default it does in an editor.
    std::optional<bool> edits;
    std::optional<OutputFormat> output;
    std::shared_ptr<Account> account;
    /// Called after a failure, so that the exception does not wait for the other branches of a live pipeline.
    std::function<void()> stopPipeline;
};

StageSpec makeFunctionStage(StageFunction function);

}  // namespace framelane::python
