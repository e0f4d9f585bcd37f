// SPDX-License-Identifier: MIT
// The one table of pixel formats.
#pragma once

#include <framelane/format.h>

#include <optional>
#include <span>
#include <string_view>

namespace framelane::kernels {

/// The most planes of a format in the table. A frame may have one more, such as a tiled format's metadata.
inline constexpr int kMaxFormatPlanes = 3;

/// `Opaque` formats have a name and perhaps a geometry, but we do not interpret their samples. A Bayer mosaic
/// is `Rgb`.
enum class Model : uint8_t { Yuv, Rgb, Gray, Opaque };

/// A row is a run of groups: `groupBytes` for each `groupPixels` of the frame's width.
struct PlaneInfo {
    int groupPixels = 1;
    int groupBytes = 0;
    int rowShift = 0;  ///< log2 of the frame rows that one row of this plane covers.
};

/// Sample `i` of a row is `offset + i * step` bytes into that row of `plane`.
struct ComponentInfo {
    int plane = 0;
    int offset = 0;
    int step = 0;  ///< 0 in v210 and MIPI packing, whose samples are not whole bytes.
    /// Unless `bits` is 0, the sample is a field of the little-endian word of `step` bytes that lies there. A
    /// field of fewer bits than the format's depth stands for a code value in proportion.
    int firstBit = 0;
    int bits = 0;
};

struct FormatInfo {
    PixelFormat format{};
    std::string_view name;
    std::string_view ffmpeg;
    std::string_view gstreamer;
    Model model = Model::Opaque;
    int depth = 8;  ///< Significant bits of a sample.
    int chromaShiftX = 0;
    int chromaShiftY = 0;
    int planeCount = 1;
    std::array<PlaneInfo, kMaxFormatPlanes> planes{};
    int componentCount = 0;
    /// Y, Cb, Cr; or R, G, B, alpha; or grey alone. A pixel's spare bits are written as ones.
    std::array<ComponentInfo, 4> components{};
    int padBits = 0;  ///< Unused bits below a sample, in its 16-bit word.
    bool isFloat = false;
    /// The colours of a Bayer mosaic's top left 2x2 pixels, such as "rggb". Empty in any other format.
    std::string_view mosaic{};

    int sampleBytes() const { return (depth + 7) / 8; }
    bool hasAlpha() const { return componentCount == 4; }
    bool hasBitFields() const { return components[0].bits != 0; }
    bool isMosaic() const { return !mosaic.empty(); }
    /// The component that a mosaic has at a pixel.
    int mosaicComponent(int x, int y) const {
        return int(std::string_view("rgb").find(mosaic[y % 2 * 2 + x % 2]));
    }
    /// Returns true if a pixel is three or four bytes, with R, G and B in one each.
    bool hasBytePixels() const {
        return model == Model::Rgb && depth == 8 && planeCount == 1 && planes[0].groupBytes >= 3;
    }
    /// Returns true if a pixel has room for alpha that it does not use, as in BGRx.
    bool hasSpareBits() const {
        return model == Model::Rgb && componentCount == 3 && planeCount == 1 && planes[0].groupBytes == 4;
    }
    /// The same format, with any spare bits as its alpha.
    FormatInfo withSpareAsAlpha() const;
    /// Returns true if frames vary in length and have no rows.
    bool compressed() const { return planes[0].groupBytes == 0; }
    size_t rowBytes(int plane, int width) const;
    int rows(int plane, int height) const;
    /// The size of all planes, with no padding.
    size_t frameBytes(int width, int height) const;
};

/// Borrowed pixels: each plane's first row, and the bytes from one row to the next.
template <class Byte>
struct Planes {
    std::array<Byte*, kMaxFormatPlanes> data{};
    std::array<size_t, kMaxFormatPlanes> stride{};

    Byte* row(int plane, int y) const { return data[plane] + size_t(y) * stride[plane]; }
};
using InputPlanes = Planes<const uint8_t>;
using OutputPlanes = Planes<uint8_t>;

/// Planar YUV with half as many rows of chroma, which is what a quarter turn makes 4:2:2 from. Only
/// formatInfo() knows these two.
inline constexpr auto kYuv440 = PixelFormat{fourcc('4', '4', '0', '\x08')};
inline constexpr auto kYuv440P10 = PixelFormat{fourcc('4', '4', '0', '\x0a')};

std::span<const FormatInfo> allFormats();
/// For a fourcc that is not in the table, returns a nameless entry that is opaque and compressed.
FormatInfo formatInfo(PixelFormat format);
std::optional<PixelFormat> findFormat(std::string_view name);

/// The matrix of broadcast video: BT.709 above 576 rows, and BT.601 otherwise.
Matrix matrixForHeight(int height);
/// True for untagged full-range YUV above 576 rows, where JPEG implies BT.601 and the height BT.709.
bool matrixIsGuessed(const VideoFormat& format);

/// The format's colour with the defaults filled in. RGB and grey are full range. YUV is limited range, with
/// matrixForHeight() and chroma sited left. Full-range YUV nearly always comes from JPEG, so it is BT.601.
Colour resolvedColour(const VideoFormat& format);

}  // namespace framelane::kernels
