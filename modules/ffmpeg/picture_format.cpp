// SPDX-License-Identifier: MIT
#include "picture_format.h"

#include <fmt/core.h>
#include <framelane/adapter.h>

#include <algorithm>

#include "encoder_session.h"
#include "formats.h"

namespace framelane::ffmpeg {
namespace {

bool isHighDynamicRange(const VideoFormat& format) {
    return format.colour.transfer == Transfer::Pq || format.colour.transfer == Transfer::Hlg;
}

/// A format of FFmpeg's that has the same samples as ours, or at least as many.
AVPixelFormat samplesOf(PixelFormat pixels) {
    if (const AVPixelFormat same = toAv(pixels); same != AV_PIX_FMT_NONE) {
        const AVPixFmtDescriptor* described = av_pix_fmt_desc_get(same);
        // FFmpeg divides a mosaic's bits among the colours, so that 16 would pass for 8 at most.
        if ((described->flags & AV_PIX_FMT_FLAG_BAYER) == 0)
            return same;
        return av_get_bits_per_pixel(described) > 8 ? AV_PIX_FMT_RGB48LE : AV_PIX_FMT_RGB24;
    }
    return pixels == PixelFormat::V210    ? AV_PIX_FMT_YUV422P10LE
           : pixels == PixelFormat::Mjpeg ? AV_PIX_FMT_YUV422P
                                          : AV_PIX_FMT_RGB48LE;
}

/// 4:2:0 in 8 bits is what every player takes, so H.264 and HEVC leave it only where they must.
std::vector<PixelFormat> formatsForPlayers(const AVCodec& encoder, const VideoFormat& input) {
    using enum PixelFormat;
    const bool deep = av_pix_fmt_desc_get(samplesOf(input.pixels))->comp[0].depth > 8 &&
                      (isHighDynamicRange(input) || encoder.id == AV_CODEC_ID_HEVC);
    if (input.width % 2 != 0 || input.height % (input.field == Field::Progressive ? 2 : 4) != 0)
        return {deep ? I444P10 : I444};
    // x264 works in NV12, and so do hardware encoders.
    std::vector<PixelFormat> formats = deep ? std::vector{P010, I420P10} : std::vector{Nv12, I420};
    if (input.pixels == formats[1])
        std::swap(formats[0], formats[1]);
    return formats;
}

PixelFormat losslessFormat(const AVCodec& encoder, PixelFormat input) {
    if (encoderTakes(encoder, input))
        return input;
    std::vector<PixelFormat> candidates;
    std::ranges::copy_if(convertibleFormats(), std::back_inserter(candidates),
                         [&](PixelFormat pixels) { return encoderTakes(encoder, pixels); });
    return nearestFormat(samplesOf(input), candidates);
}

}  // namespace

std::vector<PixelFormat> pictureFormats(const AVCodec& encoder, const VideoFormat& input,
                                        std::optional<PixelFormat> chosen) {
    using enum PixelFormat;
    std::vector<PixelFormat> formats;
    if (chosen)
        formats = {*chosen};
    else if (encoder.id == AV_CODEC_ID_FFV1)
        formats = {losslessFormat(encoder, input.pixels)};
    else if (encoder.id == AV_CODEC_ID_PRORES)
        formats = {I422P10};
    else if (encoder.id == AV_CODEC_ID_MJPEG && !isVaapi(encoder))
        formats = {nearestFormat(samplesOf(input.pixels), std::array{I420, I422, I444})};
    else
        formats = formatsForPlayers(encoder, input);
    const PixelFormat wanted = formats.front();
    std::erase_if(formats, [&](PixelFormat pixels) { return !encoderTakes(encoder, pixels); });
    if (formats.empty())
        throw Error(
            ErrorCode::BadInput, fmt::format("{} cannot encode {}", encoder.name, toString(wanted)),
            fmt::format("give another with format=; `ffmpeg -h encoder={}` lists them", encoder.name));
    return formats;
}

std::optional<StageSpec> conversionFor(const AVCodec& encoder, const VideoFormat& input, PixelFormat pixels) {
    StageSpec convert("convert", {{"format", toString(pixels)}});
    const Colour colour = colourWithDefaults(input);
    bool suits = input.pixels == pixels;
    // These two have no tag for another range, and JPEG has none for another matrix or for HDR.
    if (encoder.id == AV_CODEC_ID_MJPEG) {
        convert.set("matrix", "bt601").set("range", "full");
        suits &= colour.matrix == Matrix::Bt601 && colour.range == Range::Full;
        if (isHighDynamicRange(input)) {
            convert.set("transfer", "bt709");
            suits = false;
        }
    } else if (encoder.id == AV_CODEC_ID_PRORES) {
        convert.set("range", "limited");
        suits &= colour.range == Range::Limited;
    }
    return suits ? std::nullopt : std::optional(convert);
}

}  // namespace framelane::ffmpeg
