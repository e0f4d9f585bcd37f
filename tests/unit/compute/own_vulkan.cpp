// SPDX-License-Identifier: MIT
// The test algorithm as a Vulkan user would write it.
#include <framelane/vulkan.h>

#include <cstring>

#include "compute/vulkan/api.h"
#include "compute/vulkan/glsl.h"
#include "own_code.h"

namespace framelane::test {
namespace {

namespace vk = compute::vulkan;

/// Bindings 0 to 3 are the input, two past frames and the output.
constexpr const char* kOwnGlslHead = R"(#version 450
    layout(binding = 0) readonly buffer A { uint a[]; };
    layout(binding = 1) readonly buffer B { uint b[]; };
    layout(binding = 2) readonly buffer C { uint c[]; };
    layout(binding = 3) buffer Result { uint result[]; };
    layout(binding = 4) buffer Sum { uint sum[]; };
    layout(binding = 5) readonly buffer Table { uint table[]; };
    layout(push_constant) uniform Places { uvec2 places[4]; };
    #define X gl_WorkGroupID.x
    #define HERE (gl_WorkGroupID.y * gl_NumWorkGroups.x + X)
    #define AT(n, column) ((places[n].x + gl_WorkGroupID.y * places[n].y) / 4 + (column))
)";
constexpr std::array<const char*, 3> kOwnGlslKernels{
    "void main() { sum[HERE] = a[AT(0, X)] + 3 * b[AT(1, X)] + 7 * c[AT(2, X)]; }",
    R"(void main() {
        uint word = 0;
        for (int shift = 0; shift < 32; shift += 8)
            word |= table[sum[HERE] >> shift & 255] << shift;
        sum[HERE] = word;
    })",
    "void main() { result[AT(3, gl_NumWorkGroups.x - 1 - X)] = sum[HERE]; }"};
constexpr uint32_t kOwnBindings = 6;
/// Two stages with three frames in flight each, and one more that is being recorded.
constexpr uint32_t kOwnTurns = 8;

/// The instance and the device, which go last.
class OwnDevice {
public:
    OwnDevice() {
        const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                            .apiVersion = VK_API_VERSION_1_2};
        const VkInstanceCreateInfo instance{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                            .pApplicationInfo = &application};
        vk::check(vkCreateInstance(&instance, nullptr, &instance_), "vkCreateInstance");
        context.physicalDevice = vk::queryList<VkPhysicalDevice>(vkEnumeratePhysicalDevices, instance_).at(0);
        const std::vector<const char*> extensions = vulkanImportExtensions(context.physicalDevice);
        context.extensions.assign(extensions.begin(), extensions.end());

        const float priority = 1;
        const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                            .queueCount = 1,
                                            .pQueuePriorities = &priority};
        const VkPhysicalDeviceTimelineSemaphoreFeatures timelines{
            .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_TIMELINE_SEMAPHORE_FEATURES,
            .timelineSemaphore = VK_TRUE};
        const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                      .pNext = &timelines,
                                      .queueCreateInfoCount = 1,
                                      .pQueueCreateInfos = &queue,
                                      .enabledExtensionCount = uint32_t(extensions.size()),
                                      .ppEnabledExtensionNames = extensions.data()};
        vk::check(vkCreateDevice(context.physicalDevice, &info, nullptr, &context.device), "vkCreateDevice");
        vkGetDeviceQueue(context.device, 0, 0, &context.queue);
    }
    OwnDevice(const OwnDevice&) = delete;
    OwnDevice& operator=(const OwnDevice&) = delete;
    /// The validation layer objects here if Framelane has left anything on the device.
    ~OwnDevice() {
        vkDestroyDevice(context.device, nullptr);
        vkDestroyInstance(instance_, nullptr);
    }

    VulkanContext context;

private:
    VkInstance instance_ = VK_NULL_HANDLE;
};

