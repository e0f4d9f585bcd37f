// SPDX-License-Identifier: MIT
#pragma once

#include <dlfcn.h>
#include <fmt/core.h>
#include <framelane/error.h>

namespace framelane::fabric {

/// A library that is loaded at run time, and never unloaded.
class SharedLibrary {
public:
    /// Throws if it is not installed. `package` is its name on Debian.
    SharedLibrary(const char* file, std::string_view package)
        : file_(file), handle_(dlopen(file, RTLD_NOW | RTLD_LOCAL)) {
        if (!handle_)
            throw Error(ErrorCode::Failed, fmt::format("cannot load {}: {}", file, dlerror()),
                        fmt::format("install it; on Debian and Ubuntu, the package is {}", package));
    }

    /// Finds a function in the library, or in one that it depends on.
    template <class Function>
    void resolve(const char* name, Function& function) const {
        function = reinterpret_cast<Function>(dlsym(handle_, name));
        if (!function)
            throw Error(ErrorCode::Failed, fmt::format("{} has no {}", file_, name), "install it again");
    }

private:
    const char* file_;
    void* handle_;
};

}  // namespace framelane::fabric
