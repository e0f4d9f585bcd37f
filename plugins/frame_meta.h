// SPDX-License-Identifier: MIT
// A GstMeta with a frame's metadata and attachments. It has no tags, so decoders, encoders and filters copy
// it to the buffers that they make.
#pragma once

#include <framelane/frame.h>
#include <gst/gst.h>

namespace framelane::gst {

/// The attachment that carries GStreamer's `image-orientation` tag, such as "rotate-90", through a stream.
inline constexpr std::string_view kOrientationKey = GST_TAG_IMAGE_ORIENTATION;

/// The meta does not keep the frame's pixels alive.
void addFrameMeta(GstBuffer* buffer, const Frame& frame);
/// A frame without pixels, valid while the buffer is. Null if the buffer has no such meta.
const Frame* findFrameMeta(GstBuffer* buffer);
/// Gives `frame` those attachments of the buffer's meta that it lacks.
void restoreAttachments(GstBuffer* buffer, Frame& frame);

}  // namespace framelane::gst
