// SPDX-License-Identifier: MIT
#include "drivers/opencl_profile.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "drivers/profile.h"

namespace framelane::test::layer {
namespace {

using namespace std::chrono_literals;

/// As reported for NVIDIA's driver: https://github.com/mikeseven/node-opencl/issues/63
constexpr auto kCallbackDelay = 20ms;

struct ProfileState {
    const cl_icd_dispatch* driver = nullptr;
    cl_icd_dispatch table{};
    std::mutex mutex;
    /// The size of each buffer that lies in host memory. All others lie in the card's.
    std::map<cl_mem, size_t> hostBuffers;
    std::map<cl_kernel, std::map<cl_uint, size_t>> hostArguments;
    /// Launches that were not finished when the last one was enqueued.
    std::vector<cl_event> launches;
};

/// Never destroyed, as the driver's threads may call back while the process exits.
ProfileState& played = *new ProfileState;

bool hasBus() {
    return currentProfile() && currentProfile()->discrete;
}

/// A transfer command's host pointer is passed as null.
bool liesInHost(cl_mem memory) {
    const std::lock_guard lock(played.mutex);
    return !memory || played.hostBuffers.contains(memory);
}

void CL_CALLBACK forgetHostBuffer(cl_mem memory, void* /*data*/) {
    const std::lock_guard lock(played.mutex);
    played.hostBuffers.erase(memory);
}

void noteHostBuffer(cl_mem memory, size_t size) {
    played.driver->clSetMemObjectDestructorCallback(memory, forgetHostBuffer, nullptr);
    const std::lock_guard lock(played.mutex);
    played.hostBuffers[memory] = size;
}

/// While the device is paused, makes the queue's next command wait until it resumes.
void stallIfPaused(cl_command_queue queue) {
    if (!currentProfile() || !counters().paused)
        return;
    cl_context context = nullptr;
    played.driver->clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context),
                                         static_cast<void*>(&context), nullptr);
    cl_event resumed = played.driver->clCreateUserEvent(context, nullptr);
    played.driver->clEnqueueBarrierWithWaitList(queue, 1, &resumed, nullptr);
    std::thread([resumed, &paused = counters().paused] {
        while (paused)
            std::this_thread::sleep_for(5ms);
        played.driver->clSetUserEventStatus(resumed, CL_COMPLETE);
        played.driver->clReleaseEvent(resumed);
    }).detach();
}

void noteTransfer(cl_command_queue queue, cl_mem from, cl_mem to, size_t bytes) {
    stallIfPaused(queue);
    if (hasBus())
        countTransfer(liesInHost(from), liesInHost(to), bytes);
}

size_t volume(const size_t* region) {
    return region ? region[0] * region[1] * region[2] : 0;
}

cl_int CL_API_CALL describeDevice(cl_device_id device, cl_device_info name, size_t room, void* value,
                                  size_t* size) {
    const Profile* profile = currentProfile();
    const auto give = [&](auto number) { return answer(&number, sizeof number, room, value, size); };
    if (profile && name == CL_DEVICE_TYPE)
        return give(cl_device_type{CL_DEVICE_TYPE_GPU});
    if (profile && name == CL_DEVICE_HOST_UNIFIED_MEMORY)
        return give(cl_bool{!profile->discrete});
    if (profile && name == CL_DEVICE_VENDOR_ID)
        return give(cl_uint{profile->vendor});
    if (profile && name == CL_DEVICE_NAME) {
        const std::string text = "PoCL with the test profile " + std::string(profile->name);
        return answer(text.c_str(), text.size() + 1, room, value, size);
    }
    return played.driver->clGetDeviceInfo(device, name, room, value, size);
}

cl_mem CL_API_CALL placeBuffer(cl_context context, cl_mem_flags flags, size_t size, void* host,
                               cl_int* status) {
    cl_mem memory = played.driver->clCreateBuffer(context, flags, size, host, status);
    if (!memory || !hasBus())
        return memory;
    if (flags & (CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR))
        noteHostBuffer(memory, size);
    else if (flags & CL_MEM_COPY_HOST_PTR)
        countTransfer(true, false, size);
    return memory;
}

