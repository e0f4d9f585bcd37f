// SPDX-License-Identifier: MIT
// libfabric, loaded on first use: the libraries behind it sleep for 0.2 s as they load.
#pragma once

#include <framelane/error.h>
#include <rdma/fabric.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

#include <memory>
#include <string_view>

namespace framelane::fabric {

/// The functions that libfabric exports. The rest of its API is inline, and calls through its objects.
struct Library {
    decltype(&fi_getinfo) getinfo = nullptr;
    decltype(&fi_dupinfo) dupinfo = nullptr;
    decltype(&fi_freeinfo) freeinfo = nullptr;
    decltype(&fi_fabric) fabric = nullptr;
    decltype(&fi_strerror) strerror = nullptr;
    uint32_t version = 0;  ///< Of the library that is loaded, which may be newer than its headers here.
};

/// Throws if it is not installed. Any thread may call it.
const Library& library();

/// "`what`: the error's text". libfabric's numbers may have either sign.
Error fabricError(std::string_view what, ssize_t number, const std::string& remedy = {});
/// Throws fabricError() for a negative result.
void check(ssize_t result, std::string_view what);

struct Closer {
    void operator()(fi_info* info) const { library().freeinfo(info); }
    template <class Object>
    void operator()(Object* object) const {
        fi_close(&object->fid);
    }
};

/// Owns a libfabric object.
template <class Object>
using Handle = std::unique_ptr<Object, Closer>;

/// `open` is given the place for the new object, and returns libfabric's result.
template <class Object, class Open>
Handle<Object> openHandle(std::string_view what, Open open) {
    Object* object = nullptr;
    check(open(&object), what);
    return Handle<Object>(object);
}

}  // namespace framelane::fabric
