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
    std::vector<std::span<uint8_t>> spans;
    py::list views;
    for (const py::handle plane : planes) {
        // A memoryview keeps its array from being resized, too.
        const py::memoryview view(py::reinterpret_borrow<py::object>(plane));
        views.append(view);
        const Py_buffer& memory = *PyMemoryView_GET_BUFFER(view.ptr());
        PlaneLayout& where = layout.planes.at(layout.planeCount++);
        where.length = size_t(memory.len);
        if (kindOf(format.pixels) == StreamKind::RawVideo) {
            const Py_ssize_t rows = memory.shape[0];
            const Py_ssize_t rowBytes = memory.len / rows;
            where.stride = size_t(rows > 1 ? memory.strides[0] : rowBytes);
            where.length = where.stride * size_t(rows - 1) + size_t(rowBytes);
        }
        // Each buffer costs system calls, so planes that follow each other share one.
        auto* const start = static_cast<uint8_t*>(memory.buf);
        if (spans.empty() || start != spans.back().data() + spans.back().size())
            spans.emplace_back(start, 0);
        where.buffer = int(spans.size()) - 1;
        where.offset = spans.back().size();
        spans.back() = {spans.back().data(), where.offset + where.length};
    }
    std::vector<std::shared_ptr<Buffer>> buffers(spans.size());
    for (size_t index = 0; index < spans.size(); ++index)
        buffers[index] = Buffer::wrap(spans[index], access);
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
