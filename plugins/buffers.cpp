// SPDX-License-Identifier: MIT
#include "buffers.h"

#include <fmt/core.h>
#include <framelane/error.h>

#include <algorithm>

#include "wrappers.h"

namespace framelane::gst {
namespace {

/// With offsets from the start of the GstBuffer.
Layout layoutIn(GstBuffer* buffer, const Video& video) {
    Layout layout = video.layout;
    if (video.compressed()) {
        layout.planes[0].length = gst_buffer_get_size(buffer);
        return layout;
    }
    const GstVideoMeta* meta = gst_buffer_get_video_meta(buffer);
    for (int plane = 0; meta && plane < std::min(layout.planeCount, int(meta->n_planes)); ++plane) {
        const int stride = meta->stride[video.gstPlane(plane)];
        if (stride < 0)
            throw Error(ErrorCode::BadInput, "the buffer's rows run from the bottom up",
                        "have upstream give a positive stride");
        layout.planes[plane] = {0, meta->offset[video.gstPlane(plane)], size_t(stride),
                                video.planeLength(plane, size_t(stride))};
    }
    return layout;
}

struct PlaneSpan {
    guint first = 0;
    guint count = 0;
    gsize skip = 0;
};

PlaneSpan findPlane(GstBuffer* buffer, const PlaneLayout& plane) {
    PlaneSpan span;
    const size_t size = gst_buffer_get_size(buffer);
    if (plane.offset >= size || plane.length > size - plane.offset ||
        !gst_buffer_find_memory(buffer, plane.offset, plane.length, &span.first, &span.count, &span.skip))
        throw Error(ErrorCode::BadInput,
                    fmt::format("a buffer of {} bytes is too small for a plane of {} at offset {}", size,
                                plane.length, plane.offset),
                    "check upstream's caps and GstVideoMeta; raw video from a file needs rawvideoparse");
    return span;
}

VideoFormat formatIn(GstBuffer* buffer, const Video& video) {
    VideoFormat format = video.format;
    const bool mixed = GST_VIDEO_INFO_INTERLACE_MODE(&video.info) == GST_VIDEO_INTERLACE_MODE_MIXED;
    if (mixed && !GST_BUFFER_FLAG_IS_SET(buffer, GST_VIDEO_BUFFER_FLAG_INTERLACED))
        format.field = Field::Progressive;
    else if (format.field != Field::Progressive &&
             (mixed || GST_VIDEO_INFO_FIELD_ORDER(&video.info) == GST_VIDEO_FIELD_ORDER_UNKNOWN))
        format.field =
            GST_BUFFER_FLAG_IS_SET(buffer, GST_VIDEO_BUFFER_FLAG_TFF) ? Field::TopFirst : Field::BottomFirst;
    return format;
}

/// Whether the caller's reference is the only way to the pixels.
bool isSoleReference(GstBuffer* buffer) {
    for (guint index = 0; index < gst_buffer_n_memory(buffer); ++index) {
        const GstMemory* memory = gst_buffer_peek_memory(buffer, index);
        if (memory->parent || GST_MINI_OBJECT_REFCOUNT_VALUE(memory) != 1)
            return false;
    }
    return gst_buffer_is_writable(buffer);
}

/// A GstBuffer, and those of its memories that had to be mapped.
class MappedBuffer {
public:
    explicit MappedBuffer(GstBuffer* buffer) : buffer_(gst_buffer_ref(buffer)) {}
    MappedBuffer(const MappedBuffer&) = delete;
    MappedBuffer& operator=(const MappedBuffer&) = delete;
    ~MappedBuffer() {
        for (GstMapInfo& map : std::span(maps_).first(count_))
            gst_memory_unmap(map.memory, &map);
    }

