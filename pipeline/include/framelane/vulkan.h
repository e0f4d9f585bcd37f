// SPDX-License-Identifier: MIT
// Your own Vulkan host code as a stage. Link Vulkan yourself.
#pragma once

#include <framelane/interop.h>
#include <vulkan/vulkan_core.h>

namespace framelane {

using VulkanWork = DeviceWork<VkBuffer>;

/// Your device, of Vulkan 1.1 or later. It must outlive the Pipeline or Processor, though not their frames.
/// While those run, only their stages may use the queue.
struct VulkanContext {
    VkPhysicalDevice physicalDevice = VK_NULL_HANDLE;
    VkDevice device = VK_NULL_HANDLE;
    VkQueue queue = VK_NULL_HANDLE;  ///< A queue of a family that supports compute.
    uint32_t queueFamily = 0;
    /// The extensions that are enabled on `device`. Without those that vulkanImportExtensions() names, frames
    /// are copied.
    std::vector<std::string> extensions{};
};

/// Marks the end of your work on one frame. Leave it empty if all of that work is on the context's queue.
struct VulkanDone {
    /// Awaited on the device. `value` is 0 for a binary semaphore.
    VkSemaphore semaphore = VK_NULL_HANDLE;
    uint64_t value = 0;
    /// Awaited on the stage's thread, so that only one frame is in flight. You reset it.
    VkFence fence = VK_NULL_HANDLE;
};

/// Returns the extensions for importing frames that this device supports. The names are string literals.
FRAMELANE_API std::vector<const char*> vulkanImportExtensions(VkPhysicalDevice device);

/// `submit` is called for each frame, on the stage's thread, with the frames acquired on the context's
/// queue as storage and transfer buffers. It submits its commands without waiting for them. Up to three
/// frames are in flight.
FRAMELANE_API StageSpec vulkanStage(VulkanContext context,
                                    std::function<VulkanDone(const VulkanWork&)> submit,
                                    DeviceStageOptions options = {});

}  // namespace framelane
