// SPDX-License-Identifier: MIT
// What `opencl` and `vulkan` have in common, which is all but their names.
#pragma once

#include <framelane/plugin.h>

namespace framelane::stages {

/// `api` names the stage, the back end and the Meson feature. All three arguments are literals.
graph::StageType kernelStageType(std::string_view api, std::string_view summary, std::string_view example);

}  // namespace framelane::stages
