// SPDX-License-Identifier: MIT
#include "vaapi.h"

#include <algorithm>
#include <filesystem>

#include "formats.h"

extern "C" {
#include <libavutil/hwcontext.h>
#include <libavutil/hwcontext_drm.h>
}

namespace framelane::ffmpeg {

bool isVaapi(const AVCodec& encoder) {
    return std::string_view(encoder.name).ends_with("_vaapi");
}

const std::vector<std::string>& renderNodes() {
    static const std::vector<std::string> nodes = [] {
        std::vector<std::string> found;
        std::error_code absent;
        for (const auto& entry : std::filesystem::directory_iterator("/dev/dri", absent))
            if (entry.path().filename().string().starts_with("renderD"))
                found.push_back(entry.path());
        std::ranges::sort(found);
        return found;
    }();
    return nodes;
}

VaapiSurfaces::VaapiSurfaces(const VideoFormat& format, StageContext* context) : context_(context) {
    const CapturedLog log;
    AVBufferRef* opened = nullptr;
    if (std::ranges::none_of(renderNodes(), [&](const std::string& node) {
            return av_hwdevice_ctx_create(&opened, AV_HWDEVICE_TYPE_VAAPI, node.c_str(), nullptr, 0) >= 0;
        }))
        throw Error(ErrorCode::BadInput, "no device in /dev/dri opens with a VA-API driver",
                    "install the GPU's driver and join the group render, or leave encoder out");
    const AvBuffer device(opened);
    frames_.reset(allocated(av_hwframe_ctx_alloc(device.get())));
    auto& frames = *reinterpret_cast<AVHWFramesContext*>(frames_->data);
    frames.format = AV_PIX_FMT_VAAPI;
    frames.sw_format = toAv(format.pixels);
    frames.width = format.width;
    frames.height = format.height;
    log.check(av_hwframe_ctx_init(frames_.get()), "VA-API has no surfaces of " + toString(format),
              ErrorCode::BadInput, "leave encoder out");
}

VaapiSurfaces::Import VaapiSurfaces::import(const Frame& frame) const {
    const Layout& layout = frame.layout();
    const Buffer& buffer = *frame.buffers().front();
    if (frame.buffers().size() > 1 || buffer.dmaBuf() < 0)
        return {layout, nullptr};

    const AvFrame source = makeAvFrame();
    source->format = AV_PIX_FMT_DRM_PRIME;
    source->width = frame.format().width;
    source->height = frame.format().height;
    source->buf[0] = allocated(av_buffer_allocz(sizeof(AVDRMFrameDescriptor)));
    source->data[0] = source->buf[0]->data;
    auto& descriptor = *reinterpret_cast<AVDRMFrameDescriptor*>(source->data[0]);
    descriptor.nb_objects = 1;
    descriptor.objects[0] = {.fd = buffer.dmaBuf(), .size = buffer.size(), .format_modifier = 0};
    descriptor.nb_layers = 1;
    // DRM has the same fourccs as V4L2 for NV12 and P010.
    descriptor.layers[0].format = uint32_t(frame.format().pixels);
    descriptor.layers[0].nb_planes = layout.planeCount;
    for (int plane = 0; plane < layout.planeCount; ++plane)
        descriptor.layers[0].planes[plane] = {.object_index = 0,
                                              .offset = ptrdiff_t(layout.planes[plane].offset),
                                              .pitch = ptrdiff_t(layout.planes[plane].stride)};

    AvFrame surface = makeAvFrame();
    surface->format = AV_PIX_FMT_VAAPI;
    surface->hw_frames_ctx = reference();
    if (av_hwframe_map(surface.get(), source.get(), AV_HWFRAME_MAP_READ | AV_HWFRAME_MAP_DIRECT) < 0)
        surface.reset();
    return {layout, std::move(surface)};
}

void VaapiSurfaces::replaceWithSurface(AVFrame& picture, const Frame& frame) {
    const CapturedLog log;
    const Import& imported = imports_.get(*frame.buffers().front(), [&] { return import(frame); });
    const AvFrame surface = makeAvFrame();
    if (imported.surface && imported.layout == frame.layout()) {
        log.check(av_frame_ref(surface.get(), imported.surface.get()), "cannot use a VA-API surface");
        // The frame must stay out of its pool while the device reads it.
        surface->buf[1] = std::exchange(picture.buf[0], nullptr);
    } else {
        if (context_)
            context_->countCopy(Side::Input, Layout::packed(frame.format()).extent(),
                                "the frames are no dma-bufs that VA-API imports; make /dev/udmabuf usable, "
                                "or choose a software encoder");
        log.check(av_hwframe_get_buffer(frames_.get(), surface.get(), 0), "cannot get a VA-API surface");
        log.check(av_hwframe_transfer_data(surface.get(), &picture, 0), "cannot upload a frame to VA-API");
    }
    av_frame_unref(&picture);
    av_frame_move_ref(&picture, surface.get());
}

}  // namespace framelane::ffmpeg
