// SPDX-License-Identifier: MIT
// The built-in stages. Each is defined in the file of its name.
#pragma once

#include <framelane/plugin.h>

namespace framelane::stages {

graph::StageType v4l2Type();
graph::StageType v4l2outType();
graph::StageType readType();
graph::StageType patternType();
graph::StageType convertType();
graph::StageType deinterlaceType();
graph::StageType openclType();
graph::StageType vulkanType();
graph::StageType rateType();
graph::StageType composeType();
graph::StageType teeType();
graph::StageType queueType();
graph::StageType writeType();
graph::StageType checksumType();
graph::StageType discardType();
graph::StageType displayType();
graph::StageType publishType();
graph::StageType subscribeType();
graph::StageType serveType();
graph::StageType pullType();

std::span<const graph::StageType> table();

}  // namespace framelane::stages
