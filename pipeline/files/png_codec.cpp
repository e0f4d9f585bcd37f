// SPDX-License-Identifier: MIT
#include "files/png_codec.h"

#include <endian.h>
#include <fmt/core.h>
#include <framelane/error.h>
#include <libdeflate.h>

#include <algorithm>
#include <cstring>
#include <optional>

#include "config.h"
#include "files/codes.h"
#include "kernels/formats.h"

namespace framelane::files {

#ifdef FRAMELANE_HAVE_PNG
namespace {

/// The lowest level whose files are no larger than those of zlib's default.
constexpr int kCompressionLevel = 5;
constexpr uint8_t kUpFilter = 2;
/// Some readers hold a whole chunk in memory, and limit its size.
constexpr size_t kMaxChunkBytes = 1 << 20;

/// Stretches a limited-range sample of 8 or 16 bits to PNG's full range.
template <class Sample>
Sample toFullRange(Sample sample) {
    constexpr int64_t kUnit = sizeof(Sample) == 1 ? 1 : 256;
    constexpr int64_t kSpan = 219 * kUnit;
    const int64_t level = std::clamp<int64_t>(sample - 16 * kUnit, 0, kSpan);
    return Sample((level * (256 * kUnit - 1) + kSpan / 2) / kSpan);
}

/// The cICP chunk, for colour that a viewer would get wrong by assuming sRGB. It holds ITU-T H.273's numbers
/// for the primaries, the transfer, no matrix and full range.
std::optional<std::string> cicpFor(Colour colour) {
    const bool hdr = colour.transfer == Transfer::Pq || colour.transfer == Transfer::Hlg;
    const bool wide = colour.primaries == Primaries::Bt2020 || colour.primaries == Primaries::DciP3;
    if (!hdr && !wide && colour.transfer != Transfer::Linear)
        return std::nullopt;
    if (colour.primaries == Primaries::Unspecified)
        colour.primaries = hdr ? Primaries::Bt2020 : Primaries::Bt709;
    if (colour.transfer == Transfer::Unspecified)
        colour.transfer = Transfer::Bt709;
    return std::string{char(codeOf(kPrimariesCodes, colour.primaries)),
                       char(codeOf(kTransferCodes, colour.transfer)), 0, 1};
}

void appendBigEndian(std::string& bytes, uint32_t number) {
    const uint32_t stored = htobe32(number);
    bytes.append(reinterpret_cast<const char*>(&stored), sizeof stored);
}

void appendChunk(std::string& bytes, std::string_view type, std::string_view data) {
    appendBigEndian(bytes, uint32_t(data.size()));
    const size_t start = bytes.size();
    bytes.append(type).append(data);
    appendBigEndian(bytes, libdeflate_crc32(0, &bytes[start], bytes.size() - start));
}

void appendHeader(std::string& bytes, const VideoFormat& format, const kernels::FormatInfo& info) {
    constexpr char kGrey = 0, kRgb = 2, kRgba = 6;
    const char type = info.model == kernels::Model::Gray ? kGrey : info.hasAlpha() ? kRgba : kRgb;
    bytes += "\x89PNG\r\n\x1A\n";
    std::string data;
    appendBigEndian(data, uint32_t(format.width));
    appendBigEndian(data, uint32_t(format.height));
    // The zeros are deflate, the one set of filters, and no interlacing.
    data += {char(info.depth), type, 0, 0, 0};
    appendChunk(bytes, "IHDR", data);
    // PNG counts pixels to a unit, so a wide pixel has the smaller number across.
    if (const Fraction aspect = format.pixelAspect; aspect.num != aspect.den) {
        data.clear();
        appendBigEndian(data, uint32_t(aspect.den));
        appendBigEndian(data, uint32_t(aspect.num));
        appendChunk(bytes, "pHYs", data + '\0');
    }
    if (const std::optional<std::string> cicp = cicpFor(format.colour))
        appendChunk(bytes, "cICP", *cicp);
}

/// Turns a frame's rows into PNG's: R, G, B and alpha in that order, big-endian and in full range.
class RowArranger {
public:
    RowArranger(const VideoFormat& format, const kernels::FormatInfo& info)
        : info_(info), width_(size_t(format.width)), limited_(format.colour.range == Range::Limited) {
        arranged_ = info.depth == 8 && !limited_ && !info.hasSpareBits();
        for (int index = 0; index < info.componentCount; ++index)
            arranged_ &= info.components[index].offset == index;
    }

    size_t rowBytes() const { return width_ * info_.componentCount * info_.sampleBytes(); }

