// SPDX-License-Identifier: MIT
// A Vulkan device, ours or the user's.
#pragma once

#include <framelane/fd.h>

#include "compute/device.h"
#include "compute/vulkan/timeline.h"

namespace framelane::compute::vulkan {

struct Memory : compute::Memory {
    using compute::Memory::Memory;

    static const Memory& of(const Binding& binding) { return static_cast<const Memory&>(*binding.memory); }

    DeviceMemory exported() const override {
        return {.fd = exportedFd.get(), .allocationSize = allocationSize, .dedicated = dedicated};
    }

    MemoryHandle memory;
    BufferHandle handle;
    uint8_t* mapped = nullptr;  ///< Null unless the memory was allocated for the CPU.
    bool coherent = true;
    /// If set, it must be acquired from this queue family before each use, and released to it after.
    std::optional<uint32_t> externalFamily;
    Fd exportedFd;
    size_t allocationSize = 0;
    bool dedicated = false;
};

struct Program : compute::Program {
    using compute::Program::Program;

    VkDescriptorSetLayout setLayout = VK_NULL_HANDLE;
    PipelineLayoutHandle layout;
    PipelineHandle pipeline;
    std::array<uint32_t, 2> group{};
};

/// A logical device, and what was enabled on it.
struct Context {
    VkPhysicalDevice physical = VK_NULL_HANDLE;
    VkDevice device = VK_NULL_HANDLE;
    VkQueue queue = VK_NULL_HANDLE;
    uint32_t family = 0;
    std::vector<std::string> extensions{};
    bool byteStorage = false;
    std::shared_ptr<void> owner{};  ///< Destroys `device`, if it is ours.
    /// The queues for uploads and downloads. Each is of `transferFamily`, or is `queue` itself. They are null
    /// on a device without timeline semaphores, where transfers take their turn among the jobs.
    std::array<VkQueue, 2> transferQueues{};
    uint32_t transferFamily = 0;

    bool has(std::string_view extension) const;
};

/// What a job's release waits for, besides the queue.
struct Completion {
    VkSemaphore semaphore = VK_NULL_HANDLE;
    uint64_t value = 0;  ///< 0 for a binary semaphore.
};

/// Returns the import extensions that the device supports. The names are string literals.
std::vector<const char*> importExtensions(VkPhysicalDevice physical);

class Device : public compute::Device {
public:
    explicit Device(Context context);
    ~Device() override;

    /// The one Device for a queue of the user's, so that stages on it share imports and need no waits.
    static std::shared_ptr<Device> adopt(const Context& context);

    bool follow(Queue queue, const Fence& fence) override;
    bool lost() const override;

    /// Calls `submit`, which puts its own work on the queue, while the memory is acquired.
    Fence run(std::span<const Binding> bindings, const std::function<Completion()>& submit);

private:
    struct Set {
        SetPoolHandle pool;
        VkDescriptorSet set = VK_NULL_HANDLE;
    };

    /// The resources of one job in flight, which later jobs reuse.
    struct Slot {
        std::array<VkCommandBuffer, 2> commands{};
        std::unique_ptr<Memory> arguments;
        std::array<Set, kMaxBuffers + 1> sets;  ///< By the number of buffers.
    };

    struct CommandQueue {
        VkQueue handle = VK_NULL_HANDLE;
        CommandPoolHandle pool;
        std::deque<Slot> slots;
        std::shared_ptr<Timeline> timeline;
        /// Counts as `timeline` does, for the other queues to wait on. Null if there are none.
        SemaphoreHandle progress;
        /// For each queue, the point of its timeline that this one's next submission waits for, or 0.
        std::array<uint64_t, kQueueCount> after{};
    };

    using Recorder = std::function<void(VkCommandBuffer, Slot&)>;

    std::unique_ptr<compute::Memory> doImport(const ImportRoute& route, const ImportRange& region) override;
    std::unique_ptr<compute::Memory> doAllocate(size_t size, MemoryKind kind) override;
    Fd doAllocateDmaBuf(size_t size) override;
    void doUpload(const Binding& to, const Plane<const uint8_t>& from) override;
    void doDownload(const Binding& from, const Plane<uint8_t>& to) override;
    std::unique_ptr<compute::Program> doCompile(const Source& source) override;
    Fence doSubmit(const Job& job) override;
    Fence doTransfer(Queue queue, std::span<const PlaneTransfer> transfers) override;

    /// Whether buffers are shared between two queue families, so that neither owns them.
    bool concurrent() const {
        return context_.transferQueues[0] && context_.transferFamily != context_.family;
    }
    VkMemoryRequirements createBuffer(Memory& memory, VkBufferUsageFlags usage,
                                      VkExternalMemoryHandleTypeFlags external) const;
    /// `preferences` are sets of memory properties, best first.
    std::unique_ptr<Memory> allocateMapped(size_t size, VkBufferUsageFlags usage,
                                           std::initializer_list<VkMemoryPropertyFlags> preferences) const;
    /// With a `handle` type, it is exported as that.
    std::unique_ptr<Memory> allocateUnmapped(size_t size,
                                             std::initializer_list<VkMemoryPropertyFlags> preferences,
                                             VkExternalMemoryHandleTypeFlags handle = 0) const;
    std::unique_ptr<Memory> allocateArguments() const;
    void clear(const Memory& memory);

    void addQueue(VkQueue handle, uint32_t family);
    CommandQueue& queueFor(Queue queue) { return queues_[std::min(size_t(queue), queues_.size() - 1)]; }
    Slot& slotFor(CommandQueue& queue, const Timeline::Submission& submission);
    VkDescriptorSet describe(Slot& slot, const Job& job);
    void recordAcquire(VkCommandBuffer commands, std::span<const Binding> bindings) const;
    void recordRelease(VkCommandBuffer commands, std::span<const Binding> bindings) const;
    /// Submits what `recorder` records, with the memory acquired around it.
    Fence record(Queue which, std::span<const Binding> bindings, const Recorder& recorder);
    /// `submission` is given with a job's last command buffer, which signals its fence.
    void enqueue(CommandQueue& queue, VkCommandBuffer commands, const Timeline::Submission* submission,
                 const Completion& after = {});

    Context context_;
    size_t bindingAlignment_ = 4;
    uint32_t foreignFamily_;
    /// Indexed by the number of buffers. They are created only in compile(), under its lock.
    std::array<SetLayoutHandle, kMaxBuffers + 1> setLayouts_;
    /// Guards the queues and all that they hold, and `regions_`.
    std::mutex queueMutex_;
    std::deque<CommandQueue> queues_;  ///< By Queue, or only the one for jobs.
    std::vector<VkBufferCopy> regions_;
};

/// What the device can do with storage buffers in external memory of that type.
VkExternalMemoryFeatureFlags externalFeatures(VkPhysicalDevice physical,
                                              VkExternalMemoryHandleTypeFlagBits type);

}  // namespace framelane::compute::vulkan
