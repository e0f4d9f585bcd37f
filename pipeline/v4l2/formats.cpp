// SPDX-License-Identifier: MIT
// Fourccs, plane positions and colour tags, from V4L2's terms to ours.
#include "v4l2/formats.h"

#include <fmt/format.h>
#include <framelane/error.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "frame/layout.h"
#include "kernels/formats.h"

namespace framelane::v4l2 {
namespace {

struct Alias {
    uint32_t fourcc;
    PixelFormat format;
    bool crFirst = false;
};

constexpr Alias kAliases[] = {
    {V4L2_PIX_FMT_NV12M, PixelFormat::Nv12},         {V4L2_PIX_FMT_NV21M, PixelFormat::Nv21},
    {V4L2_PIX_FMT_NV16M, PixelFormat::Nv16},         {V4L2_PIX_FMT_YUV420M, PixelFormat::I420},
    {V4L2_PIX_FMT_YVU420, PixelFormat::I420, true},  {V4L2_PIX_FMT_YVU420M, PixelFormat::I420, true},
    {V4L2_PIX_FMT_YUV422M, PixelFormat::I422},       {V4L2_PIX_FMT_YVU422M, PixelFormat::I422, true},
    {V4L2_PIX_FMT_YVU444M, PixelFormat::I444, true}, {V4L2_PIX_FMT_BGR32, PixelFormat::Bgrx},
    {V4L2_PIX_FMT_JPEG, PixelFormat::Mjpeg},
};

Alias aliasOf(uint32_t fourcc) {
    const auto* alias = std::ranges::find(kAliases, fourcc, &Alias::fourcc);
    return alias == std::end(kAliases) ? Alias{fourcc, PixelFormat{fourcc}} : *alias;
}

template <class Pix>
DriverFormat readPicture(const Pix& pix) {
    return {.fourcc = pix.pixelformat,
            .width = pix.width,
            .height = pix.height,
            .field = pix.field,
            .colourspace = pix.colorspace,
            .encoding = pix.ycbcr_enc,
            .quantization = pix.quantization,
            .transfer = pix.xfer_func};
}

template <class Pix>
void writePicture(const DriverFormat& format, Pix& pix) {
    pix.pixelformat = format.fourcc;
    pix.width = format.width;
    pix.height = format.height;
    pix.field = format.field;
    pix.colorspace = format.colourspace;
    pix.ycbcr_enc = format.encoding;
    pix.quantization = format.quantization;
    pix.xfer_func = format.transfer;
}

// Of several rows with one value of ours, the first is what we send.
constexpr std::pair<uint32_t, Matrix> kV4l2Matrices[] = {
    {V4L2_YCBCR_ENC_601, Matrix::Bt601},       {V4L2_YCBCR_ENC_XV601, Matrix::Bt601},
    {V4L2_YCBCR_ENC_709, Matrix::Bt709},       {V4L2_YCBCR_ENC_XV709, Matrix::Bt709},
    {V4L2_YCBCR_ENC_SMPTE240M, Matrix::Bt709},  // Its coefficients are within 0.015 of BT.709's.
    {V4L2_YCBCR_ENC_BT2020, Matrix::Bt2020},
};
constexpr std::pair<uint32_t, Range> kV4l2Ranges[] = {
    {V4L2_QUANTIZATION_FULL_RANGE, Range::Full},
    {V4L2_QUANTIZATION_LIM_RANGE, Range::Limited},
};
constexpr std::pair<uint32_t, Transfer> kV4l2Transfers[] = {
    {V4L2_XFER_FUNC_709, Transfer::Bt709},
    {V4L2_XFER_FUNC_SRGB, Transfer::Srgb},
    {V4L2_XFER_FUNC_NONE, Transfer::Linear},
    {V4L2_XFER_FUNC_SMPTE2084, Transfer::Pq},
};
constexpr std::pair<uint32_t, Primaries> kV4l2Primaries[] = {
    {V4L2_COLORSPACE_REC709, Primaries::Bt709},        {V4L2_COLORSPACE_SRGB, Primaries::Bt709},
    {V4L2_COLORSPACE_JPEG, Primaries::Bt709},          {V4L2_COLORSPACE_SMPTE170M, Primaries::Bt601Ntsc},
    {V4L2_COLORSPACE_SMPTE240M, Primaries::Bt601Ntsc}, {V4L2_COLORSPACE_470_SYSTEM_BG, Primaries::Bt601Pal},
    {V4L2_COLORSPACE_BT2020, Primaries::Bt2020},       {V4L2_COLORSPACE_DCI_P3, Primaries::DciP3},
};

template <class Tag, size_t Size>
Tag tagOf(const std::pair<uint32_t, Tag> (&table)[Size], uint32_t code) {
    const auto* row = std::ranges::find(table, code, &std::pair<uint32_t, Tag>::first);
    return row == std::end(table) ? Tag::Unspecified : row->second;
}

/// In each of V4L2's colour enumerations, 0 is the default.
template <class Tag, size_t Size>
uint32_t v4l2CodeOf(const std::pair<uint32_t, Tag> (&table)[Size], Tag tag) {
    const auto* row = std::ranges::find(table, tag, &std::pair<uint32_t, Tag>::second);
    return row == std::end(table) ? 0 : row->first;
}

}  // namespace

DriverFormat DriverFormat::from(const v4l2_format& format) {
    if (!V4L2_TYPE_IS_MULTIPLANAR(format.type)) {
        DriverFormat result = readPicture(format.fmt.pix);
        result.strides[0] = format.fmt.pix.bytesperline;
        result.sizes[0] = format.fmt.pix.sizeimage;
        return result;
    }
    DriverFormat result = readPicture(format.fmt.pix_mp);
    result.bufferCount = std::clamp<int>(format.fmt.pix_mp.num_planes, 1, VIDEO_MAX_PLANES);
    for (int i = 0; i < result.bufferCount; ++i) {
        result.strides[i] = format.fmt.pix_mp.plane_fmt[i].bytesperline;
        result.sizes[i] = format.fmt.pix_mp.plane_fmt[i].sizeimage;
    }
    return result;
}

v4l2_format DriverFormat::toV4l2(v4l2_buf_type type) const {
    v4l2_format format{.type = type};
    if (!V4L2_TYPE_IS_MULTIPLANAR(type)) {
        writePicture(*this, format.fmt.pix);
        // Without this, the kernel clears the last three colour fields.
        format.fmt.pix.priv = V4L2_PIX_FMT_PRIV_MAGIC;
        format.fmt.pix.bytesperline = strides[0];
        format.fmt.pix.sizeimage = sizes[0];
        return format;
    }
    writePicture(*this, format.fmt.pix_mp);
    format.fmt.pix_mp.num_planes = bufferCount;
    for (int i = 0; i < bufferCount; ++i) {
        format.fmt.pix_mp.plane_fmt[i].bytesperline = strides[i];
        format.fmt.pix_mp.plane_fmt[i].sizeimage = sizes[i];
    }
    return format;
}

PixelFormat pixelFormatOf(uint32_t fourcc) {
    return aliasOf(fourcc).format;
}

Colour colourOf(const DriverFormat& format) {
    const kernels::Model model = kernels::formatInfo(pixelFormatOf(format.fourcc)).model;
    uint32_t encoding = format.encoding;
    uint32_t quantization = format.quantization;
    uint32_t transfer = format.transfer;

    // If a driver names no colourspace, no defaults are derived from it.
    if (const uint32_t space = format.colourspace; space != V4L2_COLORSPACE_DEFAULT) {
        if (encoding == V4L2_YCBCR_ENC_DEFAULT)
            encoding = V4L2_MAP_YCBCR_ENC_DEFAULT(space);
        if (transfer == V4L2_XFER_FUNC_DEFAULT)
            transfer = V4L2_MAP_XFER_FUNC_DEFAULT(space);
        const bool rgb = model == kernels::Model::Rgb;
        if (quantization == V4L2_QUANTIZATION_DEFAULT && (rgb || model == kernels::Model::Yuv))
            quantization = V4L2_MAP_QUANTIZATION_DEFAULT(rgb, space, encoding);
    }

    return {.matrix = model == kernels::Model::Yuv ? tagOf(kV4l2Matrices, encoding) : Matrix::Unspecified,
            .range = tagOf(kV4l2Ranges, quantization),
            .transfer = tagOf(kV4l2Transfers, transfer),
            .primaries = tagOf(kV4l2Primaries, format.colourspace)};
}

void setColour(DriverFormat& format, const VideoFormat& video) {
    const bool coded = kindOf(video.pixels) == StreamKind::CodedVideo;
    const Colour colour = coded ? video.colour : kernels::resolvedColour(video);
    format.encoding = v4l2CodeOf(kV4l2Matrices, colour.matrix);
    format.quantization = v4l2CodeOf(kV4l2Ranges, colour.range);
    format.transfer = v4l2CodeOf(kV4l2Transfers, colour.transfer);
    format.colourspace = v4l2CodeOf(kV4l2Primaries, colour.primaries);
    if (format.colourspace != V4L2_COLORSPACE_DEFAULT)
        return;
    // Readers ignore the other fields unless there is a colourspace.
    const bool yuv = kernels::formatInfo(video.pixels).model == kernels::Model::Yuv;
    format.colourspace = video.pixels == PixelFormat::Mjpeg ? V4L2_COLORSPACE_JPEG
                         : !yuv                             ? V4L2_COLORSPACE_SRGB
                         : colour.matrix == Matrix::Bt601   ? V4L2_COLORSPACE_SMPTE170M
                         : colour.matrix == Matrix::Bt2020  ? V4L2_COLORSPACE_BT2020
                                                            : V4L2_COLORSPACE_REC709;
}

Layout layoutOf(const DriverFormat& format) {
    const Alias alias = aliasOf(format.fourcc);
    const kernels::FormatInfo info = kernels::formatInfo(alias.format);
    const bool apart = format.bufferCount > 1;
    if (apart && format.bufferCount != info.planeCount)
        throw Error(ErrorCode::BadInput,
                    fmt::format("{} comes in {} buffers whose layout is unknown", toString(alias.format),
                                format.bufferCount),
                    "choose another `format`; `framelane devices` lists them");

    Layout layout{.planeCount = info.planeCount};
    size_t offset = 0;
    for (int i = 0; i < info.planeCount; ++i) {
        PlaneLayout& plane = layout.planes[i];
        const size_t rowBytes = info.rowBytes(i, int(format.width));
        if (info.compressed()) {
            plane.length = format.sizes[0];
        } else {
            const size_t rows = info.rows(i, int(format.height));
            plane.buffer = apart ? i : 0;
            plane.offset = apart ? 0 : offset;
            if (i > 0 && !apart)
                plane.stride = std::max(rowBytes, derivedStride(info, i, layout.planes[0].stride));
            else
                plane.stride = format.strides[i] != 0 ? format.strides[i] : rowBytes;
            plane.length = plane.stride * (rows - 1) + rowBytes;
            offset += plane.stride * rows;
        }
        const size_t size = format.sizes[plane.buffer];
        if (size == 0 || size > kMaxFrameBytes || plane.stride < rowBytes ||
            plane.offset + plane.length > size)
            throw Error(ErrorCode::Failed,
                        fmt::format("the driver puts {} at {}x{} in {} bytes with a stride of {}, which "
                                    "cannot be right",
                                    toString(alias.format), format.width, format.height, size, plane.stride),
                        "try another format or size, and report this to the driver's authors");
    }
    if (alias.crFirst)
        std::swap(layout.planes[1], layout.planes[2]);
    return layout;
}

bool sameRate(Fraction a, Fraction b) {
    return std::abs(framesPerSecond(a) / framesPerSecond(b) - 1) < 0.005;
}

Fraction tidyRate(uint64_t frames, uint64_t seconds) {
    if (frames == 0 || seconds == 0)
        return {0, 1};
    const double rate = double(frames) / double(seconds);
    if (rate > 1e6)
        return {0, 1};
    const auto near = [&](double other) { return std::abs(other / rate - 1) < 3e-4; };
    if (const double whole = std::round(rate); near(whole))
        return {uint32_t(whole), 1};
    if (const double whole = std::round(rate * 1.001); near(whole / 1.001))
        return {uint32_t(whole) * 1000, 1001};

    const uint64_t common = std::gcd(frames, seconds);
    if (std::max(frames, seconds) / common > UINT32_MAX)
        return {uint32_t(std::lround(rate * 1000)), 1000};
    return {uint32_t(frames / common), uint32_t(seconds / common)};
}

}  // namespace framelane::v4l2
