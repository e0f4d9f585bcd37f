// SPDX-License-Identifier: MIT
#include "array.h"

#include <fmt/core.h>

namespace framelane::python {
namespace {

ElementType elementType(SampleType type) {
    constexpr uint8_t kInt = 0;
    constexpr uint8_t kUnsigned = 1;
    constexpr uint8_t kFloat = 2;
    switch (type) {
        case SampleType::U8:
            break;
        case SampleType::U16:
            return {"H", kUnsigned, 2};
        case SampleType::U32:
            return {"I", kUnsigned, 4};
        case SampleType::S16:
            return {"h", kInt, 2};
        case SampleType::S32:
            return {"i", kInt, 4};
        case SampleType::F16:
            return {"e", kFloat, 2};
        case SampleType::F32:
            return {"f", kFloat, 4};
    }
    return {"B", kUnsigned, 1};
}

/// Whether the planes are evenly spaced, so that one stride steps from each to the next.
bool evenlySpaced(std::span<const Plane<uint8_t>> planes) {
    const auto address = [&](size_t index) { return intptr_t(planes[index].data); };
    for (size_t index = 1; index < planes.size(); ++index)
        if (planes[index].stride != planes[0].stride || address(index) <= address(index - 1) ||
            address(index) - address(index - 1) != address(1) - address(0))
            return false;
    return true;
}

/// Whether a consumer that passes these flags can take the view as it is.
bool suitsConsumer(const Py_buffer& view, int flags) {
    const auto asks = [flags](int flag) { return (flags & flag) == flag; };
    if (!asks(PyBUF_STRIDES) || asks(PyBUF_C_CONTIGUOUS))
        return PyBuffer_IsContiguous(&view, 'C');
    if (asks(PyBUF_F_CONTIGUOUS))
        return PyBuffer_IsContiguous(&view, 'F');
    return !asks(PyBUF_ANY_CONTIGUOUS) || PyBuffer_IsContiguous(&view, 'A');
}

}  // namespace

Array planeArray(const VideoFormat& format, int index, const Plane<uint8_t>& plane) {
    const SampleLayout samples = sampleLayoutOf(format.pixels);
    const ElementType type = elementType(samples.type);
    const Py_ssize_t size = type.bytes;
    const auto rowBytes = Py_ssize_t(plane.rowBytes);
    const StreamKind kind = kindOf(format.pixels);
    if (kind == StreamKind::Audio)
        return {
            plane.data, type, 2, {rowBytes / size / format.width, format.width}, {size * format.width, size}};
    if (kind != StreamKind::RawVideo || format.modifier != 0)
        return {plane.data, elementType(SampleType::U8), 1, {rowBytes}, {1}};
    const int channels = samples.channels[index];
    return {plane.data,
            type,
            channels == 1 ? 2 : 3,
            {plane.rows, rowBytes / size / channels, channels},
            {Py_ssize_t(plane.stride), size * channels, size}};
}

Array arrayOf(const Pixels& pixels, std::span<const Plane<uint8_t>> planes) {
    const Frame& frame = pixels.lease->frame();
    const VideoFormat& format = frame.format();
    if (kindOf(format.pixels) == StreamKind::Data)
        throw py::buffer_error("a frame of a data stream has no pixels\n  read its attachments");
    planes = planes.first(size_t(frame.layout().planeCount));
    const int index = pixels.plane.value_or(0);
    const Array first = planeArray(format, index, planes[index]);
    if (pixels.plane || planes.size() == 1)
        return first;
    if (!sampleLayoutOf(format.pixels).planarRgb || !evenlySpaced(planes))
        throw py::buffer_error(fmt::format(
            "the {} planes of this {} frame are not one array\n  use frame.planes, or convert it first: "
            "subscribe(..., convert=\"format=rgb\"), or ... ! convert format=rgb",
            planes.size(), toString(format.pixels)));
    return {first.data,
            first.type,
            3,
            {Py_ssize_t(planes.size()), first.shape[0], first.shape[1]},
            {intptr_t(planes[1].data) - intptr_t(planes[0].data), first.strides[0], first.strides[1]}};
}

int exportBuffer(const Pixels& pixels, PyObject* owner, Py_buffer* view, int flags) {
    try {
        if ((flags & PyBUF_WRITABLE) && !pixels.lease->writable())
            throw py::buffer_error(
                "the frame is shared, and so read-only\n  write to np.array(frame), or change the stream "
                "with "
                "then(function, edit=True)");
        auto array = std::make_unique<Array>(arrayOf(pixels, pixels.lease->hostPlanes()));
        *view = {.buf = array->data,
                 .len = array->type.bytes,
                 .itemsize = array->type.bytes,
                 .readonly = !pixels.lease->writable(),
                 .ndim = array->dimensions,
                 .format = flags & PyBUF_FORMAT ? const_cast<char*>(array->type.structCode) : nullptr,
                 .shape = array->shape.data(),
                 .strides = array->strides.data()};
        for (int axis = 0; axis < view->ndim; ++axis)
            view->len *= view->shape[axis];
        if (!suitsConsumer(*view, flags))
            throw py::buffer_error(
                "the frame's rows are padded, and this consumer needs contiguous memory\n  give it "
                "np.ascontiguousarray(frame)");
        if ((flags & PyBUF_STRIDES) != PyBUF_STRIDES)
            view->strides = nullptr;
        if (!(flags & PyBUF_ND)) {
            view->shape = nullptr;
            view->ndim = 1;
        }
        view->internal = array.release();
        view->obj = Py_NewRef(owner);
        return 0;
    } catch (const std::exception& error) {
        view->obj = nullptr;
        PyErr_SetString(PyExc_BufferError, error.what());
        return -1;
    }
}

void releaseBuffer(PyObject* /*owner*/, Py_buffer* view) {
    delete static_cast<Array*>(view->internal);
}

}  // namespace framelane::python
