// SPDX-License-Identifier: MIT
// Listing OpenCL devices, reading what they claim, and opening them.
#include "compute/opencl/device.h"

#include <algorithm>

#include "base/text.h"
#include "compute/adopted_devices.h"
#include "compute/opencl/backend.h"

namespace framelane::compute::opencl {
namespace {

template <class Function>
Function entryPoint(cl_device_id device, const char* name) {
    auto* const platform = queryValue<cl_platform_id>(clGetDeviceInfo, device, CL_DEVICE_PLATFORM);
    return reinterpret_cast<Function>(clGetExtensionFunctionAddressForPlatform(platform, name));
}

std::vector<cl_device_id> allDevices() {
    // Drivers set themselves up on the first call, and not all of them can do that on two threads.
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    cl_uint count = 0;
    if (clGetPlatformIDs(0, nullptr, &count) != CL_SUCCESS || count == 0)
        return {};
    std::vector<cl_platform_id> platforms(count);
    check(clGetPlatformIDs(count, platforms.data(), nullptr), "clGetPlatformIDs");
    std::vector<cl_device_id> devices;
    for (cl_platform_id platform : platforms) {
        if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS || count == 0)
            continue;
        devices.resize(devices.size() + count);
        check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, &devices[devices.size() - count], nullptr),
              "clGetDeviceIDs");
    }
    return devices;
}

std::vector<ImportRoute> claimedRoutes(cl_device_id device) {
    const std::string extensions = " " + queryText(clGetDeviceInfo, device, CL_DEVICE_EXTENSIONS) + " ";
    const auto lists = [&](const std::string& name) {
        return extensions.find(" " + name + " ") != std::string::npos;
    };
    const auto resolves = [&](const char* name) { return entryPoint<void*>(device, name) != nullptr; };

    std::vector<ImportRoute> routes;
    // The extension's name proves nothing: Intel imports without listing it, and NVIDIA has no dma-bufs.
    const auto types = queryList<cl_external_memory_handle_type_khr>(
        clGetDeviceInfo, device, CL_DEVICE_EXTERNAL_MEMORY_IMPORT_HANDLE_TYPES_KHR);
    if (std::ranges::count(types, cl_uint{CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR}) > 0 &&
        createBufferWithProperties() && resolves("clEnqueueAcquireExternalMemObjectsKHR") &&
        resolves("clEnqueueReleaseExternalMemObjectsKHR"))
        routes.push_back({kKhrRoute, ImportKind::DmaBuf});
    if (lists("cl_arm_import_memory_dma_buf") && resolves("clImportMemoryARM"))
        routes.push_back({kArmRoute, ImportKind::DmaBuf});
    if (lists("cl_arm_import_memory_host") && resolves("clImportMemoryARM"))
        routes.push_back({kArmRoute, ImportKind::HostPointer});
    routes.push_back({.name = kHostRoute, .kind = ImportKind::HostPointer, .mayCopySilently = true});
    return routes;
}

std::string problemWith(cl_device_id device) {
    const auto flag = [&](cl_device_info name) {
        return queryValue<cl_bool>(clGetDeviceInfo, device, name) != 0;
    };
    if (!flag(CL_DEVICE_AVAILABLE))
        return "its driver says that it is not available";
    if (!flag(CL_DEVICE_COMPILER_AVAILABLE))
        return "its driver has no compiler";
    if (!flag(CL_DEVICE_ENDIAN_LITTLE))
        return "it is big-endian";
    // Mesa's Clover stops at 1.1, and an OpenCL 1.0 device does not know the query.
    const std::string language = queryText(clGetDeviceInfo, device, CL_DEVICE_OPENCL_C_VERSION);
    if (language.empty() || language.starts_with("OpenCL C 1.0") || language.starts_with("OpenCL C 1.1"))
        return "it needs OpenCL C 1.2; use a newer driver, such as rusticl or ROCm, or use Vulkan";
    return {};
}

Capabilities describe(cl_device_id device) {
    const auto largest = queryValue<cl_ulong>(clGetDeviceInfo, device, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    const auto type = queryValue<cl_device_type>(clGetDeviceInfo, device, CL_DEVICE_TYPE);
    return {.api = kBackend.api,
            .name = std::string(trim(queryText(clGetDeviceInfo, device, CL_DEVICE_NAME))),
            .gpu = (type & CL_DEVICE_TYPE_GPU) != 0,
            .discrete = !(type & CL_DEVICE_TYPE_CPU) &&
                        !queryValue<cl_bool>(clGetDeviceInfo, device, CL_DEVICE_HOST_UNIFIED_MEMORY),
            .uuid = queryValue<DeviceUuid>(clGetDeviceInfo, device, CL_DEVICE_UUID_KHR),
            .routes = claimedRoutes(device),
            .maxBindingBytes = size_t(std::min<cl_ulong>(largest, INT32_MAX)),
            .problem = problemWith(device)};
}

cl_device_id deviceOf(cl_command_queue queue) {
    auto* const device = queryValue<cl_device_id>(clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE);
    if (!device)
        throw Error(ErrorCode::BadInput, "the stage was not given a valid OpenCL command queue");
    return device;
}

std::vector<Capabilities> listAll() {
    std::vector<Capabilities> list;
    for (cl_device_id device : allDevices())
        list.push_back(describe(device));
    return list;
}

std::shared_ptr<compute::Device> openOne(size_t index) {
    cl_device_id device = allDevices().at(index);
    auto* const platform = queryValue<cl_platform_id>(clGetDeviceInfo, device, CL_DEVICE_PLATFORM);
    const std::array<cl_context_properties, 3> properties{
        CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(platform), 0};
    cl_int status = CL_SUCCESS;
    const ContextHandle context(clCreateContext(properties.data(), 1, &device, nullptr, nullptr, &status));
    check(status, "clCreateContext");
    const QueueHandle queue(clCreateCommandQueue(context.get(), device, 0, &status));
    check(status, "clCreateCommandQueue");
    return std::make_shared<Device>(queue.get());
}

}  // namespace

const Backend kBackend{"opencl", "install your GPU's OpenCL driver, or pocl-opencl-icd to run on the CPU",
                       listAll, openOne};

Device::Device(cl_command_queue queue)
    : compute::Device(describe(deviceOf(queue))),
      device_(deviceOf(queue)),
      context_(queryValue<cl_context>(clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT)),
      acquire_(entryPoint<decltype(acquire_)>(device_, "clEnqueueAcquireExternalMemObjectsKHR")),
      release_(entryPoint<decltype(release_)>(device_, "clEnqueueReleaseExternalMemObjectsKHR")),
      importArm_(entryPoint<decltype(importArm_)>(device_, "clImportMemoryARM")) {
    check(clRetainCommandQueue(queue), "clRetainCommandQueue");
    CommandQueue& compute = queues_[size_t(Queue::Compute)];
    compute.handle.reset(queue);
    compute.outOfOrder =
        (queryValue<cl_command_queue_properties>(clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES) &
         CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0;
    std::shared_ptr<Timeline> upstream;
    for (const Queue each : {Queue::Upload, Queue::Compute, Queue::Download}) {
        upstream = std::make_shared<Timeline>(!capabilities().gpu, upstream);
        queues_[size_t(each)].timeline = upstream;
    }
}

Device::~Device() {
    for (const CommandQueue& queue : queues_) {
        if (queue.handle)
            clFinish(queue.handle.get());
        queue.timeline->collect();
    }
    dropCaches();
}

std::shared_ptr<Device> Device::adopt(cl_command_queue queue) {
    return adoptedDevice<Device>(queue, queue);
}

}  // namespace framelane::compute::opencl
