// SPDX-License-Identifier: MIT
// The one interface behind which `convert` computes, on the CPU, OpenCL or Vulkan.
#pragma once

#include <framelane/frame.h>
#include <framelane/interop.h>

#include <framelane/stage_context.h>
#include <framelane/stream_config.h>
#include "kernels/conversion.h"

namespace framelane::compute {

/// What a converter asks of the pools on either side of it.
struct ConverterNeeds {
    BufferRequirements input{};
    BufferRequirements output{};
    int inFlight = 0;  ///< Fences that may be pending at once, the newest apart.
};

/// It gets only conversions that compute pixels: the stage handles views, and the frames' metadata.
/// Apart from needs(), calls never overlap.
class Converter {
public:
    virtual ~Converter() = default;

    virtual ExecutionInfo executionInfo() const = 0;
    /// Throws BadInput for a conversion that the device cannot do. Any thread may call it at any time.
    virtual ConverterNeeds requirements(const kernels::Conversion& /*conversion*/) const { return {}; }
    /// Before the first frame, and whenever formats, strides or the kind of memory change.
    virtual Routes prepare(const kernels::Conversion& conversion, const StreamConfig& input,
                           const StreamConfig& output) = 0;
    /// The input's fence may be pending. Returns a fence if a device is still working. If the host's
    /// cancellation ends a wait, it empties `output`.
    virtual Fence convert(const Frame& input, Frame& output) = 0;
};

/// `on` is "cpu", "opencl" or "vulkan"; `device` is as the property gives it. The host outlives the result.
std::unique_ptr<Converter> makeConverter(std::string_view on, std::string_view device, StageContext& context,
                                         DeviceAccess access = DeviceAccess::Auto);

}  // namespace framelane::compute
