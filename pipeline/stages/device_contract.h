// SPDX-License-Identifier: MIT
// The contract of any stage that computes on a device.
#pragma once

#include <fmt/core.h>

#include "compute/binder.h"
#include "frame/layout.h"
#include "graph/stage.h"

namespace framelane::stages {

/// Throws BadInput for formats that no kernel can work on.
inline graph::Contract deviceContract(const VideoFormat& input, const VideoFormat& output,
                                      const BufferRequirements& requirements, bool inPlace = false,
                                      int history = 0) {
    for (const VideoFormat& format : {input, output})
        if (!hasRows(format))
            throw Error(ErrorCode::BadInput,
                        fmt::format("a kernel cannot work on {}, which has no rows", toString(format.pixels)),
                        "use an uncompressed, linear format");
    checkSize(output);
    if (inPlace && output != input)
        throw Error(
            ErrorCode::BadInput,
            fmt::format("a kernel cannot turn {} into {} in place", toString(input), toString(output)),
            "keep the format and the size, or do not work in place");
    return {.flow = inPlace ? graph::Flow::InPlace : graph::Flow::Produce,
            .output = output,
            .inputRequirements = requirements,
            .outputRequirements = requirements,
            .history = history,
            .inFlight = compute::kFramesInFlight};
}

}  // namespace framelane::stages
