// SPDX-License-Identifier: MIT
// Finds the frames of plain MJPEG: JPEG pictures one after another, with no index.
#pragma once

#include "files/demuxer.h"

namespace framelane::files {

/// Whether the file's name, its first bytes or the user say that it is MJPEG.
bool isPlainMjpeg(InputFile& file, const InputOptions& options);

/// Damaged frames are passed on, for their decoder to judge. Only those that no size or start is known for
/// are counted as dropped.
std::unique_ptr<Demuxer> makeMjpegDemuxer(InputFile& file, StageContext& context);

}  // namespace framelane::files
