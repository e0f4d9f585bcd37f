// SPDX-License-Identifier: MIT
#include "files/png_codec.h"

#include <fmt/core.h>
#include <framelane/error.h>

#include <algorithm>
#include <vector>

#include "config.h"
#include "files/codes.h"
#include "kernels/formats.h"

#ifdef FRAMELANE_HAVE_PNG
#include <png.h>
#endif

namespace framelane::files {

#ifdef FRAMELANE_HAVE_PNG
namespace {

/// The highest level that still uses zlib's fast matcher.
constexpr int kPngCompression = 3;

/// Stretches a limited-range sample of 8 or 16 bits to PNG's full range.
template <class Sample>
Sample toFullRange(Sample sample) {
    constexpr int64_t kUnit = sizeof(Sample) == 1 ? 1 : 256;
    constexpr int64_t kSpan = 219 * kUnit;
    const int64_t level = std::clamp<int64_t>(sample - 16 * kUnit, 0, kSpan);
    return Sample((level * (256 * kUnit - 1) + kSpan / 2) / kSpan);
}

void expandRow(const kernels::FormatInfo& info, std::span<const uint8_t> row, std::span<uint8_t> expanded) {
    const size_t bytes = info.sampleBytes();
    const kernels::ComponentInfo& alpha = info.components[3];
    for (size_t at = 0; at < row.size(); at += bytes) {
        const uint16_t stored = bytes == 1 ? row[at] : row[at] | row[at + 1] << 8;
        const uint16_t sample = info.hasAlpha() && int(at) % alpha.step == alpha.offset ? stored
                                : bytes == 1 ? toFullRange(uint8_t(stored))
                                             : toFullRange(stored);
        expanded[at] = uint8_t(sample);
        if (bytes == 2)
            expanded[at + 1] = uint8_t(sample >> 8);
    }
}

/// The cICP chunk, for colour that a viewer would get wrong by assuming sRGB. It holds ITU-T H.273's numbers
/// for the primaries, the transfer, no matrix and full range.
std::optional<std::array<uint8_t, 4>> cicpFor(Colour colour) {
    const bool hdr = colour.transfer == Transfer::Pq || colour.transfer == Transfer::Hlg;
    const bool wide = colour.primaries == Primaries::Bt2020 || colour.primaries == Primaries::DciP3;
    if (!hdr && !wide && colour.transfer != Transfer::Linear)
        return std::nullopt;
    if (colour.primaries == Primaries::Unspecified)
        colour.primaries = hdr ? Primaries::Bt2020 : Primaries::Bt709;
    if (colour.transfer == Transfer::Unspecified)
        colour.transfer = Transfer::Bt709;
    return {{codeOf(kPrimariesCodes, colour.primaries), codeOf(kTransferCodes, colour.transfer), 0, 1}};
}

/// One picture's libpng state. libpng fails by longjmp(), so the functions that it can leave that way hold
/// nothing with a destructor.
class PngEncoder {
public:
    explicit PngEncoder(std::string& bytes)
        : png_(png_create_write_struct(PNG_LIBPNG_VER_STRING, this, fail,
                                       [](png_structp, png_const_charp) {})),
          info_(png_create_info_struct(png_)) {
        if (!info_) {
            png_destroy_write_struct(&png_, nullptr);
            throw std::bad_alloc();
        }
        png_set_write_fn(png_, &bytes, append, [](png_structp) {});
    }
    PngEncoder(const PngEncoder&) = delete;
    PngEncoder& operator=(const PngEncoder&) = delete;
    ~PngEncoder() { png_destroy_write_struct(&png_, &info_); }

    void encode(const VideoFormat& format, const Plane<const uint8_t>& plane) {
        const kernels::FormatInfo info = kernels::formatInfo(format.pixels);
        expanded_.resize(format.colour.range == Range::Limited ? plane.rowBytes : 0);
        if (setjmp(png_jmpbuf(png_)) != 0)
            throw Error(ErrorCode::Failed, fmt::format("libpng failed: {}", message_.data()));
        writeHeader(format, info);
        for (int y = 0; y < plane.rows; ++y) {
            if (!expanded_.empty())
                expandRow(info, plane.row(y), expanded_);
            png_write_row(png_, expanded_.empty() ? plane.row(y).data() : expanded_.data());
        }
        png_write_end(png_, nullptr);
    }

private:
    void writeHeader(const VideoFormat& format, const kernels::FormatInfo& info) {
        const int type = info.model == kernels::Model::Gray ? PNG_COLOR_TYPE_GRAY
                         : info.hasAlpha()                  ? PNG_COLOR_TYPE_RGB_ALPHA
                                                            : PNG_COLOR_TYPE_RGB;
        png_set_IHDR(png_, info_, png_uint_32(format.width), png_uint_32(format.height), info.depth, type,
                     PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
        // PNG counts pixels to a unit, so a wide pixel has the smaller number across.
        if (const Fraction aspect = format.pixelAspect; aspect.num != aspect.den)
            png_set_pHYs(png_, info_, aspect.den, aspect.num, PNG_RESOLUTION_UNKNOWN);
        png_set_compression_level(png_, kPngCompression);
        png_write_info(png_, info_);
        if (const auto cicp = cicpFor(format.colour))
            png_write_chunk(png_, reinterpret_cast<png_const_bytep>("cICP"), cicp->data(), cicp->size());
        if (info.components[0].offset > info.components[2].offset)
            png_set_bgr(png_);
        const bool greenIsThird = info.components[1].offset == 2 * info.sampleBytes();
        if (info.hasSpareBits())
            png_set_filler(png_, 0, greenIsThird ? PNG_FILLER_BEFORE : PNG_FILLER_AFTER);
        else if (greenIsThird)
            png_set_swap_alpha(png_);
        if (info.depth == 16)
            png_set_swap(png_);
    }

    static void fail(png_structp png, png_const_charp message) {
        auto& kept = static_cast<PngEncoder*>(png_get_error_ptr(png))->message_;
        std::string_view(message).copy(kept.data(), kept.size() - 1);
        png_longjmp(png, 1);
    }

    static void append(png_structp png, png_bytep data, size_t length) {
        bool appended = true;
        try {
            static_cast<std::string*>(png_get_io_ptr(png))
                ->append(reinterpret_cast<const char*>(data), length);
        } catch (const std::exception&) {
            appended = false;
        }
        if (!appended)
            png_error(png, "out of memory");
    }

    std::vector<uint8_t> expanded_;  ///< One row, if the frame is limited range.
    std::array<char, 200> message_{};
    png_structp png_;
    png_infop info_;
};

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

void encodePng(const Frame& frame, std::string& bytes) {
    bytes.clear();
    PngEncoder(bytes).encode(frame.format(), frame.read().plane(0));
}

#else

void checkPngHolds(const VideoFormat& /*format*/) {
    throw Error(ErrorCode::BadInput, "this build cannot write PNG",
                "install libpng-dev and configure with -Dpng=enabled, or write .y4m");
}

void encodePng(const Frame& frame, std::string& /*bytes*/) {
    checkPngHolds(frame.format());
}

#endif

}  // namespace framelane::files
