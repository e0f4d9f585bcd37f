// SPDX-License-Identifier: MIT
// The one interface behind which `convert` computes, on the CPU, OpenCL or Vulkan.
#pragma once

#include <framelane/frame.h>
#include <framelane/interop.h>

#include <framelane/stage_context.h>
#include <framelane/stream_config.h>
#include "kernels/conversion.h"

namespace framelane::compute {

/// What a converter requires of its input and output pools.
struct ConverterRequirements {
    BufferRequirements input{};
    BufferRequirements output{};
    int inFlight = 0;  ///< How many fences may be pending at once, besides the newest.
};

/// A converter gets only conversions that compute pixels. The stage handles views and the frames' metadata.
/// Apart from requirements(), calls never overlap.
class Converter {
public:
    virtual ~Converter() = default;

    virtual ExecutionInfo executionInfo() const = 0;
    /// Throws BadInput for a conversion that the device cannot do. Any thread may call it at any time.
    virtual ConverterRequirements requirements(const kernels::Conversion& /*conversion*/) const { return {}; }
    /// Called before the first frame, and whenever formats, strides or the kind of memory change.
    virtual Routes prepare(const kernels::Conversion& conversion, const StreamConfig& input,
                           const StreamConfig& output) = 0;
    /// The input's fence may be pending. Returns a fence if a device is still working. If the run is
    /// cancelled during a wait, `output` is emptied.
    virtual Fence convert(const Frame& input, Frame& output) = 0;
};

/// `on` is "cpu", "opencl" or "vulkan", and `device` is the stage's property. `context` must outlive the
/// result.
std::unique_ptr<Converter> makeConverter(std::string_view on, std::string_view device, StageContext& context,
                                         DeviceAccess access = DeviceAccess::Auto);

}  // namespace framelane::compute
