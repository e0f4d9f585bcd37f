// SPDX-License-Identifier: MIT
// An OpenCL layer for tests. It gives PoCL the KHR and ARM imports, holds their users to the specifications,
// refuses what real drivers refuse, and has their faults on request. A breach aborts the process.
#include "drivers/opencl_layer.h"

#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <utility>

#include "drivers/opencl_profile.h"
#include "drivers/profile.h"

namespace framelane::test::layer {
namespace {

constexpr size_t kTwoMegabytes = size_t{2} << 20;

/// Lives until the driver destroys its memory object.
struct Imported {
    cl_mem memory = nullptr;
    std::span<uint8_t> mapping{};  ///< Ours to unmap.
    int ownedFd = -1;              ///< KHR's import takes the fd, and must be acquired.
    ino_t inode = 0;
    cl_command_queue acquiredOn = nullptr;
};

struct State {
    const cl_icd_dispatch* next = nullptr;
    cl_icd_dispatch ours{};
    LayerCounts counts{};
    std::mutex mutex;
    std::map<cl_mem, Imported*> external;
    std::map<cl_kernel, std::map<cl_uint, cl_mem>> arguments;
};

/// Never destroyed, as the driver's threads may call back while the process exits.
State& state = *new State;

bool listed(std::string_view list, std::string_view option) {
    for (std::string_view rest = list; !rest.empty();) {
        const std::string_view word = rest.substr(0, rest.find(','));
        if (word == option)
            return true;
        rest.remove_prefix(std::min(word.size() + 1, rest.size()));
    }
    return false;
}

bool enabled(std::string_view option) {
    const char* text = std::getenv(kLayerVariable);
    const Profile* profile = currentProfile();
    return listed(text ? text : "", option) || (profile && listed(profile->openClOptions, option));
}

cl_mem refuse(cl_int code, cl_int* status) {
    ++state.counts.refusals;
    if (status)
        *status = code;
    return nullptr;
}

ino_t inodeOf(int fd) {
    struct stat status {};
    return fstat(fd, &status) == 0 ? status.st_ino : 0;
}

/// What get_user_pages() would say.
bool canPin(void* pointer, size_t size, cl_mem_flags flags) {
    for (const size_t at : {size_t{0}, size - 1}) {
        uint8_t byte = 0;
        const iovec local{&byte, 1};
        const iovec remote{static_cast<uint8_t*>(pointer) + at, 1};
        if (process_vm_readv(getpid(), &local, 1, &remote, 1, 0) != 1 && errno == EFAULT)
            return false;
    }
    return (flags & CL_MEM_READ_ONLY) || enabled("ignore-protection") || mappingAt(pointer).writable;
}

void CL_CALLBACK destroyImported(cl_mem /*memory*/, void* data) {
    const std::unique_ptr<Imported> import(static_cast<Imported*>(data));
    {
        const std::lock_guard lock(state.mutex);
        if (import->acquiredOn)
            breach("external memory was destroyed while acquired");
        state.external.erase(import->memory);
    }
    if (!import->mapping.empty())
        munmap(import->mapping.data(), import->mapping.size());
    if (import->ownedFd >= 0) {
        if (inodeOf(import->ownedFd) != import->inode)
            breach("the application closed an fd that it had given to the driver");
        close(import->ownedFd);
    }
    --state.counts.live;
}

int protectionFor(cl_mem_flags flags) {
    return PROT_READ | (flags & CL_MEM_READ_ONLY ? 0 : PROT_WRITE);
}

/// A snapshot of `pixels`, whose first `shared` bytes stay the memory itself. `dmaBuf` is -1 for host memory.
std::span<uint8_t> snapshot(std::span<uint8_t> pixels, size_t shared, int dmaBuf, int protection) {
    void* copy = mmap(nullptr, pixels.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED)
        breach("out of memory");
    std::memcpy(copy, pixels.data(), pixels.size());
    // A dma-buf's mapping cannot be duplicated.
    if ((dmaBuf >= 0 ? mmap(copy, shared, protection, MAP_SHARED | MAP_FIXED, dmaBuf, 0)
                     : mremap(pixels.data(), 0, shared, MREMAP_MAYMOVE | MREMAP_FIXED, copy)) != copy)
        breach("wrong-past-2mb needs shared memory");
    return {static_cast<uint8_t*>(copy), pixels.size()};
}

/// Hands `pixels` to PoCL, which aliases any host pointer. With `copies`, the device gets a snapshot.
cl_mem wrap(cl_context context, cl_mem_flags flags, std::span<uint8_t> pixels, Imported record, bool copies,
            cl_int* status, int dmaBuf = -1) {
    if (!copies && enabled("wrong-past-2mb") && pixels.size() > kTwoMegabytes) {
        pixels = snapshot(pixels, kTwoMegabytes, dmaBuf, protectionFor(flags));
        if (!record.mapping.empty())
            munmap(record.mapping.data(), record.mapping.size());
        record.mapping = pixels;
    }
    flags &= ~cl_mem_flags{CL_MEM_USE_HOST_PTR};
    flags |= copies ? CL_MEM_COPY_HOST_PTR : CL_MEM_USE_HOST_PTR;
    record.memory = state.next->clCreateBuffer(context, flags, pixels.size(), pixels.data(), status);
    if (!record.memory) {
        if (!record.mapping.empty())
            munmap(record.mapping.data(), record.mapping.size());
        return nullptr;
    }
    auto* const kept = new Imported(record);
    state.next->clSetMemObjectDestructorCallback(kept->memory, destroyImported, kept);
    ++state.counts.imports;
    ++state.counts.live;
    const std::lock_guard lock(state.mutex);
    if (kept->ownedFd >= 0)
        state.external[kept->memory] = kept;
    return kept->memory;
}

cl_mem importDmaBuf(cl_context context, cl_mem_flags flags, int fd, size_t size, bool owned, cl_int* status) {
    if (flags & (CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR))
        breach("a dma-buf was imported with a host-pointer flag");
    if (fd == 0)
        breach("fd 0 was imported, which Intel's driver reads as no import");
    struct statfs system {};
    if (enabled("refuse-dma-buf") || fstatfs(fd, &system) != 0 || system.f_type != DMA_BUF_MAGIC)
        return refuse(CL_INVALID_PROPERTY, status);
    if (off_t(size) > lseek(fd, 0, SEEK_END))
        return refuse(CL_INVALID_BUFFER_SIZE, status);
    void* address = mmap(nullptr, size, protectionFor(flags), MAP_SHARED, fd, 0);
    if (address == MAP_FAILED)
        return refuse(CL_INVALID_OPERATION, status);
    const std::span pixels(static_cast<uint8_t*>(address), size);
    return wrap(context, flags, pixels, {.mapping = pixels, .ownedFd = owned ? fd : -1, .inode = inodeOf(fd)},
                enabled("copy-dma-buf"), status, fd);
}

cl_mem CL_API_CALL createBuffer(cl_context context, cl_mem_flags flags, size_t size, void* host,
                                cl_int* status) {
    if (!(flags & CL_MEM_USE_HOST_PTR) || !host || size == 0)
        return state.next->clCreateBuffer(context, flags, size, host, status);
    if (enabled("crash-on-import")) {
        std::puts("the test layer crashes");
        std::fflush(stdout);
        std::abort();
    }
    if (enabled("refuse-host-pointer") || !canPin(host, size, flags))
        return refuse(CL_INVALID_HOST_PTR, status);
    // As Intel's driver does, it silently copies what is not whole pages.
    const bool aligned = (uintptr_t(host) | size) % size_t(getpagesize()) == 0;
    const bool importable = !currentProfile() || canImport(currentProfile()->openClPointers, mappingAt(host));
    return wrap(context, flags, {static_cast<uint8_t*>(host), size}, {},
                !aligned || !importable || enabled("copy-host-pointer"), status);
}

cl_mem CL_API_CALL createBufferWithProperties(cl_context context, const cl_mem_properties* properties,
                                              cl_mem_flags flags, size_t size, void* host, cl_int* status) {
    if (!properties || properties[0] == 0)
        return createBuffer(context, flags, size, host, status);
    if (!enabled("khr") || properties[0] != CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR || properties[2] != 0)
        return refuse(CL_INVALID_PROPERTY, status);
    if (host)
        breach("external memory was imported with a host pointer");
    return importDmaBuf(context, flags, int(properties[1]), size, true, status);
}

cl_mem CL_API_CALL importMemoryArm(cl_context context, cl_mem_flags flags,
                                   const cl_import_properties_arm* properties, void* memory, size_t size,
                                   cl_int* status) {
    const bool dmaBuf =
        properties && properties[0] == CL_IMPORT_TYPE_ARM && properties[1] == CL_IMPORT_TYPE_DMA_BUF_ARM;
    if (!memory || size == 0 || !enabled(dmaBuf ? "arm" : "arm-host"))
        return refuse(CL_INVALID_VALUE, status);
    if (dmaBuf)
        return importDmaBuf(context, flags, *static_cast<const int*>(memory), size, false, status);
    if (!canPin(memory, size, flags))
        return refuse(CL_INVALID_OPERATION, status);
    return wrap(context, flags, {static_cast<uint8_t*>(memory), size}, {}, false, status);
}

template <bool acquire>
cl_int CL_API_CALL handOver(cl_command_queue queue, cl_uint count, const cl_mem* memories, cl_uint waitCount,
                            const cl_event* waits, cl_event* event) {
    if ((count == 0) != (memories == nullptr))
        return CL_INVALID_VALUE;
    {
        const std::lock_guard lock(state.mutex);
        for (cl_mem memory : std::span(memories, count)) {
            const auto found = state.external.find(memory);
            if (found == state.external.end())
                breach("memory that is not external was acquired or released");
            if (std::exchange(found->second->acquiredOn, acquire ? queue : nullptr) !=
                (acquire ? nullptr : queue))
                breach(acquire ? "memory was acquired twice"
                               : "memory was released without being acquired there");
            ++(acquire ? state.counts.acquires : state.counts.releases);
        }
    }
    return state.next->clEnqueueMarkerWithWaitList(queue, waitCount, waits, event);
}

/// Call it with the mutex held.
void requireAcquired(cl_mem memory) {
    if (const auto found = state.external.find(memory);
        found != state.external.end() && !found->second->acquiredOn)
        breach("a command uses external memory that is not acquired");
}

template <class Argument>
void checkArgument(Argument argument) {
    if constexpr (std::is_same_v<Argument, cl_mem>) {
        const std::lock_guard lock(state.mutex);
        requireAcquired(argument);
    }
}

/// Passes a command on, once each memory object among its arguments has been checked.
template <auto entry, class Result, class... Arguments>
Result CL_API_CALL checkedCommand(Arguments... arguments) {
    (checkArgument(arguments), ...);
    return (state.next->*entry)(arguments...);
}

template <auto... entries>
void checkCommands() {
    ((state.ours.*entries = checkedCommand<entries>), ...);
}

cl_int CL_API_CALL setKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void* value) {
    {
        const std::lock_guard lock(state.mutex);
        cl_mem& memory = state.arguments[kernel][index];
        memory = value && size == sizeof(cl_mem) ? *static_cast<const cl_mem*>(value) : nullptr;
    }
    return state.next->clSetKernelArg(kernel, index, size, value);
}

cl_int CL_API_CALL releaseKernel(cl_kernel kernel) {
    {
        const std::lock_guard lock(state.mutex);
        state.arguments.erase(kernel);
    }
    return state.next->clReleaseKernel(kernel);
}

template <class... Rest>
cl_int CL_API_CALL enqueueKernel(cl_command_queue queue, cl_kernel kernel, Rest... rest) {
    {
        const std::lock_guard lock(state.mutex);
        for (const auto& [index, memory] : state.arguments[kernel])
            requireAcquired(memory);
    }
    return state.next->clEnqueueNDRangeKernel(queue, kernel, rest...);
}

template <class... Arguments>
cl_int CL_API_CALL buildProgram(Arguments... arguments) {
    ++state.counts.builds;
    return state.next->clBuildProgram(arguments...);
}

cl_int CL_API_CALL getDeviceInfo(cl_device_id device, cl_device_info name, size_t room, void* value,
                                 size_t* size) {
    if (name == CL_DEVICE_EXTERNAL_MEMORY_IMPORT_HANDLE_TYPES_KHR &&
        (enabled("khr") || enabled("khr-opaque"))) {
        const cl_external_memory_handle_type_khr type =
            enabled("khr") ? CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR : CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_FD_KHR;
        return answer(&type, sizeof type, room, value, size);
    }
    if (constexpr std::string_view kOld = "OpenCL C 1.1 ";
        name == CL_DEVICE_OPENCL_C_VERSION && enabled("opencl-c-1.1"))
        return answer(kOld.data(), kOld.size() + 1, room, value, size);
    if (name != CL_DEVICE_EXTENSIONS)
        return state.next->clGetDeviceInfo(device, name, room, value, size);

    size_t length = 0;
    state.next->clGetDeviceInfo(device, name, 0, nullptr, &length);
    std::string names(length, '\0');
    state.next->clGetDeviceInfo(device, name, length, names.data(), nullptr);
    names.resize(std::strlen(names.c_str()));
    // As on Intel, `khr` is not listed. As on NVIDIA, `khr-opaque` is, and takes no dma-buf.
    names += enabled("khr-opaque") ? " cl_khr_external_memory" : "";
    names += enabled("arm") || enabled("arm-host") ? " cl_arm_import_memory" : "";
    names += enabled("arm") ? " cl_arm_import_memory_dma_buf" : "";
    names += enabled("arm-host") ? " cl_arm_import_memory_host" : "";
    return answer(names.c_str(), names.size() + 1, room, value, size);
}

/// As on rusticl, the entry points resolve whether or not anything can be imported.
void* CL_API_CALL getFunction(cl_platform_id platform, const char* function) {
    const std::string_view name = function;
    if (name == "clEnqueueAcquireExternalMemObjectsKHR")
        return reinterpret_cast<void*>(handOver<true>);
    if (name == "clEnqueueReleaseExternalMemObjectsKHR")
        return reinterpret_cast<void*>(handOver<false>);
    if (name == "clImportMemoryARM")
        return reinterpret_cast<void*>(importMemoryArm);
    if (name == kLayerCounts)
        return &state.counts;
    return state.next->clGetExtensionFunctionAddressForPlatform(platform, function);
}

void install(const cl_icd_dispatch* next) {
    using Table = cl_icd_dispatch;
    state.next = next;
    Table& ours = state.ours = *next;
    ours.clGetDeviceInfo = getDeviceInfo;
    ours.clGetExtensionFunctionAddressForPlatform = getFunction;
    ours.clCreateBuffer = createBuffer;
    ours.clCreateBufferWithProperties = createBufferWithProperties;
    ours.clBuildProgram = buildProgram;
    ours.clSetKernelArg = setKernelArg;
    ours.clReleaseKernel = releaseKernel;
    ours.clEnqueueNDRangeKernel = enqueueKernel;
    checkCommands<&Table::clEnqueueReadBuffer, &Table::clEnqueueWriteBuffer, &Table::clEnqueueCopyBuffer,
                  &Table::clEnqueueReadBufferRect, &Table::clEnqueueWriteBufferRect,
                  &Table::clEnqueueCopyBufferRect, &Table::clEnqueueFillBuffer, &Table::clEnqueueMapBuffer>();
}

}  // namespace
}  // namespace framelane::test::layer

cl_int CL_API_CALL clGetLayerInfo(cl_layer_info name, size_t room, void* value, size_t* size) {
    const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    return name == CL_LAYER_API_VERSION
               ? framelane::test::layer::answer(&version, sizeof version, room, value, size)
               : CL_INVALID_VALUE;
}

cl_int CL_API_CALL clInitLayer(cl_uint entries, const cl_icd_dispatch* next, cl_uint* ourEntries,
                               const cl_icd_dispatch** ours) {
    if (framelane::test::layer::enabled("exit-on-load"))
        _exit(0);
    while (framelane::test::layer::enabled("hang-on-load"))
        pause();
    framelane::test::layer::install(framelane::test::layer::withProfile(next, entries));
    *ourEntries = std::min<cl_uint>(entries, sizeof(cl_icd_dispatch) / sizeof(void*));
    *ours = &framelane::test::layer::state.ours;
    return CL_SUCCESS;
}
