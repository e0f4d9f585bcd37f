// SPDX-License-Identifier: MIT
// A program's own arrays and values as a frame.
#pragma once

#include <map>

#include "lease.h"

namespace framelane::python {

/// A pixel format's name, a width and a height.
using FormatTuple = std::tuple<std::string, int, int>;
using Attachments = std::map<std::string, std::string>;

void attachAll(Frame& frame, const Attachments& attachments);

VideoFormat toFormat(const FormatTuple& format);

/// Makes a frame of one array for each plane, whose rows are contiguous. The frame keeps the arrays.
Frame borrowFrame(const VideoFormat& format, const py::sequence& planes, Access access);

/// Returns the struct code of the format's samples, and the shape of each plane.
py::tuple planeShapes(const FormatTuple& format);

}  // namespace framelane::python
