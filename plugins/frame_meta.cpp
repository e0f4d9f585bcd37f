// SPDX-License-Identifier: MIT
#include "frame_meta.h"

#include <framelane/adapter.h>

namespace framelane::gst {
namespace {

struct FrameMeta {
    GstMeta meta;
    Frame description;
};

Frame& descriptionIn(GstMeta* meta) {
    return reinterpret_cast<FrameMeta*>(meta)->description;
}

const GstMetaInfo* frameMetaInfo() {
    static const gchar* noTags[] = {nullptr};
    static const GstMetaInfo* const info = gst_meta_register(
        gst_meta_api_type_register("GstFramelaneFrameMetaAPI", noTags), "GstFramelaneFrameMeta",
        sizeof(FrameMeta),
        [](GstMeta* meta, gpointer, GstBuffer*) -> gboolean {
            std::construct_at(&descriptionIn(meta));
            return TRUE;
        },
        [](GstMeta* meta, GstBuffer*) { std::destroy_at(&descriptionIn(meta)); },
        [](GstBuffer* target, GstMeta* meta, GstBuffer*, GQuark, gpointer) noexcept -> gboolean {
            if (!findFrameMeta(target))
                addFrameMeta(target, descriptionIn(meta));
            return TRUE;
        });
    return info;
}

}  // namespace

void addFrameMeta(GstBuffer* buffer, const Frame& frame) {
    Frame description = Frame::withoutPixels();
    copyDescription(frame, description);
    if (GstMeta* meta = gst_buffer_add_meta(buffer, frameMetaInfo(), nullptr))
        descriptionIn(meta) = std::move(description);
}

const Frame* findFrameMeta(GstBuffer* buffer) {
    GstMeta* meta = gst_buffer_get_meta(buffer, frameMetaInfo()->api);
    return meta ? &descriptionIn(meta) : nullptr;
}

void restoreAttachments(GstBuffer* buffer, Frame& frame) {
    if (const Frame* original = findFrameMeta(buffer))
        for (const std::string_view key : original->attachmentKeys())
            if (const auto value = original->attachment(key); value && !frame.attachment(key))
                frame.attach(key, *value);
}

}  // namespace framelane::gst
