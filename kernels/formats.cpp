// SPDX-License-Identifier: MIT
#include "kernels/formats.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

namespace framelane::kernels {
namespace {

constexpr PixelFormat opaque(std::string_view code) {
    return PixelFormat{fourcc(code[0], code[1], code[2], code[3])};
}

using enum Model;
using P = PixelFormat;

constexpr FormatInfo bayer(P format, std::string_view name, std::string_view ffmpeg,
                           std::string_view gstreamer, int depth, PlaneInfo plane) {
    const ComponentInfo sample{.step = plane.groupPixels == 1 ? plane.groupBytes : 0};
    return {.format = format,
            .name = name,
            .ffmpeg = ffmpeg,
            .gstreamer = gstreamer,
            .model = Rgb,
            .depth = depth,
            .planes = {plane},
            .componentCount = 3,
            .components = {sample, sample, sample},
            .mosaic = name.substr(0, 4)};
}

// clang-format off
constexpr FormatInfo kFormats[] = {
    // format    name         FFmpeg         GStreamer    model depth  chroma planes {pixels, bytes, row shift}
    //           components {plane, offset, step, first bit, bits}, pad bits, float
    {P::Uyvy,    "uyvy",      "uyvy422",     "UYVY",      Yuv,  8,  1, 0, 1, {{{2, 4}}},
                 3, {{{0, 1, 2}, {0, 0, 4}, {0, 2, 4}}}},
    {P::Yuyv,    "yuyv",      "yuyv422",     "YUY2",      Yuv,  8,  1, 0, 1, {{{2, 4}}},
                 3, {{{0, 0, 2}, {0, 1, 4}, {0, 3, 4}}}},
    {P::Yvyu,    "yvyu",      "yvyu422",     "YVYU",      Yuv,  8,  1, 0, 1, {{{2, 4}}},
                 3, {{{0, 0, 2}, {0, 3, 4}, {0, 1, 4}}}},
    {P::Nv12,    "nv12",      "nv12",        "NV12",      Yuv,  8,  1, 1, 2, {{{1, 1}, {2, 2, 1}}},
                 3, {{{0, 0, 1}, {1, 0, 2}, {1, 1, 2}}}},
    {P::Nv21,    "nv21",      "nv21",        "NV21",      Yuv,  8,  1, 1, 2, {{{1, 1}, {2, 2, 1}}},
                 3, {{{0, 0, 1}, {1, 1, 2}, {1, 0, 2}}}},
    {P::Nv16,    "nv16",      "nv16",        "NV16",      Yuv,  8,  1, 0, 2, {{{1, 1}, {2, 2}}},
                 3, {{{0, 0, 1}, {1, 0, 2}, {1, 1, 2}}}},
    {P::Nv24,    "nv24",      "nv24",        "NV24",      Yuv,  8,  0, 0, 2, {{{1, 1}, {1, 2}}},
                 3, {{{0, 0, 1}, {1, 0, 2}, {1, 1, 2}}}},
    {P::I420,    "i420",      "yuv420p",     "I420",      Yuv,  8,  1, 1, 3, {{{1, 1}, {2, 1, 1}, {2, 1, 1}}},
                 3, {{{0, 0, 1}, {1, 0, 1}, {2, 0, 1}}}},
    {P::I422,    "yuv422p",   "yuv422p",     "Y42B",      Yuv,  8,  1, 0, 3, {{{1, 1}, {2, 1}, {2, 1}}},
                 3, {{{0, 0, 1}, {1, 0, 1}, {2, 0, 1}}}},
    {P::I444,    "yuv444p",   "yuv444p",     "Y444",      Yuv,  8,  0, 0, 3, {{{1, 1}, {1, 1}, {1, 1}}},
                 3, {{{0, 0, 1}, {1, 0, 1}, {2, 0, 1}}}},
    {P::I420P10, "yuv420p10", "yuv420p10le", "I420_10LE", Yuv,  10, 1, 1, 3, {{{1, 2}, {2, 2, 1}, {2, 2, 1}}},
                 3, {{{0, 0, 2}, {1, 0, 2}, {2, 0, 2}}}},
    {P::I422P10, "yuv422p10", "yuv422p10le", "I422_10LE", Yuv,  10, 1, 0, 3, {{{1, 2}, {2, 2}, {2, 2}}},
                 3, {{{0, 0, 2}, {1, 0, 2}, {2, 0, 2}}}},
    {P::I444P10, "yuv444p10", "yuv444p10le", "Y444_10LE", Yuv,  10, 0, 0, 3, {{{1, 2}, {1, 2}, {1, 2}}},
                 3, {{{0, 0, 2}, {1, 0, 2}, {2, 0, 2}}}},
    {P::P010,    "p010",      "p010le",      "P010_10LE", Yuv,  10, 1, 1, 2, {{{1, 2}, {2, 4, 1}}},
                 3, {{{0, 0, 2}, {1, 0, 4}, {1, 2, 4}}}, 6},
    {P::Y210,    "y210",      "y210le",      "Y210",      Yuv,  10, 1, 0, 1, {{{2, 8}}},
                 3, {{{0, 0, 4}, {0, 2, 8}, {0, 6, 8}}}, 6},
    {P::V210,    "v210",      "v210",        "v210",      Yuv,  10, 1, 0, 1, {{{48, 128}}},
                 3},
    {P::Gray8,   "gray8",     "gray",        "GRAY8",     Gray, 8,  0, 0, 1, {{{1, 1}}},
                 1, {{{0, 0, 1}}}},
    {P::Gray10,  "gray10",    "gray10le",    "",          Gray, 10, 0, 0, 1, {{{1, 2}}},
                 1, {{{0, 0, 2}}}},
    {P::Gray12,  "gray12",    "gray12le",    "",          Gray, 12, 0, 0, 1, {{{1, 2}}},
                 1, {{{0, 0, 2}}}},
    {P::Gray16,  "gray16",    "gray16le",    "GRAY16_LE", Gray, 16, 0, 0, 1, {{{1, 2}}},
                 1, {{{0, 0, 2}}}},
    {P::Rgb,     "rgb",       "rgb24",       "RGB",       Rgb,  8,  0, 0, 1, {{{1, 3}}},
                 3, {{{0, 0, 3}, {0, 1, 3}, {0, 2, 3}}}},
    {P::Bgr,     "bgr",       "bgr24",       "BGR",       Rgb,  8,  0, 0, 1, {{{1, 3}}},
                 3, {{{0, 2, 3}, {0, 1, 3}, {0, 0, 3}}}},
    {P::Rgba,    "rgba",      "rgba",        "RGBA",      Rgb,  8,  0, 0, 1, {{{1, 4}}},
                 4, {{{0, 0, 4}, {0, 1, 4}, {0, 2, 4}, {0, 3, 4}}}},
    {P::Bgra,    "bgra",      "bgra",        "BGRA",      Rgb,  8,  0, 0, 1, {{{1, 4}}},
                 4, {{{0, 2, 4}, {0, 1, 4}, {0, 0, 4}, {0, 3, 4}}}},
    {P::Bgrx,    "bgrx",      "bgr0",        "BGRx",      Rgb,  8,  0, 0, 1, {{{1, 4}}},
                 3, {{{0, 2, 4}, {0, 1, 4}, {0, 0, 4}}}},
    {P::Rgbx,    "rgbx",      "rgb0",        "RGBx",      Rgb,  8,  0, 0, 1, {{{1, 4}}},
                 3, {{{0, 0, 4}, {0, 1, 4}, {0, 2, 4}}}},
    {P::Argb,    "argb",      "argb",        "ARGB",      Rgb,  8,  0, 0, 1, {{{1, 4}}},
                 4, {{{0, 1, 4}, {0, 2, 4}, {0, 3, 4}, {0, 0, 4}}}},
    {P::Abgr,    "abgr",      "abgr",        "ABGR",      Rgb,  8,  0, 0, 1, {{{1, 4}}},
                 4, {{{0, 3, 4}, {0, 2, 4}, {0, 1, 4}, {0, 0, 4}}}},
    {P::Xrgb,    "xrgb",      "0rgb",        "xRGB",      Rgb,  8,  0, 0, 1, {{{1, 4}}},
                 3, {{{0, 1, 4}, {0, 2, 4}, {0, 3, 4}}}},
    {P::Rgb48,   "rgb48",     "rgb48le",     "",          Rgb,  16, 0, 0, 1, {{{1, 6}}},
                 3, {{{0, 0, 6}, {0, 2, 6}, {0, 4, 6}}}},
    {P::Bgr48,   "bgr48",     "bgr48le",     "",          Rgb,  16, 0, 0, 1, {{{1, 6}}},
                 3, {{{0, 4, 6}, {0, 2, 6}, {0, 0, 6}}}},
    {P::Rgba64,  "rgba64",    "rgba64le",    "RGBA64_LE", Rgb,  16, 0, 0, 1, {{{1, 8}}},
                 4, {{{0, 0, 8}, {0, 2, 8}, {0, 4, 8}, {0, 6, 8}}}},
    {P::Rgb565,  "rgb565",    "rgb565le",    "RGB16",     Rgb,  8,  0, 0, 1, {{{1, 2}}},
                 3, {{{0, 0, 2, 11, 5}, {0, 0, 2, 5, 6}, {0, 0, 2, 0, 5}}}},
    {P::X2Rgb10, "x2rgb10",   "x2rgb10le",   "BGR10A2_LE", Rgb,  10, 0, 0, 1, {{{1, 4}}},
                 3, {{{0, 0, 4, 20, 10}, {0, 0, 4, 10, 10}, {0, 0, 4, 0, 10}}}},
    {P::X2Bgr10, "x2bgr10",   "x2bgr10le",   "RGB10A2_LE", Rgb,  10, 0, 0, 1, {{{1, 4}}},
                 3, {{{0, 0, 4, 0, 10}, {0, 0, 4, 10, 10}, {0, 0, 4, 20, 10}}}},
    {P::Gbrp,    "gbrp",      "gbrp",        "GBR",       Rgb,  8,  0, 0, 3, {{{1, 1}, {1, 1}, {1, 1}}},
                 3, {{{2, 0, 1}, {0, 0, 1}, {1, 0, 1}}}},
    {P::Gbrp10,  "gbrp10",    "gbrp10le",    "GBR_10LE",  Rgb,  10, 0, 0, 3, {{{1, 2}, {1, 2}, {1, 2}}},
                 3, {{{2, 0, 2}, {0, 0, 2}, {1, 0, 2}}}},
    {P::Gbrp12,  "gbrp12",    "gbrp12le",    "GBR_12LE",  Rgb,  12, 0, 0, 3, {{{1, 2}, {1, 2}, {1, 2}}},
                 3, {{{2, 0, 2}, {0, 0, 2}, {1, 0, 2}}}},
    {P::Gbrp16,  "gbrp16",    "gbrp16le",    "",          Rgb,  16, 0, 0, 3, {{{1, 2}, {1, 2}, {1, 2}}},
                 3, {{{2, 0, 2}, {0, 0, 2}, {1, 0, 2}}}},
    {P::Rgbp,    "rgbp",      "",            "RGBP",      Rgb,  8,  0, 0, 3, {{{1, 1}, {1, 1}, {1, 1}}},
                 3, {{{0, 0, 1}, {1, 0, 1}, {2, 0, 1}}}},
    {P::RgbpF32, "rgbp-f32",  "",            "",          Rgb,  32, 0, 0, 3, {{{1, 4}, {1, 4}, {1, 4}}},
                 3, {{{0, 0, 4}, {1, 0, 4}, {2, 0, 4}}}, 0, true},
    {P::BgrpF32, "bgrp-f32",  "",            "",          Rgb,  32, 0, 0, 3, {{{1, 4}, {1, 4}, {1, 4}}},
                 3, {{{2, 0, 4}, {1, 0, 4}, {0, 0, 4}}}, 0, true},
    {P::RgbpF16, "rgbp-f16",  "",            "",          Rgb,  16, 0, 0, 3, {{{1, 2}, {1, 2}, {1, 2}}},
                 3, {{{0, 0, 2}, {1, 0, 2}, {2, 0, 2}}}, 0, true},
    {P::RgbF32,  "rgb-f32",   "",            "",          Rgb,  32, 0, 0, 1, {{{1, 12}}},
                 3, {{{0, 0, 12}, {0, 4, 12}, {0, 8, 12}}}, 0, true},

    bayer(P::Bggr8,   "bggr8",   "bayer_bggr8",    "bggr",     8,  {1, 1}),
    bayer(P::Gbrg8,   "gbrg8",   "bayer_gbrg8",    "gbrg",     8,  {1, 1}),
    bayer(P::Grbg8,   "grbg8",   "bayer_grbg8",    "grbg",     8,  {1, 1}),
    bayer(P::Rggb8,   "rggb8",   "bayer_rggb8",    "rggb",     8,  {1, 1}),
    bayer(P::Bggr10,  "bggr10",  "",               "bggr10le", 10, {1, 2}),
    bayer(P::Gbrg10,  "gbrg10",  "",               "gbrg10le", 10, {1, 2}),
    bayer(P::Grbg10,  "grbg10",  "",               "grbg10le", 10, {1, 2}),
    bayer(P::Rggb10,  "rggb10",  "",               "rggb10le", 10, {1, 2}),
    bayer(P::Bggr12,  "bggr12",  "",               "bggr12le", 12, {1, 2}),
    bayer(P::Gbrg12,  "gbrg12",  "",               "gbrg12le", 12, {1, 2}),
    bayer(P::Grbg12,  "grbg12",  "",               "grbg12le", 12, {1, 2}),
    bayer(P::Rggb12,  "rggb12",  "",               "rggb12le", 12, {1, 2}),
    bayer(P::Bggr16,  "bggr16",  "bayer_bggr16le", "bggr16le", 16, {1, 2}),
    bayer(P::Gbrg16,  "gbrg16",  "bayer_gbrg16le", "gbrg16le", 16, {1, 2}),
    bayer(P::Grbg16,  "grbg16",  "bayer_grbg16le", "grbg16le", 16, {1, 2}),
    bayer(P::Rggb16,  "rggb16",  "bayer_rggb16le", "rggb16le", 16, {1, 2}),
    bayer(P::Bggr10P, "bggr10p", "",               "",         10, {4, 5}),
    bayer(P::Gbrg10P, "gbrg10p", "",               "",         10, {4, 5}),
    bayer(P::Grbg10P, "grbg10p", "",               "",         10, {4, 5}),
    bayer(P::Rggb10P, "rggb10p", "",               "",         10, {4, 5}),
    bayer(P::Bggr12P, "bggr12p", "",               "",         12, {2, 3}),
    bayer(P::Gbrg12P, "gbrg12p", "",               "",         12, {2, 3}),
    bayer(P::Grbg12P, "grbg12p", "",               "",         12, {2, 3}),
    bayer(P::Rggb12P, "rggb12p", "",               "",         12, {2, 3}),

    {P::Mjpeg,       "mjpeg",  "mjpeg",       ""},
    {P::H264,        "h264",   "h264",        ""},
    {P::Hevc,        "hevc",   "h265",        ""},
    {P::Ffv1,        "ffv1",   "ffv1",        ""},
    {P::ProRes,      "prores", "prores",      ""},
    {P::PcmS16,      "pcm-s16", "pcm_s16le",  ""},
    {P::PcmS32,      "pcm-s32", "pcm_s32le",  ""},
    {P::PcmF32,      "pcm-f32", "pcm_f32le",  ""},
    {P::None,        "none",   "",            ""},
    // A Y4M file can hold these.
    {opaque("411P"), "yuv411p",   "yuv411p",     "Y41B",      Opaque, 8,  2, 0, 3, {{{1, 1}, {4, 1}, {4, 1}}}},
    {opaque("S012"), "yuv420p12", "yuv420p12le", "I420_12LE", Opaque, 12, 1, 1, 3, {{{1, 2}, {2, 2, 1}, {2, 2, 1}}}},
    {opaque("S212"), "yuv422p12", "yuv422p12le", "I422_12LE", Opaque, 12, 1, 0, 3, {{{1, 2}, {2, 2}, {2, 2}}}},
    {opaque("S412"), "yuv444p12", "yuv444p12le", "Y444_12LE", Opaque, 12, 0, 0, 3, {{{1, 2}, {1, 2}, {1, 2}}}},
    {opaque("S016"), "yuv420p16", "yuv420p16le", "",          Opaque, 16, 1, 1, 3, {{{1, 2}, {2, 2, 1}, {2, 2, 1}}}},
    {opaque("S216"), "yuv422p16", "yuv422p16le", "",          Opaque, 16, 1, 0, 3, {{{1, 2}, {2, 2}, {2, 2}}}},
    {opaque("S416"), "yuv444p16", "yuv444p16le", "",          Opaque, 16, 0, 0, 3, {{{1, 2}, {1, 2}, {1, 2}}}},
};
// clang-format on

bool sameName(std::string_view a, std::string_view b) {
    return std::ranges::equal(
        a, b, [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); });
}

}  // namespace

