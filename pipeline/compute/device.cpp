// SPDX-License-Identifier: MIT
// The checks and caches that stand above both back ends.
#include "compute/device.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/system.h"
#include "compute/host_mapping.h"
#include "memory/buffer_state.h"
#include "memory/cpu_access.h"

namespace framelane::compute {
namespace {

constexpr size_t kCachedPrograms = 64;
/// The route to a buffer that is in the device's own memory.
constexpr ImportRoute kDeviceRoute{.name = "device"};

void checkBinding(const Binding& binding, const Capabilities& device) {
    if (!binding.memory || binding.length == 0 || binding.offset > binding.memory->size() ||
        binding.length > binding.memory->size() - binding.offset)
        throw Error(ErrorCode::Failed, "a job names memory that the device does not have");
    if (binding.length > device.maxBindingBytes)
        throw Error(
            ErrorCode::BadInput,
            fmt::format("{} cannot address a plane or table of {} bytes", device.name, binding.length),
            fmt::format("its limit is {}; use a smaller size, or another device", device.maxBindingBytes));
}

void checkRows(const Binding& binding, size_t rowBytes, int rows, const Capabilities& device) {
    checkBinding(binding, device);
    if (rows < 1 || binding.stride < rowBytes ||
        binding.stride * size_t(rows - 1) + rowBytes > binding.length)
        throw Error(ErrorCode::Failed, "a copy does not fit the device's memory");
}

std::string describeBuffers(const Source& source) {
    std::string read;
    std::string written;
    for (int index = 0; index < source.buffers; ++index)
        (source.written >> index & 1 ? written : read) += fmt::format(" F({})", index);
    return fmt::format(
        "#define FL_BUFFERS {}\n#define FL_VALUES {}\n#define FL_EACH_READ(F){}\n#define "
        "FL_EACH_WRITTEN(F){}\n"
        "#define FL_GRID_WIDTH {}\n",
        source.buffers, kMaxValues, read, written, source.gridWidth > 0 ? source.gridWidth : INT32_MAX);
}

}  // namespace

Import Device::import(const ImportRoute& route, const Buffer& buffer) {
    ImportRange region{.access = buffer.writable() ? Access::ReadWrite : Access::Read};
    size_t start = 0;
    if (route.kind == ImportKind::DmaBuf) {
        // lavapipe would take a memfd here. No real driver does.
        if (buffer.dmaBuf() < 0)
            throw Error(ErrorCode::Failed, "the memory is not a dma-buf");
        if (buffer.size() <= route.spareBytes)
            throw Error(ErrorCode::Failed, "the dma-buf has no spare page");
        region.dmaBuf = buffer.dmaBuf();
        region.size = buffer.size() - route.spareBytes;
    } else {
        // A software device would take any pointer, but a real one pins the pages.
        if (!buffer.pinnable())
            throw Error(ErrorCode::Failed, "the memory's mapping cannot be pinned");
        // Whole pages: Intel silently copies anything else, and PoCL crashes.
        start = reinterpret_cast<uintptr_t>(buffer.mapping()) % pageSize();
        region.pointer = buffer.mapping() - start;
        region.size = roundUp(start + buffer.size(), pageSize());
        if (reinterpret_cast<uintptr_t>(region.pointer) % route.alignment != 0 ||
            region.size % route.alignment != 0)
            throw Error(ErrorCode::Failed,
                        fmt::format("the memory is not aligned to {} bytes", route.alignment));
        // Intel's driver would accept the import, and then lose the device at the next submission.
        if (route.needsWritableMapping && !describeMapping(buffer).writable)
            throw Error(ErrorCode::Failed, "the memory's mapping is read-only");
    }
    if (region.size > route.maxBytes)
        throw Error(ErrorCode::Failed, fmt::format("the driver imports at most {} bytes", route.maxBytes));
    return {doImport(route, region), &route, start, std::min(buffer.size(), region.size)};
}

const Import* Device::trusted(const Buffer& buffer) {
    const std::lock_guard lock(importsMutex_);
    return imports_.find(buffer);
}

const Import* Device::trust(const Buffer& buffer, const std::function<std::optional<Import>()>& make) {
    const std::lock_guard trusting(trustMutex_);
    if (const Import* known = trusted(buffer))
        return known;
    std::optional<Import> made = make();
    if (!made)
        return nullptr;
    const std::lock_guard lock(importsMutex_);
    return &imports_.get(buffer, [&] { return std::move(*made); });
}

std::unique_ptr<Memory> Device::allocate(size_t size, MemoryKind kind) {
    // GLSL reads whole words.
    return doAllocate(roundUp(std::max<size_t>(size, 1), 4), kind);
}

std::shared_ptr<Buffer> Device::allocateBuffer(size_t size, bool exported) {
    std::unique_ptr<Memory> memory = allocate(size, exported ? MemoryKind::Exported : MemoryKind::Device);
    DeviceMemory description = exported ? memory->exported() : DeviceMemory{.allocationSize = memory->size()};
    description.uuid = capabilities_.uuid;
    const size_t bytes = memory->size();
    std::shared_ptr<Buffer> buffer =
        makeBuffer({.size = bytes, .origin = "device", .deviceMemory = description});
    trust(*buffer, [&] { return Import{std::move(memory), &kDeviceRoute, 0, bytes}; });
    return buffer;
}

std::shared_ptr<Buffer> Device::allocateDmaBuf(size_t size) {
    Fd fd = doAllocateDmaBuf(roundUp(size, pageSize()));
    // lavapipe may hand out a memfd instead.
    if (!fd || dmaBufSize(fd.get()) < size)
        throw Error(ErrorCode::Failed, capabilities_.name + " cannot allocate a dma-buf");
    std::shared_ptr<Buffer> buffer = adoptDmaBuf(std::move(fd), Access::ReadWrite, capabilities_.api);
    const CpuAccess access(*buffer, Access::ReadWrite);
    std::memset(access.bytes().data(), 0, access.bytes().size());
    return buffer;
}

void Device::upload(const Binding& to, const Plane<const uint8_t>& from) {
    checkRows(to, from.rowBytes, from.rows, capabilities_);
    doUpload(to, from);
}

void Device::download(const Binding& from, const Plane<uint8_t>& to) {
    checkRows(from, to.rowBytes, to.rows, capabilities_);
    doDownload(from, to);
}

std::shared_ptr<const Program> Device::compile(const Source& source) {
    const int limit = std::min(capabilities_.maxBuffers, kMaxBuffers);
    if (source.buffers < 1 || source.buffers > limit)
        throw Error(
            ErrorCode::BadInput,
            fmt::format("the kernel needs {} buffers, and {} gives it {}", source.buffers, capabilities_.name,
                        limit),
            "each plane of each frame is one, and so is each table; use less history, or a packed format");
    Source whole = source;
    whole.defines += describeBuffers(source);
    const std::string key = whole.defines + whole.text;

    const std::lock_guard lock(programsMutex_);
    if (const auto found = programs_.find(key); found != programs_.end())
        return found->second;
    if (programs_.size() >= kCachedPrograms)
        std::erase_if(programs_, [](const auto& entry) { return entry.second.use_count() == 1; });
    std::shared_ptr<const Program> program = doCompile(whole);
    programs_.emplace(key, program);
    return program;
}

Fence Device::submit(const Job& job) {
    if (int(job.bindings.size()) != job.program.buffers() || job.values.size() > kMaxValues ||
        std::min(job.grid.width, job.grid.height) < 0)
        throw Error(ErrorCode::Failed, "a job does not match its program");
    for (const Binding& binding : job.bindings)
        checkBinding(binding, capabilities_);
    return doSubmit(job);
}

Fence Device::transfer(Queue queue, std::span<const PlaneTransfer> transfers) {
    for (const PlaneTransfer& transfer : transfers) {
        checkRows(transfer.from, transfer.rowBytes, transfer.rows, capabilities_);
        checkRows(transfer.to, transfer.rowBytes, transfer.rows, capabilities_);
    }
    return doTransfer(queue, transfers);
}

void Device::dropCaches() {
    imports_.clear();
    programs_.clear();
}

TransferBindings::TransferBindings(std::span<const PlaneTransfer> transfers) {
    for (const PlaneTransfer& transfer : transfers) {
        bindings_.at(count_++) = transfer.from;
        bindings_.at(count_++) = transfer.to;
    }
}

void copyRows(const Plane<const uint8_t>& from, uint8_t* to, size_t stride) {
    for (int y = 0; y < from.rows; ++y)
        std::memcpy(to + size_t(y) * stride, from.row(y).data(), from.rowBytes);
}

Arguments::Arguments(const Job& job, size_t baseAlignment) {
    words_[0] = job.grid.width > 0 ? uint32_t(job.grid.height) : 0;
    count_ = 4;
    for (const Binding& binding : job.bindings) {
        const uint64_t offset = baseAlignment ? binding.offset % baseAlignment : binding.offset;
        for (const uint64_t word : {offset, uint64_t{binding.stride}, uint64_t{binding.length}, offset >> 32})
            words_[count_++] = uint32_t(word);
    }
    std::ranges::copy(job.values, words_.begin() + count_);
    count_ += kMaxValues;
}

}  // namespace framelane::compute
