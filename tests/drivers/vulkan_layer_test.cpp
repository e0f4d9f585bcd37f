// SPDX-License-Identifier: MIT
// The Vulkan layer plays each profile, and counts right.
#include <array>
#include <deque>

#include "compute/vulkan/glsl.h"
#include "drivers/profile_fixture.h"

namespace framelane::test {
namespace {

namespace vk = compute::vulkan;

constexpr VkMemoryPropertyFlags kCardMemory = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
constexpr VkMemoryPropertyFlags kCoherentMemory = VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
constexpr VkMemoryPropertyFlags kCachedMemory = VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
constexpr auto kHostPointer = VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT;

/// An instance and its one device, with host pointers enabled if the profile has them.
class OpenDevice {
public:
    explicit OpenDevice(const char* profile) : counts(useProfile(profile)) {
        const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                            .apiVersion = VK_API_VERSION_1_1};
        const VkInstanceCreateInfo instanceInfo{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                                .pApplicationInfo = &application};
        vk::check(vkCreateInstance(&instanceInfo, nullptr, &instance_), "vkCreateInstance");
        physical = vk::queryList<VkPhysicalDevice>(vkEnumeratePhysicalDevices, instance_).at(0);
        const char* wanted = VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME;
        for (const VkExtensionProperties& extension :
             vk::queryList<VkExtensionProperties>(vkEnumerateDeviceExtensionProperties, physical, nullptr))
            hasHostPointers = hasHostPointers || std::string_view(extension.extensionName) == wanted;
        const float priority = 1;
        const VkDeviceQueueCreateInfo queueInfo{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                                .queueCount = 1,
                                                .pQueuePriorities = &priority};
        const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                      .queueCreateInfoCount = 1,
                                      .pQueueCreateInfos = &queueInfo,
                                      .enabledExtensionCount = hasHostPointers ? 1U : 0U,
                                      .ppEnabledExtensionNames = &wanted};
        vk::check(vkCreateDevice(physical, &info, nullptr, &device), "vkCreateDevice");
        vkGetDeviceQueue(device, 0, 0, &queue);
    }
    OpenDevice(const OpenDevice&) = delete;
    OpenDevice& operator=(const OpenDevice&) = delete;
    ~OpenDevice() {
        vkDestroyDevice(device, nullptr);
        vkDestroyInstance(instance_, nullptr);
    }

    DriverCounters& counts;
    VkPhysicalDevice physical = VK_NULL_HANDLE;
    VkDevice device = VK_NULL_HANDLE;
    VkQueue queue = VK_NULL_HANDLE;
    bool hasHostPointers = false;

private:
    VkInstance instance_ = VK_NULL_HANDLE;
};

struct BoundBuffer {
    VkResult result = VK_SUCCESS;
    vk::MemoryHandle memory{};
    vk::BufferHandle buffer{};
};

class BareVulkan : public OpenDevice {
public:
    explicit BareVulkan(const char* profile)
        : OpenDevice(profile),
          commandPool_(device, vkCreateCommandPool,
                       VkCommandPoolCreateInfo{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO}, "pool") {
    }

    /// The first memory type with that flag, or -1.
    int typeWith(VkMemoryPropertyFlags flag) const {
        VkPhysicalDeviceMemoryProperties all{};
        vkGetPhysicalDeviceMemoryProperties(physical, &all);
        for (uint32_t index = 0; index < all.memoryTypeCount; ++index)
            if (all.memoryTypes[index].propertyFlags & flag)
                return int(index);
        return -1;
    }

