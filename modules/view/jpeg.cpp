// SPDX-License-Identifier: MIT
#include "jpeg.h"

#include <framelane/stages.h>
#include <turbojpeg.h>

#include <algorithm>
#include <cmath>

namespace framelane::view {
namespace {

// Markers, from table B.1 of ITU-T T.81.
constexpr uint8_t kMarkerPrefix = 0xFF;
constexpr uint8_t kHuffmanTables = 0xC4;
constexpr uint8_t kStartOfImage = 0xD8;
constexpr uint8_t kStartOfScan = 0xDA;

Error encoderError(tjhandle handle) {
    return {ErrorCode::Failed, std::string("cannot encode a JPEG picture: ") + tjGetErrorStr2(handle)};
}

std::shared_ptr<void> makeCompressor() {
    tjhandle handle = tjInitCompress();
    if (!handle)
        throw encoderError(nullptr);
    return {handle, tjDestroy};
}

/// Calls `visit` with the marker and the bytes of each segment before the first scan. Returns where that scan
/// starts.
template <class Visit>
size_t visitHeaders(std::span<const uint8_t> jpeg, Visit visit) {
    constexpr size_t kSmallestSegment = 4;
    const bool started = jpeg.size() >= 2 && jpeg[0] == kMarkerPrefix && jpeg[1] == kStartOfImage;
    for (size_t at = 2; started && at + kSmallestSegment <= jpeg.size();) {
        const uint8_t marker = jpeg[at + 1];
        // Any marker may have fill bytes before it, and decoders also skip other stray bytes.
        if (jpeg[at] != kMarkerPrefix || marker == kMarkerPrefix || marker == 0) {
            ++at;
            continue;
        }
        if (marker == kStartOfScan)
            return at;
        const size_t size = 2 + (size_t{jpeg[at + 2]} << 8 | jpeg[at + 3]);
        if (size < kSmallestSegment || size > jpeg.size() - at)
            break;
        visit(marker, jpeg.subspan(at, size));
        at += size;
    }
    throw Error(ErrorCode::BadInput, "a frame of MJPEG is damaged: it has no JPEG headers");
}

/// The segments with the tables of T.81's annex K, which libjpeg writes into every baseline picture.
std::vector<uint8_t> standardHuffmanTables() {
    const std::array<uint8_t, 3> pixel{};
    std::vector<uint8_t> jpeg(tjBufSize(1, 1, TJSAMP_444));
    uint8_t* data = jpeg.data();
    unsigned long size = jpeg.size();
    const std::shared_ptr<void> compressor = makeCompressor();
    if (tjCompress2(compressor.get(), pixel.data(), 1, 0, 1, TJPF_RGB, &data, &size, TJSAMP_444,
                    JpegOptions{}.quality, TJFLAG_NOREALLOC) != 0)
        throw encoderError(compressor.get());
    std::vector<uint8_t> tables;
    visitHeaders(jpeg, [&](uint8_t marker, std::span<const uint8_t> segment) {
        if (marker == kHuffmanTables)
            tables.insert(tables.end(), segment.begin(), segment.end());
    });
    return tables;
}

/// A browser takes every JPEG to have square pixels, full-range BT.601 coding and sRGB's colours.
StageSpec conversionFor(const VideoFormat& input, int maxWidth) {
    stage::Convert convert{.matrix = Matrix::Bt601, .range = Range::Full};
    const double shownWidth = double(input.width) * input.pixelAspect.num / input.pixelAspect.den;
    const double scale = std::min(1.0, maxWidth / shownWidth);
    const auto side = [](double wanted, int given) {
        return wanted == given ? given : std::clamp(2 * int(std::lround(wanted / 2)), 2, kMaxSide);
    };
    convert.width = side(shownWidth * scale, input.width);
    convert.height = side(input.height * scale, input.height);
    // The encoder would read beyond the planes of a subsampled picture of an odd size.
    const bool odd = *convert.width % 2 != 0 || *convert.height % 2 != 0;
    convert.format = odd                                 ? PixelFormat::I444
                     : input.field != Field::Progressive ? PixelFormat::I422
                                                         : PixelFormat::I420;
    const Colour& colour = input.colour;
    if (colour.transfer == Transfer::Pq || colour.transfer == Transfer::Hlg)
        convert.transfer = Transfer::Bt709;
    else if (colour.transfer == Transfer::Linear)
        convert.transfer = Transfer::Srgb;
    if (colour.primaries == Primaries::Bt2020 || colour.primaries == Primaries::DciP3)
        convert.primaries = Primaries::Bt709;
    return convert;
}

}  // namespace

JpegEncoder::JpegEncoder(const JpegOptions& options, RunOptions run)
    : options_(options), run_(std::move(run)), compressor_(makeCompressor()) {
    // Encoding takes most of the time, so more threads for the conversion would only cost CPU.
    run_.threads = 1;
}

void JpegEncoder::prepare(const VideoFormat& format) {
    if (prepared_ == format)
        return;
    Processor converter(conversionFor(format, options_.maxWidth), run_);
    converter.outputFormat(format);
    converter_ = std::move(converter);
    prepared_ = format;
}

void JpegEncoder::encode(const Frame& frame, Picture& picture) {
    prepare(frame.format());
    const Frame converted = converter_->process(frame);
    const VideoFormat& format = converted.format();
    const ReadView pixels = converted.read();
    std::array<const uint8_t*, 3> planes{};
    std::array<int, 3> strides{};
    for (size_t index = 0; index < planes.size(); ++index) {
        planes[index] = pixels.plane(int(index)).data;
        strides[index] = int(pixels.plane(int(index)).stride);
    }
    const int subsampling = format.pixels == PixelFormat::I444   ? TJSAMP_444
                            : format.pixels == PixelFormat::I422 ? TJSAMP_422
                                                                 : TJSAMP_420;
    unsigned long size = tjBufSize(format.width, format.height, subsampling);
    uint8_t* data = picture.reset(size);
    if (tjCompressFromYUVPlanes(compressor_.get(), planes.data(), format.width, strides.data(), format.height,
                                subsampling, &data, &size, options_.quality, TJFLAG_NOREALLOC) != 0)
        throw encoderError(compressor_.get());
    picture.size = size;
}

void copyJpeg(std::span<const uint8_t> jpeg, Picture& picture) {
    static const std::vector<uint8_t> kTables = standardHuffmanTables();
    bool hasTables = false;
    const size_t scan =
        visitHeaders(jpeg, [&](uint8_t marker, auto /*segment*/) { hasTables |= marker == kHuffmanTables; });
    const std::span<const uint8_t> added(kTables.data(), hasTables ? 0 : kTables.size());
    uint8_t* end = picture.reset(jpeg.size() + added.size());
    for (const std::span<const uint8_t> part : {jpeg.first(scan), added, jpeg.subspan(scan)})
        end = std::copy(part.begin(), part.end(), end);
    picture.size = jpeg.size() + added.size();
}

}  // namespace framelane::view
