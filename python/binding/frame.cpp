// SPDX-License-Identifier: MIT
// The classes Frame and Plane.
#include <fmt/core.h>

#include "array.h"
#include "bindings.h"

namespace framelane::python {
namespace {

using RectTuple = std::tuple<double, double, double, double>;

Pixels pixelsOf(const std::shared_ptr<Lease>& lease) {
    return {lease};
}

Pixels pixelsOf(const Pixels& pixels) {
    return pixels;
}

/// Calls a function of framelane._frame, which has what need not be in C++.
template <class... Arguments>
py::object callHelper(const char* name, Arguments&&... arguments) {
    return py::module_::import("framelane._frame").attr(name)(std::forward<Arguments>(arguments)...);
}

/// `Self` is what pixelsOf() takes for the class.
template <class Self>
py::custom_type_setup bufferProtocol() {
    return py::custom_type_setup([](PyHeapTypeObject* type) {
        type->as_buffer.bf_getbuffer = [](PyObject* self, Py_buffer* view, int flags) {
            return exportBuffer(pixelsOf(py::handle(self).cast<Self>()), self, view, flags);
        };
        type->as_buffer.bf_releasebuffer = releaseBuffer;
        type->ht_type.tp_as_buffer = &type->as_buffer;
    });
}

template <class Self, class Class>
void addArrayProtocols(Class& type) {
    type.def("__dlpack_device__", [](const Self& self) { return dlpackDevice(pixelsOf(self)); });
    type.def(
        "__dlpack__",
        [](const py::object& self, std::optional<intptr_t> stream, std::optional<std::pair<int, int>> version,
           std::optional<DlpackDevice> device, std::optional<bool> copy) {
            const Pixels pixels = pixelsOf(self.cast<Self>());
            const DlpackDevice wanted = device.value_or(dlpackDevice(pixels));
            if (copy == true)
                return callHelper("export_copy", self, version, wanted);
            return exportDlpack(pixels, wanted, stream, version && version->first >= 1);
        },
        py::kw_only(), py::arg("stream") = py::none(), py::arg("max_version") = py::none(),
        py::arg("dl_device") = py::none(), py::arg("copy") = py::none());
    // NumPy hides a failure of the buffer protocol, and tries this next.
    type.def(
        "__array__",
        [](const py::object& self, const py::object& dtype, const py::object& copy) {
            return callHelper("to_array", self, dtype, copy);
        },
        py::arg("dtype") = py::none(), py::arg("copy") = py::none());
}

template <class Class, class Value>
void addMetadata(Class& type, const char* name, Value Metadata::*member, const char* help) {
    type.def_property_readonly(
        name, [member](Lease& self) { return self.frame().metadata().*member; }, help);
}

RectTuple mapRect(Lease& lease, const RectTuple& rect, bool toTheSource) {
    const std::optional<Placement>& placement = lease.frame().metadata().placement;
    if (!placement)
        return rect;
    const auto [x, y, width, height] = rect;
    const RectF mapped = (toTheSource ? toSource : fromSource)(*placement, {x, y, width, height});
    return {mapped.x, mapped.y, mapped.width, mapped.height};
}

template <class Class>
void addDescription(Class& type) {
    addMetadata(type, "sequence", &Metadata::sequence,
                "The source's frame number. A gap means dropped frames.");
    addMetadata(type, "timestamp_ns", &Metadata::timestampNs,
                "When it was captured, as time.monotonic_ns() counts; or its time in a file.");
    addMetadata(type, "duration_ns", &Metadata::durationNs, "How long it lasts; 0 if that is unknown.");
    addMetadata(type, "key_frame", &Metadata::keyFrame, "False for a coded frame that needs earlier ones.");
    addMetadata(type, "discontinuity", &Metadata::discontinuity,
                "True if it does not follow on from the last.");
    type.def_property_readonly(
        "format", [](Lease& self) { return toString(self.frame().format().pixels); },
        "The pixel format, such as 'bgr' or 'nv12'. A data stream has 'none'.");
    type.def_property_readonly(
        "width", [](Lease& self) { return self.frame().format().width; }, "In pixels.");
    type.def_property_readonly(
        "height", [](Lease& self) { return self.frame().format().height; }, "In pixels.");
    type.def_property_readonly(
        "fps",
        [](Lease& self) {
            const Fraction rate = self.frame().format().rate;
            return rate.num == 0 ? std::nullopt : std::optional(double(rate.num) / rate.den);
        },
        "The stream's frame rate, or None if that is unknown.");
    type.def_property_readonly("live", &Lease::live,
                               "Whether its source cannot be made to wait, like a camera.");
    type.def_property_readonly("writable", &Lease::writable, "Whether its arrays may be written to.");
    type.def("__repr__", [](Lease& self) {
        return fmt::format("<framelane.Frame {}: {}>", self.frame().metadata().sequence,
                           toString(self.frame().format()));
    });
}

template <class Class>
void addAttachments(Class& type) {
    type.def_property_readonly(
        "attachments", [](const py::object& self) { return callHelper("Attachments", self); },
        "What travels with the frame, as a mapping. JSON values are decoded, and the rest are bytes.");
    type.def("_attach", [](Lease& self, std::string_view key, std::string_view value) {
        self.frame().attach(key, {reinterpret_cast<const uint8_t*>(value.data()), value.size()});
    });
    type.def("_attachment", [](Lease& self, std::string_view key) -> std::optional<py::bytes> {
        if (const auto value = self.frame().attachment(key))
            return py::bytes(reinterpret_cast<const char*>(value->data()), value->size());
        return std::nullopt;
    });
    type.def("_attachment_keys", [](Lease& self) {
        py::list keys;
        for (const std::string_view key : self.frame().attachmentKeys())
            keys.append(py::bytes(key.data(), key.size()));
        return keys;
    });
}

}  // namespace

void bindFrame(py::module_& module) {
    using FrameHolder = std::shared_ptr<Lease>;
    py::class_<Pixels> plane(module, "Plane", bufferProtocol<Pixels>(),
                             "One plane of a frame, for the buffer protocol and DLPack.");
    addArrayProtocols<Pixels>(plane);

    py::class_<Lease, FrameHolder> frame(
        module, "Frame", bufferProtocol<FrameHolder>(),
        "A reference to pixels. np.asarray(frame) and torch.from_dlpack(frame) are views of them.\n\n"
        "The memory is reused once the frame and all its arrays have gone.");
    addArrayProtocols<FrameHolder>(frame);
    addDescription(frame);
    addAttachments(frame);
    frame.def(
        "plane",
        [](const FrameHolder& self, int index) {
            const Frame& whole = self->frame();
            if (index < 0 || index >= whole.layout().planeCount)
                throw py::index_error(
                    fmt::format("a frame of {} has no plane {}", toString(whole.format().pixels), index));
            return Pixels{self, index};
        },
        py::arg("index"), "One plane, for DLPack. After a `cuda` stage it is on the GPU.");
    frame.def_property_readonly(
        "planes",
        [](const py::object& self) {
            const Frame& whole = self.cast<Lease&>().frame();
            const bool data = kindOf(whole.format().pixels) == StreamKind::Data;
            return callHelper("planes", self, data ? 0 : whole.layout().planeCount);
        },
        "A NumPy view of each plane.");
    frame.def("_map_rect", mapRect);
    frame.def(
        "to_source",
        [](const py::object& self, const py::object& boxes) {
            return callHelper("map_boxes", self, boxes, true);
        },
        py::arg("boxes"),
        "Maps boxes from this frame's pixels to the source's, undoing any crop, turn, scale and "
        "letterbox.\n\n"
        "A box is a dict with x, y, width and height, whose other keys are kept, or a row of those four "
        "numbers.");
    frame.def(
        "from_source",
        [](const py::object& self, const py::object& boxes) {
            return callHelper("map_boxes", self, boxes, false);
        },
        py::arg("boxes"), "Maps boxes from the source's pixels to this frame's. See to_source().");
    frame.def("__reduce_ex__", [](const Lease&, int) {
        throw py::type_error(
            "a frame refers to memory of this process, so it cannot be pickled or copied\n  pass "
            "np.array(frame), "
            "or subscribe in the other process");
    });
}

}  // namespace framelane::python