    /// kMappedBytes of new memory, or of the `host` memory.
    BoundBuffer buffer(VkMemoryPropertyFlags flag, void* host = nullptr) const {
        const VkExternalMemoryBufferCreateInfo external{
            .sType = VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, .handleTypes = kHostPointer};
        const VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                      .pNext = host ? &external : nullptr,
                                      .size = kMappedBytes,
                                      .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                               VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                               VK_BUFFER_USAGE_TRANSFER_DST_BIT};
        const VkImportMemoryHostPointerInfoEXT pointer{
            .sType = VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT,
            .handleType = kHostPointer,
            .pHostPointer = host};
        const VkMemoryAllocateInfo allocation{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                              .pNext = host ? &pointer : nullptr,
                                              .allocationSize = kMappedBytes,
                                              .memoryTypeIndex = uint32_t(typeWith(flag))};
        VkDeviceMemory memory = VK_NULL_HANDLE;
        if (const VkResult result = vkAllocateMemory(device, &allocation, nullptr, &memory))
            return {result};
        BoundBuffer made{.memory = {device, memory}, .buffer = {device, vkCreateBuffer, info, "buffer"}};
        vk::check(vkBindBufferMemory(device, made.buffer.get(), memory, 0), "vkBindBufferMemory");
        return made;
    }

    uint8_t* map(const BoundBuffer& bound) const {
        void* data = nullptr;
        vk::check(vkMapMemory(device, bound.memory.get(), 0, VK_WHOLE_SIZE, 0, &data), "vkMapMemory");
        return static_cast<uint8_t*>(data);
    }

    /// Submits what `fill` records, behind all earlier work. lastFence() tells when it has finished.
    VkResult submit(const std::function<void(VkCommandBuffer)>& fill) {
        const VkCommandBufferAllocateInfo allocation{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                                     .commandPool = commandPool_.get(),
                                                     .commandBufferCount = 1};
        VkCommandBuffer commands = VK_NULL_HANDLE;
        vkAllocateCommandBuffers(device, &allocation, &commands);
        const VkCommandBufferBeginInfo begin{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
        vkBeginCommandBuffer(commands, &begin);
        const VkMemoryBarrier earlier{
            .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
            .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
            .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
        vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                             0, 1, &earlier, 0, nullptr, 0, nullptr);
        fill(commands);
        vkEndCommandBuffer(commands);
        fences_.emplace_back(device, vkCreateFence,
                             VkFenceCreateInfo{.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}, "fence");
        const VkSubmitInfo info{
            .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands};
        return vkQueueSubmit(queue, 1, &info, lastFence());
    }

    const VkFence& lastFence() const { return fences_.back().get(); }

    void copy(const BoundBuffer& from, const BoundBuffer& to, VkDeviceSize bytes) {
        const VkBufferCopy region{.size = bytes};
        vk::check(submit([&](VkCommandBuffer commands) {
                      vkCmdCopyBuffer(commands, from.buffer.get(), to.buffer.get(), 1, &region);
                  }),
                  "vkQueueSubmit");
        vkQueueWaitIdle(queue);
    }

private:
    vk::CommandPoolHandle commandPool_;
    std::deque<vk::FenceHandle> fences_;
};

/// A kernel that writes 7 to the start of a buffer, of which it is given `bytes`.
class Marker {
public:
    Marker(BareVulkan& api, const BoundBuffer& target, VkDeviceSize bytes) : api_(api) {
        VkDevice device = api.device;
        const VkDescriptorSetLayoutBinding binding{0, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1,
                                                   VK_SHADER_STAGE_COMPUTE_BIT};
        const VkDescriptorSetLayoutCreateInfo setLayout{
            .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
            .bindingCount = 1,
            .pBindings = &binding};
        setLayout_ = {device, vkCreateDescriptorSetLayout, setLayout, "set layout"};
        const VkPipelineLayoutCreateInfo layout{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                                .setLayoutCount = 1,
                                                .pSetLayouts = &setLayout_.get()};
        layout_ = {device, vkCreatePipelineLayout, layout, "layout"};
        pipeline_ = vk::compilePipeline(
            device, layout_.get(),
            "#version 450\nlayout(binding = 0) buffer B { uint word; }; void main() { word = 7u; }");
        const VkDescriptorPoolSize size{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1};
        const VkDescriptorPoolCreateInfo pool{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                              .maxSets = 1,
                                              .poolSizeCount = 1,
                                              .pPoolSizes = &size};
        pool_ = {device, vkCreateDescriptorPool, pool, "pool"};
        const VkDescriptorSetAllocateInfo allocation{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                                     .descriptorPool = pool_.get(),
                                                     .descriptorSetCount = 1,
                                                     .pSetLayouts = &setLayout_.get()};
        vkAllocateDescriptorSets(device, &allocation, &set_);
        const VkDescriptorBufferInfo range{target.buffer.get(), 0, bytes};
        const VkWriteDescriptorSet write{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                         .dstSet = set_,
                                         .descriptorCount = 1,
                                         .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                         .pBufferInfo = &range};
        vkUpdateDescriptorSets(device, 1, &write, 0, nullptr);
    }
    ~Marker() { vkQueueWaitIdle(api_.queue); }

