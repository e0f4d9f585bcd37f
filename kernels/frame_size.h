// SPDX-License-Identifier: MIT
#pragma once

#include <fmt/core.h>
#include <framelane/error.h>

#include "kernels/formats.h"

namespace framelane::kernels {

/// Throws BadInput unless the size is within kMaxSide and kMaxFrameBytes. `what` is such as "the output".
inline void checkFrameSize(std::string_view what, const FormatInfo& info, int width, int height) {
    if (width < 1 || height < 1 || width > kMaxSide || height > kMaxSide)
        throw Error(ErrorCode::BadInput, fmt::format("{} cannot be {}x{}", what, width, height),
                    fmt::format("each side must be from 1 to {}", kMaxSide));
    if (const size_t bytes = info.frameBytes(width, height); bytes > kMaxFrameBytes)
        throw Error(
            ErrorCode::BadInput,
            fmt::format("{} at {}x{} takes {} MiB", toString(info.format), width, height, bytes >> 20),
            "the limit is 1 GiB a frame; use a smaller size");
}

}  // namespace framelane::kernels
