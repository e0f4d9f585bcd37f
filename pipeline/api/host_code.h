// SPDX-License-Identifier: MIT
// The parts of a stage with a user's own device code that are the same for OpenCL and Vulkan.
#pragma once

#include <framelane/interop.h>

#include "compute/binder.h"
#include "frame/layout.h"

namespace framelane {

struct HostCode {
    std::string_view api;
    DeviceStageOptions options;
    std::function<std::shared_ptr<compute::Device>()> openDevice;
    /// Submits one frame's work. The bindings are in the order that compute::Binder::run() describes.
    std::function<Fence(compute::Device&, std::span<const compute::Binding>, const Frame& input,
                        const Frame& output, std::span<const Frame> history)>
        submit;
};

/// Throws BadInput for options that cannot be met.
StageSpec hostCodeStage(HostCode code);

/// Translates one frame's bindings into an API's handles. `BackendMemory` is that back end's Memory type.
template <class Handle, class BackendMemory>
class DeviceFrames {
public:
    DeviceFrames(std::span<const compute::Binding> bindings, const Frame& input, const Frame& output,
                 std::span<const Frame> history)
        : historyCount_(history.size()) {
        input_ = take(bindings, input);
        for (size_t age = 0; age < history.size(); ++age)
            history_[age] = take(bindings, history[age]);
        output_ = bindings.empty() ? input_ : take(bindings, output);
    }

    DeviceWork<Handle> work() const { return {input_, output_, std::span(history_).first(historyCount_)}; }

private:
    static DeviceFrame<Handle> take(std::span<const compute::Binding>& bindings, const Frame& frame) {
        DeviceFrame<Handle> result{.frame = &frame, .planeCount = frame.layout().planeCount};
        for (int index = 0; index < result.planeCount; ++index) {
            const compute::Binding& binding = bindings[index];
            const Plane<uint8_t> shape = planeShape(frame.format(), frame.layout(), index);
            result.planes[index] = {BackendMemory::of(binding).handle.get(), binding.offset, binding.stride,
                                    shape.rowBytes, shape.rows};
        }
        bindings = bindings.subspan(result.planeCount);
        return result;
    }

    DeviceFrame<Handle> input_;
    DeviceFrame<Handle> output_;
    std::array<DeviceFrame<Handle>, compute::kMaxHistory> history_;
    size_t historyCount_;
};

}  // namespace framelane
