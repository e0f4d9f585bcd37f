// SPDX-License-Identifier: MIT
#include "borrowed.h"

#include "array.h"

namespace framelane::python {

void attachAll(Frame& frame, const Attachments& attachments) {
    for (const auto& [key, value] : attachments)
        frame.attach(key, {reinterpret_cast<const uint8_t*>(value.data()), value.size()});
}

VideoFormat toFormat(const FormatTuple& format) {
    const auto& [name, width, height] = format;
    return {parsePixelFormat(name), width, height};
}

Frame borrowFrame(const VideoFormat& format, const py::sequence& planes, Access access) {
    Layout layout;
    std::vector<std::shared_ptr<Buffer>> buffers;
    py::list views;
    for (const py::handle plane : planes) {
        // A memoryview keeps its array from being resized, too.
        const py::memoryview view(py::reinterpret_borrow<py::object>(plane));
        views.append(view);
        const Py_buffer& memory = *PyMemoryView_GET_BUFFER(view.ptr());
        PlaneLayout& where = layout.planes.at(layout.planeCount);
        where = {.buffer = layout.planeCount++, .length = size_t(memory.len)};
        if (kindOf(format.pixels) == StreamKind::RawVideo) {
            const Py_ssize_t rows = memory.shape[0];
            const Py_ssize_t rowBytes = memory.len / rows;
            where.stride = size_t(rows > 1 ? memory.strides[0] : rowBytes);
            where.length = where.stride * size_t(rows - 1) + size_t(rowBytes);
        }
        buffers.push_back(Buffer::wrap({static_cast<uint8_t*>(memory.buf), where.length}, access));
    }
    return Frame::wrap(format, layout, buffers, [kept = shareObject(views)] {});
}

py::tuple planeShapes(const FormatTuple& format) {
    const VideoFormat video = toFormat(format);
    const Layout layout = Layout::packed(video);
    const char* code = nullptr;
    py::list shapes;
    for (int index = 0; index < layout.planeCount; ++index) {
        const PlaneLayout& where = layout.planes[index];
        const Array array =
            planeArray(video, index, {nullptr, where.stride, where.stride, int(where.length / where.stride)});
        code = array.type.structCode;
        py::tuple shape(array.dimensions);
        for (int axis = 0; axis < array.dimensions; ++axis)
            shape[axis] = array.shape[axis];
        shapes.append(shape);
    }
    return py::make_tuple(code, shapes);
}

}  // namespace framelane::python
