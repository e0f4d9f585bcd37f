// SPDX-License-Identifier: MIT
#include "formats.h"

#include <framelane/adapter.h>
#include <framelane/codecs.h>

#include <algorithm>
#include <climits>
#include <cstring>

namespace framelane::ffmpeg {
namespace {

/// Where a value has several counterparts, the first is the one that is written.
template <class Ours, class Theirs>
using Pairs = std::initializer_list<std::pair<Ours, Theirs>>;

const Pairs<PixelFormat, AVCodecID> kCodecIds = {
    {PixelFormat::H264, AV_CODEC_ID_H264},
    {PixelFormat::Hevc, AV_CODEC_ID_HEVC},
    {PixelFormat::Mjpeg, AV_CODEC_ID_MJPEG},
    {PixelFormat::Ffv1, AV_CODEC_ID_FFV1},
    {PixelFormat::ProRes, AV_CODEC_ID_PRORES},
    {PixelFormat{fourcc('V', 'P', '8', '0')}, AV_CODEC_ID_VP8},
    {PixelFormat{fourcc('V', 'P', '9', '0')}, AV_CODEC_ID_VP9},
    {PixelFormat{fourcc('A', 'V', '0', '1')}, AV_CODEC_ID_AV1},
    {PixelFormat{fourcc('M', 'P', 'G', '2')}, AV_CODEC_ID_MPEG2VIDEO},
    {PixelFormat{fourcc('M', 'P', 'G', '4')}, AV_CODEC_ID_MPEG4},
};
const Pairs<Matrix, AVColorSpace> kMatrices = {{Matrix::Bt709, AVCOL_SPC_BT709},
                                               {Matrix::Bt601, AVCOL_SPC_SMPTE170M},
                                               {Matrix::Bt601, AVCOL_SPC_BT470BG},
                                               {Matrix::Bt2020, AVCOL_SPC_BT2020_NCL}};
const Pairs<Range, AVColorRange> kRanges = {{Range::Limited, AVCOL_RANGE_MPEG},
                                            {Range::Full, AVCOL_RANGE_JPEG}};
const Pairs<Transfer, AVColorTransferCharacteristic> kTransfers = {
    {Transfer::Bt709, AVCOL_TRC_BT709},       {Transfer::Bt709, AVCOL_TRC_SMPTE170M},
    {Transfer::Bt709, AVCOL_TRC_BT2020_10},   {Transfer::Bt709, AVCOL_TRC_BT2020_12},
    {Transfer::Srgb, AVCOL_TRC_IEC61966_2_1}, {Transfer::Linear, AVCOL_TRC_LINEAR},
    {Transfer::Pq, AVCOL_TRC_SMPTE2084},      {Transfer::Hlg, AVCOL_TRC_ARIB_STD_B67}};
const Pairs<Primaries, AVColorPrimaries> kPrimaries = {
    {Primaries::Bt709, AVCOL_PRI_BT709},      {Primaries::Bt601Ntsc, AVCOL_PRI_SMPTE170M},
    {Primaries::Bt601Pal, AVCOL_PRI_BT470BG}, {Primaries::Bt2020, AVCOL_PRI_BT2020},
    {Primaries::DciP3, AVCOL_PRI_SMPTE431},   {Primaries::DciP3, AVCOL_PRI_SMPTE432}};
const Pairs<Siting, AVChromaLocation> kSitings = {{Siting::Left, AVCHROMA_LOC_LEFT},
                                                  {Siting::Center, AVCHROMA_LOC_CENTER},
                                                  {Siting::TopLeft, AVCHROMA_LOC_TOPLEFT},
                                                  {Siting::Top, AVCHROMA_LOC_TOP},
                                                  {Siting::BottomLeft, AVCHROMA_LOC_BOTTOMLEFT},
                                                  {Siting::Bottom, AVCHROMA_LOC_BOTTOM}};
/// FFmpeg's own tools write TB for interleaved fields of which the top one is shown first.
const Pairs<Field, AVFieldOrder> kFieldOrders = {{Field::TopFirst, AV_FIELD_TT},
                                                 {Field::TopFirst, AV_FIELD_TB},
                                                 {Field::BottomFirst, AV_FIELD_BB},
                                                 {Field::BottomFirst, AV_FIELD_BT}};

template <class Table, class Ours, class Theirs>
Theirs theirsFor(const Table& table, Ours ours, Theirs fallback) {
    const auto found = std::ranges::find(table, ours, &Table::value_type::first);
    return found == table.end() ? fallback : found->second;
}

template <class Table, class Theirs>
std::optional<typename Table::value_type::first_type> oursFor(const Table& table, Theirs theirs) {
    const auto found = std::ranges::find(table, theirs, &Table::value_type::second);
    return found == table.end() ? std::nullopt : std::optional(found->first);
}

struct PixelFormatTable {
    PixelFormatTable() {
        for (const PixelFormatInfo& info : listPixelFormats()) {
            const AVPixelFormat theirs = av_get_pix_fmt(std::string(info.ffmpegName).c_str());
            if (theirs != AV_PIX_FMT_NONE)
                pairs.emplace_back(info.pixels, theirs);
            if (theirs != AV_PIX_FMT_NONE && info.convertible)
                convertible.push_back(info.pixels);
        }
        // These differ from the plain ones only in their range, which frames state as well.
        pairs.insert(pairs.end(), {{PixelFormat::I420, AV_PIX_FMT_YUVJ420P},
                                   {PixelFormat::I422, AV_PIX_FMT_YUVJ422P},
                                   {PixelFormat::I444, AV_PIX_FMT_YUVJ444P}});
    }

