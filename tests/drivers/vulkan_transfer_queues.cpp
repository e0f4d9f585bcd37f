// SPDX-License-Identifier: MIT
// A discrete card's transfer family. Its queues all feed lavapipe's one queue, which would hide a missing
// semaphore. So the layer checks that each use of the card's memory is ordered after the one before it.
#include <algorithm>

#include "drivers/vulkan_layer.h"

namespace framelane::test::layer {
namespace {

void mergeInto(Progress& progress, const Progress& other) {
    std::ranges::transform(progress, other, progress.begin(), std::ranges::max);
}

/// 0 for the driver's own queue.
size_t queueNumber(const DeviceRecord& device, VkQueue queue) {
    for (size_t index = 0; index < kTransferQueues; ++index)
        if (static_cast<const void*>(queue) == static_cast<const void*>(&device.transferQueues[index]))
            return index + 1;
    return 0;
}

void getQueue(VkDevice handle, uint32_t family, uint32_t index, VkQueue* queue) {
    DeviceRecord& device = deviceOf(handle);
    const std::lock_guard lock(device.mutex);
    NEXT(handle, vkGetDeviceQueue)(handle, 0, 0, &device.driverQueue);
    if (family != kTransferFamily) {
        *queue = device.driverQueue;
        return;
    }
    // A dispatchable handle points to the loader's dispatch table.
    device.transferQueues.at(index) = *reinterpret_cast<void**>(handle);
    *queue = reinterpret_cast<VkQueue>(&device.transferQueues[index]);
}

VkResult createPool(VkDevice handle, const VkCommandPoolCreateInfo* info,
                    const VkAllocationCallbacks* allocator, VkCommandPool* pool) {
    VkCommandPoolCreateInfo forDriver = *info;
    forDriver.queueFamilyIndex = 0;
    return NEXT(handle, vkCreateCommandPool)(handle, &forDriver, allocator, pool);
}

VkResult waitForQueue(VkQueue queue) {
    DeviceRecord& device = deviceOf(queue);
    const std::lock_guard lock(device.mutex);
    mergeInto(device.hostProgress, device.queueProgress[queueNumber(device, queue)]);
    return NEXT(queue, vkQueueWaitIdle)(driverQueueFor(device, queue));
}

}  // namespace

std::vector<VkQueueFamilyProperties> withTransferFamily(std::vector<VkQueueFamilyProperties> families) {
    if (const Profile* profile = currentProfile(); profile && profile->discrete) {
        if (families.size() != kTransferFamily)
            breach("the layer expects a driver with one queue family");
        families.push_back({.queueFlags = VK_QUEUE_TRANSFER_BIT,
                            .queueCount = profile->transferQueues,
                            .minImageTransferGranularity = {1, 1, 1}});
    }
    return families;
}

VkQueue driverQueueFor(const DeviceRecord& device, VkQueue queue) {
    return queueNumber(device, queue) == 0 ? queue : device.driverQueue;
}

void checkOrder(DeviceRecord& device, VkQueue queue, std::span<const VkSubmitInfo> batches, VkFence fence) {
    const size_t number = queueNumber(device, queue);
    Progress& progress = device.queueProgress[number];
    mergeInto(progress, device.hostProgress);
    for (const VkSubmitInfo& batch : batches) {
        const auto* values = findInChain<VkTimelineSemaphoreSubmitInfo>(
            batch.pNext, VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO);
        for (uint32_t index = 0; values && index < values->waitSemaphoreValueCount; ++index)
            mergeInto(progress,
                      device.signalled[{batch.pWaitSemaphores[index], values->pWaitSemaphoreValues[index]}]);
        ++progress[number];
        for (VkCommandBuffer commands : std::span(batch.pCommandBuffers, batch.commandBufferCount)) {
            const Recording& recording = device.recordings[commands];
            // This is valid Vulkan, but a download waits for a kernel, so nothing would overlap.
            if (number > 0 && recording.bytesUp > 0 && device.queueHasDownloaded[number])
                breach("an upload is queued behind a download on one transfer queue");
            device.queueHasDownloaded[number] |= recording.bytesDown > 0;
            for (VkBuffer handle : recording.buffers) {
                BufferRecord& buffer = device.buffers.at(handle);
                if (!buffer.inHost && progress[buffer.lastQueue] < buffer.lastSubmit)
                    breach(
                        "two queues use a buffer in the card's memory, and no semaphore or fence orders "
                        "them");
                buffer.lastQueue = number;
                buffer.lastSubmit = progress[number];
            }
        }
        for (uint32_t index = 0; values && index < values->signalSemaphoreValueCount; ++index)
            device.signalled[{batch.pSignalSemaphores[index], values->pSignalSemaphoreValues[index]}] =
                progress;
    }
    device.fenceProgress[fence] = progress;
}

void noteSignalled(DeviceRecord& device, std::span<const VkFence> fences) {
    const std::lock_guard lock(device.mutex);
    for (VkFence fence : fences)
        mergeInto(device.hostProgress, device.fenceProgress[fence]);
}

Hooks transferQueueHooks() {
    return {HOOK(vkGetDeviceQueue, getQueue), HOOK(vkCreateCommandPool, createPool),
            HOOK(vkQueueWaitIdle, waitForQueue)};
}

}  // namespace framelane::test::layer
