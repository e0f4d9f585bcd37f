// SPDX-License-Identifier: MIT
// Caps, and what they mean in our terms.
#pragma once

#include <framelane/capture.h>
#include <gst/video/video.h>

#include <vector>

#include "owned.h"

namespace framelane::gst {

/// What fixed caps say of their buffers.
struct Video {
    /// Throws if they describe no frame of ours.
    static Video of(const GstCaps* caps);

    VideoFormat format;
    /// Of a buffer without a GstVideoMeta. A compressed frame's plane has no stride and no length.
    Layout layout;
    size_t size = 0;
    /// Its format is unknown unless this is video/x-raw.
    GstVideoInfo info{};
    /// The caps promise dma-bufs.
    bool dmaDrm = false;

    bool raw() const { return GST_VIDEO_INFO_FORMAT(&info) != GST_VIDEO_FORMAT_UNKNOWN; }
    bool compressed() const { return size == 0; }
    /// GStreamer's number for one of our planes, and the reverse.
    int gstPlane(int plane) const;
    /// The bytes of a plane with this stride, without the last row's padding.
    size_t planeLength(int plane, size_t stride) const;
};

enum class Formats : uint8_t {
    Convertible,  ///< What `convert` reads: video/x-raw, video/x-bayer and image/jpeg.
    WithTensors,  ///< video/x-raw and float tensors.
    All,          ///< These, and what only passes through.
};

/// For a pad template. Where GStreamer has DMA_DRM, those caps come first.
Owned<GstCaps> templateCaps(Formats formats);
/// Fixed caps. Throws for a format that GStreamer has no name for.
Owned<GstCaps> capsOf(const VideoFormat& format);
/// The modes that GStreamer has names for.
Owned<GstCaps> capsOf(const std::vector<CaptureMode>& modes);

/// The same formats as memory:DMABuf, as far as they have a DRM fourcc. Empty before GStreamer 1.24.
Owned<GstCaps> toDmaDrm(const GstCaps* caps);
/// The same formats without a memory feature. Tiled ones are left out.
Owned<GstCaps> toPlain(const GstCaps* caps);

/// Unspecified where a tag is unknown, or has no name of ours.
Colour colourOf(const GstVideoColorimetry& colorimetry);
/// What is unspecified gets the default for the format.
GstVideoColorimetry colorimetryOf(const VideoFormat& format);

}  // namespace framelane::gst