    void launch() {
        vk::check(api_.submit([&](VkCommandBuffer commands) {
            vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline_.get());
            vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout_.get(), 0, 1, &set_, 0,
                                    nullptr);
            vkCmdDispatch(commands, 1, 1, 1);
        }),
                  "vkQueueSubmit");
    }

private:
    BareVulkan& api_;
    vk::SetLayoutHandle setLayout_;
    vk::PipelineLayoutHandle layout_;
    vk::PipelineHandle pipeline_;
    vk::SetPoolHandle pool_;
    VkDescriptorSet set_ = VK_NULL_HANDLE;
};

TEST(VulkanLayer, EachProfileImportsOnlyTheHostMemoryThatItsDriverTakes) {
    using Verdicts = std::array<bool, 3>;
    for (const auto& [profile, expected] : {std::pair{"discrete", Verdicts{true, true, false}},
                                            {"anv", {true, true, true}},
                                            {"radv", {true, false, false}}}) {
        const BareVulkan api(profile);
        const auto imports = [&](HostPages::Kind kind) {
            const HostPages pages(kind);
            return api.buffer(kCachedMemory, pages.imported).result == VK_SUCCESS;
        };
        EXPECT_EQ((Verdicts{imports(HostPages::Anonymous), imports(HostPages::Memfd),
                            imports(HostPages::ReadOnlyMemfd)}),
                  expected)
            << profile;
    }
}

TEST(VulkanLayer, AnvLosesTheDeviceAtAnySubmitAfterAReadOnlyImport) {
    // The validation layer takes the fence of a failed submit to be in use for ever, so it is left out.
    const std::string layers = getenv("VK_INSTANCE_LAYERS");
    setenv("VK_INSTANCE_LAYERS", "VK_LAYER_FRAMELANE_driver_profile", 1);
    BareVulkan api("anv");
    setenv("VK_INSTANCE_LAYERS", layers.c_str(), 1);
    const HostPages writable(HostPages::Memfd);
    const HostPages readOnly(HostPages::ReadOnlyMemfd);
    const auto nothing = [](VkCommandBuffer) {};
    const BoundBuffer harmless = api.buffer(kCachedMemory, writable.imported);
    EXPECT_EQ(api.submit(nothing), VK_SUCCESS);
    vkQueueWaitIdle(api.queue);
    {
        const BoundBuffer fatal = api.buffer(kCachedMemory, readOnly.imported);
        EXPECT_EQ(api.submit(nothing), VK_ERROR_DEVICE_LOST);
    }
    EXPECT_EQ(api.submit(nothing), VK_ERROR_DEVICE_LOST);
    EXPECT_EQ(vkWaitForFences(api.device, 1, &api.lastFence(), VK_TRUE, UINT64_MAX), VK_ERROR_DEVICE_LOST);
    EXPECT_EQ(api.counts.devicesLost, 1U);
}

TEST(VulkanLayer, V3dvHasNoHostPointersNoCachedMemoryAndEightBuffers) {
    const BareVulkan api("v3dv");
    VkPhysicalDeviceProperties properties{};
    vkGetPhysicalDeviceProperties(api.physical, &properties);
    EXPECT_EQ(properties.deviceType, VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU);
    EXPECT_EQ(properties.limits.maxPerStageDescriptorStorageBuffers, 8U);
    EXPECT_FALSE(api.hasHostPointers);
    EXPECT_EQ(api.typeWith(kCachedMemory), -1);
    EXPECT_EQ(api.typeWith(kCoherentMemory), 0);
}

