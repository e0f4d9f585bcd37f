// SPDX-License-Identifier: MIT
// Vulkan's import routes, and the device's own memory.
#include "compute/import_fd.h"
#include "compute/vulkan/device.h"

namespace framelane::compute::vulkan {
namespace {

constexpr VkBufferUsageFlags kFrameUsage =
    VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
constexpr VkMemoryPropertyFlags kCoherent =
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
constexpr VkMemoryPropertyFlags kCached = kCoherent | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;

struct MemoryType {
    uint32_t index;
    VkMemoryPropertyFlags flags;
};

/// The first of `types` that has all the flags of the first preference that any of them meets.
MemoryType chooseType(VkPhysicalDevice physical, uint32_t types,
                      std::initializer_list<VkMemoryPropertyFlags> preferences) {
    VkPhysicalDeviceMemoryProperties memory{};
    vkGetPhysicalDeviceMemoryProperties(physical, &memory);
    for (const VkMemoryPropertyFlags flags : preferences)
        for (uint32_t index = 0; index < memory.memoryTypeCount; ++index)
            if ((types >> index & 1) && (memory.memoryTypes[index].propertyFlags & flags) == flags)
                return {index, memory.memoryTypes[index].propertyFlags};
    throw Error(ErrorCode::Failed, "the device has no type of memory that suits");
}

void bindMemory(VkDevice device, const Memory& memory) {
    check(vkBindBufferMemory(device, memory.handle.get(), memory.memory.get(), 0), "vkBindBufferMemory");
}

Fd exportFd(VkDevice device, VkDeviceMemory memory, VkExternalMemoryHandleTypeFlagBits type) {
    const auto getFd =
        reinterpret_cast<PFN_vkGetMemoryFdKHR>(vkGetDeviceProcAddr(device, "vkGetMemoryFdKHR"));
    const VkMemoryGetFdInfoKHR info{
        .sType = VK_STRUCTURE_TYPE_MEMORY_GET_FD_INFO_KHR, .memory = memory, .handleType = type};
    int fd = -1;
    check(getFd ? getFd(device, &info, &fd) : VK_ERROR_EXTENSION_NOT_PRESENT, "vkGetMemoryFdKHR");
    return Fd(fd);
}

/// The memory types as which the region can be imported.
uint32_t importTypes(VkDevice device, VkExternalMemoryHandleTypeFlagBits type, const ImportRange& region) {
    const char* name = region.pointer ? "vkGetMemoryHostPointerPropertiesEXT" : "vkGetMemoryFdPropertiesKHR";
    const PFN_vkVoidFunction query = vkGetDeviceProcAddr(device, name);
    if (!query)
        check(VK_ERROR_EXTENSION_NOT_PRESENT, name);
    if (region.pointer) {
        VkMemoryHostPointerPropertiesEXT found{.sType = VK_STRUCTURE_TYPE_MEMORY_HOST_POINTER_PROPERTIES_EXT};
        check(reinterpret_cast<PFN_vkGetMemoryHostPointerPropertiesEXT>(query)(device, type, region.pointer,
                                                                               &found),
              name);
        return found.memoryTypeBits;
    }
    VkMemoryFdPropertiesKHR found{.sType = VK_STRUCTURE_TYPE_MEMORY_FD_PROPERTIES_KHR};
    check(reinterpret_cast<PFN_vkGetMemoryFdPropertiesKHR>(query)(device, type, region.dmaBuf, &found), name);
    return found.memoryTypeBits;
}

}  // namespace

VkExternalMemoryFeatureFlags externalFeatures(VkPhysicalDevice physical,
                                              VkExternalMemoryHandleTypeFlagBits type) {
    const VkPhysicalDeviceExternalBufferInfo info{
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_BUFFER_INFO,
        .usage = kFrameUsage,
        .handleType = type};
    VkExternalBufferProperties properties{.sType = VK_STRUCTURE_TYPE_EXTERNAL_BUFFER_PROPERTIES};
    vkGetPhysicalDeviceExternalBufferProperties(physical, &info, &properties);
    return properties.externalMemoryProperties.externalMemoryFeatures;
}

VkMemoryRequirements Device::createBuffer(Memory& memory, VkBufferUsageFlags usage,
                                          VkExternalMemoryHandleTypeFlags external) const {
    const VkExternalMemoryBufferCreateInfo types{
        .sType = VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, .handleTypes = external};
    const std::array families{context_.family, context_.transferFamily};
    const VkBufferCreateInfo info{
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .pNext = external ? &types : nullptr,
        .size = memory.size(),
        .usage = usage,
        .sharingMode = concurrent() ? VK_SHARING_MODE_CONCURRENT : VK_SHARING_MODE_EXCLUSIVE,
        .queueFamilyIndexCount = concurrent() ? uint32_t(families.size()) : 0,
        .pQueueFamilyIndices = families.data()};
    memory.handle = {context_.device, vkCreateBuffer, info, "vkCreateBuffer"};
    VkMemoryRequirements requirements{};
    vkGetBufferMemoryRequirements(context_.device, memory.handle.get(), &requirements);
    return requirements;
}

std::unique_ptr<compute::Memory> Device::doImport(const ImportRoute& route, const ImportRange& region) {
    VkDevice device = context_.device;
    const bool dmaBuf = route.kind == ImportKind::DmaBuf;
    const VkExternalMemoryHandleTypeFlagBits type =
        dmaBuf ? VK_EXTERNAL_MEMORY_HANDLE_TYPE_DMA_BUF_BIT_EXT
               : VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT;
    const VkExternalMemoryFeatureFlags features = externalFeatures(context_.physical, type);
    if (!(features & VK_EXTERNAL_MEMORY_FEATURE_IMPORTABLE_BIT))
        throw Error(ErrorCode::Failed, "the driver does not import such memory as a buffer");

    auto memory = std::make_unique<Memory>(region.size);
    if (dmaBuf)
        memory->externalFamily = foreignFamily_;
    const VkMemoryRequirements requirements = createBuffer(*memory, kFrameUsage, type);
    if (requirements.size > region.size + route.spareBytes)
        throw Error(ErrorCode::Failed, "the driver wants more memory than the buffer has");
    const uint32_t types = requirements.memoryTypeBits & importTypes(device, type, region);

    ImportFd fd(region.dmaBuf);
    const VkMemoryDedicatedAllocateInfo dedicated{.sType = VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO,
                                                  .buffer = memory->handle.get()};
    const VkImportMemoryFdInfoKHR byFd{
        .sType = VK_STRUCTURE_TYPE_IMPORT_MEMORY_FD_INFO_KHR,
        .pNext = features & VK_EXTERNAL_MEMORY_FEATURE_DEDICATED_ONLY_BIT ? &dedicated : nullptr,
        .handleType = type,
        .fd = fd.get()};
    const VkImportMemoryHostPointerInfoEXT byPointer{
        .sType = VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT,
        .handleType = type,
        .pHostPointer = region.pointer};
    const VkMemoryAllocateInfo info{
        .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
        .pNext = dmaBuf ? static_cast<const void*>(&byFd) : &byPointer,
        .allocationSize = dmaBuf ? requirements.size : region.size,
        .memoryTypeIndex = chooseType(context_.physical, types, {kCached, 0}).index};
    memory->memory = {device, vkAllocateMemory, info, "vkAllocateMemory"};
    fd.taken();
    bindMemory(device, *memory);
    return memory;
}

std::unique_ptr<Memory> Device::allocateMapped(
    size_t size, VkBufferUsageFlags usage, std::initializer_list<VkMemoryPropertyFlags> preferences) const {
    VkDevice device = context_.device;
    auto memory = std::make_unique<Memory>(size);
    const VkMemoryRequirements requirements = createBuffer(*memory, usage, 0);
    const MemoryType type = chooseType(context_.physical, requirements.memoryTypeBits, preferences);
    const VkMemoryAllocateInfo info{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                    .allocationSize = requirements.size,
                                    .memoryTypeIndex = type.index};
    memory->memory = {device, vkAllocateMemory, info, "vkAllocateMemory"};
    bindMemory(device, *memory);
    void* mapped = nullptr;
    check(vkMapMemory(device, memory->memory.get(), 0, VK_WHOLE_SIZE, 0, &mapped), "vkMapMemory");
    memory->mapped = static_cast<uint8_t*>(mapped);
    memory->coherent = (type.flags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT) != 0;
    return memory;
}

std::unique_ptr<Memory> Device::allocateUnmapped(size_t size,
                                                 std::initializer_list<VkMemoryPropertyFlags> preferences,
                                                 VkExternalMemoryHandleTypeFlags handle) const {
    const auto type = VkExternalMemoryHandleTypeFlagBits(handle);
    const bool exported = handle != 0;
    VkDevice device = context_.device;
    auto memory = std::make_unique<Memory>(size);
    const VkMemoryRequirements requirements = createBuffer(*memory, kFrameUsage, handle);
    memory->allocationSize = size_t(requirements.size);
    memory->dedicated = exported && (externalFeatures(context_.physical, type) &
                                     VK_EXTERNAL_MEMORY_FEATURE_DEDICATED_ONLY_BIT);
    const VkMemoryDedicatedAllocateInfo dedicated{.sType = VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO,
                                                  .buffer = memory->handle.get()};
    const VkExportMemoryAllocateInfo exportable{.sType = VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO,
                                                .pNext = memory->dedicated ? &dedicated : nullptr,
                                                .handleTypes = handle};
    const VkMemoryAllocateInfo info{
        .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
        .pNext = exported ? &exportable : nullptr,
        .allocationSize = requirements.size,
        .memoryTypeIndex = chooseType(context_.physical, requirements.memoryTypeBits, preferences).index};
    memory->memory = {device, vkAllocateMemory, info, "vkAllocateMemory"};
    bindMemory(device, *memory);
    if (exported) {
        memory->externalFamily = VK_QUEUE_FAMILY_EXTERNAL;
        memory->exportedFd = exportFd(device, memory->memory.get(), type);
    }
    return memory;
}

std::unique_ptr<Memory> Device::allocateArguments() const {
    // Every invocation reads them, so they are in the device's own memory if the CPU can write to that.
    return allocateMapped(Arguments::kMaxWords * 4, VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT,
                          {kLocal | kCoherent, kCoherent});
}

std::unique_ptr<compute::Memory> Device::doAllocate(size_t size, MemoryKind kind) {
    if (kind == MemoryKind::Upload)
        return allocateMapped(size, kFrameUsage, {kCached, kCoherent});
    // The CPU reads uncached memory tens of times slower, so caching matters more here than coherence.
    if (kind == MemoryKind::Download)
        return allocateMapped(size, kFrameUsage,
                              {kCached, kCached & ~VK_MEMORY_PROPERTY_HOST_COHERENT_BIT, kCoherent});
    std::unique_ptr<Memory> memory = allocateUnmapped(
        size, {kLocal, 0}, kind == MemoryKind::Exported ? VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT : 0);
    clear(*memory);
    return memory;
}

Fd Device::doAllocateDmaBuf(size_t size) {
    // The dma-buf keeps the memory alive.
    return std::move(
        allocateUnmapped(size, {kCached}, VK_EXTERNAL_MEMORY_HANDLE_TYPE_DMA_BUF_BIT_EXT)->exportedFd);
}

}  // namespace framelane::compute::vulkan
