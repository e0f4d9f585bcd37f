// SPDX-License-Identifier: MIT
#include "kernels/deinterlace.h"

#include <fmt/core.h>
#include <framelane/error.h>

namespace framelane::kernels {

SamplePacking samplePacking(PixelFormat format) {
    const FormatInfo info = formatInfo(format);
    const bool rgbBytes =
        info.model == Model::Rgb && info.depth == 8 && !info.isMosaic() && !info.hasBitFields();
    if (info.model != Model::Yuv && info.model != Model::Gray && !rgbBytes)
        throw Error(ErrorCode::BadInput,
                    fmt::format("it takes YUV, grey and 8-bit RGB, not {}",
                                info.name.empty() ? "a format that is unknown" : info.name),
                    "put a convert before it, such as: convert format=yuv444p10");
    if (format == PixelFormat::V210)
        return {.elementBytes = 4, .count = 3, .bits = 10};
    return {.elementBytes = info.sampleBytes(), .bits = info.depth, .shift = info.padBits};
}

}  // namespace framelane::kernels
