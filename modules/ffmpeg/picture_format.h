// SPDX-License-Identifier: MIT
// Chooses the format in which an encoder gets its pictures.
#pragma once

#include <framelane/codecs.h>

#include "av.h"

namespace framelane::ffmpeg {

/// The formats in which `encoder` could code `input`, the best first. They differ only in their layout.
/// Throws BadInput if there is none.
std::vector<PixelFormat> pictureFormats(const AVCodec& encoder, const VideoFormat& input,
                                        std::optional<PixelFormat> chosen);

/// The `convert` stage that gives such pictures. Nothing if the input is one already.
std::optional<StageSpec> conversionFor(const AVCodec& encoder, const VideoFormat& input, PixelFormat pixels);

}  // namespace framelane::ffmpeg
