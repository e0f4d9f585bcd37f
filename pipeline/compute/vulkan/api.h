// SPDX-License-Identifier: MIT
// Vulkan's C API, with owners for its handles and exceptions for its errors. Vulkan-Hpp would add several
// seconds to each file's compilation.
#pragma once

#include <vulkan/vulkan_core.h>

#include <utility>
#include <vector>

namespace framelane::compute::vulkan {

/// Throws "`call` failed: VK_..." if the result is an error.
void check(VkResult result, const char* call);

/// Owns an object of a device.
template <class Object, void (*destroy)(VkDevice, Object, const VkAllocationCallbacks*)>
class Handle {
public:
    Handle() = default;
    Handle(VkDevice device, Object object) : device_(device), object_(object) {}
    template <class Create, class Info>
    Handle(VkDevice device, Create create, const Info& info, const char* call) : device_(device) {
        Object object = VK_NULL_HANDLE;
        check(create(device, &info, nullptr, &object), call);
        object_ = object;
    }
    Handle(Handle&& other) noexcept
        : device_(other.device_), object_(std::exchange(other.object_, Object{})) {}
    Handle& operator=(Handle other) noexcept {
        std::swap(device_, other.device_);
        std::swap(object_, other.object_);
        return *this;
    }
    ~Handle() {
        if (object_ != VK_NULL_HANDLE)
            destroy(device_, object_, nullptr);
    }

    const Object& get() const noexcept { return object_; }

private:
    VkDevice device_ = VK_NULL_HANDLE;
    Object object_ = VK_NULL_HANDLE;
};

using BufferHandle = Handle<VkBuffer, vkDestroyBuffer>;
using MemoryHandle = Handle<VkDeviceMemory, vkFreeMemory>;
using FenceHandle = Handle<VkFence, vkDestroyFence>;
using SemaphoreHandle = Handle<VkSemaphore, vkDestroySemaphore>;
using ShaderHandle = Handle<VkShaderModule, vkDestroyShaderModule>;
using PipelineHandle = Handle<VkPipeline, vkDestroyPipeline>;
using PipelineLayoutHandle = Handle<VkPipelineLayout, vkDestroyPipelineLayout>;
using SetLayoutHandle = Handle<VkDescriptorSetLayout, vkDestroyDescriptorSetLayout>;
using SetPoolHandle = Handle<VkDescriptorPool, vkDestroyDescriptorPool>;
using CommandPoolHandle = Handle<VkCommandPool, vkDestroyCommandPool>;

/// The result of a function that is asked first for a count and then for the list.
template <class Element, class Query, class... Subject>
std::vector<Element> queryList(Query query, Subject... subject) {
    uint32_t count = 0;
    query(subject..., &count, nullptr);
    std::vector<Element> list(count);
    if (count > 0)
        query(subject..., &count, list.data());
    list.resize(count);
    return list;
}

}  // namespace framelane::compute::vulkan
