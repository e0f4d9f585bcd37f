// SPDX-License-Identifier: MIT
// Gives frames to a VA-API encoder.
#pragma once

#include <framelane/stage_context.h>

#include "av.h"

namespace framelane::ffmpeg {

bool isVaapi(const AVCodec& encoder);
/// The paths of the host's DRM render nodes.
const std::vector<std::string>& renderNodes();

/// VA-API surfaces for frames of one format. It imports each dma-buf once, and uploads other frames.
class VaapiSurfaces {
public:
    /// Throws BadInput if no render node has a VA-API driver. The context, if any, counts the uploads.
    VaapiSurfaces(const VideoFormat& format, StageContext* context);

    /// A new reference, for an encoder's hw_frames_ctx.
    AVBufferRef* reference() const { return allocated(av_buffer_ref(frames_.get())); }
    /// `picture` describes the mapping of `frame`, and holds it. Afterwards it is a surface with those
    /// pixels.
    void replaceWithSurface(AVFrame& picture, const Frame& frame);

private:
    struct Import {
        Layout layout;
        AvFrame surface;  ///< Null if the driver refused the buffer.
    };

    Import import(const Frame& frame) const;

    StageContext* context_;
    AvBuffer frames_;
    BufferCache<Import> imports_;
};

}  // namespace framelane::ffmpeg
