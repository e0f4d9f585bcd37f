// SPDX-License-Identifier: MIT
// The writing half of codecs::Library.
#pragma once

#include <framelane/codecs.h>

namespace framelane::ffmpeg {

bool containerHolds(std::string_view container, PixelFormat codec);

std::unique_ptr<codecs::ContainerWriter> makeContainerWriter(const codecs::ContainerOptions& options,
                                                             const Frame& first, codecs::ByteSink& sink,
                                                             StageContext& context);

}  // namespace framelane::ffmpeg
