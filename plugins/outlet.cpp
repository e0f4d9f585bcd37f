// SPDX-License-Identifier: MIT
#include "outlet.h"

#include <framelane/adapter.h>

#include <algorithm>

#include "buffers.h"

namespace framelane::gst {

void Outlet::setCaps(const GstCaps* caps) {
    video_ = Video::of(caps);
    copies_.reset();
}

void Outlet::learn(GstQuery* query) {
    takesVideoMeta_ = gst_query_find_allocation_meta(query, GST_VIDEO_META_API_TYPE, nullptr);
    held_ = framesHeldDownstream(query);
    relayed_ = framesRelayedDownstream(query);
}

std::string_view Outlet::copyReason(const Frame& frame) const {
    const auto isDmaBuf = [](const std::shared_ptr<Buffer>& buffer) { return buffer->dmaBuf() >= 0; };
    // These caps imply no layout, so whoever takes them takes the meta.
    if (video_.dmaDrm)
        return std::ranges::all_of(frame.buffers(), isDmaBuf)
                   ? ""
                   : "downstream takes only dma-bufs, and they lie in other memory; allow plain video/x-raw";
    if ((takesVideoMeta_ && video_.raw()) || hasDefaultLayout(frame, video_))
        return {};
    return "they have padded strides or planes, and downstream does not take GstVideoMeta; use an element "
           "that "
           "does, such as fakevideosink for fakesink";
}

Frame Outlet::copy(const Frame& frame, const std::string& reason) {
    element_.countCopy(Layout::packed(frame.format()).extent(), reason);
    if (!copies_)
        copies_ = makeFramePool(video_.format, video_.layout, video_.size);
    Frame result = acquireOrGrow(*copies_);
    copyFrame(frame, result);
    return result;
}

void Outlet::fill(GstBuffer* buffer, Frame frame, std::shared_ptr<void> token) {
    if (const std::string_view reason = copyReason(frame); !reason.empty()) {
        frame = copy(frame, std::string(reason));
        token.reset();
        if (!copyReason(frame).empty())
            throw Error(ErrorCode::Failed, "downstream takes only dma-bufs, and none can be allocated",
                        "allow plain video/x-raw, or get access to /dev/udmabuf");
    }
    wrapFrame(buffer, std::move(frame), video_, takesVideoMeta_, std::move(token));
}

Owned<GstBuffer> withWholePlanes(Owned<GstBuffer> buffer, const Video& video, Element& element) {
    if (hasWholePlanes(buffer.get(), video))
        return buffer;
    element.countCopy(gst_buffer_get_size(buffer.get()),
                      "upstream splits a plane over several memories; have it use the pool that is offered");
    buffer.reset(gst_buffer_make_writable(buffer.release()));
    gst_buffer_replace_all_memory(buffer.get(), gst_buffer_get_all_memory(buffer.get()));
    return buffer;
}

}  // namespace framelane::gst
