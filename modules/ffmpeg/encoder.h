// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/codecs.h>

namespace framelane::ffmpeg {

/// Throws BadInput for an encoder or an option that FFmpeg does not have. The context outlives the result.
std::unique_ptr<codecs::Encoder> makeEncoder(const codecs::EncoderOptions& options, StageContext& context);

}  // namespace framelane::ffmpeg
