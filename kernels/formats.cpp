// SPDX-License-Identifier: MIT
#include "kernels/formats.h"

#include <algorithm>
#include <cctype>

namespace framelane::kernels {
namespace {

constexpr PixelFormat opaque(std::string_view code) {
    return PixelFormat{fourcc(code[0], code[1], code[2], code[3])};
}

using enum Model;
using P = PixelFormat;

// clang-format off
constexpr FormatInfo kFormats[] = {
    // format    name         FFmpeg         GStreamer    model depth  chroma planes {pixels, bytes, row shift}
    //           components {plane, offset, step}, pad bits
    {P::Uyvy,    "uyvy",      "uyvy422",     "UYVY",      Yuv,  8,  1, 0, 1, {{{2, 4}}},
                 3, {{{0, 1, 2}, {0, 0, 4}, {0, 2, 4}}}},
    {P::Yuyv,    "yuyv",      "yuyv422",     "YUY2",      Yuv,  8,  1, 0, 1, {{{2, 4}}},
                 3, {{{0, 0, 2}, {0, 1, 4}, {0, 3, 4}}}},
    {P::Nv12,    "nv12",      "nv12",        "NV12",      Yuv,  8,  1, 1, 2, {{{1, 1}, {2, 2, 1}}},
                 3, {{{0, 0, 1}, {1, 0, 2}, {1, 1, 2}}}},
    {P::Nv21,    "nv21",      "nv21",        "NV21",      Yuv,  8,  1, 1, 2, {{{1, 1}, {2, 2, 1}}},
                 3, {{{0, 0, 1}, {1, 1, 2}, {1, 0, 2}}}},
    {P::Nv16,    "nv16",      "nv16",        "NV16",      Yuv,  8,  1, 0, 2, {{{1, 1}, {2, 2}}},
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
    {P::RgbpF32, "rgbp-f32",  "",            "",          Rgb,  32, 0, 0, 3, {{{1, 4}, {1, 4}, {1, 4}}},
                 3, {{{0, 0, 4}, {1, 0, 4}, {2, 0, 4}}}},

    {P::Mjpeg,       "mjpeg",  "mjpeg",       ""},
    {P::H264,        "h264",   "h264",        ""},
    {P::Hevc,        "hevc",   "h265",        ""},
    {P::Ffv1,        "ffv1",   "ffv1",        ""},
    {P::ProRes,      "prores", "prores",      ""},
    {P::PcmS16,      "pcm-s16", "pcm_s16le",  ""},
    {P::PcmS32,      "pcm-s32", "pcm_s32le",  ""},
    {P::PcmF32,      "pcm-f32", "pcm_f32le",  ""},
    {P::None,        "none",   "",            ""},
    {P::Yvyu, "yvyu", "yvyu422", "YVYU", Opaque, 8, 1, 0, 1, {{{2, 4}}}},
    {P::Nv24, "nv24", "nv24", "NV24", Opaque, 8, 0, 0, 2, {{{1, 1}, {1, 2}}}},
    {P::Gray10, "gray10", "gray10le", "", Opaque, 10, 0, 0, 1, {{{1, 2}}}},
    {P::Gray12, "gray12", "gray12le", "", Opaque, 12, 0, 0, 1, {{{1, 2}}}},
    {P::Rgbx, "rgbx", "rgb0", "RGBx", Opaque, 8, 0, 0, 1, {{{1, 4}}}},
    {P::Argb, "argb", "argb", "ARGB", Opaque, 8, 0, 0, 1, {{{1, 4}}}},
    {P::Abgr, "abgr", "abgr", "ABGR", Opaque, 8, 0, 0, 1, {{{1, 4}}}},
    {P::Xrgb, "xrgb", "0rgb", "xRGB", Opaque, 8, 0, 0, 1, {{{1, 4}}}},
    {P::Rgb48, "rgb48", "rgb48le", "", Opaque, 16, 0, 0, 1, {{{1, 6}}}},
    {P::Bgr48, "bgr48", "bgr48le", "", Opaque, 16, 0, 0, 1, {{{1, 6}}}},
    {P::Rgba64, "rgba64", "rgba64le", "RGBA64_LE", Opaque, 16, 0, 0, 1, {{{1, 8}}}},
    {P::Rgb565, "rgb565", "rgb565le", "RGB16", Opaque, 6, 0, 0, 1, {{{1, 2}}}},
    {P::X2Rgb10, "x2rgb10", "x2rgb10le", "BGR10A2_LE", Opaque, 10, 0, 0, 1, {{{1, 4}}}},
    {P::X2Bgr10, "x2bgr10", "x2bgr10le", "RGB10A2_LE", Opaque, 10, 0, 0, 1, {{{1, 4}}}},
    {P::Gbrp, "gbrp", "gbrp", "GBR", Opaque, 8, 0, 0, 3, {{{1, 1}, {1, 1}, {1, 1}}}},
    {P::Gbrp10, "gbrp10", "gbrp10le", "GBR_10LE", Opaque, 10, 0, 0, 3, {{{1, 2}, {1, 2}, {1, 2}}}},
    {P::Gbrp12, "gbrp12", "gbrp12le", "GBR_12LE", Opaque, 12, 0, 0, 3, {{{1, 2}, {1, 2}, {1, 2}}}},
    {P::Gbrp16, "gbrp16", "gbrp16le", "", Opaque, 16, 0, 0, 3, {{{1, 2}, {1, 2}, {1, 2}}}},
    {P::BgrpF32, "bgrp-f32", "", "", Opaque, 32, 0, 0, 3, {{{1, 4}, {1, 4}, {1, 4}}}},
    {P::RgbpF16, "rgbp-f16", "", "", Opaque, 16, 0, 0, 3, {{{1, 2}, {1, 2}, {1, 2}}}},
    {P::Rgbp, "rgbp", "", "RGBP", Opaque, 8, 0, 0, 3, {{{1, 1}, {1, 1}, {1, 1}}}},
    {P::RgbF32, "rgb-f32", "", "", Opaque, 32, 0, 0, 1, {{{1, 12}}}},
    {P::Bggr8, "bggr8", "bayer_bggr8", "bggr", Opaque, 8, 0, 0, 1, {{{1, 1}}}},
    {P::Gbrg8, "gbrg8", "bayer_gbrg8", "gbrg", Opaque, 8, 0, 0, 1, {{{1, 1}}}},
    {P::Grbg8, "grbg8", "bayer_grbg8", "grbg", Opaque, 8, 0, 0, 1, {{{1, 1}}}},
    {P::Rggb8, "rggb8", "bayer_rggb8", "rggb", Opaque, 8, 0, 0, 1, {{{1, 1}}}},
    {P::Bggr10, "bggr10", "", "bggr10le", Opaque, 10, 0, 0, 1, {{{1, 2}}}},
    {P::Gbrg10, "gbrg10", "", "gbrg10le", Opaque, 10, 0, 0, 1, {{{1, 2}}}},
    {P::Grbg10, "grbg10", "", "grbg10le", Opaque, 10, 0, 0, 1, {{{1, 2}}}},
    {P::Rggb10, "rggb10", "", "rggb10le", Opaque, 10, 0, 0, 1, {{{1, 2}}}},
    {P::Bggr12, "bggr12", "", "bggr12le", Opaque, 12, 0, 0, 1, {{{1, 2}}}},
    {P::Gbrg12, "gbrg12", "", "gbrg12le", Opaque, 12, 0, 0, 1, {{{1, 2}}}},
    {P::Grbg12, "grbg12", "", "grbg12le", Opaque, 12, 0, 0, 1, {{{1, 2}}}},
    {P::Rggb12, "rggb12", "", "rggb12le", Opaque, 12, 0, 0, 1, {{{1, 2}}}},
    {P::Bggr16, "bggr16", "bayer_bggr16le", "bggr16le", Opaque, 16, 0, 0, 1, {{{1, 2}}}},
    {P::Gbrg16, "gbrg16", "bayer_gbrg16le", "gbrg16le", Opaque, 16, 0, 0, 1, {{{1, 2}}}},
    {P::Grbg16, "grbg16", "bayer_grbg16le", "grbg16le", Opaque, 16, 0, 0, 1, {{{1, 2}}}},
    {P::Rggb16, "rggb16", "bayer_rggb16le", "rggb16le", Opaque, 16, 0, 0, 1, {{{1, 2}}}},
    {P::Bggr10P, "bggr10p", "", "", Opaque, 10, 0, 0, 1, {{{4, 5}}}},
    {P::Gbrg10P, "gbrg10p", "", "", Opaque, 10, 0, 0, 1, {{{4, 5}}}},
    {P::Grbg10P, "grbg10p", "", "", Opaque, 10, 0, 0, 1, {{{4, 5}}}},
    {P::Rggb10P, "rggb10p", "", "", Opaque, 10, 0, 0, 1, {{{4, 5}}}},
    {P::Bggr12P, "bggr12p", "", "", Opaque, 12, 0, 0, 1, {{{2, 3}}}},
    {P::Gbrg12P, "gbrg12p", "", "", Opaque, 12, 0, 0, 1, {{{2, 3}}}},
    {P::Grbg12P, "grbg12p", "", "", Opaque, 12, 0, 0, 1, {{{2, 3}}}},
    {P::Rggb12P, "rggb12p", "", "", Opaque, 12, 0, 0, 1, {{{2, 3}}}},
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

size_t FormatInfo::rowBytes(int plane, int width) const {
    const PlaneInfo& info = planes[plane];
    return size_t((width + info.groupPixels - 1) / info.groupPixels) * info.groupBytes;
}

int FormatInfo::rows(int plane, int height) const {
    const int shift = planes[plane].rowShift;
    return (height + (1 << shift) - 1) >> shift;
}

std::span<const FormatInfo> allFormats() {
    return kFormats;
}

FormatInfo formatInfo(PixelFormat format) {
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
