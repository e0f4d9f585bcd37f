// SPDX-License-Identifier: MIT
// OpenCL's import routes, and the device's own memory.
#include <dlfcn.h>

#include "compute/import_fd.h"
#include "compute/opencl/device.h"

namespace framelane::compute::opencl {

decltype(&clCreateBufferWithProperties) createBufferWithProperties() {
    return reinterpret_cast<decltype(&clCreateBufferWithProperties)>(
        dlsym(RTLD_DEFAULT, "clCreateBufferWithProperties"));
}

Memory::~Memory() {
    if (mapped) {
        clEnqueueUnmapMemObject(mappedOn, handle.get(), mapped, 0, nullptr, nullptr);
        clFlush(mappedOn);
    }
}

std::unique_ptr<compute::Memory> Device::doImport(const ImportRoute& route, const ImportRange& region) {
    const cl_mem_flags flags = region.access == Access::Read ? CL_MEM_READ_ONLY : CL_MEM_READ_WRITE;
    cl_int status = CL_SUCCESS;
    MemoryHandle memory;
    if (route.name == kKhrRoute) {
        ImportFd fd(region.dmaBuf);
        const std::array<cl_mem_properties, 3> properties{CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR,
                                                          cl_mem_properties(fd.get()), 0};
        memory.reset(
            createBufferWithProperties()(context_, properties.data(), flags, region.size, nullptr, &status));
        check(status, "clCreateBufferWithProperties");
        fd.taken();
    } else if (route.name == kArmRoute) {
        // Here the fd stays ours. The CPU's caches are synchronised wherever it touches a dma-buf.
        int fd = region.dmaBuf;
        const bool dmaBuf = route.kind == ImportKind::DmaBuf;
        const std::array<cl_import_properties_arm, 3> properties{
            CL_IMPORT_TYPE_ARM, dmaBuf ? CL_IMPORT_TYPE_DMA_BUF_ARM : CL_IMPORT_TYPE_HOST_ARM, 0};
        memory.reset(importArm_(context_, flags, properties.data(),
                                dmaBuf ? static_cast<void*>(&fd) : region.pointer, region.size, &status));
        check(status, "clImportMemoryARM");
    } else {
        memory.reset(
            clCreateBuffer(context_, flags | CL_MEM_USE_HOST_PTR, region.size, region.pointer, &status));
        check(status, "clCreateBuffer");
    }
    return std::make_unique<Memory>(std::move(memory), region.size, route.name == kKhrRoute);
}

std::unique_ptr<compute::Memory> Device::doAllocate(size_t size, MemoryKind kind) {
    const bool forCpu = kind == MemoryKind::Upload || kind == MemoryKind::Download;
    const bool pinned = forCpu && capabilities().discrete;
    cl_int status = CL_SUCCESS;
    MemoryHandle handle(clCreateBuffer(context_, CL_MEM_READ_WRITE | (pinned ? CL_MEM_ALLOC_HOST_PTR : 0),
                                       size, nullptr, &status));
    check(status, "clCreateBuffer");
    auto memory = std::make_unique<Memory>(std::move(handle), size, false);
    if (pinned) {
        void* mapped = clEnqueueMapBuffer(computeQueue(), memory->handle.get(), CL_TRUE,
                                          CL_MAP_READ | CL_MAP_WRITE, 0, size, 0, nullptr, nullptr, &status);
        check(status, "clEnqueueMapBuffer");
        memory->mapped = static_cast<uint8_t*>(mapped);
        memory->mappedOn = computeQueue();
    } else if (!forCpu) {
        // This also makes a driver that allocates at the first use do so now.
        runOn(Queue::Upload, {}, [&memory](cl_command_queue queue) {
            const cl_uint zero = 0;
            check(clEnqueueFillBuffer(queue, memory->handle.get(), &zero, sizeof zero, 0, memory->size(), 0,
                                      nullptr, nullptr),
                  "clEnqueueFillBuffer");
            return EventHandle();
        }).wait();
    }
    return memory;
}

}  // namespace framelane::compute::opencl
