// SPDX-License-Identifier: MIT
// Running jobs on a Vulkan queue.
#include <algorithm>
#include <cstring>

#include "base/system.h"
#include "compute/vulkan/device.h"

namespace framelane::compute::vulkan {
namespace {

constexpr VkAccessFlags kAnyAccess = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT;
constexpr VkPipelineStageFlags kAllStages = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;

/// Copies of the barrier `model`, one for each external buffer, however many planes it holds.
class OwnershipBarriers {
public:
    /// `external` is the member of the barrier that gets each buffer's external queue family.
    OwnershipBarriers(std::span<const Binding> bindings, VkBufferMemoryBarrier model,
                      uint32_t VkBufferMemoryBarrier::*external) {
        model.sType = VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER;
        model.size = VK_WHOLE_SIZE;
        for (const Binding& binding : bindings) {
            const Memory& memory = Memory::of(binding);
            model.buffer = memory.handle.get();
            model.*external = memory.externalFamily.value_or(0);
            if (memory.externalFamily &&
                std::ranges::count(barriers_, model.buffer, &VkBufferMemoryBarrier::buffer) == 0)
                barriers_.at(count_++) = model;
        }
    }

    uint32_t count() const { return count_; }
    const VkBufferMemoryBarrier* data() const { return barriers_.data(); }

private:
    std::array<VkBufferMemoryBarrier, kMaxBuffers> barriers_{};
    uint32_t count_ = 0;
};

void beginCommands(VkCommandBuffer commands) {
    const VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                        .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    check(vkBeginCommandBuffer(commands, &info), "vkBeginCommandBuffer");
}

uint32_t groupCount(int size, uint32_t group) {
    return (uint32_t(std::max(size, 1)) + group - 1) / group;
}

}  // namespace

void Device::addQueue(VkQueue handle, uint32_t family) {
    VkDevice device = context_.device;
    const VkCommandPoolCreateInfo pool{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                       .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                       .queueFamilyIndex = family};
    CommandQueue& queue = queues_.emplace_back();
    queue.handle = handle;
    queue.timeline = std::make_shared<Timeline>(device);
    queue.pool = {device, vkCreateCommandPool, pool, "vkCreateCommandPool"};
    if (context_.transferQueues[0]) {
        const VkSemaphoreTypeCreateInfo type{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                             .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
        const VkSemaphoreCreateInfo info{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, .pNext = &type};
        queue.progress = {device, vkCreateSemaphore, info, "vkCreateSemaphore"};
    }
}

bool Device::follow(Queue queue, const Fence& fence) {
    for (size_t source = 0; source < queues_.size(); ++source) {
        if (queues_[source].timeline != fence.timeline())
            continue;
        if (CommandQueue& follower = queueFor(queue); &follower != &queues_[source]) {
            const std::lock_guard lock(queueMutex_);
            follower.after[source] = std::max(follower.after[source], fence.point());
        }
        return true;
    }
    return false;
}

bool Device::lost() const {
    return std::ranges::any_of(queues_, [](const CommandQueue& queue) { return queue.timeline->failed(); });
}

void Device::recordAcquire(VkCommandBuffer commands, std::span<const Binding> bindings) const {
    // This is also what makes a job follow the one before it.
    const VkMemoryBarrier earlier{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                  .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
                                  .dstAccessMask = kAnyAccess};
    const OwnershipBarriers buffers(
        bindings,
        {.dstAccessMask = kAnyAccess,
         .dstQueueFamilyIndex = concurrent() ? VK_QUEUE_FAMILY_IGNORED : context_.family},
        &VkBufferMemoryBarrier::srcQueueFamilyIndex);
    vkCmdPipelineBarrier(commands, kAllStages, kAllStages, 0, 1, &earlier, buffers.count(), buffers.data(), 0,
                         nullptr);
}

void Device::recordRelease(VkCommandBuffer commands, std::span<const Binding> bindings) const {
    const VkMemoryBarrier toHost{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                 .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
                                 .dstAccessMask = VK_ACCESS_HOST_READ_BIT};
    vkCmdPipelineBarrier(commands, kAllStages, VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &toHost, 0, nullptr, 0,
                         nullptr);
    const OwnershipBarriers buffers(
        bindings,
        {.srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
         .srcQueueFamilyIndex = concurrent() ? VK_QUEUE_FAMILY_IGNORED : context_.family},
        &VkBufferMemoryBarrier::dstQueueFamilyIndex);
    if (buffers.count() > 0)
        vkCmdPipelineBarrier(commands, kAllStages, kAllStages, 0, 0, nullptr, buffers.count(), buffers.data(),
                             0, nullptr);
}

Device::Slot& Device::slotFor(CommandQueue& queue, const Timeline::Submission& submission) {
    while (queue.slots.size() <= submission.number) {
        Slot slot;
        const VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                               .commandPool = queue.pool.get(),
                                               .commandBufferCount = uint32_t(slot.commands.size())};
        check(vkAllocateCommandBuffers(context_.device, &info, slot.commands.data()),
              "vkAllocateCommandBuffers");
        queue.slots.push_back(std::move(slot));
    }
    return queue.slots[submission.number];
}

VkDescriptorSet Device::describe(Slot& slot, const Job& job) {
    const auto buffers = uint32_t(job.bindings.size());
    Set& set = slot.sets[buffers];
    if (!set.set) {
        const std::array<VkDescriptorPoolSize, 2> sizes{
            {{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, buffers}, {VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, 1}}};
        const VkDescriptorPoolCreateInfo pool{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                              .maxSets = 1,
                                              .poolSizeCount = uint32_t(sizes.size()),
                                              .pPoolSizes = sizes.data()};
        set.pool = {context_.device, vkCreateDescriptorPool, pool, "vkCreateDescriptorPool"};
        const VkDescriptorSetAllocateInfo info{
            .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
            .descriptorPool = set.pool.get(),
            .descriptorSetCount = 1,
            .pSetLayouts = &static_cast<const Program&>(job.program).setLayout};
        check(vkAllocateDescriptorSets(context_.device, &info, &set.set), "vkAllocateDescriptorSets");
    }

    // A descriptor covers one plane, as a mapped file can be larger than any descriptor.
    std::array<VkDescriptorBufferInfo, kMaxBuffers + 1> ranges{};
    for (uint32_t index = 0; index < buffers; ++index) {
        const Binding& binding = job.bindings[index];
        const size_t lead = binding.offset % bindingAlignment_;
        ranges[index] = {Memory::of(binding).handle.get(), binding.offset - lead,
                         roundUp(lead + binding.length, 4)};
    }
    const Arguments arguments(job, bindingAlignment_);
    if (!slot.arguments)
        slot.arguments = allocateArguments();
    std::memcpy(slot.arguments->mapped, arguments.bytes().data(), arguments.bytes().size());
    ranges[buffers] = {slot.arguments->handle.get(), 0, arguments.bytes().size()};

    std::array<VkWriteDescriptorSet, kMaxBuffers + 1> writes{};
    for (uint32_t index = 0; index <= buffers; ++index)
        writes[index] = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                         .dstSet = set.set,
                         .dstBinding = index,
                         .descriptorCount = 1,
                         .descriptorType = index < buffers ? VK_DESCRIPTOR_TYPE_STORAGE_BUFFER
                                                           : VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER,
                         .pBufferInfo = &ranges[index]};
    vkUpdateDescriptorSets(context_.device, buffers + 1, writes.data(), 0, nullptr);
    return set.set;
}

