// SPDX-License-Identifier: MIT
// A Vulkan layer for tests, which makes lavapipe behave as a driver profile says. These are the records
// and entry points that its files share.
#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <array>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "drivers/profile.h"

/// The function `name` of the next layer or the driver, for a dispatchable handle.
#define NEXT(handle, name) reinterpret_cast<PFN_##name>(nextFunction(handle, #name))

namespace framelane::test::layer {

/// A discrete card has this second queue family, which can only copy.
inline constexpr uint32_t kTransferFamily = 1;
inline constexpr uint32_t kTransferQueues = 2;

/// For the driver's queue and each transfer queue, how many of its submits are known to come earlier.
using Progress = std::array<uint64_t, 1 + kTransferQueues>;

struct Allocation {
    VkMemoryPropertyFlags flags = 0;
    VkDeviceSize size = 0;
    /// An imported host pointer that the next submit will fail to pin.
    bool unpinnable = false;
    /// For memory that is not coherent: the driver's mapping, and the copy that stands for the CPU's cache.
    uint8_t* mapping = nullptr;
    std::vector<uint8_t> cache{};
};

struct BufferRecord {
    VkDeviceSize size = 0;
    bool inHost = false;  ///< False for a discrete card's own memory.
    /// Its last use, in the terms of Progress.
    size_t lastQueue = 0;
    uint64_t lastSubmit = 0;
};

/// What a command buffer will do each time it is submitted.
struct Recording {
    uint64_t bytesUp = 0;
    uint64_t bytesDown = 0;
    uint64_t kernelHostBytes = 0;
    uint64_t launches = 0;
    std::map<uint32_t, VkDescriptorSet> boundSets{};
    std::set<VkBuffer> buffers{};
};

/// A submit with kernel launches, and a fence of the layer's own that follows it.
struct Submission {
    VkFence fence = VK_NULL_HANDLE;
    uint64_t launches = 0;
    bool whilePaused = false;
};

struct DeviceRecord {
    VkDevice handle = VK_NULL_HANDLE;
    PFN_vkGetDeviceProcAddr next = nullptr;
    const Profile* profile = nullptr;

    /// Guards the members below.
    std::mutex mutex;
    bool lost = false;
    std::map<VkDeviceMemory, Allocation> allocations;
    std::map<VkBuffer, BufferRecord> buffers;
    /// The bytes of host memory behind each storage descriptor, by set, binding and array element.
    std::map<VkDescriptorSet, std::map<std::pair<uint32_t, uint32_t>, VkDeviceSize>> hostDescriptors;
    std::map<VkDescriptorSet, std::map<std::pair<uint32_t, uint32_t>, VkBuffer>> describedBuffers;
    std::map<VkCommandBuffer, Recording> recordings;
    std::deque<Submission> submissions;
    /// The application's fences that were submitted while the device was paused.
    std::set<VkFence> pausedFences;
    /// The first value that such submits signal on each timeline semaphore.
    std::map<VkSemaphore, uint64_t> pausedValues;

    VkQueue driverQueue = VK_NULL_HANDLE;
    /// The address of each is a transfer queue's handle.
    std::array<void*, kTransferQueues> transferQueues{};
    std::array<Progress, 1 + kTransferQueues> queueProgress{};
    std::array<bool, 1 + kTransferQueues> queueHasDownloaded{};
    Progress hostProgress{};
    std::map<std::pair<VkSemaphore, uint64_t>, Progress> signalled;
    std::map<VkFence, Progress> fenceProgress;
};

/// `handle` is a device, or one of its queues or command buffers.
DeviceRecord& deviceOf(const void* handle);
PFN_vkVoidFunction nextFunction(const void* handle, const char* name);

using Hooks = std::map<std::string_view, PFN_vkVoidFunction>;
/// An entry of Hooks. The cast checks the function's signature.
#define HOOK(name, ...) \
    { #name, reinterpret_cast < PFN_vkVoidFunction>(static_cast <PFN_##name>(__VA_ARGS__)) }

/// The device's functions for memory types, imports and mappings.
Hooks memoryHooks();
/// The device's functions for commands, submits and fences.
Hooks queueHooks();
Hooks transferQueueHooks();

/// The driver's queue families, and the transfer family if the profile has one.
std::vector<VkQueueFamilyProperties> withTransferFamily(std::vector<VkQueueFamilyProperties> families);
VkQueue driverQueueFor(const DeviceRecord& device, VkQueue queue);
/// Aborts if a submit could run at the same time as another queue's use of its memory. Call it under the
/// lock.
void checkOrder(DeviceRecord& device, VkQueue queue, std::span<const VkSubmitInfo> batches, VkFence fence);
/// The application has seen these fences signal.
void noteSignalled(DeviceRecord& device, std::span<const VkFence> fences);

VkPhysicalDeviceMemoryProperties memoryProperties(const Profile& profile);
/// Destroys the layer's own fences, before the device goes.
void finishSubmissions(DeviceRecord& device);

/// The first structure of that type in a pNext chain, or null.
template <class Structure>
Structure* findInChain(const void* chain, VkStructureType type) {
    const auto* link = static_cast<const VkBaseInStructure*>(chain);
    while (link && link->sType != type)
        link = link->pNext;
    return reinterpret_cast<Structure*>(const_cast<VkBaseInStructure*>(link));
}

}  // namespace framelane::test::layer
