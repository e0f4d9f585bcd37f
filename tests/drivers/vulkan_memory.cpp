// SPDX-License-Identifier: MIT
// A profile's Vulkan memory types, imports and mappings. Every type is lavapipe's only one underneath.
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "drivers/vulkan_layer.h"

namespace framelane::test::layer {
namespace {

constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
constexpr VkMemoryPropertyFlags kVisible = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
constexpr VkMemoryPropertyFlags kCoherent = VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
constexpr VkMemoryPropertyFlags kCached = VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
constexpr VkMemoryPropertyFlags kUncached = kVisible | kCoherent;

std::vector<VkMemoryPropertyFlags> typesOf(const Profile& profile) {
    switch (profile.memoryTypes) {
        case MemoryTypes::Discrete:
            return {kLocal, kUncached, kUncached | kCached};
        case MemoryTypes::SharedCache:
            return {kLocal, kLocal | kUncached, kLocal | kUncached | kCached};
        case MemoryTypes::CarveOut:
            return {kLocal, kUncached, kLocal | kUncached, kUncached | kCached};
        case MemoryTypes::Uncached:
            return {kLocal | kUncached};
        case MemoryTypes::NonCoherent:
            return {kLocal, kLocal | kVisible | kCached, kLocal | kUncached};
    }
    return {};
}

template <class Predicate>
uint32_t typeBits(VkDevice device, Predicate wanted) {
    const std::vector<VkMemoryPropertyFlags> types = typesOf(*deviceOf(device).profile);
    uint32_t bits = 0;
    for (uint32_t index = 0; index < types.size(); ++index)
        bits |= wanted(types[index]) ? 1U << index : 0;
    return bits;
}

uint32_t allTypes(VkDevice device) {
    return typeBits(device, [](VkMemoryPropertyFlags) { return true; });
}

uint32_t hostPointerTypes(VkDevice device) {
    return typeBits(device, [](VkMemoryPropertyFlags flags) { return (flags & kCached) != 0; });
}

/// Another device's dma-buf never moves into a card's memory.
uint32_t dmaBufTypes(VkDevice device) {
    const bool discrete = deviceOf(device).profile->discrete;
    return typeBits(device, [&](VkMemoryPropertyFlags flags) { return !discrete || !(flags & kLocal); });
}

bool isDmaBuf(int fd) {
    struct statfs system {};
    return fstatfs(fd, &system) == 0 && system.f_type == DMA_BUF_MAGIC;
}

VkResult allocateMemory(VkDevice handle, const VkMemoryAllocateInfo* info,
                        const VkAllocationCallbacks* allocator, VkDeviceMemory* memory) {
    DeviceRecord& device = deviceOf(handle);
    const Profile& profile = *device.profile;
    const auto requireType = [&](uint32_t bits) {
        if (!(bits >> info->memoryTypeIndex & 1))
            breach("memory was allocated or imported as a type that the driver did not offer for it");
    };
    requireType(allTypes(handle));
    Allocation allocation{.flags = typesOf(profile)[info->memoryTypeIndex], .size = info->allocationSize};

    if (const auto* host = findInChain<VkImportMemoryHostPointerInfoEXT>(
            info->pNext, VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT)) {
        requireType(hostPointerTypes(handle));
        allocation.unpinnable = !canImport(profile.vulkanPointers, mappingAt(host->pHostPointer));
        if (allocation.unpinnable && profile.vulkanPointers != HostPointers::WritableAtSubmit)
            return VK_ERROR_INVALID_EXTERNAL_HANDLE;
    }
    if (const auto* file =
            findInChain<VkImportMemoryFdInfoKHR>(info->pNext, VK_STRUCTURE_TYPE_IMPORT_MEMORY_FD_INFO_KHR);
        file && file->handleType == VK_EXTERNAL_MEMORY_HANDLE_TYPE_DMA_BUF_BIT_EXT) {
        requireType(dmaBufTypes(handle));
        if (!isDmaBuf(file->fd) ||
            off_t(info->allocationSize + profile.readAheadBytes) > lseek(file->fd, 0, SEEK_END))
            return VK_ERROR_INVALID_EXTERNAL_HANDLE;
    }

    VkMemoryAllocateInfo forDriver = *info;
    forDriver.memoryTypeIndex = 0;
    const VkResult result = NEXT(handle, vkAllocateMemory)(handle, &forDriver, allocator, memory);
    const std::lock_guard lock(device.mutex);
    if (result == VK_SUCCESS)
        device.allocations[*memory] = std::move(allocation);
    return result;
}

void freeMemory(VkDevice handle, VkDeviceMemory memory, const VkAllocationCallbacks* allocator) {
    DeviceRecord& device = deviceOf(handle);
    const std::lock_guard lock(device.mutex);
    device.allocations.erase(memory);
    NEXT(handle, vkFreeMemory)(handle, memory, allocator);
}

VkResult mapMemory(VkDevice handle, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size,
                   VkMemoryMapFlags flags, void** data) {
    DeviceRecord& device = deviceOf(handle);
    const std::lock_guard lock(device.mutex);
    Allocation& allocation = device.allocations.at(memory);
    if (!(allocation.flags & kVisible))
        breach("memory that the CPU cannot reach was mapped");
    const VkResult result = NEXT(handle, vkMapMemory)(handle, memory, offset, size, flags, data);
    if (result == VK_SUCCESS && !(allocation.flags & kCoherent)) {
        allocation.mapping = static_cast<uint8_t*>(*data) - offset;
        allocation.cache.resize(allocation.size);
        *data = &allocation.cache[offset];
    }
    return result;
}

/// The device sees the CPU's writes only after a flush, and the CPU the device's only after an invalidation.
template <bool flush>
VkResult maintainCache(VkDevice handle, uint32_t count, const VkMappedMemoryRange* ranges) {
    DeviceRecord& device = deviceOf(handle);
    const std::lock_guard lock(device.mutex);
    for (const VkMappedMemoryRange& range : std::span(ranges, count)) {
        Allocation& allocation = device.allocations.at(range.memory);
        if (!allocation.mapping)
            continue;
        uint8_t* cached = &allocation.cache.at(range.offset);
        uint8_t* stored = allocation.mapping + range.offset;
        std::memcpy(flush ? stored : cached, flush ? cached : stored,
                    std::min(range.size, allocation.size - range.offset));
    }
    return VK_SUCCESS;
}

VkResult createBuffer(VkDevice handle, const VkBufferCreateInfo* info, const VkAllocationCallbacks* allocator,
                      VkBuffer* buffer) {
    const VkResult result = NEXT(handle, vkCreateBuffer)(handle, info, allocator, buffer);
    DeviceRecord& device = deviceOf(handle);
    const std::lock_guard lock(device.mutex);
    if (result == VK_SUCCESS)
        device.buffers[*buffer] = {.size = info->size};
    return result;
}

void destroyBuffer(VkDevice handle, VkBuffer buffer, const VkAllocationCallbacks* allocator) {
    DeviceRecord& device = deviceOf(handle);
    const std::lock_guard lock(device.mutex);
    device.buffers.erase(buffer);
    NEXT(handle, vkDestroyBuffer)(handle, buffer, allocator);
}

VkResult bindBuffer(VkDevice handle, VkBuffer buffer, VkDeviceMemory memory, VkDeviceSize offset) {
    DeviceRecord& device = deviceOf(handle);
    const std::lock_guard lock(device.mutex);
    device.buffers.at(buffer).inHost = !(device.allocations.at(memory).flags & kLocal);
    return NEXT(handle, vkBindBufferMemory)(handle, buffer, memory, offset);
}

VkResult bindBuffers(VkDevice handle, uint32_t count, const VkBindBufferMemoryInfo* infos) {
    for (const VkBindBufferMemoryInfo& info : std::span(infos, count))
        if (const VkResult result = bindBuffer(handle, info.buffer, info.memory, info.memoryOffset))
            return result;
    return VK_SUCCESS;
}

void getRequirements(VkDevice device, VkBuffer buffer, VkMemoryRequirements* requirements) {
    NEXT(device, vkGetBufferMemoryRequirements)(device, buffer, requirements);
    requirements->memoryTypeBits = allTypes(device);
}

void getRequirements2(VkDevice device, const VkBufferMemoryRequirementsInfo2* info,
                      VkMemoryRequirements2* all) {
    NEXT(device, vkGetBufferMemoryRequirements2)(device, info, all);
    all->memoryRequirements.memoryTypeBits = allTypes(device);
}

VkResult getPointerProperties(VkDevice device, VkExternalMemoryHandleTypeFlagBits type, const void* pointer,
                              VkMemoryHostPointerPropertiesEXT* properties) {
    const VkResult result =
        NEXT(device, vkGetMemoryHostPointerPropertiesEXT)(device, type, pointer, properties);
    properties->memoryTypeBits = hostPointerTypes(device);
    return result;
}

VkResult getFdProperties(VkDevice device, VkExternalMemoryHandleTypeFlagBits type, int fd,
                         VkMemoryFdPropertiesKHR* properties) {
    const VkResult result = NEXT(device, vkGetMemoryFdPropertiesKHR)(device, type, fd, properties);
    properties->memoryTypeBits = dmaBufTypes(device);
    return result;
}

}  // namespace

VkPhysicalDeviceMemoryProperties memoryProperties(const Profile& profile) {
    constexpr VkDeviceSize kHeapBytes = VkDeviceSize{2} << 30;
    VkPhysicalDeviceMemoryProperties properties{
        .memoryHeaps = {{kHeapBytes, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT}, {kHeapBytes, 0}}};
    for (const VkMemoryPropertyFlags flags : typesOf(profile)) {
        const uint32_t heap = flags & kLocal ? 0 : 1;
        properties.memoryTypes[properties.memoryTypeCount++] = {flags, heap};
        properties.memoryHeapCount = std::max(properties.memoryHeapCount, heap + 1);
    }
    return properties;
}

Hooks memoryHooks() {
    return {
        HOOK(vkAllocateMemory, allocateMemory),
        HOOK(vkFreeMemory, freeMemory),
        HOOK(vkMapMemory, mapMemory),
        HOOK(vkFlushMappedMemoryRanges, maintainCache<true>),
        HOOK(vkInvalidateMappedMemoryRanges, maintainCache<false>),
        HOOK(vkCreateBuffer, createBuffer),
        HOOK(vkDestroyBuffer, destroyBuffer),
        HOOK(vkBindBufferMemory, bindBuffer),
        HOOK(vkBindBufferMemory2, bindBuffers),
        HOOK(vkGetBufferMemoryRequirements, getRequirements),
        HOOK(vkGetBufferMemoryRequirements2, getRequirements2),
        HOOK(vkGetMemoryHostPointerPropertiesEXT, getPointerProperties),
        HOOK(vkGetMemoryFdPropertiesKHR, getFdProperties),
    };
}

}  // namespace framelane::test::layer