void Device::enqueue(CommandQueue& queue, VkCommandBuffer commands, const Timeline::Submission* submission,
                     const Completion& after) {
    check(vkEndCommandBuffer(commands), "vkEndCommandBuffer");
    std::array<VkSemaphore, kQueueCount + 1> waits{};
    std::array<uint64_t, kQueueCount + 1> waitValues{};
    std::array<VkPipelineStageFlags, kQueueCount + 1> waitStages{};
    uint32_t waitCount = 0;
    const auto waitFor = [&](VkSemaphore semaphore, uint64_t value) {
        waits[waitCount] = semaphore;
        waitValues[waitCount] = value;
        waitStages[waitCount++] = kAllStages;
    };
    for (size_t source = 0; source < queues_.size(); ++source)
        if (queue.after[source] != 0)
            waitFor(queues_[source].progress.get(), queue.after[source]);
    if (after.semaphore)
        waitFor(after.semaphore, after.value);

    const uint32_t signalCount = submission && queue.progress.get() ? 1 : 0;
    const VkTimelineSemaphoreSubmitInfo values{
        .sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
        .waitSemaphoreValueCount = waitCount,
        .pWaitSemaphoreValues = waitValues.data(),
        .signalSemaphoreValueCount = signalCount,
        .pSignalSemaphoreValues = submission ? &submission->point : nullptr};
    const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                            .pNext = queue.progress.get() || after.value != 0 ? &values : nullptr,
                            .waitSemaphoreCount = waitCount,
                            .pWaitSemaphores = waits.data(),
                            .pWaitDstStageMask = waitStages.data(),
                            .commandBufferCount = 1,
                            .pCommandBuffers = &commands,
                            .signalSemaphoreCount = signalCount,
                            .pSignalSemaphores = &queue.progress.get()};
    queue.timeline->note(
        vkQueueSubmit(queue.handle, 1, &info, submission ? submission->fence : VK_NULL_HANDLE),
        "vkQueueSubmit");
    // A semaphore's wait also holds back all later submissions to the queue.
    queue.after = {};
}