class OwnVulkan : public OwnCode {
public:
    OwnVulkan(Style style, const Lookup& table, size_t pixels)
        : style_(style),
          sum_(makeStorage(pixels * 4, nullptr)),
          table_(makeStorage(sizeof table, table.data())) {
        makePipelines();
        const VkDescriptorPoolSize size{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, kOwnBindings * kOwnTurns};
        setPool_ = {device_, vkCreateDescriptorPool,
                    VkDescriptorPoolCreateInfo{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                               .maxSets = kOwnTurns,
                                               .poolSizeCount = 1,
                                               .pPoolSizes = &size},
                    "vkCreateDescriptorPool"};
        const std::vector layouts(kOwnTurns, setLayout_.get());
        const VkDescriptorSetAllocateInfo sets{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr,
                                               setPool_.get(), kOwnTurns, layouts.data()};
        vk::check(vkAllocateDescriptorSets(device_, &sets, sets_.data()), "vkAllocateDescriptorSets");
        commandPool_ = {device_, vkCreateCommandPool,
                        VkCommandPoolCreateInfo{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                                .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT},
                        "vkCreateCommandPool"};
        const VkCommandBufferAllocateInfo commands{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr,
                                                   commandPool_.get(), VK_COMMAND_BUFFER_LEVEL_PRIMARY,
                                                   kOwnTurns};
        vk::check(vkAllocateCommandBuffers(device_, &commands, commands_.data()), "vkAllocateCommandBuffers");
    }
    ~OwnVulkan() override { vkDeviceWaitIdle(device_); }

    StageSpec stage(DeviceStageOptions options) override {
        return vulkanStage(
            own_.context, [this](const VulkanWork& work) { return submit(work); }, std::move(options));
    }
    // An event, because the validation layer of Debian 12 hangs on a semaphore that the host signals late.
    void hold() override { held_ = true; }
    void release() override { vk::check(vkSetEvent(device_, gate_.get()), "vkSetEvent"); }

private:
    using Semaphore = vk::Handle<VkSemaphore, vkDestroySemaphore>;
    using Storage = std::pair<vk::MemoryHandle, vk::BufferHandle>;

