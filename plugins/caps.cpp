// SPDX-License-Identifier: MIT
#include "caps.h"

#include <fmt/core.h>
#include <framelane/adapter.h>
#include <framelane/error.h>
#include <gst/allocators/allocators.h>

#include <algorithm>
#include <optional>

namespace framelane::gst {
namespace {

constexpr const char* kRaw = "video/x-raw";
constexpr const char* kJpeg = "image/jpeg";
constexpr const char* kBayer = "video/x-bayer";
constexpr const char* kTensor = "video/x-framelane";

struct CapsName {
    const char* media;
    const char* format;  ///< Null if the media type says it all.
    PixelFormat pixels;
};

/// The library's formats as caps, grouped by media type. The first row with a pixel format is the one that we
/// write. A source that is free to choose takes the first of all.
const std::vector<CapsName>& capsNames() {
    static const std::vector<CapsName> names = [] {
        // YV12 is I420 with its chroma planes swapped, which a Layout can express.
        std::vector<CapsName> rows{{kRaw, "I420", PixelFormat::I420}, {kRaw, "YV12", PixelFormat::I420}};
        std::vector<CapsName> others{{kTensor, "rgbp-f32", PixelFormat::RgbpF32},
                                     {kTensor, "bgrp-f32", PixelFormat::BgrpF32},
                                     {kTensor, "rgbp-f16", PixelFormat::RgbpF16},
                                     {kTensor, "rgb-f32", PixelFormat::RgbF32}};
        for (const PixelFormatInfo& info : listPixelFormats()) {
            if (info.gstreamerName.empty() || info.pixels == PixelFormat::I420)
                continue;
            const char* name = g_intern_string(std::string(info.gstreamerName).c_str());
            if (gst_video_format_from_string(name) == GST_VIDEO_FORMAT_UNKNOWN)
                others.push_back({kBayer, name, info.pixels});
            else if (info.convertible)
                rows.push_back({kRaw, name, info.pixels});
        }
        rows.insert(rows.end(), others.begin(), others.end());
        rows.push_back({kJpeg, nullptr, PixelFormat::Mjpeg});
        rows.push_back({"video/x-h264", nullptr, PixelFormat::H264});
        return rows;
    }();
    return names;
}

// Of several rows with one value of ours, the first is what we write.
constexpr std::pair<GstVideoColorMatrix, Matrix> kMatrices[] = {
    {GST_VIDEO_COLOR_MATRIX_BT601, Matrix::Bt601},     {GST_VIDEO_COLOR_MATRIX_BT709, Matrix::Bt709},
    {GST_VIDEO_COLOR_MATRIX_BT2020, Matrix::Bt2020},   {GST_VIDEO_COLOR_MATRIX_FCC, Matrix::Bt601},
    {GST_VIDEO_COLOR_MATRIX_SMPTE240M, Matrix::Bt709},
};
constexpr std::pair<GstVideoColorRange, Range> kRanges[] = {
    {GST_VIDEO_COLOR_RANGE_16_235, Range::Limited},
    {GST_VIDEO_COLOR_RANGE_0_255, Range::Full},
};
constexpr std::pair<GstVideoTransferFunction, Transfer> kTransfers[] = {
    {GST_VIDEO_TRANSFER_BT709, Transfer::Bt709},     {GST_VIDEO_TRANSFER_BT601, Transfer::Bt709},
    {GST_VIDEO_TRANSFER_BT2020_10, Transfer::Bt709}, {GST_VIDEO_TRANSFER_BT2020_12, Transfer::Bt709},
    {GST_VIDEO_TRANSFER_SRGB, Transfer::Srgb},       {GST_VIDEO_TRANSFER_GAMMA10, Transfer::Linear},
    {GST_VIDEO_TRANSFER_SMPTE2084, Transfer::Pq},    {GST_VIDEO_TRANSFER_ARIB_STD_B67, Transfer::Hlg},
};
constexpr std::pair<GstVideoColorPrimaries, Primaries> kPrimaries[] = {
    {GST_VIDEO_COLOR_PRIMARIES_BT709, Primaries::Bt709},
    {GST_VIDEO_COLOR_PRIMARIES_SMPTE170M, Primaries::Bt601Ntsc},
    {GST_VIDEO_COLOR_PRIMARIES_SMPTE240M, Primaries::Bt601Ntsc},
    {GST_VIDEO_COLOR_PRIMARIES_BT470BG, Primaries::Bt601Pal},
    {GST_VIDEO_COLOR_PRIMARIES_BT2020, Primaries::Bt2020},
    {GST_VIDEO_COLOR_PRIMARIES_SMPTERP431, Primaries::DciP3},
};
constexpr std::pair<GstVideoChromaSite, Siting> kSitings[] = {
    {GST_VIDEO_CHROMA_SITE_MPEG2, Siting::Left},
    {GST_VIDEO_CHROMA_SITE_JPEG, Siting::Center},
    {GST_VIDEO_CHROMA_SITE_COSITED, Siting::TopLeft},
    {GST_VIDEO_CHROMA_SITE_V_COSITED, Siting::Top},
    // GStreamer has no names for the rest, which get the nearest.
    {GST_VIDEO_CHROMA_SITE_V_COSITED, Siting::TopRight},
    {GST_VIDEO_CHROMA_SITE_MPEG2, Siting::BottomLeft},
    {GST_VIDEO_CHROMA_SITE_JPEG, Siting::Bottom},
    {GST_VIDEO_CHROMA_SITE_JPEG, Siting::Right},
    {GST_VIDEO_CHROMA_SITE_JPEG, Siting::BottomRight},
};

template <class Gst, class Native, size_t Size>
Native fromGst(const std::pair<Gst, Native> (&table)[Size], Gst value) {
    const auto* row = std::ranges::find(table, value, &std::pair<Gst, Native>::first);
    return row == std::end(table) ? Native::Unspecified : row->second;
}

template <class Gst, class Native, size_t Size>
Gst toGst(const std::pair<Gst, Native> (&table)[Size], Native value, Gst otherwise) {
    const auto* row = std::ranges::find(table, value, &std::pair<Gst, Native>::second);
    return row == std::end(table) ? otherwise : row->first;
}

const CapsName* nameOf(PixelFormat pixels) {
    const auto name = std::ranges::find(capsNames(), pixels, &CapsName::pixels);
    return name == capsNames().end() ? nullptr : &*name;
}

GstStructure* newStructure(const CapsName& name) {
    GstStructure* structure = gst_structure_new_empty(name.media);
    if (name.format)
        gst_structure_set(structure, "format", G_TYPE_STRING, name.format, nullptr);
    if (gst_structure_has_name(structure, "video/x-h264"))
        gst_structure_set(structure, "stream-format", G_TYPE_STRING, "byte-stream", "alignment",
                          G_TYPE_STRING, "au", nullptr);
    return structure;
}

void setSide(GstStructure* structure, const char* side, int least, int most) {
    if (least < most)
        gst_structure_set(structure, side, GST_TYPE_INT_RANGE, least, most, nullptr);
    else
        gst_structure_set(structure, side, G_TYPE_INT, least, nullptr);
}

void setAnyRate(GstStructure* structure) {
    gst_structure_set(structure, "framerate", GST_TYPE_FRACTION_RANGE, 0, 1, G_MAXINT, 1, nullptr);
}

/// A list of one is not fixed caps.
void setChoices(GstStructure* structure, const char* field, GValue& list) {
    gst_structure_set_value(structure, field,
                            gst_value_list_get_size(&list) == 1 ? gst_value_list_get_value(&list, 0) : &list);
    g_value_unset(&list);
}

void setNames(GstStructure* structure, const char* field, const std::vector<std::string>& names) {
    GValue list = G_VALUE_INIT;
    g_value_init(&list, GST_TYPE_LIST);
    for (const std::string& name : names) {
        GValue value = G_VALUE_INIT;
        g_value_set_string(g_value_init(&value, G_TYPE_STRING), name.c_str());
        gst_value_list_append_and_take_value(&list, &value);
    }
    setChoices(structure, field, list);
}

/// Empty before GStreamer 1.24, and for a format that DRM lacks.
std::string drmName([[maybe_unused]] const CapsName& name) {
#if GST_CHECK_VERSION(1, 24, 0)
    if (std::string_view(name.media) == kRaw)
        if (const guint32 code =
                gst_video_dma_drm_fourcc_from_format(gst_video_format_from_string(name.format)))
            return own(gst_video_dma_drm_fourcc_to_string(code, 0)).get();
#endif
    return {};
}

bool allows(const GstStructure* structure, const char* field, const std::string& text) {
    const GValue* allowed = gst_structure_get_value(structure, field);
    if (!allowed)
        return true;
    GValue value = G_VALUE_INIT;
    g_value_set_static_string(g_value_init(&value, G_TYPE_STRING), text.c_str());
    const bool found = gst_value_intersect(nullptr, allowed, &value);
    g_value_unset(&value);
    return found;
}

bool isDmaDrm(const GstCaps* caps, guint index) {
    return gst_caps_features_contains(gst_caps_get_features(caps, index), GST_CAPS_FEATURE_MEMORY_DMABUF);
}

/// GStreamer writes 0/1 for a rate that it does not know, and has no room for 32 bits.
std::pair<int, int> gstFraction(Fraction value) {
    const uint32_t excess = std::max(value.num, value.den) > G_MAXINT ? 2 : 1;
    return {int(value.num / excess), int(std::max(value.den / excess, 1U))};
}

void readRawVideo(Video& video) {
    const GstVideoInfo& info = video.info;
    video.format.colour = colourOf(info.colorimetry);
    if (GST_VIDEO_INFO_IS_YUV(&info))
        video.format.colour.siting = fromGst(kSitings, info.chroma_site);
    else
        video.format.colour.matrix = Matrix::Unspecified;
    if (GST_VIDEO_INFO_IS_INTERLACED(&info))
        video.format.field = GST_VIDEO_INFO_FIELD_ORDER(&info) == GST_VIDEO_FIELD_ORDER_BOTTOM_FIELD_FIRST
                                 ? Field::BottomFirst
                                 : Field::TopFirst;
    video.size = info.size;
    video.layout.planeCount = int(GST_VIDEO_INFO_N_PLANES(&info));
    for (int plane = 0; plane < video.layout.planeCount; ++plane) {
        const auto stride = size_t(info.stride[video.gstPlane(plane)]);
        video.layout.planes[plane] = {0, info.offset[video.gstPlane(plane)], stride,
                                      video.planeLength(plane, stride)};
    }
}

}  // namespace

Video Video::of(const GstCaps* caps) {
    const auto refusal = [&] {
        return Error(ErrorCode::BadInput,
                     "these caps describe no frame that Framelane takes: " + describe(caps),
                     "gst-inspect-1.0 lists the element's formats");
    };
    const Owned<GstCaps> plain = toPlain(caps);
    if (!gst_caps_is_fixed(plain.get()))
        throw refusal();
    const GstStructure* structure = gst_caps_get_structure(plain.get(), 0);
    const auto name = std::ranges::find_if(capsNames(), [&](const CapsName& row) {
        return gst_structure_has_name(structure, row.media) &&
               (!row.format || allows(structure, "format", row.format));
    });
    Video video{.dmaDrm = isDmaDrm(caps, 0)};
    VideoFormat& format = video.format;
    if (name == capsNames().end() || !gst_structure_get_int(structure, "width", &format.width) ||
        !gst_structure_get_int(structure, "height", &format.height))
        throw refusal();
    format.pixels = name->pixels;
    for (const auto& [field, value] :
         {std::pair{"framerate", &format.rate}, {"pixel-aspect-ratio", &format.pixelAspect}})
        if (int num = 0, den = 1; gst_structure_get_fraction(structure, field, &num, &den) && num > 0)
            *value = {uint32_t(num), uint32_t(den)};

    gst_video_info_init(&video.info);
    if (gst_structure_has_name(structure, kRaw)) {
        if (!gst_video_info_from_caps(&video.info, plain.get()))
            throw refusal();
        readRawVideo(video);
    } else if (name->format) {
        // A row of video/x-bayer is a multiple of 4 samples.
        const size_t sampleBytes = Layout::packed(format).planes[0].stride / size_t(format.width);
        video.layout =
            Layout::packed(format, gst_structure_has_name(structure, kBayer) ? 4 * sampleBytes : 4);
        video.size = video.layout.extent();
    } else {
        video.layout.planeCount = 1;
    }
    return video;
}

int Video::gstPlane(int plane) const {
    return GST_VIDEO_INFO_FORMAT(&info) == GST_VIDEO_FORMAT_YV12 && plane > 0 ? 3 - plane : plane;
}

size_t Video::planeLength(int plane, size_t stride) const {
    const PlaneLayout tight = Layout::packed(format).planes[plane];
    return (tight.length / tight.stride - 1) * stride + tight.stride;
}

Owned<GstCaps> templateCaps(Formats formats) {
    Owned<GstCaps> plain = own(gst_caps_new_empty());
    for (const CapsName& name : capsNames()) {
        const std::string_view media = name.media;
        const bool taken =
            formats == Formats::WithTensors ? media == kTensor : media == kJpeg || media == kBayer;
        if (media != kRaw && formats != Formats::All && !taken)
            continue;
        if (const guint size = gst_caps_get_size(plain.get());
            size > 0 && gst_structure_has_name(gst_caps_get_structure(plain.get(), size - 1), name.media))
            continue;
        std::vector<std::string> names;
        for (const CapsName& row : capsNames())
            if (row.media == media && row.format)
                names.emplace_back(row.format);
        GstStructure* structure = newStructure(name);
        if (!names.empty())
            setNames(structure, "format", names);
        setSide(structure, "width", 1, kMaxSide);
        setSide(structure, "height", 1, kMaxSide);
        setAnyRate(structure);
        gst_caps_append_structure(plain.get(), structure);
    }
    Owned<GstCaps> caps = toDmaDrm(plain.get());
    gst_caps_append(caps.get(), plain.release());
    return caps;
}

Owned<GstCaps> capsOf(const VideoFormat& format) {
    const CapsName* name = nameOf(format.pixels);
    if (!name || format.modifier != 0)
        throw Error(ErrorCode::BadInput, "GStreamer has no caps for " + toString(format),
                    "have the source deliver a linear format that gst-inspect-1.0 lists");
    GstStructure* structure = newStructure(*name);
    const auto [frames, seconds] = gstFraction(format.rate);
    const auto [wide, high] = gstFraction(format.pixelAspect.num == 0 ? Fraction{1, 1} : format.pixelAspect);
    gst_structure_set(structure, "width", G_TYPE_INT, format.width, "height", G_TYPE_INT, format.height,
                      "framerate", GST_TYPE_FRACTION, frames, seconds, "pixel-aspect-ratio",
                      GST_TYPE_FRACTION, std::max(wide, 1), high, "interlace-mode", G_TYPE_STRING,
                      format.field == Field::Progressive ? "progressive" : "interleaved", nullptr);
    if (format.field != Field::Progressive)
        gst_structure_set(structure, "field-order", G_TYPE_STRING,
                          format.field == Field::TopFirst ? "top-field-first" : "bottom-field-first",
                          nullptr);
    // Each buffer is one whole picture, and hardware decoders insist on being told so.
    if (format.pixels == PixelFormat::Mjpeg)
        gst_structure_set(structure, "parsed", G_TYPE_BOOLEAN, TRUE, nullptr);
    if (gst_structure_has_name(structure, kRaw)) {
        const GstVideoColorimetry colorimetry = colorimetryOf(format);
        gst_structure_set(structure, "colorimetry", G_TYPE_STRING,
                          own(gst_video_colorimetry_to_string(&colorimetry)).get(), nullptr);
        const GstVideoFormatInfo* info =
            gst_video_format_get_info(gst_video_format_from_string(name->format));
        if (GST_VIDEO_FORMAT_INFO_IS_YUV(info) && info->w_sub[1] != 0) {
            const auto site = toGst(kSitings, colourWithDefaults(format).siting, GST_VIDEO_CHROMA_SITE_MPEG2);
            gst_structure_set(structure, "chroma-site", G_TYPE_STRING,
                              own(gst_video_chroma_site_to_string(site)).get(), nullptr);
        }
    }
    return own(gst_caps_new_full(structure, nullptr));
}

Owned<GstCaps> capsOf(const std::vector<CaptureMode>& modes) {
    GstCaps* caps = gst_caps_new_empty();
    for (const CaptureMode& mode : modes) {
        const CapsName* name = nameOf(mode.pixels);
        if (!name)
            continue;
        GstStructure* structure = newStructure(*name);
        setSide(structure, "width", mode.minWidth, mode.maxWidth);
        setSide(structure, "height", mode.minHeight, mode.maxHeight);
        setAnyRate(structure);
        if (!mode.rates.empty()) {
            GValue list = G_VALUE_INIT;
            g_value_init(&list, GST_TYPE_LIST);
            for (const Fraction rate : mode.rates) {
                const auto [frames, seconds] = gstFraction(rate);
                GValue value = G_VALUE_INIT;
                gst_value_set_fraction(g_value_init(&value, GST_TYPE_FRACTION), frames, seconds);
                gst_value_list_append_and_take_value(&list, &value);
            }
            setChoices(structure, "framerate", list);
        }
        caps = gst_caps_merge_structure(caps, structure);
    }
    return own(caps);
}

Owned<GstCaps> toDmaDrm(const GstCaps* caps) {
    Owned<GstCaps> result = own(gst_caps_new_empty());
    for (guint index = 0; index < gst_caps_get_size(caps); ++index) {
        const GstStructure* plain = gst_caps_get_structure(caps, index);
        std::vector<std::string> names;
        for (const CapsName& name : capsNames())
            if (std::string drm = drmName(name);
                !drm.empty() && gst_structure_has_name(plain, kRaw) && allows(plain, "format", name.format))
                names.push_back(std::move(drm));
        if (names.empty())
            continue;
        GstStructure* structure = gst_structure_copy(plain);
        gst_structure_set(structure, "format", G_TYPE_STRING, "DMA_DRM", nullptr);
        setNames(structure, "drm-format", names);
        gst_caps_append_structure_full(result.get(), structure,
                                       gst_caps_features_new(GST_CAPS_FEATURE_MEMORY_DMABUF, nullptr));
    }
    return result;
}

Owned<GstCaps> toPlain(const GstCaps* caps) {
    Owned<GstCaps> result = own(gst_caps_new_empty());
    for (guint index = 0; index < gst_caps_get_size(caps); ++index) {
        Owned<GstStructure> structure = own(gst_structure_copy(gst_caps_get_structure(caps, index)));
        if (isDmaDrm(caps, index)) {
            std::vector<std::string> names;
            for (const CapsName& name : capsNames())
                if (const std::string drm = drmName(name);
                    !drm.empty() && allows(structure.get(), "drm-format", drm))
                    names.emplace_back(name.format);
            if (names.empty())
                continue;
            gst_structure_remove_field(structure.get(), "drm-format");
            setNames(structure.get(), "format", names);
        }
        gst_caps_append_structure(result.get(), structure.release());
    }
    return result;
}

Colour colourOf(const GstVideoColorimetry& colorimetry) {
    return {fromGst(kMatrices, colorimetry.matrix), fromGst(kRanges, colorimetry.range),
            fromGst(kTransfers, colorimetry.transfer), fromGst(kPrimaries, colorimetry.primaries)};
}

GstVideoColorimetry colorimetryOf(const VideoFormat& format) {
    const CapsName* name = nameOf(format.pixels);
    const GstVideoFormatInfo* info = gst_video_format_get_info(
        name && name->format ? gst_video_format_from_string(name->format) : GST_VIDEO_FORMAT_UNKNOWN);
    const Colour colour = colourWithDefaults(format);
    const bool yuv = GST_VIDEO_FORMAT_INFO_IS_YUV(info);
    const bool standard = colour.matrix == Matrix::Bt601;
    const char* bt2020 =
        info->depth[0] == 10 ? GST_VIDEO_COLORIMETRY_BT2020_10 : GST_VIDEO_COLORIMETRY_BT2020;
    GstVideoColorimetry result{};
    gst_video_colorimetry_from_string(&result, !yuv                              ? GST_VIDEO_COLORIMETRY_SRGB
                                               : colour.matrix == Matrix::Bt2020 ? bt2020
                                               : standard                        ? GST_VIDEO_COLORIMETRY_BT601
                                                          : GST_VIDEO_COLORIMETRY_BT709);
    result.range = toGst(kRanges, colour.range, result.range);
    result.primaries = toGst(kPrimaries, colour.primaries, result.primaries);
    // GStreamer has several names for one curve, and each matrix has its usual one.
    if (fromGst(kTransfers, result.transfer) != colour.transfer)
        result.transfer = toGst(kTransfers, colour.transfer, result.transfer);
    if (GST_VIDEO_FORMAT_INFO_IS_GRAY(info))
        result.matrix = GST_VIDEO_COLOR_MATRIX_BT601;
    return result;
}

}  // namespace framelane::gst
