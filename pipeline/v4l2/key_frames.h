// SPDX-License-Identifier: MIT
// Which of a camera's coded frames can be decoded without earlier ones.
#pragma once

#include <framelane/frame.h>

namespace framelane::v4l2 {

/// `bufferFlags` are the v4l2_buffer's. USB cameras set none, so then an H.264 or HEVC frame's own headers
/// decide.
bool isKeyFrame(const Frame& frame, uint32_t bufferFlags);

}  // namespace framelane::v4l2