cl_mem CL_API_CALL placeSubBuffer(cl_mem parent, cl_mem_flags flags, cl_buffer_create_type type,
                                  const void* region, cl_int* status) {
    cl_mem memory = played.driver->clCreateSubBuffer(parent, flags, type, region, status);
    if (memory && liesInHost(parent))
        noteHostBuffer(memory, static_cast<const cl_buffer_region*>(region)->size);
    return memory;
}

cl_int CL_API_CALL noteArgument(cl_kernel kernel, cl_uint index, size_t size, const void* value) {
    {
        const std::lock_guard lock(played.mutex);
        const auto found = played.hostBuffers.find(
            value && size == sizeof(cl_mem) ? *static_cast<const cl_mem*>(value) : nullptr);
        played.hostArguments[kernel][index] = found == played.hostBuffers.end() ? 0 : found->second;
    }
    return played.driver->clSetKernelArg(kernel, index, size, value);
}

cl_int CL_API_CALL forgetArguments(cl_kernel kernel) {
    cl_uint references = 0;
    played.driver->clGetKernelInfo(kernel, CL_KERNEL_REFERENCE_COUNT, sizeof references, &references,
                                   nullptr);
    if (references == 1) {
        const std::lock_guard lock(played.mutex);
        played.hostArguments.erase(kernel);
    }
    return played.driver->clReleaseKernel(kernel);
}

/// Releases the event if its command has finished.
bool retire(cl_event event) {
    cl_int status = CL_COMPLETE;
    played.driver->clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
    return status <= CL_COMPLETE && played.driver->clReleaseEvent(event) == CL_SUCCESS;
}

cl_int CL_API_CALL launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t* offset,
                          const size_t* grid, const size_t* group, cl_uint waitCount, const cl_event* waits,
                          cl_event* event) {
    const auto enqueue = [&](cl_event* done) {
        return played.driver->clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, grid, group,
                                                     waitCount, waits, done);
    };
    if (!currentProfile())
        return enqueue(event);
    stallIfPaused(queue);
    cl_event done = nullptr;
    if (const cl_int status = enqueue(&done); status != CL_SUCCESS)
        return status;
    if (event)
        played.driver->clRetainEvent(*event = done);
    {
        const std::lock_guard lock(played.mutex);
        for (const auto& [index, bytes] : played.hostArguments[kernel])
            counters().kernelHostBytes += bytes;
    }
    // Releasing an event can destroy a buffer, whose callback takes the other mutex.
    static std::mutex launchesMutex;
    const std::lock_guard lock(launchesMutex);
    std::erase_if(played.launches, retire);
    played.launches.push_back(done);
    countLaunches(1, played.launches.size());
    return CL_SUCCESS;
}

using EventCallback = void(CL_CALLBACK*)(cl_event, cl_int, void*);

struct LateCallback {
    EventCallback function;
    void* data;
    const std::atomic<bool>& paused;
};

void CL_CALLBACK callLate(cl_event event, cl_int status, void* data) {
    std::thread([event, status, late = static_cast<LateCallback*>(data)] {
        std::this_thread::sleep_for(kCallbackDelay);
        while (late->paused)
            std::this_thread::sleep_for(5ms);
        late->function(event, status, late->data);
        played.driver->clReleaseEvent(event);
        delete late;
    }).detach();
}

cl_int CL_API_CALL setCallback(cl_event event, cl_int when, EventCallback function, void* data) {
    if (!currentProfile() || !currentProfile()->lateCallbacks || !function)
        return played.driver->clSetEventCallback(event, when, function, data);
    played.driver->clRetainEvent(event);
    return played.driver->clSetEventCallback(event, when, callLate,
                                             new LateCallback{function, data, counters().callbacksPaused});
}