FormatInfo FormatInfo::withSpareAsAlpha() const {
    FormatInfo info = *this;
    if (hasSpareBits()) {
        const int spareByte = 6 - components[0].offset - components[1].offset - components[2].offset;
        info.components[info.componentCount++] = hasBitFields()
                                                     ? ComponentInfo{0, 0, 4, 3 * depth, 32 - 3 * depth}
                                                     : ComponentInfo{0, spareByte, 4};
    }
    return info;
}

size_t FormatInfo::rowBytes(int plane, int width) const {
    const PlaneInfo& info = planes[plane];
    return size_t((width + info.groupPixels - 1) / info.groupPixels) * info.groupBytes;
}

int FormatInfo::rows(int plane, int height) const {
    const int shift = planes[plane].rowShift;
    return (height + (1 << shift) - 1) >> shift;
}

size_t FormatInfo::frameBytes(int width, int height) const {
    size_t bytes = 0;
    for (int plane = 0; plane < planeCount; ++plane)
        bytes += rowBytes(plane, width) * size_t(rows(plane, height));
    return bytes;
}

std::span<const FormatInfo> allFormats() {
    return kFormats;
}

FormatInfo formatInfo(PixelFormat format) {
    if (format == kYuv440 || format == kYuv440P10) {
        FormatInfo info =
            *std::ranges::find(kFormats, format == kYuv440 ? P::I444 : P::I444P10, &FormatInfo::format);
        info.format = format;
        info.chromaShiftY = info.planes[1].rowShift = info.planes[2].rowShift = 1;
        return info;
    }
    const auto* row = std::ranges::find(kFormats, format, &FormatInfo::format);
    return row == std::end(kFormats) ? FormatInfo{.format = format} : *row;
}

