// SPDX-License-Identifier: MIT
// A frame's pixels as an n-dimensional array, and the two protocols that export one.
#pragma once

#include <framelane/adapter.h>

#include "lease.h"

namespace framelane::python {

/// A type of sample, as the two protocols name it.
struct ElementType {
    const char* structCode;
    uint8_t dlpackCode;
    uint8_t bytes;
};

struct Array {
    uint8_t* data = nullptr;
    ElementType type{};
    int dimensions = 0;
    std::array<Py_ssize_t, 3> shape{};
    std::array<Py_ssize_t, 3> strides{};  ///< In bytes.
};

/// A whole frame, or one plane of it.
struct Pixels {
    std::shared_ptr<Lease> lease;
    std::optional<int> plane{};
};

Array planeArray(const VideoFormat& format, int index, const Plane<uint8_t>& plane);
/// The array of these pixels, in the planes' memory. Throws py::buffer_error if there is no such array.
Array arrayOf(const Pixels& pixels, std::span<const Plane<uint8_t>> planes);

/// The slots of the buffer protocol.
int exportBuffer(const Pixels& pixels, PyObject* owner, Py_buffer* view, int flags);
void releaseBuffer(PyObject* owner, Py_buffer* view);

/// DLPack's device type and number.
using DlpackDevice = std::pair<int, int>;
DlpackDevice dlpackDevice(const Pixels& pixels);
/// Returns a capsule that keeps the frame until its consumer is done. `stream` is as for __dlpack__().
py::object exportDlpack(const Pixels& pixels, DlpackDevice device, std::optional<intptr_t> stream,
                        bool versioned);

}  // namespace framelane::python
