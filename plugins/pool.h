// SPDX-License-Identifier: MIT
// Shareable memory for GStreamer: a pool that grows on demand, and a GstBufferPool over one.
#pragma once

#include <framelane/pool.h>

#include "caps.h"

namespace framelane::gst {

/// Frames of `layout`, each in a buffer of `size` bytes with a spare page for importers.
Pool makeFramePool(const VideoFormat& format, const Layout& layout, size_t size);

/// Whether new buffers are dma-bufs on this machine.
bool allocatesDmaBufs();

/// A pool of fd memory, which takes GstVideoMeta and GstVideoAlignment. Its user may ask for the first
/// without the second, and then gets strides that are multiples of `pitchAlignment`. If it cannot
/// allocate, `owner` posts the cause, since its user sees only GST_FLOW_ERROR.
Owned<GstBufferPool> makeBufferPool(GstElement* owner, size_t pitchAlignment);
bool isOurPool(GstBufferPool* pool);

/// Answers an allocation query with such a pool, and asks for `frames` more buffers than upstream needs.
/// `relayed` of them are for subscribers, for which a pool or a stream of ours grows by itself.
void proposePool(GstElement* owner, GstQuery* query, size_t pitchAlignment, guint frames, guint relayed);
/// Read `frames` and `relayed` from downstream's answer to an allocation query.
guint framesHeldDownstream(GstQuery* query);
guint framesRelayedDownstream(GstQuery* query);

}  // namespace framelane::gst
