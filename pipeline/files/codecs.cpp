// SPDX-License-Identifier: MIT
// The parts of <framelane/codecs.h> that need no codec.
#include <endian.h>
#include <framelane/codecs.h>

#include <algorithm>
#include <cstring>

#include "base/text.h"
#include "frame/lease.h"

namespace framelane::codecs {
namespace {

/// Parses "4000000", "4000k" or "4M".
int64_t parseBitrate(const Properties& properties) {
    std::string text = lowerCase(trim(properties.get<std::string>("bitrate")));
    const double unit = text.ends_with('k') ? 1e3 : text.ends_with('m') ? 1e6 : text.ends_with('g') ? 1e9 : 1;
    text.resize(text.size() - (unit > 1 ? 1 : 0));
    const double bits = parseNumber(text).value_or(0) * unit;
    // Other programs count in kilobits, and a small number was surely meant so.
    if (bits < 10e3 || bits > 2e9)
        throw properties.wrong("bitrate", "from 10k to 2G bits a second", "give it as in bitrate=4M");
    return int64_t(bits);
}

}  // namespace

int64_t decodeDelayNs(const Frame& frame) {
    // The limit leaves room for sums, whatever another process has attached.
    constexpr uint64_t kLongestNs = uint64_t{1} << 56;
    uint64_t delayNs = 0;
    if (const auto bytes = frame.attachment(kDecodeDelayKey); bytes && bytes->size() == sizeof delayNs)
        std::memcpy(&delayNs, bytes->data(), sizeof delayNs);
    return int64_t(std::min(le64toh(delayNs), kLongestNs));
}

void setDecodeDelayNs(Frame& frame, int64_t delayNs) {
    const uint64_t bytes = htole64(uint64_t(std::max<int64_t>(delayNs, 0)));
    frame.attach(kDecodeDelayKey, {reinterpret_cast<const uint8_t*>(&bytes), sizeof bytes});
}

void removeCodecAttachments(Frame& frame) {
    if (!frame.attachment(kConfigKey) && !frame.attachment(kDecodeDelayKey))
        return;
    const Frame coded = frame;
    setPackedAttachments(frame, {});
    for (const std::string_view key : coded.attachmentKeys())
        if (const auto value = coded.attachment(key); value && key != kConfigKey && key != kDecodeDelayKey)
            frame.attach(key, *value);
}

std::vector<PropertySpec> EncoderOptions::properties() {
    using enum PixelFormat;
    return {
        {"codec",
         value::choice<PixelFormat>({{"h264", H264},
                                     {"hevc", Hevc},
                                     {"mjpeg", Mjpeg},
                                     {"ffv1", Ffv1},
                                     {"prores", ProRes},
                                     {"h265", Hevc}}),
         "", "By default h264, or what encoder makes"},
        {"encoder", value::text("NAME"), "",
         "FFmpeg's name for it; by default a hardware one that passes a probe, or else software"},
        {"bitrate", value::text("RATE"), "", "Bits a second, such as 4M; by default a constant quality"},
        {"format", value::pixelFormat(), "",
         "The pixel format that is coded; for h264 and hevc, 4:2:0 by default"},
        {"option.NAME", value::text(), "", "An option of the encoder, such as option.crf=18"},
    };
}

EncoderOptions EncoderOptions::of(const Properties& properties) {
    return {.codec = properties.has("codec") ? std::optional(PixelFormat(properties.get<uint32_t>("codec")))
                                             : std::nullopt,
            .encoder = properties.find<std::string>("encoder").value_or(""),
            .bitrate = properties.has("bitrate") ? parseBitrate(properties) : 0,
            .format = properties.find<PixelFormat>("format"),
            .options = properties.withPrefix("option.")};
}

}  // namespace framelane::codecs
