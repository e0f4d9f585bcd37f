// SPDX-License-Identifier: MIT
// Our formats and colour tags, to and from FFmpeg's.
#pragma once

#include <framelane/frame.h>

#include "av.h"

namespace framelane::ffmpeg {

/// AV_PIX_FMT_NONE if FFmpeg has no such format.
AVPixelFormat toAv(PixelFormat pixels);
std::optional<PixelFormat> fromAv(AVPixelFormat pixels);
/// Of the `candidates`, the one that loses the least of `source`.
PixelFormat nearestFormat(AVPixelFormat source, std::span<const PixelFormat> candidates);
/// The formats that FFmpeg has and `convert` understands.
std::span<const PixelFormat> convertibleFormats();

/// AV_CODEC_ID_NONE if the format is not a coded one that FFmpeg has.
AVCodecID codecIdOf(PixelFormat codec);
std::optional<PixelFormat> codecOf(AVCodecID id);

/// Colour tags as FFmpeg's frames, contexts and streams each hold them.
struct AvColour {
    AVColorSpace matrix;
    AVColorRange range;
    AVColorTransferCharacteristic transfer;
    AVColorPrimaries primaries;
    AVChromaLocation siting;
};

AvColour toAv(const Colour& colour);
/// A tag that is missing, or that we have no name for, is taken from `fallback`.
Colour fromAv(const AvColour& colour, const Colour& fallback = {});

AVFieldOrder toAv(Field field);
Field fromAv(AVFieldOrder order);
Field fieldOf(const AVFrame& frame);
void setField(AVFrame& frame, Field field);

AVRational toAv(Fraction fraction);
Fraction fromAv(AVRational rational, Fraction fallback);
/// The format's rate, or 30 if that is unknown.
AVRational rateOrDefault(const VideoFormat& format);

/// Gives a decoder or a stream what a key frame has under codecs::kConfigKey.
void applyCodecConfig(const Frame& frame, AVCodecParameters& stream);
/// Attaches that to a key frame, for the codecs that need it.
void attachCodecConfig(Frame& frame, uint32_t codecTag, std::span<const uint8_t> extradata);

}  // namespace framelane::ffmpeg
