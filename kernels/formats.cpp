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
    {P::PcmS16,      "pcm-s16", "pcm_s16le",  ""},
    {P::PcmS32,      "pcm-s32", "pcm_s32le",  ""},
    {P::PcmF32,      "pcm-f32", "pcm_f32le",  ""},
    {P::None,        "none",   "",            ""},
    {opaque("BA81"), "bggr8",  "bayer_bggr8", "bggr", Opaque, 8, 0, 0, 1, {{{1, 1}}}},
    {opaque("GBRG"), "gbrg8",  "bayer_gbrg8", "gbrg", Opaque, 8, 0, 0, 1, {{{1, 1}}}},
    {opaque("GRBG"), "grbg8",  "bayer_grbg8", "grbg", Opaque, 8, 0, 0, 1, {{{1, 1}}}},
    {opaque("RGGB"), "rggb8",  "bayer_rggb8", "rggb", Opaque, 8, 0, 0, 1, {{{1, 1}}}},
    // A Y4M file can hold these.
    {opaque("411P"), "yuv411p",   "yuv411p",     "Y41B",      Opaque, 8,  2, 0, 3, {{{1, 1}, {4, 1}, {4, 1}}}},
    {opaque("S012"), "yuv420p12", "yuv420p12le", "I420_12LE", Opaque, 12, 1, 1, 3, {{{1, 2}, {2, 2, 1}, {2, 2, 1}}}},
    {opaque("S212"), "yuv422p12", "yuv422p12le", "I422_12LE", Opaque, 12, 1, 0, 3, {{{1, 2}, {2, 2}, {2, 2}}}},
    {opaque("S412"), "yuv444p12", "yuv444p12le", "Y444_12LE", Opaque, 12, 0, 0, 3, {{{1, 2}, {1, 2}, {1, 2}}}},
    {opaque("S016"), "yuv420p16", "yuv420p16le", "",          Opaque, 16, 1, 1, 3, {{{1, 2}, {2, 2, 1}, {2, 2, 1}}}},
    {opaque("S216"), "yuv422p16", "yuv422p16le", "",          Opaque, 16, 1, 0, 3, {{{1, 2}, {2, 2}, {2, 2}}}},
    {opaque("S416"), "yuv444p16", "yuv444p16le", "",          Opaque, 16, 0, 0, 3, {{{1, 2}, {1, 2}, {1, 2}}}},
    {opaque("Y10 "), "gray10",    "gray10le",    "",          Opaque, 10, 0, 0, 1, {{{1, 2}}}},
    {opaque("Y12 "), "gray12",    "gray12le",    "",          Opaque, 12, 0, 0, 1, {{{1, 2}}}},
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