Fence Device::record(Queue which, std::span<const Binding> bindings, const Recorder& recorder) {
    const std::lock_guard lock(queueMutex_);
    CommandQueue& queue = queueFor(which);
    const Timeline::Submission submission = queue.timeline->claim();
    Slot& slot = slotFor(queue, submission);
    VkCommandBuffer commands = slot.commands[0];
    // An earlier attempt may have thrown while it was recording.
    check(vkResetCommandBuffer(commands, 0), "vkResetCommandBuffer");
    beginCommands(commands);
    recordAcquire(commands, bindings);
    recorder(commands, slot);
    recordRelease(commands, bindings);
    enqueue(queue, commands, &submission);
    return queue.timeline->append(submission);
}

Fence Device::doSubmit(const Job& job) {
    return record(Queue::Compute, job.bindings, [this, &job](VkCommandBuffer commands, Slot& slot) {
        const auto& program = static_cast<const Program&>(job.program);
        VkDescriptorSet set = describe(slot, job);
        vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, program.pipeline.get());
        vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, program.layout.get(), 0, 1, &set, 0,
                                nullptr);
        vkCmdDispatch(commands, groupCount(job.grid.width, program.group[0]),
                      groupCount(job.grid.height, program.group[1]), 1);
    });
}

Fence Device::run(std::span<const Binding> bindings, const std::function<Completion()>& submit) {
    const std::lock_guard lock(queueMutex_);
    CommandQueue& queue = queueFor(Queue::Compute);
    const Timeline::Submission submission = queue.timeline->claim();
    const Slot& slot = slotFor(queue, submission);
    const auto release = [&](const Completion& after) {
        beginCommands(slot.commands[1]);
        recordRelease(slot.commands[1], bindings);
        enqueue(queue, slot.commands[1], &submission, after);
        return queue.timeline->append(submission);
    };

    beginCommands(slot.commands[0]);
    recordAcquire(slot.commands[0], bindings);
    enqueue(queue, slot.commands[0], nullptr);
    Completion completion;
    try {
        completion = submit();
    } catch (...) {
        // The caller gets no fence, and releases the frames at once.
        release({}).wait();
        throw;
    }
    return release(completion);
}

}  // namespace framelane::compute::vulkan