    /// Returns `row` itself if it needs no change, and otherwise `scratch`.
    const uint8_t* arrange(const uint8_t* row, uint8_t* scratch) const {
        if (arranged_)
            return row;
        for (int index = 0; index < info_.componentCount; ++index) {
            if (info_.depth == 8)
                copyComponent<uint8_t>(index, row, scratch);
            else
                copyComponent<uint16_t>(index, row, scratch);
        }
        return scratch;
    }

private:
    template <class Sample>
    void copyComponent(int index, const uint8_t* from, uint8_t* to) const {
        const bool expand = limited_ && index < 3;
        const size_t fromStep = info_.components[index].step, toStep = info_.componentCount * sizeof(Sample);
        from += info_.components[index].offset;
        to += index * sizeof(Sample);
        for (size_t left = width_; left > 0; --left, from += fromStep, to += toStep) {
            Sample sample;
            std::memcpy(&sample, from, sizeof sample);
            if (expand)
                sample = toFullRange(sample);
            if constexpr (sizeof sample == 2)
                sample = htobe16(sample);
            std::memcpy(to, &sample, sizeof sample);
        }
    }

    kernels::FormatInfo info_;
    size_t width_;
    bool limited_;
    bool arranged_;
};

/// PNG's Up filter. On camera pictures it compresses as well as Paeth does, and takes no time.
void subtractRow(const uint8_t* __restrict row, const uint8_t* __restrict above, uint8_t* __restrict filtered,
                 size_t bytes) {
    // g++ -O2 vectorises only a loop that leaves no remainder.
    const size_t whole = bytes & ~size_t(15);
    for (size_t at = 0; at < whole; ++at)
        filtered[at] = uint8_t(row[at] - above[at]);
    for (size_t at = whole; at < bytes; ++at)
        filtered[at] = uint8_t(row[at] - above[at]);
}

}  // namespace

void checkPngHolds(const VideoFormat& format) {
    const kernels::FormatInfo info = kernels::formatInfo(format.pixels);
    const bool grey = info.model == kernels::Model::Gray;
    const bool packedRgb =
        info.model == kernels::Model::Rgb && info.planeCount == 1 && !info.hasBitFields() && !info.isMosaic();
    if ((grey || packedRgb) && (info.depth == 8 || info.depth == 16))
        return;
    const char* nearest = grey                                                  ? "gray16"
                          : info.model == kernels::Model::Rgb && info.depth > 8 ? "rgb48"
                                                                                : "rgb";
    const std::string cause = "PNG cannot hold " + toString(format.pixels);
    if (kindOf(format.pixels) == StreamKind::CodedVideo)
        throw Error(
            ErrorCode::BadInput, cause,
            "try decode ! convert format=rgb ! write, or record it as it is, in .mkv or in a raw file");
    throw Error(
        ErrorCode::BadInput, cause,
        info.model == kernels::Model::Opaque || info.isFloat
            ? "record it as it is, in a raw file: write path=out.raw"
            : fmt::format("it takes RGB or grey of 8 or 16 bits; try: convert format={} ! write", nearest));
}

void PngEncoder::encode(const Frame& frame, std::string& bytes) {
    if (!compressor_)
        compressor_ = {libdeflate_alloc_compressor(kCompressionLevel), libdeflate_free_compressor};
    if (!compressor_)
        throw std::bad_alloc();
    const kernels::FormatInfo info = kernels::formatInfo(frame.format().pixels);
    const RowArranger arranger(frame.format(), info);
    const ReadView view = frame.read();
    const Plane<const uint8_t>& plane = view.plane(0);
    const size_t rowBytes = arranger.rowBytes();

    // Two rows of scratch take turns. The row above the first is all zeros.
    rows_.assign(2 * rowBytes, 0);
    filtered_.resize((1 + rowBytes) * size_t(plane.rows));
    const uint8_t* above = &rows_[rowBytes];
    for (int y = 0; y < plane.rows; ++y) {
        const uint8_t* row = arranger.arrange(plane.row(y).data(), &rows_[y % 2 * rowBytes]);
        uint8_t* filtered = &filtered_[y * (1 + rowBytes)];
        filtered[0] = kUpFilter;
        subtractRow(row, above, filtered + 1, rowBytes);
        above = row;
    }
    compressed_.resize(libdeflate_zlib_compress_bound(compressor_.get(), filtered_.size()));
    const size_t size = libdeflate_zlib_compress(compressor_.get(), filtered_.data(), filtered_.size(),
                                                 compressed_.data(), compressed_.size());

    bytes.clear();
    appendHeader(bytes, frame.format(), info);
    const std::string_view data(compressed_.data(), size);
    for (size_t at = 0; at < size; at += kMaxChunkBytes)
        appendChunk(bytes, "IDAT", data.substr(at, kMaxChunkBytes));
    appendChunk(bytes, "IEND", {});
}

#else

void checkPngHolds(const VideoFormat& /*format*/) {
    throw Error(ErrorCode::BadInput, "this build cannot write PNG",
                "configure with -Dpng=enabled, or write .y4m");
}

void PngEncoder::encode(const Frame& frame, std::string& /*bytes*/) {
    checkPngHolds(frame.format());
}

#endif

}  // namespace framelane::files