    const GstMapInfo& map(GstMemory* memory, Access access) {
        if (!gst_memory_map(memory, &maps_[count_],
                            access == Access::Read ? GST_MAP_READ : GST_MAP_READWRITE))
            throw Error(ErrorCode::Failed,
                        fmt::format("cannot map a buffer's {}", memory->allocator->mem_type));
        return maps_[count_++];
    }

private:
    Owned<GstBuffer> buffer_;
    std::array<GstMapInfo, kMaxPlanes> maps_{};
    size_t count_ = 0;
};

}  // namespace

bool hasDefaultLayout(const Frame& frame, const Video& video) {
    const auto& planes = frame.layout().planes;
    if (video.compressed())
        return true;
    for (int plane = 0; plane < video.layout.planeCount; ++plane) {
        const PlaneLayout& usual = video.layout.planes[plane];
        if (planes[plane].buffer != planes[0].buffer || planes[plane].stride != usual.stride ||
            planes[plane].offset != planes[0].offset + usual.offset)
            return false;
    }
    return planes[0].offset + video.size <= frame.buffers()[planes[0].buffer]->size();
}

void wrapFrame(GstBuffer* buffer, Frame frame, const Video& video, bool keepOffset,
               std::shared_ptr<void> token) {
    frame.fence().wait();
    const Layout layout = frame.layout();
    const Field field = frame.format().field;
    const bool usual = hasDefaultLayout(frame, video);
    const size_t skipped = usual && !(keepOffset && video.raw()) ? layout.planes[0].offset : 0;

    const auto shared = std::make_shared<SharedFrame>();
    std::ranges::copy(frame.buffers(), shared->buffers.begin());
    shared->frame = std::move(frame);
    shared->token = std::move(token);

    std::array<size_t, kMaxPlanes> starts{};
    for (int index = 0; index < kMaxPlanes; ++index) {
        size_t end = layout.extent(index);
        if (end == 0)
            continue;
        if (usual && !video.compressed())
            end = layout.planes[0].offset + video.size;
        starts[index] = gst_buffer_get_size(buffer);
        gst_buffer_append_memory(buffer, wrapMemory(shared, index, skipped, end - skipped));
    }
    if (!video.raw())
        return;

    gsize offsets[GST_VIDEO_MAX_PLANES]{};
    gint strides[GST_VIDEO_MAX_PLANES]{};
    for (int index = 0; index < layout.planeCount; ++index) {
        const PlaneLayout& plane = layout.planes[index];
        offsets[video.gstPlane(index)] = starts[plane.buffer] + plane.offset - skipped;
        strides[video.gstPlane(index)] = gint(plane.stride);
    }
    GstVideoFormat format = GST_VIDEO_INFO_FORMAT(&video.info);
    gst_buffer_add_video_meta_full(buffer, GST_VIDEO_FRAME_FLAG_NONE, format, guint(video.format.width),
                                   guint(video.format.height), guint(layout.planeCount), offsets, strides);
    GST_BUFFER_FLAG_UNSET(buffer, GST_VIDEO_BUFFER_FLAG_INTERLACED | GST_VIDEO_BUFFER_FLAG_TFF);
    if (field != Field::Progressive)
        GST_BUFFER_FLAG_SET(buffer, GST_VIDEO_BUFFER_FLAG_INTERLACED);
    if (field == Field::TopFirst)
        GST_BUFFER_FLAG_SET(buffer, GST_VIDEO_BUFFER_FLAG_TFF);
}

bool hasWholePlanes(GstBuffer* buffer, const Video& video) {
    if (gst_buffer_n_memory(buffer) == 1)
        return true;
    const Layout layout = layoutIn(buffer, video);
    return std::ranges::all_of(std::span(layout.planes).first(size_t(layout.planeCount)),
                               [&](const PlaneLayout& plane) { return findPlane(buffer, plane).count == 1; });
}

Frame unwrapFrame(GstBuffer* buffer, const Video& video, Access access) {
    const bool alone = isSoleReference(buffer);
    if (!alone || !gst_buffer_is_all_memory_writable(buffer))
        access = Access::Read;
    const VideoFormat format = formatIn(buffer, video);
    Layout layout = layoutIn(buffer, video);
    const auto planes = std::span(layout.planes).first(size_t(layout.planeCount));

    auto mapped = std::make_shared<MappedBuffer>(buffer);
    std::array<GstMemory*, kMaxPlanes> memories{};
    std::array<MemoryLocation, kMaxPlanes> places;
    for (size_t index = 0; index < planes.size(); ++index) {
        const PlaneSpan span = findPlane(buffer, planes[index]);
        if (span.count != 1)
            throw Error(ErrorCode::BadInput, "a plane of the buffer is split over several memories");
        GstMemory* memory = memories[index] = gst_buffer_peek_memory(buffer, span.first);
        const auto first = size_t(std::ranges::find(memories, memory) - memories.begin());
        places[index] = first < index ? places[first] : locate(memory, access);
        if (!places[index].buffer)
            places[index] = locate(mapped->map(memory, access), access);
        planes[index].offset = places[index].offset + span.skip;
    }

    SharedFrame* shared = places[0].shared;
    const bool ours = shared && shared->frame &&
                      std::ranges::count(places, shared, &MemoryLocation::shared) == layout.planeCount;
    std::array<std::shared_ptr<Buffer>, kMaxPlanes> buffers;
    if (ours)
        buffers = shared->buffers;
    for (size_t index = 0; index < planes.size(); ++index) {
        auto known = std::ranges::find(buffers, places[index].buffer);
        if (known == buffers.end())
            *(known = std::ranges::find(buffers, nullptr)) = places[index].buffer;
        planes[index].buffer = int(known - buffers.begin());
    }
    if (!ours)
        return Frame::wrap(format, layout, {buffers.begin(), std::ranges::find(buffers, nullptr)},
                           [mapped = std::move(mapped)] {});

    // The frame itself goes on, so that it keeps its attachments, and its pool can grow for subscribers.
    Frame frame = alone ? std::move(shared->frame) : shared->frame;
    frame.reinterpret(format, layout);
    return frame;
}

}  // namespace framelane::gst
