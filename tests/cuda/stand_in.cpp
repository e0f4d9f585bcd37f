// SPDX-License-Identifier: MIT
// A strict stand-in for libcuda.so.1, written from NVIDIA's documentation of the driver API. It is no GPU,
// and it may be wrong about the real driver. It declares the API's types itself, apart from the module's.
//
// It has one device. The CPU faults on its addresses, and a thread for each stream does the queued work late.
#include "stand_in.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <cstdio>
#include <cstring>
#include <deque>
#include <fstream>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

extern "C" {
framelane::test::StandIn cudaStandIn;
}

namespace {

using namespace std::chrono_literals;

enum Result {
    Success = 0,
    InvalidValue = 1,
    NotInitialized = 3,
    InvalidDevice = 101,
    InvalidContext = 201,
    NotReady = 600,
    IllegalAddress = 700,
    AlreadyRegistered = 712,
    NotRegistered = 713,
    NotSupported = 801,
};

struct Region {
    enum Kind { Device, Imported, Pinned, Registered };

    Kind kind = Device;
    size_t size = 0;
    uint8_t* bytes = nullptr;  ///< Where the stand-in reaches the memory.
    int inFlight = 0;
    int* importUsers = nullptr;

    bool onDevice() const { return kind == Device || kind == Imported; }
};

struct Progress {
    uint64_t queued = 0;
    uint64_t done = 0;
};

struct Stream {
    std::shared_ptr<Progress> progress = std::make_shared<Progress>();
    std::deque<std::function<void()>> work;
    bool closing = false;
    std::thread player;
};

struct Event {
    std::shared_ptr<Progress> progress;
    uint64_t point = 0;
};

struct ExternalMemory {
    uint8_t* mapping = nullptr;
    size_t mappedBytes = 0;
    size_t start = 0;
    size_t size = 0;
    int users = 0;
};

struct Memcpy2d {
    size_t srcX, srcY;
    int srcType;
    uintptr_t srcHost, srcDevice, srcArray;
    size_t srcPitch, dstX, dstY;
    int dstType;
    uintptr_t dstHost, dstDevice, dstArray;
    size_t dstPitch, width, height;
};

struct ExternalHandleDesc {
    int type;
    union {
        int fd;
        std::array<void*, 2> win32;
    } handle;
    unsigned long long size;
    unsigned flags;
    std::array<unsigned, 16> reserved;
};

struct ExternalBufferDesc {
    unsigned long long offset, size;
    unsigned flags;
    std::array<unsigned, 16> reserved;
};

using Lock = std::unique_lock<std::mutex>;

std::mutex mutex;
// Never destroyed, as that would wait for the threads of any streams that a program leaves open at its exit.
std::condition_variable& changed = *new std::condition_variable;
std::map<uintptr_t, Region> regions;
int queuedInContext = 0;  // On all streams together.
bool initialised = false;
int primaryContext = 0;  // Its address is the handle, and its value the retain count.
thread_local int contextDepth = 0;
thread_local bool inHostFunction = false;

Result violation(const char* what, Result result = InvalidValue) {
    std::fprintf(stderr, "CUDA stand-in: %s\n", what);
    ++cudaStandIn.violations;
    return result;
}

/// Runs a call that needs a current context.
template <class Body>
Result inContext(Body body) {
    if (inHostFunction)
        return violation("a host function called the driver");
    Lock lock(mutex);
    if (contextDepth == 0 || primaryContext == 0)
        return violation("no context is current", InvalidContext);
    return body(lock);
}

Result created() {
    ++cudaStandIn.objects;
    return Success;
}

Result destroyed() {
    --cudaStandIn.objects;
    return Success;
}

Result checkDevice(int device) {
    if (!initialised)
        return violation("cuInit was not called", NotInitialized);
    return device == 0 ? Success : InvalidDevice;
}

uint8_t* mapAnonymous(size_t size, int protection) {
    return static_cast<uint8_t*>(mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

Result addRegion(const void* address, const Region& region) {
    regions[uintptr_t(address)] = region;
    return created();
}

Result removeRegion(uintptr_t address, std::initializer_list<Region::Kind> kinds) {
    const auto found = regions.find(address);
    if (found == regions.end() || std::ranges::count(kinds, found->second.kind) == 0)
        return violation("this address was not allocated or registered so", NotRegistered);
    const Region region = found->second;
    if (region.inFlight > 0)
        return violation("memory was freed or unregistered while queued work uses it");
    if (region.kind == Region::Registered && msync(region.bytes - address % 4096, 1, MS_ASYNC) != 0)
        violation("memory was unmapped while it was registered");
    if (region.onDevice())
        munmap(reinterpret_cast<void*>(address), region.size);  // NOLINT(performance-no-int-to-ptr)
    if (region.kind == Region::Device || region.kind == Region::Pinned)
        munmap(region.bytes, region.size);
    if (region.importUsers)
        --*region.importUsers;
    regions.erase(found);
    return destroyed();
}

/// The region that holds a whole range, and the range's bytes. Both are null if there is none.
std::pair<Region*, uint8_t*> resolve(uintptr_t address, size_t size, bool onDevice) {
    auto found = regions.upper_bound(address);
    if (found == regions.begin())
        return {};
    auto& [start, region] = *--found;
    if (address + size > start + region.size || region.onDevice() != onDevice)
        return {};
    return {&region, region.bytes + (address - start)};
}

bool mappedWritable(uintptr_t address) {
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);)
        if (address < std::stoull(line.substr(line.find('-') + 1), nullptr, 16))
            return line[line.find(' ') + 2] == 'w';
    return false;
}

Result enqueue(Stream* stream, std::function<void()> work) {
    if (!stream)
        return violation("the default stream is not modelled");
    stream->work.push_back(std::move(work));
    ++stream->progress->queued;
    ++queuedInContext;
    changed.notify_all();
    return Success;
}

void play(Stream& stream) {
    Lock lock(mutex);
    for (;;) {
        changed.wait(lock, [&] { return stream.closing || !stream.work.empty(); });
        if (stream.work.empty())
            return;
        const std::function<void()> work = std::move(stream.work.front());
        stream.work.pop_front();
        lock.unlock();
        do
            std::this_thread::sleep_for(200us);
        while (cudaStandIn.paused);
        work();
        lock.lock();
        --queuedInContext;
        ++stream.progress->done;
        changed.notify_all();
    }
}

Result queueCopy(const Memcpy2d& copy, Stream* stream) {
    constexpr int kHost = 1;
    constexpr int kDevice = 2;
    const bool up = copy.srcType == kHost && copy.dstType == kDevice;
    if (!up && (copy.srcType != kDevice || copy.dstType != kHost))
        return violation("only copies between the host and the device are modelled");
    if (copy.width == 0 || copy.height == 0 || copy.srcPitch < copy.width || copy.dstPitch < copy.width ||
        copy.srcX + copy.srcY + copy.dstX + copy.dstY != 0)
        return violation("a copy has a wrong shape");
    const auto span = [&](size_t pitch) { return pitch * (copy.height - 1) + copy.width; };
    const auto from = resolve(up ? copy.srcHost : copy.srcDevice, span(copy.srcPitch), !up);
    const auto to = resolve(up ? copy.dstDevice : copy.dstHost, span(copy.dstPitch), up);
    // The real driver would copy pageable memory with the CPU, and say nothing.
    if (!from.first || !to.first)
        return violation("a copy reaches outside device memory or pinned memory");
    ++from.first->inFlight;
    ++to.first->inFlight;
    return enqueue(stream, [=] {
        for (size_t row = 0; row < copy.height; ++row)
            std::memcpy(to.second + row * copy.dstPitch, from.second + row * copy.srcPitch, copy.width);
        cudaStandIn.bytesUp += up ? copy.width * copy.height : 0;
        const Lock lock(mutex);
        --from.first->inFlight;
        --to.first->inFlight;
    });
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
extern "C" {

Result cuInit(unsigned flags) {
    const Lock lock(mutex);
    initialised = true;
    return flags == 0 ? Success : violation("cuInit takes no flags");
}

Result cuGetErrorName(int result, const char** name) {
    *name = result == IllegalAddress      ? "CUDA_ERROR_ILLEGAL_ADDRESS"
            : result == AlreadyRegistered ? "CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED"
                                          : nullptr;
    return *name ? Success : InvalidValue;
}

Result cuDeviceGetCount(int* count) {
    *count = 1;
    return checkDevice(0);
}

Result cuDeviceGet(int* device, int ordinal) {
    return checkDevice(*device = ordinal);
}

Result cuDeviceGetName(char* name, int length, int device) {
    std::snprintf(name, size_t(length), "CUDA stand-in");
    return checkDevice(device);
}

Result cuDeviceGetUuid(uint8_t* uuid, int device) {
    std::ranges::copy(cudaStandIn.uuid, uuid);
    return checkDevice(device);
}

Result cuDeviceGetAttribute(int* value, int attribute, int device) {
    *value = cudaStandIn.registersReadOnlyMemory;
    return attribute == 113 ? checkDevice(device) : violation("this attribute is not modelled");
}

Result cuDevicePrimaryCtxRetain(void** context, int device) {
    const Lock lock(mutex);
    *context = &primaryContext;
    ++primaryContext;
    created();
    return checkDevice(device);
}

Result cuDevicePrimaryCtxRelease_v2(int /*device*/) {
    const Lock lock(mutex);
    if (primaryContext == 0)
        return violation("the primary context is not retained", InvalidContext);
    if (--primaryContext == 0 && cudaStandIn.objects > 1)
        violation("the primary context was released before what was made in it");
    return destroyed();
}

Result cuCtxPushCurrent_v2(void* context) {
    ++contextDepth;
    return context == &primaryContext ? Success : violation("there is no such context", InvalidContext);
}

Result cuCtxPopCurrent_v2(void** context) {
    return inContext([&](Lock&) {
        --contextDepth;
        *context = &primaryContext;
        return Success;
    });
}

Result cuCtxSynchronize() {
    return inContext([](Lock& lock) {
        changed.wait(lock, [] { return queuedInContext == 0; });
        return cudaStandIn.faulted ? IllegalAddress : Success;
    });
}

Result cuStreamCreate(Stream** stream, unsigned /*flags*/) {
    return inContext([&](Lock&) {
        *stream = new Stream;
        (*stream)->player = std::thread(play, std::ref(**stream));
        return created();
    });
}

Result cuStreamDestroy_v2(Stream* stream) {
    return inContext([&](Lock& lock) {
        if (stream->progress->done < stream->progress->queued)
            violation("a stream was destroyed with work that nobody waited for");
        stream->closing = true;
        changed.notify_all();
        lock.unlock();
        stream->player.join();
        delete stream;
        return destroyed();
    });
}

Result cuStreamQuery(Stream* stream) {
    return inContext([&](Lock&) {
        if (cudaStandIn.faulted)
            return IllegalAddress;
        return stream->progress->done == stream->progress->queued ? Success : NotReady;
    });
}

Result cuStreamSynchronize(Stream* stream) {
    return inContext([&](Lock& lock) {
        changed.wait(lock, [&, point = stream->progress->queued] { return stream->progress->done >= point; });
        return cudaStandIn.faulted ? IllegalAddress : Success;
    });
}

Result cuStreamWaitEvent(Stream* stream, Event* event, unsigned /*flags*/) {
    return inContext([&](Lock&) {
        if (!event->progress)
            return violation("a stream waits for an event that was never recorded");
        return enqueue(stream, [recorded = *event] {
            Lock lock(mutex);
            changed.wait(lock, [&] { return recorded.progress->done >= recorded.point; });
        });
    });
}

Result cuLaunchHostFunc(Stream* stream, void (*function)(void*), void* data) {
    return inContext([&](Lock&) {
        return enqueue(stream, [=] {
            inHostFunction = true;
            if (!cudaStandIn.faulted)
                function(data);
            inHostFunction = false;
        });
    });
}

Result cuEventCreate(Event** event, unsigned /*flags*/) {
    return inContext([&](Lock&) {
        *event = new Event;
        return created();
    });
}

Result cuEventDestroy_v2(Event* event) {
    return inContext([&](Lock&) {
        delete event;
        return destroyed();
    });
}

Result cuEventRecord(Event* event, Stream* stream) {
    return inContext([&](Lock&) {
        *event = {stream->progress, stream->progress->queued};
        return Success;
    });
}

Result cuMemAlloc_v2(void** address, size_t size) {
    return inContext([&](Lock&) {
        ++cudaStandIn.allocations;
        *address = mapAnonymous(size, PROT_NONE);
        return addRegion(*address, {Region::Device, size, mapAnonymous(size, PROT_READ | PROT_WRITE)});
    });
}

Result cuMemFree_v2(uintptr_t address) {
    return inContext([&](Lock&) { return removeRegion(address, {Region::Device, Region::Imported}); });
}

Result cuMemHostAlloc(uint8_t** memory, size_t size, unsigned /*flags*/) {
    return inContext([&](Lock&) {
        ++cudaStandIn.allocations;
        *memory = mapAnonymous(size, PROT_READ | PROT_WRITE);
        return addRegion(*memory, {Region::Pinned, size, *memory});
    });
}

Result cuMemFreeHost(uintptr_t memory) {
    return inContext([&](Lock&) { return removeRegion(memory, {Region::Pinned}); });
}

Result cuMemHostRegister_v2(uint8_t* memory, size_t size, unsigned flags) {
    return inContext([&](Lock&) {
        const auto address = uintptr_t(memory);
        for (const auto& [start, region] : regions)
            if (address < start + region.size && start < address + size)
                return AlreadyRegistered;
        const bool readOnly = (flags & 8) != 0;
        if (readOnly && !cudaStandIn.registersReadOnlyMemory)
            return NotSupported;
        // This call takes page references as a driver does, and so fails on a mapping of device memory.
        uint8_t byte = 0;
        const iovec local{&byte, 1};
        const iovec remote{memory, 1};
        if (process_vm_readv(getpid(), &local, 1, &remote, 1, 0) != 1 && errno == EFAULT)
            return InvalidValue;
        if (!readOnly && !mappedWritable(address))
            return InvalidValue;
        ++cudaStandIn.registrations;
        cudaStandIn.readOnlyRegistrations += readOnly;
        return addRegion(memory, {Region::Registered, size, memory});
    });
}

Result cuMemHostUnregister(uintptr_t memory) {
    return inContext([&](Lock&) { return removeRegion(memory, {Region::Registered}); });
}

Result cuMemcpyHtoDAsync_v2(uintptr_t to, uintptr_t from, size_t size, Stream* stream) {
    return inContext([&](Lock&) {
        return queueCopy({.srcType = 1,
                          .srcHost = from,
                          .srcPitch = size,
                          .dstType = 2,
                          .dstDevice = to,
                          .dstPitch = size,
                          .width = size,
                          .height = 1},
                         stream);
    });
}

Result cuMemcpy2DAsync_v2(const Memcpy2d* copy, Stream* stream) {
    return inContext([&](Lock&) { return queueCopy(*copy, stream); });
}

/// It takes lavapipe's opaque fd: a memfd that starts with its own size and the offset of the memory.
Result cuImportExternalMemory(ExternalMemory** memory, const ExternalHandleDesc* description) {
    return inContext([&](Lock&) {
        const int fd = description->handle.fd;
        std::array<size_t, 2> header{};
        struct stat status {};
        if (description->type != 1 || description->flags > 1 ||
            description->reserved != std::array<unsigned, 16>{})
            return violation("an import is described wrongly");
        if (fstat(fd, &status) != 0 || pread(fd, header.data(), sizeof header, 0) != sizeof header ||
            header[0] != size_t(status.st_size) || header[1] + description->size > header[0])
            return violation("the fd is not lavapipe's memory of that size");
        void* mapping = mmap(nullptr, header[0], PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        *memory = new ExternalMemory{static_cast<uint8_t*>(mapping), header[0], header[1], description->size};
        close(fd);
        ++cudaStandIn.imports;
        return created();
    });
}

Result cuExternalMemoryGetMappedBuffer(void** address, ExternalMemory* memory,
                                       const ExternalBufferDesc* part) {
    return inContext([&](Lock&) {
        if (part->flags != 0 || part->offset + part->size > memory->size)
            return violation("a mapping reaches outside its import");
        ++memory->users;
        *address = mapAnonymous(part->size, PROT_NONE);
        return addRegion(*address, {.kind = Region::Imported,
                                    .size = part->size,
                                    .bytes = memory->mapping + memory->start + part->offset,
                                    .importUsers = &memory->users});
    });
}

Result cuDestroyExternalMemory(ExternalMemory* memory) {
    return inContext([&](Lock&) {
        if (memory->users > 0)
            return violation("an import was destroyed before its mappings were freed");
        munmap(memory->mapping, memory->mappedBytes);
        delete memory;
        return destroyed();
    });
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
