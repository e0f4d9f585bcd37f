// SPDX-License-Identifier: MIT
// An OpenCL device, on our queue or on the user's.
#pragma once

#include "compute/device.h"
#include "compute/opencl/timeline.h"

namespace framelane::compute::opencl {

inline constexpr std::string_view kKhrRoute = "opencl-dma-buf";
inline constexpr std::string_view kArmRoute = "opencl-arm";
inline constexpr std::string_view kHostRoute = "opencl-host-pointer";

struct Memory : compute::Memory {
    Memory(MemoryHandle buffer, size_t bytes, bool isExternal)
        : compute::Memory(bytes), handle(std::move(buffer)), external(isExternal) {}
    ~Memory() override;

    static const Memory& of(const Binding& binding) { return static_cast<const Memory&>(*binding.memory); }

    MemoryHandle handle;
    bool external;  ///< It must be acquired before each use and released after.
    /// Staging memory on a discrete device stays mapped, through that queue, for as long as it lives.
    uint8_t* mapped = nullptr;
    cl_command_queue mappedOn = nullptr;
};

struct Program : compute::Program {
    using compute::Program::Program;

    KernelHandle kernel;
    /// The buffers in the order of the kernel's parameters.
    std::vector<int> parameters;
    std::array<size_t, 2> group{};
    int callsPerItem = 1;  ///< Divides the grid's width.
};

class Device : public compute::Device {
public:
    /// Retains the queue.
    explicit Device(cl_command_queue queue);
    ~Device() override;

    /// The one Device for a queue of the user's, so that stages on it share imports and need no waits.
    static std::shared_ptr<Device> adopt(cl_command_queue queue);

    bool follow(Queue queue, const Fence& fence) override;
    bool lost() const override;

    /// Puts commands on the queue that it is given. It may return an event to wait for besides that queue.
    using Enqueue = std::function<EventHandle(cl_command_queue)>;
    /// Calls `enqueue` while the memory is acquired.
    Fence runOn(Queue which, std::span<const Binding> bindings, const Enqueue& enqueue);

private:
    struct CommandQueue {
        QueueHandle handle;  ///< A transfer queue is made when it is first needed.
        bool outOfOrder = false;
        std::shared_ptr<Timeline> timeline;

        /// Makes later commands wait for all earlier ones, and for `also` if it is not null.
        void order(cl_event also = nullptr) const;
    };

    std::unique_ptr<compute::Memory> doImport(const ImportRoute& route, const ImportRange& region) override;
    std::unique_ptr<compute::Memory> doAllocate(size_t size, MemoryKind kind) override;
    void doUpload(const Binding& to, const Plane<const uint8_t>& from) override;
    void doDownload(const Binding& from, const Plane<uint8_t>& to) override;
    std::unique_ptr<compute::Program> doCompile(const Source& source) override;
    Fence doSubmit(const Job& job) override;
    Fence doTransfer(Queue queue, std::span<const PlaneTransfer> transfers) override;

    cl_command_queue computeQueue() const { return queues_[size_t(Queue::Compute)].handle.get(); }
    /// Call it with `queueMutex_` held.
    CommandQueue& open(Queue queue);

    cl_device_id device_;
    cl_context context_;
    clEnqueueAcquireExternalMemObjectsKHR_fn acquire_ = nullptr;
    clEnqueueReleaseExternalMemObjectsKHR_fn release_ = nullptr;
    decltype(&clImportMemoryARM) importArm_ = nullptr;
    /// Keeps each job's commands together, and guards the kernels' arguments.
    std::mutex queueMutex_;
    std::array<CommandQueue, kQueueCount> queues_;
};

/// clCreateBufferWithProperties(), or null if the loader is older than OpenCL 3.0. Linking to it would keep
/// the whole library from loading there.
decltype(&clCreateBufferWithProperties) createBufferWithProperties();

}  // namespace framelane::compute::opencl
