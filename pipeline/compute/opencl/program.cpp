// SPDX-License-Identifier: MIT
// Compiling OpenCL C.
#include <fmt/core.h>

#include <algorithm>

#include "compute/opencl/device.h"
#include "compute/sources.h"

namespace framelane::compute::opencl {
namespace {

/// A CPU makes a vector loop of each group, so its groups are whole rows, or equal parts of one.
std::array<size_t, 2> chooseGroup(cl_device_id device, bool gpu, size_t gridWidth) {
    constexpr size_t kShortestLoop = 64;
    if (gpu)
        return {32, 4};
    size_t limit = queryValue<size_t>(clGetDeviceInfo, device, CL_DEVICE_MAX_WORK_GROUP_SIZE);
    if (const auto sides = queryList<size_t>(clGetDeviceInfo, device, CL_DEVICE_MAX_WORK_ITEM_SIZES);
        !sides.empty())
        limit = std::min(limit, sides.front());
    for (size_t width = std::min(gridWidth, limit); width > 0 && width >= std::min(gridWidth, kShortestLoop);
         --width)
        if (gridWidth % width == 0)
            return {width, 1};
    return {kShortestLoop, 1};
}

/// Enough calls for a vector loop, and few enough that the prefetches before them do not stall.
int chooseCallsPerItem(int gridWidth) {
    for (const int calls : {16, 8})
        if (gridWidth % calls == 0)
            return calls;
    return 1;
}

}  // namespace

std::unique_ptr<compute::Program> Device::doCompile(const Source& source) {
    auto program = std::make_unique<Program>(source.buffers);
    std::array<size_t, 2>& group = program->group;
    const bool gpu = capabilities().gpu;
    program->callsPerItem = source.prefetches && !gpu ? chooseCallsPerItem(source.gridWidth) : 1;
    const auto items = size_t(source.gridWidth / program->callsPerItem);
    group = chooseGroup(device_, gpu, items);
    const bool exact = !gpu && items > 0 && items % group[0] == 0;

    const std::string text =
        fmt::format("{}#define FL_EXACT_GRID {:d}\n#define FL_CALLS_PER_ITEM {}\n{}{}", source.defines, exact,
                    program->callsPerItem, kOpenClPrelude, source.text);
    const char* start = text.c_str();
    const size_t length = text.size();
    cl_int status = CL_SUCCESS;
    const ProgramHandle built(clCreateProgramWithSource(context_, 1, &start, &length, &status));
    check(status, "clCreateProgramWithSource");
    status = clBuildProgram(built.get(), 1, &device_, "", nullptr, nullptr);
    if (status == CL_BUILD_PROGRAM_FAILURE)
        throw CompileError(queryText(clGetProgramBuildInfo, built.get(), device_, CL_PROGRAM_BUILD_LOG));
    check(status, "clBuildProgram");

    program->kernel.reset(clCreateKernel(built.get(), "fl_kernel", &status));
    check(status, "clCreateKernel");
    for (const uint32_t written : {0U, 1U})
        for (int index = 0; index < source.buffers; ++index)
            if ((source.written >> index & 1) == written)
                program->parameters.push_back(index);

    // A large kernel may not fit a group of that size. A divisor of it keeps an exact grid exact.
    const auto limit = std::max<size_t>(queryValue<size_t>(clGetKernelWorkGroupInfo, program->kernel.get(),
                                                           device_, CL_KERNEL_WORK_GROUP_SIZE),
                                        1);
    if (group[0] * group[1] > limit) {
        size_t width = std::min(group[0], limit);
        while (group[0] % width != 0)
            --width;
        group = {width, 1};
    }
    return program;
}

}  // namespace framelane::compute::opencl