    std::vector<std::pair<PixelFormat, AVPixelFormat>> pairs;
    std::vector<PixelFormat> convertible;
};

const PixelFormatTable& pixelFormatTable() {
    static const PixelFormatTable table;
    return table;
}

}  // namespace

AVPixelFormat toAv(PixelFormat pixels) {
    return theirsFor(pixelFormatTable().pairs, pixels, AV_PIX_FMT_NONE);
}

std::optional<PixelFormat> fromAv(AVPixelFormat pixels) {
    return oursFor(pixelFormatTable().pairs, pixels);
}

PixelFormat nearestFormat(AVPixelFormat source, std::span<const PixelFormat> candidates) {
    std::vector<AVPixelFormat> list;
    for (const PixelFormat candidate : candidates)
        list.push_back(toAv(candidate));
    list.push_back(AV_PIX_FMT_NONE);
    const bool alpha = (av_pix_fmt_desc_get(source)->flags & AV_PIX_FMT_FLAG_ALPHA) != 0;
    return fromAv(avcodec_find_best_pix_fmt_of_list(list.data(), source, alpha, nullptr))
        .value_or(candidates.front());
}

std::span<const PixelFormat> convertibleFormats() {
    return pixelFormatTable().convertible;
}

AVCodecID codecIdOf(PixelFormat codec) {
    return theirsFor(kCodecIds, codec, AV_CODEC_ID_NONE);
}

std::optional<PixelFormat> codecOf(AVCodecID id) {
    return oursFor(kCodecIds, id);
}

AvColour toAv(const Colour& colour) {
    const bool pal = colour.matrix == Matrix::Bt601 && colour.primaries == Primaries::Bt601Pal;
    return {pal ? AVCOL_SPC_BT470BG : theirsFor(kMatrices, colour.matrix, AVCOL_SPC_UNSPECIFIED),
            theirsFor(kRanges, colour.range, AVCOL_RANGE_UNSPECIFIED),
            theirsFor(kTransfers, colour.transfer, AVCOL_TRC_UNSPECIFIED),
            theirsFor(kPrimaries, colour.primaries, AVCOL_PRI_UNSPECIFIED),
            theirsFor(kSitings, colour.siting, AVCHROMA_LOC_UNSPECIFIED)};
}

Colour fromAv(const AvColour& colour, const Colour& fallback) {
    return {.matrix = oursFor(kMatrices, colour.matrix).value_or(fallback.matrix),
            .range = oursFor(kRanges, colour.range).value_or(fallback.range),
            .transfer = oursFor(kTransfers, colour.transfer).value_or(fallback.transfer),
            .primaries = oursFor(kPrimaries, colour.primaries).value_or(fallback.primaries),
            .siting = oursFor(kSitings, colour.siting).value_or(fallback.siting)};
}

AVFieldOrder toAv(Field field) {
    return theirsFor(kFieldOrders, field, AV_FIELD_PROGRESSIVE);
}

Field fromAv(AVFieldOrder order) {
    return oursFor(kFieldOrders, order).value_or(Field::Progressive);
}

Field fieldOf(const AVFrame& frame) {
#ifdef AV_FRAME_FLAG_INTERLACED
    const bool interlaced = (frame.flags & AV_FRAME_FLAG_INTERLACED) != 0;
    const bool topFirst = (frame.flags & AV_FRAME_FLAG_TOP_FIELD_FIRST) != 0;
#else
    const bool interlaced = frame.interlaced_frame != 0;
    const bool topFirst = frame.top_field_first != 0;
#endif
    return !interlaced ? Field::Progressive : topFirst ? Field::TopFirst : Field::BottomFirst;
}

void setField(AVFrame& frame, Field field) {
#ifdef AV_FRAME_FLAG_INTERLACED
    frame.flags |= (field != Field::Progressive ? AV_FRAME_FLAG_INTERLACED : 0) |
                   (field == Field::TopFirst ? AV_FRAME_FLAG_TOP_FIELD_FIRST : 0);
#else
    frame.interlaced_frame = field != Field::Progressive;
    frame.top_field_first = field == Field::TopFirst;
#endif
}

AVRational toAv(Fraction fraction) {
    AVRational rational{};
    av_reduce(&rational.num, &rational.den, fraction.num, fraction.den, INT_MAX);
    return rational;
}

Fraction fromAv(AVRational rational, Fraction fallback) {
    return rational.num > 0 && rational.den > 0 ? Fraction{uint32_t(rational.num), uint32_t(rational.den)}
                                                : fallback;
}

AVRational rateOrDefault(const VideoFormat& format) {
    return format.rate.num != 0 && format.rate.den != 0 ? toAv(format.rate) : AVRational{30, 1};
}

void applyCodecConfig(const Frame& frame, AVCodecParameters& stream) {
    const std::optional<std::span<const uint8_t>> config = frame.attachment(codecs::kConfigKey);
    if (!config)
        return;
    if (stream.codec_id != AV_CODEC_ID_PRORES)
        setExtradata(stream.extradata, stream.extradata_size, config->data(), config->size());
    else if (config->size() == sizeof stream.codec_tag)
        std::memcpy(&stream.codec_tag, config->data(), config->size());
}

void attachCodecConfig(Frame& frame, uint32_t codecTag, std::span<const uint8_t> extradata) {
    const PixelFormat codec = frame.format().pixels;
    if (codec == PixelFormat::ProRes)
        extradata = {reinterpret_cast<const uint8_t*>(&codecTag), sizeof codecTag};
    if (frame.metadata().keyFrame && !extradata.empty() && codec != PixelFormat::H264 &&
        codec != PixelFormat::Hevc)
        frame.attach(codecs::kConfigKey, extradata);
}

}  // namespace framelane::ffmpeg
