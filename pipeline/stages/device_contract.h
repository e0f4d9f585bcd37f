// SPDX-License-Identifier: MIT
// The contract of any stage that computes on a device.
#pragma once

#include <fmt/core.h>

#include <framelane/plugin.h>
#include "compute/binder.h"
#include "frame/layout.h"

namespace framelane::stages {

/// Throws BadInput for a format that no kernel can work on.
inline void checkHasRows(const VideoFormat& format) {
    if (!hasRows(format))
        throw Error(ErrorCode::BadInput,
                    fmt::format("a kernel cannot work on {}, which has no rows", toString(format.pixels)),
                    "use an uncompressed, linear format");
}

/// Throws BadInput if the stage cannot turn such inputs into that output.
inline graph::Contract deviceContract(std::span<const VideoFormat> inputs, const VideoFormat& output,
                                      const compute::Binder& binder, bool inPlace = false, int history = 0) {
    const VideoFormat& input = inputs.front();
    for (const VideoFormat& format : inputs)
        checkHasRows(format);
    checkHasRows(output);
    checkSize(output);
    if (inPlace && output != input)
        throw Error(
            ErrorCode::BadInput,
            fmt::format("a kernel cannot turn {} into {} in place", toString(input), toString(output)),
            "keep the format and the size, or do not work in place");
    BufferRequirements inputRequirements = binder.inputRequirements();
    inputRequirements.memory.writes = inPlace;
    return {.flow = inPlace ? graph::Flow::InPlace : graph::Flow::Produce,
            .output = output,
            .inputRequirements = inputRequirements,
            .outputRequirements = binder.outputRequirements(),
            .history = history,
            .inFlight = compute::kFramesInFlight};
}

}  // namespace framelane::stages
