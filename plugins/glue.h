// SPDX-License-Identifier: MIT
// A C++ class behind a GObject type. No exception crosses into C.
#pragma once

#include <gst/gst.h>

#include <exception>
#include <type_traits>

GST_DEBUG_CATEGORY_EXTERN(framelane_debug);
#define GST_CAT_DEFAULT framelane_debug

namespace framelane::gst {

inline GQuark implKey() {
    static const GQuark key = g_quark_from_static_string("framelane-impl");
    return key;
}

/// `Impl` is the class that was registered, or a first base of it.
template <class Impl>
Impl& implOf(gpointer object) {
    return *static_cast<Impl*>(g_object_get_qdata(G_OBJECT(object), implKey()));
}

/// For chaining up.
template <class Impl>
inline Impl::Class* parentClass = nullptr;

/// Converts to a pointer to whichever struct of its ancestry a constructor takes.
struct Instance {
    GTypeInstance* pointer;

    template <class T>
    operator T*() const {
        return reinterpret_cast<T*>(pointer);
    }
};

/// Each instance of the new type owns an `Impl`, which is made from a pointer to it. `Impl::initClass()`
/// fills in an `Impl::Class`.
template <class Impl>
GType registerType(GType parent, const char* name) {
    // NOLINTNEXTLINE(bugprone-exception-escape): only by a bug, and GLib cannot unwind.
    const auto initClass = [](gpointer klass, gpointer) noexcept {
        parentClass<Impl> = static_cast<Impl::Class*>(g_type_class_peek_parent(klass));
        Impl::initClass(static_cast<Impl::Class*>(klass));
    };
    const auto init = [](GTypeInstance* instance, gpointer) noexcept {
        // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): GLib too aborts when memory runs out.
        g_object_set_qdata_full(G_OBJECT(instance), implKey(), new Impl(Instance{instance}),
                                [](gpointer impl) { delete static_cast<Impl*>(impl); });
    };
    GTypeQuery sizes{};
    g_type_query(parent, &sizes);
    return g_type_register_static_simple(parent, name, sizes.class_size, initClass, sizes.instance_size, init,
                                         GTypeFlags{});
}

/// `Method<&Impl::member>::call` is that member as a virtual function of the GObject. What it throws goes to
/// `Impl::fail()`, and the function returns GST_FLOW_ERROR, empty caps, FALSE or null.
template <auto Member>
struct Method;

template <class Impl, class Result, class... Arguments, Result (Impl::*Member)(Arguments...)>
struct Method<Member> {
    template <class Self>
    static Result call(Self* self, Arguments... arguments) noexcept {
        Impl& impl = implOf<Impl>(self);
        try {
            return (impl.*Member)(arguments...);
        } catch (const std::exception& error) {
            impl.fail(error);
        }
        if constexpr (std::is_same_v<Result, GstFlowReturn>)
            return GST_FLOW_ERROR;
        else if constexpr (std::is_same_v<Result, GstCaps*>)
            return gst_caps_new_empty();
        else
            return Result();
    }
};

}  // namespace framelane::gst
