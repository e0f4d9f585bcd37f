// SPDX-License-Identifier: MIT
#include "graph/junction.h"
#include "stages/table.h"

namespace framelane::stages {

graph::StageType teeType() {
    return {
        .name = "tee",
        .summary = "Gives the same frames to several branches",
        .example = "pattern frames=30 ! tee name=t ! checksum  t. ! write path=bars.y4m",
        .make =
            [](const Properties&) {
                auto tee = std::make_unique<graph::Junction>();
                tee->branches = true;
                return tee;
            },
    };
}

}  // namespace framelane::stages
