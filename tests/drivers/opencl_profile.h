// SPDX-License-Identifier: MIT
// The lower half of the OpenCL test layer: what PoCL's device becomes under a driver profile.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>

#include <cstring>

namespace framelane::test::layer {

/// Returns `driver` with the profile's identity, bus and callbacks laid over it. Call it once.
const cl_icd_dispatch* withProfile(const cl_icd_dispatch* driver, cl_uint entries);

/// Answers one of OpenCL's clGet...Info() calls.
inline cl_int answer(const void* data, size_t bytes, size_t room, void* value, size_t* size) {
    if (value && room < bytes)
        return CL_INVALID_VALUE;
    if (value)
        std::memcpy(value, data, bytes);
    if (size)
        *size = bytes;
    return CL_SUCCESS;
}

}  // namespace framelane::test::layer