    Semaphore makeTimeline() const {
        const VkSemaphoreTypeCreateInfo type{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                             .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
        return {device_, vkCreateSemaphore,
                VkSemaphoreCreateInfo{VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type}, "vkCreateSemaphore"};
    }

    /// Vulkan promises every buffer such a type.
    uint32_t coherentType(uint32_t allowed) const {
        VkPhysicalDeviceMemoryProperties all{};
        vkGetPhysicalDeviceMemoryProperties(own_.context.physicalDevice, &all);
        uint32_t type = 0;
        while (!(allowed >> type & 1) ||
               !(all.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT))
            ++type;
        return type;
    }

    Storage makeStorage(size_t size, const void* contents) const {
        vk::BufferHandle buffer(device_, vkCreateBuffer,
                                VkBufferCreateInfo{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                                   .size = size,
                                                   .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT},
                                "vkCreateBuffer");
        VkMemoryRequirements requirements{};
        vkGetBufferMemoryRequirements(device_, buffer.get(), &requirements);
        vk::MemoryHandle memory(
            device_, vkAllocateMemory,
            VkMemoryAllocateInfo{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, requirements.size,
                                 coherentType(requirements.memoryTypeBits)},
            "vkAllocateMemory");
        vk::check(vkBindBufferMemory(device_, buffer.get(), memory.get(), 0), "vkBindBufferMemory");
        if (void* mapped = nullptr;
            contents && vkMapMemory(device_, memory.get(), 0, size, 0, &mapped) == VK_SUCCESS)
            std::memcpy(mapped, contents, size);
        return {std::move(memory), std::move(buffer)};
    }

    void makePipelines() {
        std::array<VkDescriptorSetLayoutBinding, kOwnBindings> bindings{};
        for (uint32_t index = 0; index < kOwnBindings; ++index)
            bindings[index] = {index, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT};
        setLayout_ = {device_, vkCreateDescriptorSetLayout,
                      VkDescriptorSetLayoutCreateInfo{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                                      nullptr, 0, kOwnBindings, bindings.data()},
                      "vkCreateDescriptorSetLayout"};
        const VkPushConstantRange places{VK_SHADER_STAGE_COMPUTE_BIT, 0, 32};
        layout_ = {device_, vkCreatePipelineLayout,
                   VkPipelineLayoutCreateInfo{VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, nullptr, 0, 1,
                                              &setLayout_.get(), 1, &places},
                   "vkCreatePipelineLayout"};
        for (const char* kernel : kOwnGlslKernels)
            pipelines_.push_back(
                vk::compilePipeline(device_, layout_.get(), std::string(kOwnGlslHead) + kernel));
    }

    VulkanDone submit(const VulkanWork& work) {
        VkDescriptorSet set = sets_[++frames_ % kOwnTurns];
        VkCommandBuffer commands = commands_[frames_ % kOwnTurns];
        const auto past = [&](size_t age) { return work.history.empty() ? work.input : work.history[age]; };
        std::vector<VkDescriptorBufferInfo> buffers;
        std::vector<uint32_t> places;
        for (const DeviceFrame<VkBuffer>& frame : {work.input, past(0), past(1), work.output}) {
            buffers.push_back({frame.planes[0].memory, 0, VK_WHOLE_SIZE});
            places.insert(places.end(), {uint32_t(frame.planes[0].offset), uint32_t(frame.planes[0].stride)});
        }
        for (const Storage* storage : {&sum_, &table_})
            buffers.push_back({storage->second.get(), 0, VK_WHOLE_SIZE});
        const VkWriteDescriptorSet write{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                         .dstSet = set,
                                         .descriptorCount = kOwnBindings,
                                         .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                         .pBufferInfo = buffers.data()};
        vkUpdateDescriptorSets(device_, 1, &write, 0, nullptr);

        const VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
        vkBeginCommandBuffer(commands, &begin);
        if (held_)
            vkCmdWaitEvents(commands, 1, &gate_.get(), VK_PIPELINE_STAGE_HOST_BIT,
                            VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, nullptr, 0, nullptr, 0, nullptr);
        vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout_.get(), 0, 1, &set, 0,
                                nullptr);
        vkCmdPushConstants(commands, layout_.get(), VK_SHADER_STAGE_COMPUTE_BIT, 0, 32, places.data());
        for (const vk::PipelineHandle& pipeline : pipelines_) {
            vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.get());
            vkCmdDispatch(commands, work.input.frame->format().width, work.input.frame->format().height, 1);
            const VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr,
                                          VK_ACCESS_SHADER_WRITE_BIT,
                                          VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT};
            vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                                 VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, 0, 1, &barrier, 0, nullptr, 0,
                                 nullptr);
        }
        vkEndCommandBuffer(commands);

        const VkTimelineSemaphoreSubmitInfo values{
            VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO, nullptr, 0, nullptr, 1, &frames_};
        const VkSubmitInfo info{
            VK_STRUCTURE_TYPE_SUBMIT_INFO, &values, 0, nullptr, nullptr, 1, &commands, 1, &done_.get()};
        VkFence fence = style_ == Style::Other ? fence_.get() : VK_NULL_HANDLE;
        vkResetFences(device_, 1, &fence_.get());
        vk::check(vkQueueSubmit(own_.context.queue, 1, &info, fence), "vkQueueSubmit");
        observe(work.input.planes[0].offset, work.input.planes[0].stride);
        return style_ == Style::Signal ? VulkanDone{done_.get(), frames_} : VulkanDone{.fence = fence};
    }

    Style style_;
    OwnDevice own_;
    VkDevice device_ = own_.context.device;
    Storage sum_;
    Storage table_;
    vk::Handle<VkEvent, vkDestroyEvent> gate_{
        device_, vkCreateEvent, VkEventCreateInfo{VK_STRUCTURE_TYPE_EVENT_CREATE_INFO}, "vkCreateEvent"};
    Semaphore done_ = makeTimeline();
    vk::FenceHandle fence_{device_, vkCreateFence, VkFenceCreateInfo{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO},
                           "vkCreateFence"};
    vk::SetLayoutHandle setLayout_;
    vk::PipelineLayoutHandle layout_;
    std::vector<vk::PipelineHandle> pipelines_;
    vk::SetPoolHandle setPool_;
    vk::CommandPoolHandle commandPool_;
    std::array<VkDescriptorSet, kOwnTurns> sets_{};
    std::array<VkCommandBuffer, kOwnTurns> commands_{};
    bool held_ = false;
    uint64_t frames_ = 0;
};

}  // namespace

std::unique_ptr<OwnCode> ownVulkan(OwnCode::Style style, const Lookup& table, size_t pixels) {
    return std::make_unique<OwnVulkan>(style, table, pixels);
}

}  // namespace framelane::test
