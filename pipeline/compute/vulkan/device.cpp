// SPDX-License-Identifier: MIT
// Listing Vulkan devices, reading what they claim, and opening them.
#include "compute/vulkan/device.h"

#include <algorithm>

#include "base/system.h"
#include "compute/adopted_devices.h"
#include "compute/vulkan/backend.h"

namespace framelane::compute::vulkan {
namespace {

constexpr uint32_t kBroadcom = 0x14e4;
constexpr uint32_t kIntel = 0x8086;

/// Null if there is no driver. It lasts as long as the process, as its devices do.
VkInstance sharedInstance() {
    static VkInstance instance = [] {
        const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                            .pEngineName = "Framelane",
                                            .apiVersion = VK_API_VERSION_1_1};
        const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                        .pApplicationInfo = &application};
        VkInstance made = VK_NULL_HANDLE;
        return vkCreateInstance(&info, nullptr, &made) == VK_SUCCESS ? made : VK_NULL_HANDLE;
    }();
    return instance;
}

std::vector<VkPhysicalDevice> allDevices() {
    if (!sharedInstance())
        return {};
    return queryList<VkPhysicalDevice>(vkEnumeratePhysicalDevices, sharedInstance());
}

VkPhysicalDeviceProperties propertiesOf(VkPhysicalDevice physical) {
    VkPhysicalDeviceProperties properties{};
    vkGetPhysicalDeviceProperties(physical, &properties);
    return properties;
}

bool offersExtension(VkPhysicalDevice physical, std::string_view name) {
    return std::ranges::any_of(
        queryList<VkExtensionProperties>(vkEnumerateDeviceExtensionProperties, physical, nullptr),
        [&](const VkExtensionProperties& extension) { return name == extension.extensionName; });
}

std::optional<uint32_t> computeFamily(VkPhysicalDevice physical) {
    const auto families =
        queryList<VkQueueFamilyProperties>(vkGetPhysicalDeviceQueueFamilyProperties, physical);
    for (uint32_t index = 0; index < families.size(); ++index)
        if (families[index].queueFlags & VK_QUEUE_COMPUTE_BIT)
            return index;
    return std::nullopt;
}

/// The family, other than the first for compute, that can copy and do the least else. On a discrete GPU that
/// is its DMA engines.
std::optional<uint32_t> transferFamily(std::span<const VkQueueFamilyProperties> families, uint32_t compute) {
    constexpr VkQueueFlags kCopies = VK_QUEUE_TRANSFER_BIT | VK_QUEUE_COMPUTE_BIT;
    constexpr VkQueueFlags kOrdinary = kCopies | VK_QUEUE_SPARSE_BINDING_BIT | VK_QUEUE_PROTECTED_BIT;
    std::optional<uint32_t> best;
    for (uint32_t index = 0; index < families.size(); ++index) {
        const VkQueueFlags flags = families[index].queueFlags;
        if (index != compute && (flags & kCopies) && !(flags & ~kOrdinary) &&
            (!best || !(flags & VK_QUEUE_COMPUTE_BIT)))
            best = index;
    }
    return best;
}

/// Returns a context that lists every extension that we would enable.
Context plannedContext(VkPhysicalDevice physical) {
    const std::vector<const char*> extensions = importExtensions(physical);
    return {.physical = physical, .extensions = {extensions.begin(), extensions.end()}};
}