void countTransferCommands(cl_icd_dispatch& table) {
    using Queue = cl_command_queue;
    using Corner = const size_t*;
    table.clEnqueueWriteBuffer = [](Queue queue, cl_mem to, cl_bool block, size_t at, size_t bytes,
                                    auto... rest) {
        noteTransfer(queue, nullptr, to, bytes);
        return played.driver->clEnqueueWriteBuffer(queue, to, block, at, bytes, rest...);
    };
    table.clEnqueueReadBuffer = [](Queue queue, cl_mem from, cl_bool block, size_t at, size_t bytes,
                                   auto... rest) {
        noteTransfer(queue, from, nullptr, bytes);
        return played.driver->clEnqueueReadBuffer(queue, from, block, at, bytes, rest...);
    };
    table.clEnqueueCopyBuffer = [](Queue queue, cl_mem from, cl_mem to, size_t fromAt, size_t toAt,
                                   size_t bytes, auto... rest) {
        noteTransfer(queue, from, to, bytes);
        return played.driver->clEnqueueCopyBuffer(queue, from, to, fromAt, toAt, bytes, rest...);
    };
    table.clEnqueueWriteBufferRect = [](Queue queue, cl_mem to, cl_bool block, Corner at, Corner hostAt,
                                        Corner region, auto... rest) {
        noteTransfer(queue, nullptr, to, volume(region));
        return played.driver->clEnqueueWriteBufferRect(queue, to, block, at, hostAt, region, rest...);
    };
    table.clEnqueueReadBufferRect = [](Queue queue, cl_mem from, cl_bool block, Corner at, Corner hostAt,
                                       Corner region, auto... rest) {
        noteTransfer(queue, from, nullptr, volume(region));
        return played.driver->clEnqueueReadBufferRect(queue, from, block, at, hostAt, region, rest...);
    };
    table.clEnqueueCopyBufferRect = [](Queue queue, cl_mem from, cl_mem to, Corner fromAt, Corner toAt,
                                       Corner region, auto... rest) {
        noteTransfer(queue, from, to, volume(region));
        return played.driver->clEnqueueCopyBufferRect(queue, from, to, fromAt, toAt, region, rest...);
    };
    // A driver maps the card's memory by copying it down, and back up at the unmap if it may be written.
    table.clEnqueueMapBuffer = [](Queue queue, cl_mem memory, cl_bool block, cl_map_flags flags, size_t at,
                                  size_t bytes, auto... rest) {
        noteTransfer(queue, memory, nullptr, flags & CL_MAP_WRITE_INVALIDATE_REGION ? 0 : bytes);
        noteTransfer(queue, nullptr, memory, flags == CL_MAP_READ ? 0 : bytes);
        return played.driver->clEnqueueMapBuffer(queue, memory, block, flags, at, bytes, rest...);
    };
}

}  // namespace

const cl_icd_dispatch* withProfile(const cl_icd_dispatch* driver, cl_uint entries) {
    played.driver = driver;
    cl_icd_dispatch& table = played.table;
    std::memcpy(&table, driver, std::min(entries * sizeof(void*), sizeof table));
    table.clGetDeviceIDs = [](cl_platform_id platform, cl_device_type type, auto... rest) {
        const bool wantsGpu = currentProfile() && (type & CL_DEVICE_TYPE_GPU);
        return played.driver->clGetDeviceIDs(platform, wantsGpu ? CL_DEVICE_TYPE_ALL : type, rest...);
    };
    table.clGetDeviceInfo = describeDevice;
    table.clCreateBuffer = placeBuffer;
    table.clCreateSubBuffer = placeSubBuffer;
    table.clSetKernelArg = noteArgument;
    table.clReleaseKernel = forgetArguments;
    table.clEnqueueNDRangeKernel = launch;
    table.clSetEventCallback = setCallback;
    countTransferCommands(table);
    return &table;
}

}  // namespace framelane::test::layer
