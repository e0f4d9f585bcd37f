// SPDX-License-Identifier: MIT
// Ownership of GStreamer's objects.
#pragma once

#include <gst/gst.h>

#include <memory>
#include <string>

namespace framelane::gst {

struct Unref {
    void operator()(GstBuffer* buffer) const { gst_buffer_unref(buffer); }
    void operator()(GstCaps* caps) const { gst_caps_unref(caps); }
    void operator()(GstQuery* query) const { gst_query_unref(query); }
    void operator()(GstStructure* structure) const { gst_structure_free(structure); }
    void operator()(char* text) const { g_free(text); }
    template <class Object>
    void operator()(Object* object) const {
        gst_object_unref(object);
    }
};

/// One reference.
template <class T>
using Owned = std::unique_ptr<T, Unref>;

template <class T>
Owned<T> own(T* reference) {
    return Owned<T>(reference);
}

/// The pipeline that an element is in, or the element itself.
inline Owned<GstElement> outermost(GstElement* element) {
    Owned<GstElement> outer = own(GST_ELEMENT_CAST(gst_object_ref(element)));
    while (GstObject* parent = gst_object_get_parent(GST_OBJECT_CAST(outer.get())))
        outer = own(GST_ELEMENT_CAST(parent));
    return outer;
}

inline std::string describe(const GstCaps* caps) {
    return own(gst_caps_to_string(caps)).get();
}

/// Hangs a C++ value on a GstMemory, which destroys it.
template <class T>
T& attach(GstMemory* memory, GQuark key, T value) {
    auto* kept = new T(std::move(value));
    gst_mini_object_set_qdata(GST_MINI_OBJECT_CAST(memory), key, kept,
                              [](gpointer data) { delete static_cast<T*>(data); });
    return *kept;
}

/// Null if nothing was attached.
template <class T>
T* attached(GstMemory* memory, GQuark key) {
    return static_cast<T*>(gst_mini_object_get_qdata(GST_MINI_OBJECT_CAST(memory), key));
}

}  // namespace framelane::gst