TEST(VulkanLayer, PanvkShowsStaleBytesUntilTheCacheIsFlushedOrInvalidated) {
    BareVulkan api("panvk");
    const BoundBuffer cached = api.buffer(kCachedMemory);
    const BoundBuffer coherent = api.buffer(kCoherentMemory);
    uint8_t& throughCache = *api.map(cached);
    uint8_t& direct = *api.map(coherent);
    const VkMappedMemoryRange all{
        .sType = VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE, .memory = cached.memory.get(), .size = VK_WHOLE_SIZE};
    direct = 1;
    api.copy(coherent, cached, 4);
    EXPECT_NE(throughCache, 1);
    vkInvalidateMappedMemoryRanges(api.device, 1, &all);
    EXPECT_EQ(throughCache, 1);

    throughCache = 2;
    api.copy(cached, coherent, 4);
    EXPECT_EQ(direct, 1);
    vkFlushMappedMemoryRanges(api.device, 1, &all);
    api.copy(cached, coherent, 4);
    EXPECT_EQ(direct, 2);
}

TEST(VulkanLayer, OnlyTransfersBetweenTheHostAndTheCardAreCounted) {
    const HostPages pages(HostPages::Memfd);
    BareVulkan api("discrete");
    const BoundBuffer host = api.buffer(kCachedMemory, pages.imported);
    const BoundBuffer staging = api.buffer(kCoherentMemory);
    const BoundBuffer card = api.buffer(kCardMemory);
    const BoundBuffer otherCard = api.buffer(kCardMemory);
    pages.writable[3] = 42;
    api.copy(host, card, 100);
    api.copy(card, otherCard, 2000);
    api.copy(otherCard, staging, 30);
    api.copy(staging, host, 4);
    EXPECT_EQ(api.map(staging)[3], 42);
    EXPECT_EQ(api.counts.bytesUp, 100U);
    EXPECT_EQ(api.counts.bytesDown, 30U);
}

TEST(VulkanLayer, TheCpuCannotMapACardsMemory) {
    // A forked child would lack the driver's threads.
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    EXPECT_DEATH(
        {
            const BareVulkan api("discrete");
            api.map(api.buffer(kCardMemory));
        },
        "");
}

TEST(VulkanLayer, AKernelOnHostMemoryIsCountedOnADiscreteCardAlone) {
    for (const auto& [profile, expected] : {std::pair{"discrete", 256U}, {"radv", 0U}}) {
        BareVulkan api(profile);
        const BoundBuffer host = api.buffer(kCachedMemory);
        const BoundBuffer card = api.buffer(kCardMemory);
        Marker(api, host, 256).launch();
        Marker(api, card, 1024).launch();
        EXPECT_EQ(*api.map(host), 7);
        EXPECT_EQ(api.counts.kernelHostBytes, expected) << profile;
    }
}

TEST(VulkanLayer, LaunchesAreInFlightUntilAPausedDeviceResumes) {
    BareVulkan api("discrete");
    const BoundBuffer card = api.buffer(kCardMemory);
    Marker marker(api, card, 4);
    marker.launch();
    vkQueueWaitIdle(api.queue);
    api.counts.paused = true;
    for (int count = 0; count < 3; ++count)
        marker.launch();
    EXPECT_EQ(vkWaitForFences(api.device, 1, &api.lastFence(), VK_TRUE, 20'000'000), VK_TIMEOUT);
    api.counts.paused = false;
    EXPECT_EQ(vkWaitForFences(api.device, 1, &api.lastFence(), VK_TRUE, UINT64_MAX), VK_SUCCESS);
    vkQueueWaitIdle(api.queue);
    marker.launch();
    EXPECT_EQ(api.counts.launches, 5U);
    EXPECT_EQ(api.counts.mostLaunchesInFlight, 3U);
}

}  // namespace
}  // namespace framelane::test
