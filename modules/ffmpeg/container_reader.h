// SPDX-License-Identifier: MIT
// The reading half of codecs::Library.
#pragma once

#include <framelane/codecs.h>

namespace framelane::ffmpeg {

std::unique_ptr<codecs::ContainerReader> makeContainerReader(codecs::ByteSource& source,
                                                             const codecs::ReaderOptions& options,
                                                             StageContext& context);

}  // namespace framelane::ffmpeg
