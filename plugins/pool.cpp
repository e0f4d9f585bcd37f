// SPDX-License-Identifier: MIT
#include "pool.h"

#include <framelane/adapter.h>
#include <framelane/error.h>
#include <unistd.h>

#include <condition_variable>

#include "buffers.h"
#include "element.h"
#include "wrappers.h"

namespace framelane::gst {
namespace {

constexpr const char* kRelayedField = "framelane-relayed";

/// It keeps no GstBuffer: a frame returns to our pool when its lease ends, which may be in another process.
class BufferPool {
public:
    using Class = GstBufferPoolClass;

    explicit BufferPool(GstBufferPool* self) : self_(self) {}
    BufferPool(const BufferPool&) = delete;
    BufferPool& operator=(const BufferPool&) = delete;
    ~BufferPool() { g_weak_ref_clear(&owner); }

    static GType type() {
        static const GType type = registerType<BufferPool>(GST_TYPE_BUFFER_POOL, "GstFramelaneBufferPool");
        return type;
    }

    static void initClass(Class* klass) {
        klass->get_options = [](GstBufferPool*) {
            static const char* options[] = {GST_BUFFER_POOL_OPTION_VIDEO_META,
                                            GST_BUFFER_POOL_OPTION_VIDEO_ALIGNMENT, nullptr};
            return options;
        };
        klass->set_config = Method<&BufferPool::configure>::call;
        klass->start = Method<&BufferPool::start>::call;
        klass->stop = Method<&BufferPool::stop>::call;
        klass->acquire_buffer = Method<&BufferPool::acquire>::call;
        klass->release_buffer = Method<&BufferPool::release>::call;
        klass->flush_start = Method<&BufferPool::wake>::call;
        klass->reset_buffer = nullptr;
    }

    void fail(const std::exception& error) {
        if (const Owned<GstElement> element = own(GST_ELEMENT_CAST(g_weak_ref_get(&owner))))
            implOf<Element>(element.get()).fail(error);
    }

    GWeakRef owner{};
    size_t pitchAlignment = 1;

private:
    gboolean configure(GstStructure* config) {
        GstCaps* caps = nullptr;
        guint size = 0;
        guint least = 0;
        if (!gst_buffer_pool_config_get_params(config, &caps, &size, &least, &most_) || !caps)
            return FALSE;
        try {
            video_ = Video::of(caps);
        } catch (const Error& error) {
            // Its user may have another pool to try.
            GST_INFO_OBJECT(self_, "%s", error.what());
            return FALSE;
        }
        if (video_.compressed())
            return FALSE;
        layout_ = video_.layout;
        size_ = video_.size;

        GstVideoAlignment alignment{};
        aligned_ = false;
        if (!video_.raw() || !gst_buffer_pool_config_has_option(config, GST_BUFFER_POOL_OPTION_VIDEO_META)) {
            // Without GstVideoMeta, the pool's user assumes the default layout.
        } else if (gst_buffer_pool_config_has_option(config, GST_BUFFER_POOL_OPTION_VIDEO_ALIGNMENT) &&
                   gst_buffer_pool_config_get_video_alignment(config, &alignment)) {
            // Decoders render directly only into the very strides that they ask for.
            GstVideoInfo info = video_.info;
            if (!gst_video_info_align(&info, &alignment))
                return FALSE;
            gst_buffer_pool_config_set_video_alignment(config, &alignment);
            for (int plane = 0; plane < layout_.planeCount; ++plane) {
                const auto stride = size_t(info.stride[video_.gstPlane(plane)]);
                layout_.planes[plane] = {0, info.offset[video_.gstPlane(plane)], stride,
                                         video_.planeLength(plane, stride)};
            }
            size_ = info.size;
            alignment_ = alignment;
            aligned_ = true;
        } else if (pitchAlignment > 1) {
            // GStreamer's own layouts have an even height, and some writers count on it.
            VideoFormat even = video_.format;
            even.height = GST_ROUND_UP_2(even.height);
            layout_ = Layout::packed(even, pitchAlignment);
            size_ = layout_.extent();
        }
        gst_buffer_pool_config_set_params(config, caps, guint(size_), least, most_);
        return parentClass<BufferPool>->set_config(self_, config);
    }

    gboolean start() {
        frames_ = makeFramePool(video_.format, layout_, size_);
        return TRUE;
    }

    gboolean stop() {
        frames_.reset();
        return TRUE;
    }

