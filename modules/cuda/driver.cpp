// SPDX-License-Identifier: MIT
#include "driver.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <framelane/error.h>

namespace framelane::cuda {

void* findEntryPoint(const char* name) {
    // The driver stays loaded, as it runs threads of its own.
    void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        throw Error(ErrorCode::BadInput, fmt::format("cannot load NVIDIA's driver: {}", dlerror()),
                    "install it, or pass the GPU into the container");
    void* function = dlsym(library, name);
    if (!function)
        throw Error(ErrorCode::BadInput, fmt::format("NVIDIA's driver has no {}", name),
                    "install a driver for CUDA 11 or later");
    return function;
}

const Driver& driver() {
    static const Driver kDriver;
    return kDriver;
}

std::string errorName(Result result) {
    const char* name = nullptr;
    return driver().getErrorName.attempt(result, &name) == kSuccess ? name : fmt::format("error {}", result);
}

void check(Result result, const char* call) {
    if (result != kSuccess)
        throw Error(ErrorCode::Failed, fmt::format("{} failed: {}", call, errorName(result)));
}

}  // namespace framelane::cuda
