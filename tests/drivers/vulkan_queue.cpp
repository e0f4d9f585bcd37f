// SPDX-License-Identifier: MIT
// A profile's Vulkan queue: counts what command buffers move across the bus, pauses, and loses the device.
#include <algorithm>
#include <chrono>
#include <string>
#include <thread>

#include "drivers/vulkan_layer.h"

namespace framelane::test::layer {
namespace {

void updateDescriptors(VkDevice handle, uint32_t writeCount, const VkWriteDescriptorSet* writes,
                       uint32_t copyCount, const VkCopyDescriptorSet* /*copies*/) {
    if (copyCount > 0)
        breach("the layer does not follow copies of descriptors");
    DeviceRecord& device = deviceOf(handle);
    const std::lock_guard lock(device.mutex);
    for (const VkWriteDescriptorSet& write : std::span(writes, writeCount)) {
        if (write.descriptorType != VK_DESCRIPTOR_TYPE_STORAGE_BUFFER &&
            write.descriptorType != VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC)
            continue;
        uint32_t element = write.dstArrayElement;
        for (const VkDescriptorBufferInfo& range : std::span(write.pBufferInfo, write.descriptorCount)) {
            const BufferRecord& buffer = device.buffers.at(range.buffer);
            device.describedBuffers[write.dstSet][{write.dstBinding, element}] = range.buffer;
            device.hostDescriptors[write.dstSet][{write.dstBinding, element++}] =
                buffer.inHost ? std::min(range.range, buffer.size - range.offset) : 0;
        }
    }
    NEXT(handle, vkUpdateDescriptorSets)(handle, writeCount, writes, 0, nullptr);
}

/// A new set may have the handle of a freed one.
VkResult allocateSets(VkDevice handle, const VkDescriptorSetAllocateInfo* info, VkDescriptorSet* sets) {
    const VkResult result = NEXT(handle, vkAllocateDescriptorSets)(handle, info, sets);
    DeviceRecord& device = deviceOf(handle);
    const std::lock_guard lock(device.mutex);
    for (VkDescriptorSet set : std::span(sets, info->descriptorSetCount)) {
        device.hostDescriptors.erase(set);
        device.describedBuffers.erase(set);
    }
    return result;
}

/// Calls `change` with the command buffer's device and recording, under the device's lock.
template <class Change>
void record(VkCommandBuffer commands, Change change) {
    DeviceRecord& device = deviceOf(commands);
    const std::lock_guard lock(device.mutex);
    change(device, device.recordings[commands]);
}

VkResult beginCommands(VkCommandBuffer commands, const VkCommandBufferBeginInfo* info) {
    record(commands, [](DeviceRecord&, Recording& recording) { recording = {}; });
    return NEXT(commands, vkBeginCommandBuffer)(commands, info);
}

void bindSets(VkCommandBuffer commands, VkPipelineBindPoint point, VkPipelineLayout layout, uint32_t first,
              uint32_t count, const VkDescriptorSet* sets, uint32_t offsetCount, const uint32_t* offsets) {
    record(commands, [&](DeviceRecord&, Recording& recording) {
        for (uint32_t index = 0; index < count; ++index)
            recording.boundSets[first + index] = sets[index];
    });
    NEXT(commands, vkCmdBindDescriptorSets)
    (commands, point, layout, first, count, sets, offsetCount, offsets);
}

void dispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
    record(commands, [](DeviceRecord& device, Recording& recording) {
        ++recording.launches;
        for (const auto& [number, set] : recording.boundSets) {
            for (const auto& [place, bytes] : device.hostDescriptors[set])
                recording.kernelHostBytes += bytes;
            for (const auto& [place, buffer] : device.describedBuffers[set])
                recording.buffers.insert(buffer);
        }
    });
    NEXT(commands, vkCmdDispatch)(commands, x, y, z);
}

void copyBuffer(VkCommandBuffer commands, VkBuffer from, VkBuffer to, uint32_t count,
                const VkBufferCopy* regions) {
    record(commands, [&](DeviceRecord& device, Recording& recording) {
        recording.buffers.insert({from, to});
        const bool fromHost = device.buffers.at(from).inHost;
        if (fromHost != device.buffers.at(to).inHost)
            for (const VkBufferCopy& region : std::span(regions, count))
                (fromHost ? recording.bytesUp : recording.bytesDown) += region.size;
    });
    NEXT(commands, vkCmdCopyBuffer)(commands, from, to, count, regions);
}

void updateBuffer(VkCommandBuffer commands, VkBuffer to, VkDeviceSize offset, VkDeviceSize size,
                  const void* data) {
    record(commands, [&](DeviceRecord& device, Recording& recording) {
        recording.bytesUp += device.buffers.at(to).inHost ? 0 : size;
    });
    NEXT(commands, vkCmdUpdateBuffer)(commands, to, offset, size, data);
}

/// Follows the submit that was just made with a fence, and counts the launches that have not finished.
void trackLaunches(DeviceRecord& device, VkQueue queue, uint64_t launches) {
    VkDevice handle = device.handle;
    const bool paused = counters().paused;
    while (!device.submissions.empty() && !(paused && device.submissions.front().whilePaused) &&
           NEXT(handle, vkGetFenceStatus)(handle, device.submissions.front().fence) == VK_SUCCESS) {
        NEXT(handle, vkDestroyFence)(handle, device.submissions.front().fence, nullptr);
        device.submissions.pop_front();
    }
    Submission submission{.launches = launches, .whilePaused = paused};
    const VkFenceCreateInfo info{.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    NEXT(handle, vkCreateFence)(handle, &info, nullptr, &submission.fence);
    NEXT(queue, vkQueueSubmit)(queue, 0, nullptr, submission.fence);
    device.submissions.push_back(submission);

    uint64_t inFlight = 0;
    for (const Submission& pending : device.submissions)
        inFlight += pending.launches;
    countLaunches(launches, inFlight);
}

/// lavapipe runs on during a pause, so the layer hides the signals of what is submitted meanwhile.
void notePause(DeviceRecord& device, std::span<const VkSubmitInfo> batches, VkFence fence) {
    if (!counters().paused) {
        device.pausedFences.clear();
        device.pausedValues.clear();
        return;
    }
    device.pausedFences.insert(fence);
    for (const VkSubmitInfo& batch : batches) {
        const auto* values = findInChain<VkTimelineSemaphoreSubmitInfo>(
            batch.pNext, VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO);
        for (uint32_t index = 0; values && index < values->signalSemaphoreValueCount; ++index)
            device.pausedValues.emplace(batch.pSignalSemaphores[index],
                                        values->pSignalSemaphoreValues[index]);
    }
}

VkResult submit(VkQueue named, uint32_t count, const VkSubmitInfo* batches, VkFence fence) {
    DeviceRecord& device = deviceOf(named);
    const std::lock_guard lock(device.mutex);
    VkQueue queue = driverQueueFor(device, named);
    // anv lists every allocation in every submit, whether the commands use it or not.
    if (!device.lost &&
        std::ranges::any_of(device.allocations, [](const auto& entry) { return entry.second.unpinnable; })) {
        // The application may now free what earlier work uses.
        NEXT(queue, vkQueueWaitIdle)(queue);
        device.lost = true;
        ++counters().devicesLost;
    }
    if (device.lost)
        return VK_ERROR_DEVICE_LOST;

    checkOrder(device, named, {batches, count}, fence);
    notePause(device, {batches, count}, fence);
    if (const VkResult result = NEXT(queue, vkQueueSubmit)(queue, count, batches, fence))
        return result;
    uint64_t launches = 0;
    for (const VkSubmitInfo& batch : std::span(batches, count)) {
        for (VkCommandBuffer commands : std::span(batch.pCommandBuffers, batch.commandBufferCount)) {
            const Recording& recording = device.recordings[commands];
            launches += recording.launches;
            if (device.profile->discrete) {
                countTransfer(true, false, recording.bytesUp);
                countTransfer(false, true, recording.bytesDown);
                counters().kernelHostBytes += recording.kernelHostBytes;
            }
        }
    }
    if (launches > 0)
        trackLaunches(device, queue, launches);
    return VK_SUCCESS;
}

/// Waits while a pause hides what the caller waits for. VK_SUCCESS means that the driver may be asked.
template <class Hidden>
VkResult awaitResume(DeviceRecord& device, uint64_t timeoutNs, Hidden hidden) {
    constexpr uint64_t kPollNs = 5'000'000;
    for (;;) {
        {
            const std::lock_guard lock(device.mutex);
            if (device.lost)
                return VK_ERROR_DEVICE_LOST;
            if (!counters().paused || !hidden())
                return VK_SUCCESS;
        }
        if (timeoutNs == 0)
            return VK_TIMEOUT;
        std::this_thread::sleep_for(std::chrono::nanoseconds(std::min(timeoutNs, kPollNs)));
        timeoutNs -= std::min(timeoutNs, kPollNs);
    }
}

VkResult waitForFences(VkDevice handle, uint32_t count, const VkFence* fences, VkBool32 all,
                       uint64_t timeout) {
    DeviceRecord& device = deviceOf(handle);
    VkResult status = awaitResume(device, timeout, [&] {
        return std::ranges::any_of(std::span(fences, count),
                                   [&](VkFence fence) { return device.pausedFences.contains(fence); });
    });
    if (status == VK_SUCCESS)
        status = NEXT(handle, vkWaitForFences)(handle, count, fences, all, timeout);
    if (status == VK_SUCCESS && (all || count == 1))
        noteSignalled(device, {fences, count});
    return status;
}

VkResult getFenceStatus(VkDevice handle, VkFence fence) {
    const VkResult status = waitForFences(handle, 1, &fence, VK_TRUE, 0);
    return status == VK_TIMEOUT ? VK_NOT_READY : status;
}

/// The largest value that the application may see on the semaphore during a pause.
uint64_t visibleValue(const DeviceRecord& device, VkSemaphore semaphore) {
    const auto found = device.pausedValues.find(semaphore);
    return found == device.pausedValues.end() ? UINT64_MAX : found->second - 1;
}

/// A device has a promoted function under its extension's name or under its own, and perhaps not both.
PFN_vkVoidFunction nextPromoted(VkDevice handle, const std::string& name) {
    const PFN_vkVoidFunction fromExtension = nextFunction(handle, (name + "KHR").c_str());
    return fromExtension ? fromExtension : nextFunction(handle, name.c_str());
}

VkResult waitForSemaphores(VkDevice handle, const VkSemaphoreWaitInfo* info, uint64_t timeout) {
    DeviceRecord& device = deviceOf(handle);
    const VkResult status = awaitResume(device, timeout, [&] {
        for (uint32_t index = 0; index < info->semaphoreCount; ++index)
            if (info->pValues[index] > visibleValue(device, info->pSemaphores[index]))
                return true;
        return false;
    });
    const auto wait = reinterpret_cast<PFN_vkWaitSemaphores>(nextPromoted(handle, "vkWaitSemaphores"));
    return status == VK_SUCCESS ? wait(handle, info, timeout) : status;
}

VkResult getSemaphoreValue(VkDevice handle, VkSemaphore semaphore, uint64_t* value) {
    const VkResult result = reinterpret_cast<PFN_vkGetSemaphoreCounterValue>(
        nextPromoted(handle, "vkGetSemaphoreCounterValue"))(handle, semaphore, value);
    DeviceRecord& device = deviceOf(handle);
    const std::lock_guard lock(device.mutex);
    if (counters().paused)
        *value = std::min(*value, visibleValue(device, semaphore));
    return device.lost ? VK_ERROR_DEVICE_LOST : result;
}

[[noreturn]] void uncounted() {
    breach("a command was used that the layer cannot count; add it to vulkan_queue.cpp");
}

}  // namespace

void finishSubmissions(DeviceRecord& device) {
    VkDevice handle = device.handle;
    for (const Submission& submission : device.submissions) {
        NEXT(handle, vkWaitForFences)(handle, 1, &submission.fence, VK_TRUE, UINT64_MAX);
        NEXT(handle, vkDestroyFence)(handle, submission.fence, nullptr);
    }
}

Hooks queueHooks() {
    Hooks hooks{
        HOOK(vkUpdateDescriptorSets, updateDescriptors),
        HOOK(vkAllocateDescriptorSets, allocateSets),
        HOOK(vkBeginCommandBuffer, beginCommands),
        HOOK(vkCmdBindDescriptorSets, bindSets),
        HOOK(vkCmdDispatch, dispatch),
        HOOK(vkCmdCopyBuffer, copyBuffer),
        HOOK(vkCmdUpdateBuffer, updateBuffer),
        HOOK(vkQueueSubmit, submit),
        HOOK(vkGetFenceStatus, getFenceStatus),
        HOOK(vkWaitForFences, waitForFences),
        HOOK(vkWaitSemaphores, waitForSemaphores),
        HOOK(vkWaitSemaphoresKHR, waitForSemaphores),
        HOOK(vkGetSemaphoreCounterValue, getSemaphoreValue),
        HOOK(vkGetSemaphoreCounterValueKHR, getSemaphoreValue),
    };
    // These would move bytes or launch kernels unseen, and so make the counts too low.
    for (const char* name :
         {"vkQueueSubmit2", "vkQueueSubmit2KHR", "vkCmdCopyBuffer2", "vkCmdCopyBuffer2KHR",
          "vkCmdCopyBufferToImage", "vkCmdCopyImageToBuffer", "vkCmdDispatchBase", "vkCmdDispatchIndirect",
          "vkCmdExecuteCommands", "vkCmdPushDescriptorSetKHR", "vkUpdateDescriptorSetWithTemplate"})
        hooks[name] = uncounted;
    return hooks;
}

}  // namespace framelane::test::layer
