// SPDX-License-Identifier: MIT
// Formats to and from text.
#include <fmt/format.h>
#include <framelane/error.h>

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "kernels/formats.h"

namespace framelane {
namespace {

constexpr std::string_view kFourccPrefix = "fourcc:";

std::optional<PixelFormat> parseFourcc(std::string_view code) {
    if (code.size() > 4) {
        const std::optional<int64_t> number = parseInteger(code);
        if (number && *number > 0 && *number <= UINT32_MAX)
            return PixelFormat(*number);
        return std::nullopt;
    }
    if (code.empty())
        return std::nullopt;
    std::string padded(code);
    padded.resize(4, ' ');
    return PixelFormat{fourcc(padded[0], padded[1], padded[2], padded[3])};
}

}  // namespace

StreamKind kindOf(PixelFormat format) {
    using enum PixelFormat;
    constexpr std::array kCoded{Mjpeg,
                                H264,
                                Hevc,
                                Ffv1,
                                ProRes,
                                PixelFormat{fourcc('V', 'P', '8', '0')},
                                PixelFormat{fourcc('V', 'P', '9', '0')},
                                PixelFormat{fourcc('A', 'V', '0', '1')},
                                PixelFormat{fourcc('M', 'P', 'G', '2')},
                                PixelFormat{fourcc('M', 'P', 'G', '4')}};
    if (format == None)
        return StreamKind::Data;
    if (format == PcmS16 || format == PcmS32 || format == PcmF32)
        return StreamKind::Audio;
    return std::ranges::count(kCoded, format) > 0 ? StreamKind::CodedVideo : StreamKind::RawVideo;
}

std::string_view toString(StreamKind kind) {
    constexpr std::array<std::string_view, 4> kNames{"raw video", "coded video", "audio", "data"};
    return kNames.at(size_t(kind));
}

PixelFormat parsePixelFormat(std::string_view name) {
    const std::optional<PixelFormat> format = lowerCase(name).starts_with(kFourccPrefix)
                                                  ? parseFourcc(name.substr(kFourccPrefix.size()))
                                                  : kernels::findFormat(name);
    if (format)
        return *format;
    std::vector<std::string_view> names;
    for (const kernels::FormatInfo& info : kernels::allFormats())
        names.push_back(info.name);
    throw Error(ErrorCode::BadInput, fmt::format("there is no pixel format {}", quote(name)),
                fmt::format("use one of {}, or FFmpeg's or GStreamer's name for it", fmt::join(names, ", ")));
}

std::string toString(const VideoFormat& format) {
    if (kindOf(format.pixels) == StreamKind::Data)
        return "data";
    if (kindOf(format.pixels) == StreamKind::Audio)
        return fmt::format("{} {} channels {} Hz", toString(format.pixels), format.width, format.rate.num);
    std::string text = fmt::format("{} {}x{}", toString(format.pixels), format.width, format.height);
    if (format.rate.num != 0 && format.rate.den != 0)
        text += fmt::format(" {:.5g} fps", double(format.rate.num) / format.rate.den);
    if (format.field != Field::Progressive)
        text += format.field == Field::TopFirst ? " top-first" : " bottom-first";
    if (kernels::formatInfo(format.pixels).model == kernels::Model::Yuv) {
        const Colour colour = kernels::resolvedColour(format);
        text += colour.matrix == Matrix::Bt601   ? " bt601"
                : colour.matrix == Matrix::Bt709 ? " bt709"
                                                 : " bt2020";
        text += colour.range == Range::Full ? " full" : " limited";
    }
    if (format.colour.transfer == Transfer::Pq || format.colour.transfer == Transfer::Hlg)
        text += format.colour.transfer == Transfer::Pq ? " pq" : " hlg";
    if (format.modifier != 0)
        text += fmt::format(" modifier {:#x}", format.modifier);
    return text;
}

}  // namespace framelane
