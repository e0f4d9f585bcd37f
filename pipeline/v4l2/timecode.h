// SPDX-License-Identifier: MIT
// SMPTE timecode, as V4L2 carries it in a buffer and as a frame carries it in an attachment.
#pragma once

#include <framelane/frame.h>
#include <linux/videodev2.h>

namespace framelane::v4l2 {

/// Attaches `timecode` as "HH:MM:SS:FF", with ';' before FF if it is drop-frame, and any user bits as
/// `timecode-user-bits`. A timecode that names no time of day is left out.
void attachTimecode(Frame& frame, const v4l2_timecode& timecode);
/// Returns nothing unless the frame has a `timecode` attachment in that form.
std::optional<v4l2_timecode> timecodeOf(const Frame& frame);

}  // namespace framelane::v4l2
