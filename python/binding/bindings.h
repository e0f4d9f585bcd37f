// SPDX-License-Identifier: MIT
// The parts of the module framelane._native. python/framelane/_native.pyi declares what they add.
#pragma once

#include <pybind11/stl.h>

#include "lease.h"

namespace framelane::python {

void bindFrame(py::module_& module);
void bindReaders(py::module_& module);
void bindPipeline(py::module_& module);
void bindProcessor(py::module_& module);
void bindPublisher(py::module_& module);

}  // namespace framelane::python