Capabilities capabilitiesOf(const Context& context) {
    const VkPhysicalDeviceProperties properties = propertiesOf(context.physical);
    const VkPhysicalDeviceLimits& limits = properties.limits;
    Capabilities device{
        .api = kBackend.api,
        .name = properties.deviceName,
        .gpu = properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_CPU,
        .discrete = properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU,
        // A descriptor starts a little before its plane, and ends on a word.
        .maxBindingBytes = std::min<size_t>(limits.maxStorageBufferRange, INT32_MAX) -
                           size_t(limits.minStorageBufferOffsetAlignment) - 4,
        .maxBuffers = int(std::min<uint32_t>(limits.maxPerStageDescriptorStorageBuffers, kMaxBuffers))};
    if (properties.apiVersion < VK_API_VERSION_1_1 || !computeFamily(context.physical)) {
        device.problem = "it needs Vulkan 1.1 and a compute queue; update its driver";
        return device;
    }

    VkPhysicalDeviceIDProperties identity{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES};
    VkPhysicalDeviceMaintenance3Properties sizes{
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES, .pNext = &identity};
    VkPhysicalDeviceProperties2 all{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, .pNext = &sizes};
    vkGetPhysicalDeviceProperties2(context.physical, &all);
    std::ranges::copy(identity.deviceUUID, device.uuid.begin());
    const auto exports = [&](VkExternalMemoryHandleTypeFlagBits type) {
        return context.has(VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME) &&
               (externalFeatures(context.physical, type) & VK_EXTERNAL_MEMORY_FEATURE_EXPORTABLE_BIT);
    };
    device.exports = exports(VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT);
    device.exportsDmaBufs = context.has(VK_EXT_EXTERNAL_MEMORY_DMA_BUF_EXTENSION_NAME) &&
                            exports(VK_EXTERNAL_MEMORY_HANDLE_TYPE_DMA_BUF_BIT_EXT);
    // A CPU device only keeps the pointer of an import, whatever its size.
    const size_t largest =
        device.gpu ? size_t(std::min<uint64_t>(sizes.maxMemoryAllocationSize, SIZE_MAX)) : SIZE_MAX;

    // The Raspberry Pi's GPU reads ahead, and its driver refuses a dma-buf with no room for that.
    if (context.has(VK_EXT_EXTERNAL_MEMORY_DMA_BUF_EXTENSION_NAME) &&
        context.has(VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME))
        device.routes.push_back({.name = "vulkan-dma-buf",
                                 .kind = ImportKind::DmaBuf,
                                 .spareBytes = properties.vendorID == kBroadcom ? pageSize() : 0,
                                 .maxBytes = largest});
    if (context.has(VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME)) {
        VkPhysicalDeviceExternalMemoryHostPropertiesEXT host{
            .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_MEMORY_HOST_PROPERTIES_EXT};
        all.pNext = &host;
        vkGetPhysicalDeviceProperties2(context.physical, &all);
        device.routes.push_back(
            {.name = "vulkan-host-pointer",
             .kind = ImportKind::HostPointer,
             .alignment = std::max<size_t>(host.minImportedHostPointerAlignment, 1),
             // Intel's driver keeps only the low 32 bits of a host pointer's size.
             .maxBytes = properties.vendorID == kIntel ? std::min<size_t>(largest, UINT32_MAX) : largest,
             .needsWritableMapping = device.gpu});
    }
    return device;
}

std::vector<Capabilities> listAll() {
    std::vector<Capabilities> list;
    for (VkPhysicalDevice physical : allDevices())
        list.push_back(capabilitiesOf(plannedContext(physical)));
    return list;
}

