// SPDX-License-Identifier: MIT
// A frame as a GstBuffer, and a GstBuffer as a frame. No pixel moves either way.
#pragma once

#include <framelane/frame.h>

#include "caps.h"

namespace framelane::gst {

/// Whether the frame can be read without a GstVideoMeta.
bool hasDefaultLayout(const Frame& frame, const Video& video);

/// Gives an empty buffer the frame's memory and, for raw video, a GstVideoMeta. Without `keepOffset` the
/// memory starts at the first plane, for readers that ignore the meta. `token` lives as long as the buffer's
/// memory.
void wrapFrame(GstBuffer* buffer, Frame frame, const Video& video, bool keepOffset,
               std::shared_ptr<void> token = {});

/// Whether each plane lies within one GstMemory, as unwrapFrame() needs.
bool hasWholePlanes(GstBuffer* buffer, const Video& video);

/// The frame in a buffer whose pixels the caller will not touch again. It keeps the memory alive and
/// unchanged. A frame that wrapFrame() made comes back as it was, and is exclusive if nothing else refers to
/// it. Any other is exclusive only if `access` asks for that, and the buffer allows it. Throws if the buffer
/// does not hold what the caps say.
Frame unwrapFrame(GstBuffer* buffer, const Video& video, Access access);

}  // namespace framelane::gst
