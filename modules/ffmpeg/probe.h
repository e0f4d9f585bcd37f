// SPDX-License-Identifier: MIT
#pragma once

#include "encoder_session.h"

namespace framelane::ffmpeg {

/// Whether an encoder opens and works: it must code pictures from a pool like `pool`, and start a key frame
/// on request, from which the software decoder alone gets those pictures back. The format is 4:2:0.
bool passesProbe(const AVCodec& encoder, const EncoderSession::Settings& settings,
                 const codecs::EncoderOptions& options, const PoolOptions& pool);

}  // namespace framelane::ffmpeg