std::optional<PixelFormat> findFormat(std::string_view name) {
    if (name.empty())
        return std::nullopt;
    for (const FormatInfo& row : kFormats)
        if (sameName(name, row.name) || sameName(name, row.ffmpeg) || sameName(name, row.gstreamer))
            return row.format;
    return std::nullopt;
}

Matrix matrixForHeight(int height) {
    return height > 576 ? Matrix::Bt709 : Matrix::Bt601;
}

bool matrixIsGuessed(const VideoFormat& format) {
    return format.colour.matrix == Matrix::Unspecified && formatInfo(format.pixels).model == Yuv &&
           resolvedColour(format).matrix != matrixForHeight(format.height);
}

Colour resolvedColour(const VideoFormat& format) {
    Colour colour = format.colour;
    const bool yuv = formatInfo(format.pixels).model == Yuv;
    if (colour.range == Range::Unspecified)
        colour.range = yuv ? Range::Limited : Range::Full;
    if (yuv && colour.matrix == Matrix::Unspecified)
        colour.matrix = colour.range == Range::Full ? Matrix::Bt601 : matrixForHeight(format.height);
    if (yuv && colour.siting == Siting::Unspecified)
        colour.siting = Siting::Left;
    return colour;
}

}  // namespace framelane::kernels

namespace framelane {

std::string toString(PixelFormat format) {
    if (const std::string_view name = kernels::formatInfo(format).name; !name.empty())
        return std::string(name);
    std::string text;
    for (int shift = 0; shift < 32; shift += 8)
        text += char(uint32_t(format) >> shift);
    text.erase(text.find_last_not_of(' ') + 1);
    const bool plain = !text.empty() &&
                       std::ranges::all_of(text, [](unsigned char c) { return c < 0x80 && std::isalnum(c); });
    return "fourcc:" + (plain ? text : fmt::format("{:#010x}", uint32_t(format)));
}

}  // namespace framelane
