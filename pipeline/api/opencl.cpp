// SPDX-License-Identifier: MIT
// A user's OpenCL host code as a stage.
#include <framelane/opencl.h>

#include "api/host_code.h"
#include "compute/opencl/device.h"

namespace framelane {

StageSpec openclStage(cl_command_queue queue, std::function<cl_event(const OpenClWork&)> enqueue,
                      DeviceStageOptions options) {
    namespace backend = compute::opencl;
    if (!queue || !enqueue)
        throw Error(ErrorCode::BadInput, "an OpenCL stage needs a command queue and a function");
    backend::check(clRetainCommandQueue(queue), "clRetainCommandQueue");
    const std::shared_ptr<_cl_command_queue> retained = backend::QueueHandle(queue);
    return hostCodeStage(
        {.api = "opencl",
         .options = std::move(options),
         .openDevice = [retained] { return backend::Device::adopt(retained.get()); },
         .submit =
             [enqueue = std::move(enqueue)](compute::Device& device, auto bindings, const auto&... frames) {
                 const DeviceFrames<cl_mem, backend::Memory> handles(bindings, frames...);
                 return static_cast<backend::Device&>(device).runOn(
                     compute::Queue::Compute, bindings, [&enqueue, &handles](cl_command_queue) {
                         return backend::EventHandle(enqueue(handles.work()));
                     });
             }});
}

}  // namespace framelane