std::shared_ptr<compute::Device> openOne(size_t index) {
    Context context = plannedContext(allDevices().at(index));
    context.family = computeFamily(context.physical).value();
    std::vector<const char*> extensions = importExtensions(context.physical);

    // Each feature that the device has joins the chain that enables it.
    void* enabled = nullptr;
    const auto enable = [&](const char* extension, auto& feature) {
        if (!offersExtension(context.physical, extension))
            return;
        VkPhysicalDeviceFeatures2 features{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                           .pNext = &feature};
        vkGetPhysicalDeviceFeatures2(context.physical, &features);
        extensions.push_back(extension);
        feature.pNext = std::exchange(enabled, &feature);
    };
    VkPhysicalDevice8BitStorageFeatures bytes{.sType =
                                                  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_8BIT_STORAGE_FEATURES};
    VkPhysicalDeviceTimelineSemaphoreFeatures timelines{
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_TIMELINE_SEMAPHORE_FEATURES};
    enable(VK_KHR_8BIT_STORAGE_EXTENSION_NAME, bytes);
    enable(VK_KHR_TIMELINE_SEMAPHORE_EXTENSION_NAME, timelines);
    context.byteStorage = bytes.storageBuffer8BitAccess;

    const std::array<float, 2> priorities{1, 1};
    std::vector<VkDeviceQueueCreateInfo> queues;
    const auto addQueues = [&](uint32_t family, uint32_t count) {
        queues.push_back({.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                          .queueFamilyIndex = family,
                          .queueCount = count,
                          .pQueuePriorities = priorities.data()});
    };
    addQueues(context.family, 1);
    const auto families =
        queryList<VkQueueFamilyProperties>(vkGetPhysicalDeviceQueueFamilyProperties, context.physical);
    if (const std::optional<uint32_t> family = transferFamily(families, context.family);
        family && timelines.timelineSemaphore && capabilitiesOf(context).discrete)
        addQueues(*family, std::min(families[*family].queueCount, 2U));

    const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                  .pNext = enabled,
                                  .queueCreateInfoCount = uint32_t(queues.size()),
                                  .pQueueCreateInfos = queues.data(),
                                  .enabledExtensionCount = uint32_t(extensions.size()),
                                  .ppEnabledExtensionNames = extensions.data()};
    check(vkCreateDevice(context.physical, &info, nullptr, &context.device), "vkCreateDevice");
    context.owner =
        std::shared_ptr<void>(context.device, [](VkDevice device) { vkDestroyDevice(device, nullptr); });
    vkGetDeviceQueue(context.device, context.family, 0, &context.queue);
    if (timelines.timelineSemaphore) {
        const VkDeviceQueueCreateInfo& last = queues.back();
        context.transferFamily = last.queueFamilyIndex;
        vkGetDeviceQueue(context.device, last.queueFamilyIndex, 0, &context.transferQueues.front());
        // A download waits for its job. In one queue with the uploads it would hold up the next frame's, and
        // nothing would overlap. So where the family has only one queue, downloads follow the jobs in theirs.
        context.transferQueues.back() = context.queue;
        if (last.queueCount > 1)
            vkGetDeviceQueue(context.device, last.queueFamilyIndex, 1, &context.transferQueues.back());
    }
    return std::make_shared<Device>(std::move(context));
}

}  // namespace

const Backend kBackend{"vulkan", "install your GPU's Vulkan driver, or mesa-vulkan-drivers to run on the CPU",
                       listAll, openOne};

bool Context::has(std::string_view extension) const {
    return std::ranges::count(extensions, extension) > 0;
}

std::vector<const char*> importExtensions(VkPhysicalDevice physical) {
    std::vector<const char*> names{
        VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME, VK_EXT_EXTERNAL_MEMORY_DMA_BUF_EXTENSION_NAME,
        VK_EXT_QUEUE_FAMILY_FOREIGN_EXTENSION_NAME, VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME};
    std::erase_if(names, [&](const char* name) { return !offersExtension(physical, name); });
    return names;
}

Device::Device(Context context)
    : compute::Device(capabilitiesOf(context)),
      context_(std::move(context)),
      bindingAlignment_(
          std::max<size_t>(propertiesOf(context_.physical).limits.minStorageBufferOffsetAlignment, 4)),
      foreignFamily_(context_.has(VK_EXT_QUEUE_FAMILY_FOREIGN_EXTENSION_NAME) ? VK_QUEUE_FAMILY_FOREIGN_EXT
                                                                              : VK_QUEUE_FAMILY_EXTERNAL) {
    if (!capabilities().problem.empty())
        throw Error(ErrorCode::BadInput, "cannot use " + capabilities().name + ": " + capabilities().problem);
    addQueue(context_.queue, context_.family);
    for (VkQueue queue : context_.transferQueues)
        if (queue)
            addQueue(queue, queue == context_.queue ? context_.family : context_.transferFamily);
}

Device::~Device() {
    for (const CommandQueue& queue : queues_)
        queue.timeline->close();
    dropCaches();
}

std::shared_ptr<Device> Device::adopt(const Context& context) {
    return adoptedDevice<Device>(context.queue, context);
}

}  // namespace framelane::compute::vulkan
