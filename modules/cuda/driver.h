// SPDX-License-Identifier: MIT
// The part of CUDA's driver API that the module uses. The names in the comments are those of <cuda.h>.
#pragma once

#include <framelane/cuda.h>

namespace framelane::cuda {

using Result = int;              // CUresult
using DeviceAddress = uint64_t;  // CUdeviceptr
using Handle = void*;            // CUcontext, CUevent or CUexternalMemory

inline constexpr Result kSuccess = 0;
inline constexpr Result kNotReady = 600;
inline constexpr int kAttributeReadOnlyHostRegister = 113;
inline constexpr unsigned kStreamDefault = 0;
inline constexpr unsigned kStreamNonBlocking = 1;
inline constexpr unsigned kEventDisableTiming = 2;
inline constexpr unsigned kHostRegisterPortable = 1;
inline constexpr unsigned kHostRegisterReadOnly = 8;
inline constexpr unsigned kMemoryTypeHost = 1;
inline constexpr unsigned kMemoryTypeDevice = 2;
inline constexpr unsigned kExternalMemoryOpaqueFd = 1;
inline constexpr unsigned kExternalMemoryDedicated = 1;

/// CUDA_MEMCPY2D.
struct Copy2d {
    struct End {
        size_t x = 0;
        size_t y = 0;
        unsigned memoryType = 0;
        const void* host = nullptr;
        DeviceAddress device = 0;
        Handle array = nullptr;
        size_t pitch = 0;
    };

    End from;
    End to;
    size_t rowBytes = 0;
    size_t rows = 0;
};

/// CUDA_EXTERNAL_MEMORY_HANDLE_DESC.
struct ExternalMemoryDescription {
    unsigned type = 0;
    alignas(void*) int fd = -1;
    std::array<int, 3> restOfHandle{};
    uint64_t size = 0;
    unsigned flags = 0;
    std::array<unsigned, 16> reserved{};
};

/// CUDA_EXTERNAL_MEMORY_BUFFER_DESC.
struct ExternalBufferDescription {
    uint64_t offset = 0;
    uint64_t size = 0;
    unsigned flags = 0;
    std::array<unsigned, 16> reserved{};
};

/// A function's address in libcuda.so.1. Throws BadInput if there is no such library or function.
void* findEntryPoint(const char* name);
/// CUDA's name for a result.
std::string errorName(Result result);
/// Throws Failed unless the result is success.
void check(Result result, const char* call);

template <class... Arguments>
class EntryPoint {
public:
    explicit EntryPoint(const char* name)
        : name_(name), function_(reinterpret_cast<Result (*)(Arguments...)>(findEntryPoint(name))) {}

    /// Throws if the call fails.
    void operator()(Arguments... arguments) const { check(function_(arguments...), name_); }
    /// For a call that may fail, and for destructors.
    Result attempt(Arguments... arguments) const noexcept { return function_(arguments...); }

private:
    const char* name_;
    Result (*function_)(Arguments...);
};

struct Driver {
    EntryPoint<unsigned> init{"cuInit"};
    EntryPoint<Result, const char**> getErrorName{"cuGetErrorName"};
    EntryPoint<int*> deviceGetCount{"cuDeviceGetCount"};
    EntryPoint<int*, int> deviceGet{"cuDeviceGet"};
    EntryPoint<char*, int, int> deviceGetName{"cuDeviceGetName"};
    EntryPoint<DeviceUuid*, int> deviceGetUuid{"cuDeviceGetUuid"};
    EntryPoint<int*, int, int> deviceGetAttribute{"cuDeviceGetAttribute"};
    EntryPoint<Handle*, int> primaryContextRetain{"cuDevicePrimaryCtxRetain"};
    EntryPoint<int> primaryContextRelease{"cuDevicePrimaryCtxRelease_v2"};
    EntryPoint<Handle> contextPush{"cuCtxPushCurrent_v2"};
    EntryPoint<Handle*> contextPop{"cuCtxPopCurrent_v2"};
    EntryPoint<> contextSynchronize{"cuCtxSynchronize"};

    EntryPoint<Stream*, unsigned> streamCreate{"cuStreamCreate"};
    EntryPoint<Stream> streamDestroy{"cuStreamDestroy_v2"};
    EntryPoint<Stream> streamQuery{"cuStreamQuery"};
    EntryPoint<Stream> streamSynchronize{"cuStreamSynchronize"};
    EntryPoint<Stream, Handle, unsigned> streamWaitEvent{"cuStreamWaitEvent"};
    EntryPoint<Stream, void (*)(void*), void*> launchHostFunction{"cuLaunchHostFunc"};
    EntryPoint<Handle*, unsigned> eventCreate{"cuEventCreate"};
    EntryPoint<Handle> eventDestroy{"cuEventDestroy_v2"};
    EntryPoint<Handle, Stream> eventRecord{"cuEventRecord"};

    EntryPoint<DeviceAddress*, size_t> memAlloc{"cuMemAlloc_v2"};
    EntryPoint<DeviceAddress> memFree{"cuMemFree_v2"};
    EntryPoint<void**, size_t, unsigned> memHostAlloc{"cuMemHostAlloc"};
    EntryPoint<void*> memFreeHost{"cuMemFreeHost"};
    EntryPoint<void*, size_t, unsigned> memHostRegister{"cuMemHostRegister_v2"};
    EntryPoint<void*> memHostUnregister{"cuMemHostUnregister"};
    EntryPoint<DeviceAddress, const void*, size_t, Stream> memcpyHtoDAsync{"cuMemcpyHtoDAsync_v2"};
    EntryPoint<const Copy2d*, Stream> memcpy2dAsync{"cuMemcpy2DAsync_v2"};

    EntryPoint<Handle*, const ExternalMemoryDescription*> importExternalMemory{"cuImportExternalMemory"};
    EntryPoint<DeviceAddress*, Handle, const ExternalBufferDescription*> externalMemoryGetMappedBuffer{
        "cuExternalMemoryGetMappedBuffer"};
    EntryPoint<Handle> destroyExternalMemory{"cuDestroyExternalMemory"};
};

/// Loads the driver on first use, and throws as findEntryPoint() does.
const Driver& driver();

}  // namespace framelane::cuda
