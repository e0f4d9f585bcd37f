// SPDX-License-Identifier: MIT
// The Vulkan layer's contract with the loader, and what the physical device says of itself.
#include "drivers/vulkan_layer.h"

#include <vulkan/vk_layer.h>

#include <algorithm>
#include <cstdio>
#include <memory>
#include <string>

namespace framelane::test::layer {
namespace {

struct InstanceRecord {
    VkInstance handle = VK_NULL_HANDLE;
    PFN_vkGetInstanceProcAddr next = nullptr;
    /// The functions below our hooks. Once the instance is made, the loader would give the top layer's.
    Hooks below{};
};

const Hooks& instanceHooks();

/// Both maps are keyed by the loader's dispatch table, which a handle shares with its children.
struct Registry {
    std::mutex mutex;
    std::map<const void*, InstanceRecord> instances;
    std::map<const void*, std::unique_ptr<DeviceRecord>> devices;
};

/// Never destroyed, as the application may destroy its devices while the process exits.
Registry& registry = *new Registry;

const void* dispatchKey(const void* handle) {
    return *static_cast<const void* const*>(handle);
}

/// Finds the loader's link to the next layer in a create-info's chain, and moves it on for that layer.
template <class CreateInfo>
auto* takeLink(const void* chain, VkStructureType type) {
    auto* info = findInChain<CreateInfo>(chain, type);
    while (info->function != VK_LAYER_LINK_INFO)
        info = findInChain<CreateInfo>(info->pNext, type);
    auto* const link = info->u.pLayerInfo;
    info->u.pLayerInfo = link->pNext;
    return link;
}

VkResult createInstance(const VkInstanceCreateInfo* info, const VkAllocationCallbacks* allocator,
                        VkInstance* instance) {
    const auto next =
        takeLink<VkLayerInstanceCreateInfo>(info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO)
            ->pfnNextGetInstanceProcAddr;
    const VkResult result =
        reinterpret_cast<PFN_vkCreateInstance>(next(nullptr, "vkCreateInstance"))(info, allocator, instance);
    if (result != VK_SUCCESS)
        return result;
    InstanceRecord record{*instance, next};
    for (const auto& [name, hook] : instanceHooks())
        record.below[name] = next(*instance, std::string(name).c_str());
    const std::lock_guard lock(registry.mutex);
    registry.instances[dispatchKey(*instance)] = std::move(record);
    return result;
}

void destroyInstance(VkInstance instance, const VkAllocationCallbacks* allocator) {
    const auto destroy = NEXT(instance, vkDestroyInstance);
    {
        const std::lock_guard lock(registry.mutex);
        registry.instances.erase(dispatchKey(instance));
    }
    destroy(instance, allocator);
}

bool hidesExtension(std::string_view name) {
    const Profile* profile = currentProfile();
    return profile && profile->vulkanPointers == HostPointers::None &&
           name == VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME;
}

VkResult createDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo* info,
                      const VkAllocationCallbacks* allocator, VkDevice* device) {
    if (std::ranges::any_of(std::span(info->ppEnabledExtensionNames, info->enabledExtensionCount),
                            hidesExtension))
        return VK_ERROR_EXTENSION_NOT_PRESENT;
    auto record = std::make_unique<DeviceRecord>();
    record->profile = currentProfile();
    record->next = takeLink<VkLayerDeviceCreateInfo>(info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO)
                       ->pfnNextGetDeviceProcAddr;
    std::vector queues(info->pQueueCreateInfos, info->pQueueCreateInfos + info->queueCreateInfoCount);
    std::erase_if(queues, [](const VkDeviceQueueCreateInfo& queue) {
        return queue.queueFamilyIndex == kTransferFamily;
    });
    VkDeviceCreateInfo forDriver = *info;
    forDriver.queueCreateInfoCount = uint32_t(queues.size());
    forDriver.pQueueCreateInfos = queues.data();
    const VkResult result = NEXT(physical, vkCreateDevice)(physical, &forDriver, allocator, device);
    if (result == VK_SUCCESS) {
        record->handle = *device;
        const std::lock_guard lock(registry.mutex);
        registry.devices[dispatchKey(*device)] = std::move(record);
    }
    return result;
}

void destroyDevice(VkDevice device, const VkAllocationCallbacks* allocator) {
    finishSubmissions(deviceOf(device));
    const auto destroy = NEXT(device, vkDestroyDevice);
    {
        const std::lock_guard lock(registry.mutex);
        registry.devices.erase(dispatchKey(device));
    }
    destroy(device, allocator);
}

VkResult listExtensions(VkPhysicalDevice physical, const char* layerName, uint32_t* count,
                        VkExtensionProperties* extensions) {
    const auto list = NEXT(physical, vkEnumerateDeviceExtensionProperties);
    if (layerName)
        return list(physical, layerName, count, extensions);
    uint32_t total = 0;
    list(physical, nullptr, &total, nullptr);
    std::vector<VkExtensionProperties> all(total);
    list(physical, nullptr, &total, all.data());
    std::erase_if(all, [](const VkExtensionProperties& one) { return hidesExtension(one.extensionName); });
    *count = extensions ? std::min(*count, uint32_t(all.size())) : uint32_t(all.size());
    if (extensions)
        std::copy_n(all.begin(), *count, extensions);
    return *count < all.size() ? VK_INCOMPLETE : VK_SUCCESS;
}

void applyProfile(VkPhysicalDeviceProperties& properties) {
    const Profile* profile = currentProfile();
    if (!profile)
        return;
    properties.vendorID = profile->vendor;
    properties.deviceType =
        profile->discrete ? VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU : VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
    std::snprintf(properties.deviceName, sizeof properties.deviceName, "lavapipe with the test profile %.*s",
                  int(profile->name.size()), profile->name.data());
    VkPhysicalDeviceLimits& limits = properties.limits;
    limits.maxPerStageDescriptorStorageBuffers =
        std::min(limits.maxPerStageDescriptorStorageBuffers, profile->maxStorageBuffers);
}

void applyProfile(VkPhysicalDeviceMemoryProperties& properties) {
    if (const Profile* profile = currentProfile())
        properties = memoryProperties(*profile);
}

void getProperties(VkPhysicalDevice physical, VkPhysicalDeviceProperties* properties) {
    NEXT(physical, vkGetPhysicalDeviceProperties)(physical, properties);
    applyProfile(*properties);
}

void getProperties2(VkPhysicalDevice physical, VkPhysicalDeviceProperties2* all) {
    NEXT(physical, vkGetPhysicalDeviceProperties2)(physical, all);
    applyProfile(all->properties);
}

void getMemoryProperties(VkPhysicalDevice physical, VkPhysicalDeviceMemoryProperties* properties) {
    NEXT(physical, vkGetPhysicalDeviceMemoryProperties)(physical, properties);
    applyProfile(*properties);
}

void getMemoryProperties2(VkPhysicalDevice physical, VkPhysicalDeviceMemoryProperties2* all) {
    NEXT(physical, vkGetPhysicalDeviceMemoryProperties2)(physical, all);
    applyProfile(all->memoryProperties);
}

void getQueueFamilies(VkPhysicalDevice physical, uint32_t* count, VkQueueFamilyProperties* families) {
    const auto list = NEXT(physical, vkGetPhysicalDeviceQueueFamilyProperties);
    uint32_t total = 0;
    list(physical, &total, nullptr);
    std::vector<VkQueueFamilyProperties> all(total);
    list(physical, &total, all.data());
    all = withTransferFamily(std::move(all));
    *count = families ? std::min(*count, uint32_t(all.size())) : uint32_t(all.size());
    if (families)
        std::copy_n(all.begin(), *count, families);
}

void getQueueFamilies2(VkPhysicalDevice physical, uint32_t* count, VkQueueFamilyProperties2* families) {
    std::vector<VkQueueFamilyProperties> plain(families ? *count : 0);
    getQueueFamilies(physical, count, families ? plain.data() : nullptr);
    for (uint32_t index = 0; families && index < *count; ++index)
        families[index].queueFamilyProperties = plain[index];
}

PFN_vkVoidFunction getDeviceFunction(VkDevice device, const char* name) {
    static const Hooks& always =
        *new Hooks{HOOK(vkGetDeviceProcAddr, getDeviceFunction), HOOK(vkDestroyDevice, destroyDevice)};
    static const Hooks& underProfile = *[] {
        auto* hooks = new Hooks(memoryHooks());
        hooks->merge(queueHooks());
        hooks->merge(transferQueueHooks());
        return hooks;
    }();
    if (const auto found = always.find(name); found != always.end())
        return found->second;
    const PFN_vkVoidFunction next = nextFunction(device, name);
    const auto found = underProfile.find(name);
    return next && deviceOf(device).profile && found != underProfile.end() ? found->second : next;
}

PFN_vkVoidFunction getInstanceFunction(VkInstance instance, const char* name) {
    if (const auto found = instanceHooks().find(name); found != instanceHooks().end())
        return found->second;
    return instance ? nextFunction(instance, name) : nullptr;
}

const Hooks& instanceHooks() {
    static const Hooks& hooks = *new Hooks{
        HOOK(vkGetInstanceProcAddr, getInstanceFunction),
        HOOK(vkGetDeviceProcAddr, getDeviceFunction),
        HOOK(vkCreateInstance, createInstance),
        HOOK(vkDestroyInstance, destroyInstance),
        HOOK(vkCreateDevice, createDevice),
        HOOK(vkEnumerateDeviceExtensionProperties, listExtensions),
        HOOK(vkGetPhysicalDeviceProperties, getProperties),
        HOOK(vkGetPhysicalDeviceProperties2, getProperties2),
        HOOK(vkGetPhysicalDeviceMemoryProperties, getMemoryProperties),
        HOOK(vkGetPhysicalDeviceMemoryProperties2, getMemoryProperties2),
        HOOK(vkGetPhysicalDeviceQueueFamilyProperties, getQueueFamilies),
        HOOK(vkGetPhysicalDeviceQueueFamilyProperties2, getQueueFamilies2),
    };
    return hooks;
}

}  // namespace

DeviceRecord& deviceOf(const void* handle) {
    const std::lock_guard lock(registry.mutex);
    return *registry.devices.at(dispatchKey(handle));
}

PFN_vkVoidFunction nextFunction(const void* handle, const char* name) {
    std::unique_lock lock(registry.mutex);
    if (const auto found = registry.devices.find(dispatchKey(handle)); found != registry.devices.end()) {
        const DeviceRecord& device = *found->second;
        lock.unlock();
        return device.next(device.handle, name);
    }
    const InstanceRecord& instance = registry.instances.at(dispatchKey(handle));
    lock.unlock();
    const auto found = instance.below.find(name);
    return found != instance.below.end() ? found->second : instance.next(instance.handle, name);
}

}  // namespace framelane::test::layer

VkResult vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface* pVersionStruct) {
    pVersionStruct->loaderLayerInterfaceVersion = 2;
    pVersionStruct->pfnGetInstanceProcAddr = framelane::test::layer::getInstanceFunction;
    pVersionStruct->pfnGetDeviceProcAddr = framelane::test::layer::getDeviceFunction;
    pVersionStruct->pfnGetPhysicalDeviceProcAddr = nullptr;
    return VK_SUCCESS;
}
