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

/// `Opaque` formats have a name and perhaps a geometry, but we do not interpret their samples.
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
    int step = 0;  ///< 0 in v210, whose samples are not whole bytes.
};

struct FormatInfo {
    PixelFormat format{};
    std::string_view name;
    std::string_view ffmpeg;
    std::string_view gstreamer;
    Model model = Model::Opaque;
    int depth = 8;  ///< Significant bits of a sample; 32 is float.
    int chromaShiftX = 0;
    int chromaShiftY = 0;
    int planeCount = 1;
    std::array<PlaneInfo, kMaxFormatPlanes> planes{};
    int componentCount = 0;
    /// Y, Cb, Cr; or R, G, B, alpha; or grey alone. BGRx has three, and its spare byte is written as 255.
    std::array<ComponentInfo, 4> components{};
    int padBits = 0;  ///< Unused bits below a sample, in its 16-bit word.

    int sampleBytes() const { return (depth + 7) / 8; }
    bool hasAlpha() const { return componentCount == 4; }
    /// Returns true if frames vary in length and have no rows.
    bool compressed() const { return planes[0].groupBytes == 0; }
    size_t rowBytes(int plane, int width) const;
    int rows(int plane, int height) const;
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
