// SPDX-License-Identifier: MIT
// Running jobs on an OpenCL queue.
#include <algorithm>

#include "base/system.h"
#include "compute/opencl/device.h"

namespace framelane::compute::opencl {

void Device::CommandQueue::order(cl_event also) const {
    if (outOfOrder)
        check(clEnqueueBarrierWithWaitList(handle.get(), 0, nullptr, nullptr),
              "clEnqueueBarrierWithWaitList");
    if (also)
        check(clEnqueueBarrierWithWaitList(handle.get(), 1, &also, nullptr), "clEnqueueBarrierWithWaitList");
}

Device::CommandQueue& Device::open(Queue queue) {
    CommandQueue& chosen = queues_[size_t(queue)];
    if (!chosen.handle) {
        cl_int status = CL_SUCCESS;
        chosen.handle.reset(clCreateCommandQueue(context_, device_, 0, &status));
        check(status, "clCreateCommandQueue");
    }
    return chosen;
}

bool Device::follow(Queue queue, const Fence& fence) {
    const auto source = std::ranges::find_if(
        queues_, [&](const CommandQueue& each) { return each.timeline == fence.timeline(); });
    if (source == queues_.end())
        return false;
    if (&*source == &queues_[size_t(queue)])
        return true;
    if (const EventHandle event = source->timeline->pendingEvent(fence.point())) {
        const std::lock_guard lock(queueMutex_);
        open(queue).order(event.get());
    }
    return true;
}

bool Device::lost() const {
    return std::ranges::any_of(queues_, [](const CommandQueue& queue) { return queue.timeline->failed(); });
}

Fence Device::runOn(Queue which, std::span<const Binding> bindings, const Enqueue& enqueue) {
    std::array<cl_mem, kMaxBuffers> external{};
    cl_uint count = 0;
    for (const Binding& binding : bindings)
        if (const Memory& memory = Memory::of(binding);
            memory.external && std::ranges::count(external, memory.handle.get()) == 0)
            external.at(count++) = memory.handle.get();

    const std::lock_guard lock(queueMutex_);
    const CommandQueue& chosen = open(which);
    cl_command_queue queue = chosen.handle.get();
    bool acquired = false;
    try {
        chosen.order();
        if (count > 0) {
            check(acquire_(queue, count, external.data(), 0, nullptr, nullptr),
                  "clEnqueueAcquireExternalMemObjectsKHR");
            acquired = true;
            chosen.order();
        }
        chosen.order(enqueue(queue).get());

        cl_event done = nullptr;
        if (std::exchange(acquired, false))
            check(release_(queue, count, external.data(), 0, nullptr, &done),
                  "clEnqueueReleaseExternalMemObjectsKHR");
        else
            check(clEnqueueMarkerWithWaitList(queue, 0, nullptr, &done), "clEnqueueMarkerWithWaitList");
        EventHandle owner(done);
        check(clFlush(queue), "clFlush");
        return chosen.timeline->append(std::move(owner));
    } catch (...) {
        // The caller gets no fence, and releases the frames at once.
        clFinish(queue);
        if (acquired) {
            release_(queue, count, external.data(), 0, nullptr, nullptr);
            clFinish(queue);
        }
        throw;
    }
}

Fence Device::doSubmit(const Job& job) {
    return runOn(Queue::Compute, job.bindings, [&job](cl_command_queue queue) {
        const auto& program = static_cast<const Program&>(job.program);
        cl_kernel kernel = program.kernel.get();
        const Arguments arguments(job, 0);
        cl_uint index = 0;
        check(clSetKernelArg(kernel, index++, arguments.bytes().size(), arguments.bytes().data()),
              "clSetKernelArg");
        for (const int buffer : program.parameters) {
            cl_mem memory = Memory::of(job.bindings[buffer]).handle.get();
            check(clSetKernelArg(kernel, index++, sizeof(cl_mem), static_cast<const void*>(&memory)),
                  "clSetKernelArg");
        }
        const std::array size{roundUp(std::max(job.grid.width / program.callsPerItem, 1), program.group[0]),
                              roundUp(std::max(job.grid.height, 1), program.group[1])};
        check(clEnqueueNDRangeKernel(queue, kernel, 2, nullptr, size.data(), program.group.data(), 0, nullptr,
                                     nullptr),
              "clEnqueueNDRangeKernel");
        return EventHandle();
    });
}

}  // namespace framelane::compute::opencl
