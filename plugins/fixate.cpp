// SPDX-License-Identifier: MIT
#include "fixate.h"

#include <algorithm>
#include <cmath>

namespace framelane::gst {
namespace {

constexpr const char* kAspect = "pixel-aspect-ratio";

/// Losing colour is worst, then alpha, depth and chroma. Any change at all counts for a little.
int conversionLoss(const GstVideoFormatInfo* from, const char* name) {
    const GstVideoFormatInfo* to = gst_video_format_get_info(gst_video_format_from_string(name));
    if (to->format == GST_VIDEO_FORMAT_UNKNOWN)
        return 1000;
    const auto step = [](int had, int has, int loss) { return has < had ? loss : int(has > had); };
    return int(from != to) +
           step(!GST_VIDEO_FORMAT_INFO_IS_GRAY(from), !GST_VIDEO_FORMAT_INFO_IS_GRAY(to), 256) +
           step(GST_VIDEO_FORMAT_INFO_HAS_ALPHA(from), GST_VIDEO_FORMAT_INFO_HAS_ALPHA(to), 64) +
           step(int(from->depth[0]), int(to->depth[0]), 32) +
           step(-int(from->w_sub[1]), -int(to->w_sub[1]), 16) +
           step(-int(from->h_sub[1]), -int(to->h_sub[1]), 16) +
           2 * int(GST_VIDEO_FORMAT_INFO_IS_RGB(from) != GST_VIDEO_FORMAT_INFO_IS_RGB(to));
}

void fixateFormat(GstStructure* fields, const Video& input) {
    const GValue* list = gst_structure_get_value(fields, "format");
    if (!list || !GST_VALUE_HOLDS_LIST(list))
        return;
    std::vector<std::string> names(gst_value_list_get_size(list));
    for (guint index = 0; index < names.size(); ++index)
        names[index] = g_value_get_string(gst_value_list_get_value(list, index));
    const auto best = std::ranges::min_element(
        names, {}, [&](const std::string& name) { return conversionLoss(input.info.finfo, name.c_str()); });
    gst_structure_set(fields, "format", G_TYPE_STRING, best->c_str(), nullptr);
}

int fixateSide(GstStructure* fields, const char* side, double wanted) {
    gst_structure_fixate_field_nearest_int(fields, side,
                                           int(std::lround(std::clamp<double>(wanted, 1, kMaxSide))));
    gst_structure_fixate_field(fields, side);
    int length = 1;
    gst_structure_get_int(fields, side, &length);
    return length;
}

/// Returns what it became.
double fixateAspect(GstStructure* fields, int num, int den) {
    if (!gst_structure_has_field(fields, kAspect))
        gst_structure_set(fields, kAspect, GST_TYPE_FRACTION, num, den, nullptr);
    gst_structure_fixate_field_nearest_fraction(fields, kAspect, num, den);
    gst_structure_get_fraction(fields, kAspect, &num, &den);
    return std::max(num, 1) / double(den);
}

void fixateSize(GstStructure* fields, const Video& input, const Preference& preference) {
    const Fraction theirs = input.format.pixelAspect;
    const double shape = double(preference.width) / preference.height * theirs.num / theirs.den;

    // As videoscale does, it would rather change the shape of the pixels than a side that is free.
    const Owned<GstStructure> trial = own(gst_structure_copy(fields));
    int width = fixateSide(trial.get(), "width", preference.width);
    int height = fixateSide(trial.get(), "height", preference.height);
    const auto compensateAspect = [&](GstStructure* target) {
        int wide = 1;
        int high = 1;
        if (!preference.squarePixels &&
            !gst_util_fraction_multiply(int(theirs.num), int(theirs.den), preference.width * height,
                                        preference.height * width, &wide, &high))
            gst_util_double_to_fraction(shape * height / width, &wide, &high);
        return fixateAspect(target, wide, high);
    };
    const double aspect = compensateAspect(trial.get());

    const double fitting = height * shape / aspect;
    width = fixateSide(fields, "width", fitting);
    height = fixateSide(fields, "height", std::abs(width - fitting) < 1 ? height : width * aspect / shape);
    compensateAspect(fields);
}

void preferText(GstStructure* fields, const char* field, const char* text) {
    if (!text)
        return;
    if (!gst_structure_has_field(fields, field))
        gst_structure_set(fields, field, G_TYPE_STRING, text, nullptr);
    gst_structure_fixate_field_string(fields, field, text);
}

/// The tags that `convert` gives when it is not told otherwise.
void fixateColour(GstStructure* fields, const Video& input, const Preference& preference) {
    if (!gst_structure_has_name(fields, "video/x-raw"))
        return;
    const char* name = gst_structure_get_string(fields, "format");
    const GstVideoFormatInfo* to = gst_video_format_get_info(gst_video_format_from_string(name));
    constexpr auto kModel =
        GST_VIDEO_FORMAT_FLAG_YUV | GST_VIDEO_FORMAT_FLAG_RGB | GST_VIDEO_FORMAT_FLAG_GRAY;
    VideoFormat output = input.format;
    output.pixels = to->format == GST_VIDEO_FORMAT_YV12 ? PixelFormat::I420 : parsePixelFormat(name);
    gst_structure_get_int(fields, "height", &output.height);
    if ((to->flags & kModel) != (input.info.finfo->flags & kModel))
        output.colour = {.transfer = output.colour.transfer, .primaries = output.colour.primaries};
    const Colour kept = output.colour;
    if (preference.colourOf) {
        gst_structure_get_int(fields, "width", &output.width);
        output.colour = preference.colourOf(output);
    }
    if (preference.matrix != Matrix::Unspecified)
        output.colour.matrix = preference.matrix;
    if (preference.range != Range::Unspecified)
        output.colour.range = preference.range;

    GstVideoColorimetry colorimetry = colorimetryOf(output);
    // The input may have a transfer or primaries that we have no name for.
    if (input.raw() && !GST_VIDEO_INFO_IS_GRAY(&input.info) && output.colour.transfer == kept.transfer &&
        output.colour.primaries == kept.primaries) {
        colorimetry.transfer = input.info.colorimetry.transfer;
        colorimetry.primaries = input.info.colorimetry.primaries;
    }
    preferText(fields, "colorimetry", own(gst_video_colorimetry_to_string(&colorimetry)).get());
    preferText(fields, "chroma-site",
               gst_structure_get_string(gst_caps_get_structure(capsOf(output).get(), 0), "chroma-site"));
}

}  // namespace

Owned<GstCaps> withAnyPicture(const GstCaps* plain, const GstCaps* possible) {
    const Owned<GstCaps> kinds = toPlain(possible);
    GstCaps* result = gst_caps_new_empty();
    for (guint index = 0; index < gst_caps_get_size(plain); ++index) {
        for (guint kind = 0; kind < gst_caps_get_size(kinds.get()); ++kind) {
            const GstStructure* any = gst_caps_get_structure(kinds.get(), kind);
            GstStructure* fields = gst_structure_copy(gst_caps_get_structure(plain, index));
            gst_structure_set_name(fields, gst_structure_get_name(any));
            gst_structure_remove_fields(fields, "format", "colorimetry", "chroma-site", kAspect, nullptr);
            // These describe JPEG.
            gst_structure_remove_fields(fields, "parsed", "sof-marker", "colorspace", "sampling", nullptr);
            for (const char* field : {"format", "width", "height"})
                if (const GValue* value = gst_structure_get_value(any, field))
                    gst_structure_set_value(fields, field, value);
            result = gst_caps_merge_structure(result, fields);
        }
    }
    // Not simplified: that joins ranges of rates into lists, which GStreamer's subset check cannot compare.
    return own(result);
}

Owned<GstCaps> fixatePicture(const GstCaps* choices, const Video& input, const Preference& preference) {
    // Downstream's first choice sets the size, but it may list each format of that size apart.
    Owned<GstCaps> best;
    std::pair<int, int> size;
    int least = 0;
    for (guint index = 0; index < gst_caps_get_size(choices); ++index) {
        Owned<GstCaps> caps = own(gst_caps_copy_nth(choices, index));
        GstStructure* fields = gst_caps_get_structure(caps.get(), 0);
        fixateFormat(fields, input);
        fixateSize(fields, input, preference);
        std::pair<int, int> sides;
        gst_structure_get(fields, "width", G_TYPE_INT, &sides.first, "height", G_TYPE_INT, &sides.second,
                          nullptr);
        const int loss = conversionLoss(input.info.finfo, gst_structure_get_string(fields, "format"));
        if (!best || (sides == size && loss < least)) {
            best = std::move(caps);
            size = sides;
            least = loss;
        }
    }
    fixateColour(gst_caps_get_structure(best.get(), 0), input, preference);
    return own(gst_caps_fixate(best.release()));
}

Fraction quotient(Fraction aspect, Fraction unit) {
    int wide = 1;
    int high = 1;
    if (!gst_util_fraction_multiply(int(aspect.num), int(aspect.den), int(unit.den), int(unit.num), &wide,
                                    &high))
        gst_util_double_to_fraction(double(aspect.num) / aspect.den * unit.den / unit.num, &wide, &high);
    return {uint32_t(std::max(wide, 1)), uint32_t(high)};
}

}  // namespace framelane::gst
