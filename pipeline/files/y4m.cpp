// SPDX-License-Identifier: MIT
#include "files/y4m.h"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <numeric>

#include "base/system.h"
#include "base/text.h"
#include "files/codes.h"
#include "frame/layout.h"
#include "kernels/formats.h"

namespace framelane::files {
namespace {

struct Y4mLayout {
    std::string_view tag;
    std::string_view ffmpeg;
    Siting siting = Siting::Unspecified;
};

constexpr Y4mLayout kY4mLayouts[] = {
    {"420mpeg2", "yuv420p", Siting::Left},
    {"420jpeg", "yuv420p", Siting::Center},
    {"420paldv", "yuv420p", Siting::TopLeft},
    {"420", "yuv420p"},
    {"411", "yuv411p"},
    {"422", "yuv422p"},
    {"444", "yuv444p"},
    {"444alpha", "yuv444p"},
    {"420p10", "yuv420p10le"},
    {"422p10", "yuv422p10le"},
    {"444p10", "yuv444p10le"},
    {"420p12", "yuv420p12le"},
    {"422p12", "yuv422p12le"},
    {"444p12", "yuv444p12le"},
    {"420p16", "yuv420p16le"},
    {"422p16", "yuv422p16le"},
    {"444p16", "yuv444p16le"},
    {"mono", "gray"},
    {"mono10", "gray10le"},
    {"mono12", "gray12le"},
    {"mono16", "gray16le"},
};

/// Y4M has no tag for the rest of a colour, so ours gives H.273's primaries, transfer, matrix and siting.
constexpr std::string_view kY4mColourTag = "XFL=";
constexpr std::string_view kY4mRangeTag = "XCOLORRANGE=";
/// The longest header that GStreamer 1.22 reads, with its line ending.
constexpr size_t kPortableY4mLine = 80;

/// The nearest siting that Y4M has a 4:2:0 layout for. Our colour tag gives the exact one.
Siting y4mSiting(Siting siting) {
    return siting <= Siting::TopLeft ? siting : Siting::Center;
}

Error badY4mTag(std::string_view tag, std::string_view expected) {
    return {ErrorCode::BadInput, fmt::format("the Y4M header's {} is not {}", quote(tag), expected),
            "the file is damaged, or is not Y4M"};
}

int y4mSide(std::string_view tag) {
    const std::optional<int64_t> side = parseInteger(tag.substr(1));
    if (!side || *side < 1 || *side > kMaxSide)
        throw badY4mTag(tag, fmt::format("a {} from 1 to {}", tag[0] == 'W' ? "width" : "height", kMaxSide));
    return int(*side);
}

/// A zero on either side means that it is not known.
Fraction y4mRatio(std::string_view tag, Fraction unknown) {
    const std::vector<std::string_view> parts = split(tag.substr(1), ':');
    const int64_t num = parseInteger(parts.front()).value_or(-1);
    const int64_t den = parts.size() == 2 ? parseInteger(parts[1]).value_or(-1) : -1;
    if (std::min(num, den) < 0 || std::max(num, den) > INT32_MAX)
        throw badY4mTag(tag, "a ratio such as 30000:1001");
    if (num == 0 || den == 0)
        return unknown;
    const int64_t divisor = std::gcd(num, den);
    return {uint32_t(num / divisor), uint32_t(den / divisor)};
}

Field y4mFieldOrder(char letter) {
    return letter == 't' || letter == 'T'   ? Field::TopFirst
           : letter == 'b' || letter == 'B' ? Field::BottomFirst
                                            : Field::Progressive;
}

void readY4mField(std::string_view tag, Y4mHeader& header) {
    if (tag.size() != 2 || std::string_view("ptbm?").find(tag[1]) == std::string_view::npos)
        throw badY4mTag(tag, "Ip, It, Ib, Im or I?");
    header.mixedFields = tag == "Im";
    header.format.field = y4mFieldOrder(tag[1]);
}

void readY4mLayout(std::string_view name, Y4mHeader& header) {
    const auto* row = std::ranges::find(kY4mLayouts, lowerCase(name), &Y4mLayout::tag);
    const auto pixels = row == std::end(kY4mLayouts) ? std::nullopt : kernels::findFormat(row->ffmpeg);
    if (!pixels)
        throw Error(ErrorCode::BadInput, fmt::format("Y4M of colour space {} is not supported", quote(name)),
                    "have FFmpeg write it as one that is: -pix_fmt yuv420p10le -strict -1");
    header.format.pixels = *pixels;
    header.alpha = row->tag == "444alpha";
    if (row->siting != Siting::Unspecified &&
        y4mSiting(header.format.colour.siting) == header.format.colour.siting)
        header.format.colour.siting = row->siting;
}

void readY4mColour(std::string_view list, Colour& colour) {
    const std::vector<std::string_view> parts = split(list, ',');
    const auto code = [&](size_t index) {
        return index < parts.size() ? parseInteger(parts[index]).value_or(-1) : -1;
    };
    colour.primaries = tagOf(kPrimariesCodes, code(0));
    colour.transfer = tagOf(kTransferCodes, code(1));
    colour.matrix = tagOf(kMatrixCodes, code(2));
    colour.siting = tagOf(kSitingCodes, code(3));
}

const Y4mLayout* y4mLayoutFor(const VideoFormat& format) {
    const Siting siting = y4mSiting(kernels::resolvedColour(format).siting);
    for (const Y4mLayout& row : kY4mLayouts)
        if (kernels::findFormat(row.ffmpeg) == format.pixels &&
            (row.siting == siting || row.siting == Siting::Unspecified))
            return &row;
    return nullptr;
}

/// The XFL tag, or nothing if a reader would assume the same colour without it.
std::string y4mColourText(const VideoFormat& format, const Y4mLayout& layout) {
    const Colour colour = kernels::resolvedColour(format);
    const VideoFormat untagged{format.pixels, format.width, format.height, {.range = colour.range}};
    const Colour assumed = kernels::resolvedColour(untagged);
    const bool savesAGuess = kernels::matrixIsGuessed(untagged) && !kernels::matrixIsGuessed(format);
    const bool unusualSiting =
        colour.siting != (layout.siting == Siting::Unspecified ? assumed.siting : layout.siting);
    if (!unusualSiting && !savesAGuess && colour.matrix == assumed.matrix &&
        colour.transfer == assumed.transfer && colour.primaries == assumed.primaries)
        return {};
    std::string text =
        fmt::format(" {}{},{},{}", kY4mColourTag, codeOf(kPrimariesCodes, colour.primaries),
                    codeOf(kTransferCodes, colour.transfer), codeOf(kMatrixCodes, colour.matrix));
    if (unusualSiting)
        text += fmt::format(",{}", codeOf(kSitingCodes, colour.siting));
    return text;
}

}  // namespace

Y4mHeader parseY4mHeader(std::string_view line) {
    Y4mHeader header{.byGStreamer = line.starts_with("YUV4MPEG2 C")};
    VideoFormat& format = header.format;
    std::string_view layout = "420jpeg";
    for (const std::string_view tag : split(line.substr(kY4mMagic.size()), ' ')) {
        if (tag.starts_with('W'))
            format.width = y4mSide(tag);
        else if (tag.starts_with('H'))
            format.height = y4mSide(tag);
        else if (tag.starts_with('F'))
            format.rate = y4mRatio(tag, {0, 1});
        else if (tag.starts_with('A'))
            format.pixelAspect = y4mRatio(tag, {1, 1});
        else if (tag.starts_with('I'))
            readY4mField(tag, header);
        else if (tag.starts_with('C'))
            layout = tag.substr(1);
        else if (tag.starts_with(kY4mColourTag))
            readY4mColour(tag.substr(kY4mColourTag.size()), format.colour);
        else if (tag.starts_with(kY4mRangeTag))
            format.colour.range = tag.ends_with("=FULL")      ? Range::Full
                                  : tag.ends_with("=LIMITED") ? Range::Limited
                                                              : Range::Unspecified;
    }
    if (format.width == 0 || format.height == 0)
        throw Error(ErrorCode::BadInput,
                    fmt::format("the Y4M header gives no {}", format.width == 0 ? "width" : "height"),
                    "it needs both, as in: YUV4MPEG2 W1280 H720");
    readY4mLayout(layout, header);
    checkSize(format);
    return header;
}

// The tag is Ixyz. x is the order in which the fields are shown, y says whether they were sampled at one
// time, and z whether chroma was subsampled over the whole frame.
Field y4mFrameField(std::string_view line, PixelFormat pixels) {
    const size_t at = line.find(" I");
    const std::string_view tag = at == std::string_view::npos ? "" : line.substr(at + 2, 3);
    const bool chromaByField = tag.ends_with('i') && kernels::formatInfo(pixels).chromaShiftY > 0;
    if (tag.empty() || (tag.size() > 1 && tag[1] == 'p' && !chromaByField))
        return Field::Progressive;
    return y4mFieldOrder(tag[0]);
}

Packing gstreamerPacking(const VideoFormat& format) {
    VideoFormat stored = format;
    if (format.pixels == PixelFormat::I420)
        stored.height = int(roundUp(size_t(format.height), 2));
    const Layout layout = Layout::packed(stored, 4);
    return {layout, layout.extent()};
}

void checkY4mHolds(const VideoFormat& format) {
    if (y4mLayoutFor(format))
        return;
    const kernels::FormatInfo info = kernels::formatInfo(format.pixels);
    const std::string cause = "Y4M cannot hold " + toString(format.pixels);
    if (kindOf(format.pixels) == StreamKind::CodedVideo)
        throw Error(ErrorCode::BadInput, cause,
                    "put decode before write, or record it as it is, in .mkv or in a raw file");
    if (info.model == kernels::Model::Opaque || info.isFloat)
        throw Error(ErrorCode::BadInput, cause, "record it as it is, in a raw file: write path=out.raw");
    // The nearest in depth and subsampling.
    const bool deep = info.depth > 8;
    const PixelFormat nearest = info.chromaShiftY > 0   ? (deep ? PixelFormat::I420P10 : PixelFormat::I420)
                                : info.chromaShiftX > 0 ? (deep ? PixelFormat::I422P10 : PixelFormat::I422)
                                                        : (deep ? PixelFormat::I444P10 : PixelFormat::I444);
    throw Error(
        ErrorCode::BadInput, cause,
        fmt::format("it takes planar YUV or grey; try: convert format={} ! write, or write a raw file",
                    toString(nearest)));
}

std::string y4mHeaderLine(const VideoFormat& format) {
    checkY4mHolds(format);
    const Y4mLayout& layout = *y4mLayoutFor(format);
    const char field = format.field == Field::Progressive ? 'p' : format.field == Field::TopFirst ? 't' : 'b';
    const std::string basics =
        fmt::format("{} W{} H{} F{}:{} I{} A{}:{} C{}", kY4mMagic, format.width, format.height,
                    format.rate.num, format.rate.num == 0 ? 0 : format.rate.den, field,
                    format.pixelAspect.num, format.pixelAspect.den, layout.tag);
    const std::string colour = y4mColourText(format, layout);
    const Range range = format.colour.range;
    std::string whole =
        fmt::format("{} {}{}{}\n", basics, kY4mRangeTag, range == Range::Full ? "FULL" : "LIMITED", colour);
    const bool assumed = range == kernels::resolvedColour({format.pixels}).range;
    if (range == Range::Unspecified || (assumed && whole.size() > kPortableY4mLine))
        return basics + colour + "\n";
    return whole;
}

}  // namespace framelane::files
