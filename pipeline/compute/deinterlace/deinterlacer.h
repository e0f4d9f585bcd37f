// SPDX-License-Identifier: MIT
// The one interface behind which `deinterlace` computes, on the CPU, OpenCL or Vulkan.
#pragma once

#include "compute/converter.h"
#include "kernels/deinterlace.h"

namespace framelane::compute {

/// Apart from requirements(), calls never overlap.
class Deinterlacer {
public:
    virtual ~Deinterlacer() = default;

    virtual ExecutionInfo executionInfo() const = 0;
    /// Any thread may call it at any time.
    virtual ConverterRequirements requirements() const { return {}; }
    /// Called before the first frame, and whenever formats, strides or the kind of memory change.
    virtual Routes prepare(const StreamConfig& input, const StreamConfig& output) = 0;
    /// Returns when `output` is complete, or empties it if the run was cancelled. `laterIsNew` is false if
    /// the last call had that frame too, and the caller has held it since. `earlier` is `later`, or was once.
    virtual void run(const Frame& earlier, const Frame& later, bool laterIsNew, kernels::FieldChoice field,
                     Frame& output) = 0;
};

/// The arguments are as for makeConverter().
std::unique_ptr<Deinterlacer> makeDeinterlacer(std::string_view on, std::string_view device,
                                               StageContext& context, DeviceAccess access);

}  // namespace framelane::compute
