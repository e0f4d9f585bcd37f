// SPDX-License-Identifier: MIT
#include "stages/table.h"

namespace framelane::stages {

std::span<const graph::StageType> table() {
    static const std::vector<graph::StageType> types = {
        v4l2Type(),    readType(),        patternType(), subscribeType(), pullType(),
        convertType(), deinterlaceType(), openclType(),  vulkanType(),    rateType(),
        composeType(), teeType(),         queueType(),   writeType(),     checksumType(),
        publishType(), serveType(),       displayType(), v4l2outType(),   discardType(),
    };
    return types;
}

}  // namespace framelane::stages
