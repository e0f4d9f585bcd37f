// SPDX-License-Identifier: MIT
// `convert` on an OpenCL or Vulkan device.
#pragma once

#include "compute/convert/device_plan.h"
#include "compute/converter.h"

namespace framelane::compute::convert {

/// Choices that change no pixel.
struct Tuning {
    /// By default, small pictures take the general program.
    std::optional<Build> build{};
    /// Lines for the prelude, such as "#define FL_BYTE_STORAGE 0\n".
    std::string defines{};
    DeviceAccess access = DeviceAccess::Auto;
};

std::unique_ptr<Converter> makeConverter(std::shared_ptr<Device> device, StageContext& context,
                                         Tuning tuning = {});

}  // namespace framelane::compute::convert