    GstFlowReturn acquire(GstBuffer** result, GstBufferPoolAcquireParams* params) {
        std::unique_lock lock(mutex_);
        const auto canProceed = [&] {
            return most_ == 0 || out_ < most_ || GST_BUFFER_POOL_IS_FLUSHING(self_);
        };
        if (!canProceed() && params && (params->flags & GST_BUFFER_POOL_ACQUIRE_FLAG_DONTWAIT))
            return GST_FLOW_EOS;
        changed_.wait(lock, canProceed);
        if (GST_BUFFER_POOL_IS_FLUSHING(self_))
            return GST_FLOW_FLUSHING;

        Owned<GstBuffer> buffer = own(gst_buffer_new());
        // GStreamer never says how many frames a pipeline will hold.
        wrapFrame(buffer.get(), acquireOrGrow(*frames_), video_, true);
        // The element that fills the buffer sets the field order.
        GST_BUFFER_FLAG_UNSET(buffer.get(), GST_VIDEO_BUFFER_FLAG_INTERLACED | GST_VIDEO_BUFFER_FLAG_TFF);
        GstMemory* memory = gst_buffer_peek_memory(buffer.get(), 0);
        gst_memory_resize(memory, 0, size_);
        if (aligned_) {
            gst_video_meta_set_alignment(gst_buffer_get_video_meta(buffer.get()), alignment_);
            locate(memory, Access::Read).shared->decoded = true;
        }
        ++out_;
        *result = buffer.release();
        return GST_FLOW_OK;
    }

    void release(GstBuffer* buffer) {
        gst_buffer_unref(buffer);
        const std::lock_guard lock(mutex_);
        --out_;
        changed_.notify_all();
    }

    void wake() {
        const std::lock_guard lock(mutex_);
        changed_.notify_all();
    }

    GstBufferPool* self_;
    Video video_;
    Layout layout_;
    size_t size_ = 0;
    GstVideoAlignment alignment_{};
    bool aligned_ = false;
    guint most_ = 0;
    std::optional<Pool> frames_;

    std::mutex mutex_;
    std::condition_variable changed_;
    guint out_ = 0;
};

}  // namespace

Pool makeFramePool(const VideoFormat& format, const Layout& layout, size_t size) {
    return {format, layout, {.frames = 2, .spareBytes = size - layout.extent() + size_t(getpagesize())}};
}

bool allocatesDmaBufs() {
    static const bool answer = [] {
        try {
            return Buffer::allocate(1)->dmaBuf() >= 0;
        } catch (const Error&) {
            return false;
        }
    }();
    return answer;
}

Owned<GstBufferPool> makeBufferPool(GstElement* owner, size_t pitchAlignment) {
    auto* pool = GST_BUFFER_POOL_CAST(gst_object_ref_sink(g_object_new(BufferPool::type(), nullptr)));
    g_weak_ref_set(&implOf<BufferPool>(pool).owner, owner);
    implOf<BufferPool>(pool).pitchAlignment = pitchAlignment;
    return own(pool);
}

bool isOurPool(GstBufferPool* pool) {
    return G_TYPE_CHECK_INSTANCE_TYPE(pool, BufferPool::type());
}

void proposePool(GstElement* owner, GstQuery* query, size_t pitchAlignment, guint frames, guint relayed) {
    GstCaps* caps = nullptr;
    gboolean wanted = FALSE;
    gst_query_parse_allocation(query, &caps, &wanted);
    if (!caps)
        return;
    const Video video = Video::of(caps);
    Owned<GstBufferPool> pool;
    if (wanted && !video.compressed() && (!video.dmaDrm || allocatesDmaBufs())) {
        pool = makeBufferPool(owner, pitchAlignment);
        GstStructure* config = gst_buffer_pool_get_config(pool.get());
        gst_buffer_pool_config_set_params(config, caps, guint(video.size), frames, 0);
        gst_buffer_pool_set_config(pool.get(), config);
    }
    // Even with no pool: v4l2src copies when it runs low, unless it was told how many it needs.
    gst_query_add_allocation_pool(query, pool.get(), guint(video.size), frames, 0);
    gst_structure_set(gst_query_writable_structure(query), kRelayedField, G_TYPE_UINT, relayed, nullptr);
    if (video.raw())
        gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, nullptr);
}

guint framesHeldDownstream(GstQuery* query) {
    guint frames = 0;
    if (gst_query_get_n_allocation_pools(query) > 0)
        gst_query_parse_nth_allocation_pool(query, 0, nullptr, nullptr, &frames, nullptr);
    return frames;
}

guint framesRelayedDownstream(GstQuery* query) {
    guint frames = 0;
    gst_structure_get_uint(gst_query_get_structure(query), kRelayedField, &frames);
    return std::min(frames, framesHeldDownstream(query));
}

}  // namespace framelane::gst
