// SPDX-License-Identifier: MIT
// What a frame's bytes mean, and where they are in memory. Any thread may use these plain values.
#pragma once

#include <framelane/export.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace framelane {

inline constexpr int kMaxPlanes = 4;
inline constexpr int kMaxSide = 16384;
inline constexpr size_t kMaxFrameBytes = size_t{1} << 30;

constexpr uint32_t fourcc(char a, char b, char c, char d) {
    return uint32_t{uint8_t(a)} | uint32_t{uint8_t(b)} << 8 | uint32_t{uint8_t(c)} << 16 |
           uint32_t{uint8_t(d)} << 24;
}

/// The values are V4L2's fourccs where V4L2 has one. Any other V4L2 fourcc is valid too: it is
/// opaque, and passes through every stage that need not understand it. RGB formats are named by
/// their bytes in memory, and samples of more than 8 bits are little-endian.
enum class PixelFormat : uint32_t {
    Uyvy = fourcc('U', 'Y', 'V', 'Y'),
    Yuyv = fourcc('Y', 'U', 'Y', 'V'),
    Yvyu = fourcc('Y', 'V', 'Y', 'U'),
    Nv12 = fourcc('N', 'V', '1', '2'),
    Nv21 = fourcc('N', 'V', '2', '1'),
    Nv16 = fourcc('N', 'V', '1', '6'),
    Nv24 = fourcc('N', 'V', '2', '4'),
    I420 = fourcc('Y', 'U', '1', '2'),
    I422 = fourcc('4', '2', '2', 'P'),
    I444 = fourcc('Y', 'M', '2', '4'),
    I420P10 = fourcc('S', '0', '1', '0'),
    I422P10 = fourcc('S', '2', '1', '0'),
    I444P10 = fourcc('S', '4', '1', '0'),
    P010 = fourcc('P', '0', '1', '0'),
    Y210 = fourcc('Y', '2', '1', '0'),
    V210 = fourcc('v', '2', '1', '0'),
    Gray8 = fourcc('G', 'R', 'E', 'Y'),
    Gray10 = fourcc('Y', '1', '0', ' '),
    Gray12 = fourcc('Y', '1', '2', ' '),
    Gray16 = fourcc('Y', '1', '6', ' '),
    Rgb = fourcc('R', 'G', 'B', '3'),
    Bgr = fourcc('B', 'G', 'R', '3'),
    Rgba = fourcc('A', 'B', '2', '4'),
    Bgra = fourcc('A', 'R', '2', '4'),
    Bgrx = fourcc('X', 'R', '2', '4'),
    Rgbx = fourcc('X', 'B', '2', '4'),
    Argb = fourcc('B', 'A', '2', '4'),
    Abgr = fourcc('R', 'A', '2', '4'),
    Xrgb = fourcc('B', 'X', '2', '4'),
    Rgb48 = fourcc('R', 'G', 'B', '6'),
    Bgr48 = fourcc('B', 'G', 'R', '6'),
    Rgba64 = fourcc('A', 'B', '4', '8'),
    // A pixel is one little-endian word, named from its high bits to its low bits.
    Rgb565 = fourcc('R', 'G', 'B', 'P'),
    X2Rgb10 = fourcc('A', 'R', '3', '0'),
    X2Bgr10 = fourcc('A', 'B', '3', '0'),
    // Planes of green, blue and red, as codecs have them.
    Gbrp = fourcc('G', 'P', '0', '8'),
    Gbrp10 = fourcc('G', 'P', '1', '0'),
    Gbrp12 = fourcc('G', 'P', '1', '2'),
    Gbrp16 = fourcc('G', 'P', '1', '6'),
    // Tensors. Those with a `p` have a plane for each channel.
    RgbpF32 = fourcc('R', 'P', 'F', '4'),
    BgrpF32 = fourcc('B', 'P', 'F', '4'),
    RgbpF16 = fourcc('R', 'P', 'F', '2'),
    Rgbp = fourcc('R', 'P', 'U', '1'),
    RgbF32 = fourcc('R', 'I', 'F', '4'),
    // Bayer mosaics, named by their top left 2x2 pixels. A `P` marks MIPI CSI-2 packing.
    Bggr8 = fourcc('B', 'A', '8', '1'),
    Gbrg8 = fourcc('G', 'B', 'R', 'G'),
    Grbg8 = fourcc('G', 'R', 'B', 'G'),
    Rggb8 = fourcc('R', 'G', 'G', 'B'),
    Bggr10 = fourcc('B', 'G', '1', '0'),
    Gbrg10 = fourcc('G', 'B', '1', '0'),
    Grbg10 = fourcc('B', 'A', '1', '0'),
    Rggb10 = fourcc('R', 'G', '1', '0'),
    Bggr12 = fourcc('B', 'G', '1', '2'),
    Gbrg12 = fourcc('G', 'B', '1', '2'),
    Grbg12 = fourcc('B', 'A', '1', '2'),
    Rggb12 = fourcc('R', 'G', '1', '2'),
    Bggr16 = fourcc('B', 'Y', 'R', '2'),
    Gbrg16 = fourcc('G', 'B', '1', '6'),
    Grbg16 = fourcc('G', 'R', '1', '6'),
    Rggb16 = fourcc('R', 'G', '1', '6'),
    Bggr10P = fourcc('p', 'B', 'A', 'A'),
    Gbrg10P = fourcc('p', 'G', 'A', 'A'),
    Grbg10P = fourcc('p', 'g', 'A', 'A'),
    Rggb10P = fourcc('p', 'R', 'A', 'A'),
    Bggr12P = fourcc('p', 'B', 'C', 'C'),
    Gbrg12P = fourcc('p', 'G', 'C', 'C'),
    Grbg12P = fourcc('p', 'g', 'C', 'C'),
    Rggb12P = fourcc('p', 'R', 'C', 'C'),
    // Coded video.
    Mjpeg = fourcc('M', 'J', 'P', 'G'),
    H264 = fourcc('H', '2', '6', '4'),
    Hevc = fourcc('H', 'E', 'V', 'C'),
    Ffv1 = fourcc('F', 'F', 'V', '1'),
    ProRes = fourcc('P', 'R', 'E', 'S'),
    // Interleaved audio, as one row. The format's width is the channel count, and its rate the sample rate.
    PcmS16 = fourcc('P', 'S', '1', '6'),
    PcmS32 = fourcc('P', 'S', '3', '2'),
    PcmF32 = fourcc('P', 'F', '3', '2'),
    /// No pixels: the frame is its metadata and attachments.
    None = fourcc('N', 'O', 'N', 'E'),
};

/// What a link carries. The frames' PixelFormat decides it.
enum class StreamKind : uint8_t { RawVideo, CodedVideo, Audio, Data };

FRAMELANE_API StreamKind kindOf(PixelFormat format);
/// Returns "raw video", "coded video", "audio" or "data".
FRAMELANE_API std::string_view toString(StreamKind kind);

/// Takes our name, FFmpeg's or GStreamer's, in any case, or `fourcc:ABCD`. Throws if it is none of them.
FRAMELANE_API PixelFormat parsePixelFormat(std::string_view name);
/// Returns a name that parsePixelFormat() accepts.
FRAMELANE_API std::string toString(PixelFormat format);

enum class Matrix : uint8_t { Unspecified, Bt601, Bt709, Bt2020 };
enum class Range : uint8_t { Unspecified, Limited, Full };
enum class Transfer : uint8_t { Unspecified, Bt709, Srgb, Linear, Pq, Hlg };
enum class Primaries : uint8_t { Unspecified, Bt709, Bt601Ntsc, Bt601Pal, Bt2020, DciP3 };
/// The position of a chroma sample among the luma samples that it covers. Cameras and codecs use the first
/// three. The others come from turning such a picture without resampling it.
enum class Siting : uint8_t {
    Unspecified,
    Left,
    Center,
    TopLeft,
    Top,
    BottomLeft,
    Bottom,
    Right,
    TopRight,
    BottomRight
};
/// Interlaced frames hold both fields, row by row.
enum class Field : uint8_t { Progressive, TopFirst, BottomFirst };

struct Colour {
    Matrix matrix = Matrix::Unspecified;
    Range range = Range::Unspecified;
    Transfer transfer = Transfer::Unspecified;
    Primaries primaries = Primaries::Unspecified;
    Siting siting = Siting::Unspecified;

    bool operator==(const Colour&) const = default;
};

struct Fraction {
    uint32_t num = 0;
    uint32_t den = 1;

    bool operator==(const Fraction&) const = default;
};

struct Rect {
    int x = 0;
    int y = 0;
    int width = 0;
    int height = 0;

    bool operator==(const Rect&) const = default;
};

struct VideoFormat {
    PixelFormat pixels{};
    int width = 0;
    int height = 0;
    Colour colour{};
    Field field = Field::Progressive;
    Fraction rate{0, 1};  ///< Frames a second; 0 if unknown.
    Fraction pixelAspect{1, 1};
    uint64_t modifier = 0;  ///< DRM format modifier; 0 is linear.

    bool operator==(const VideoFormat&) const = default;
};

/// Returns readable text, such as "nv12 1920x1080 60 fps bt709 limited".
FRAMELANE_API std::string toString(const VideoFormat& format);

struct PlaneLayout {
    int buffer = 0;     ///< Which of the frame's buffers holds the plane.
    size_t offset = 0;  ///< From the start of that buffer to the first row.
    size_t stride = 0;  ///< 0 for a compressed format.
    size_t length = 0;  ///< Payload bytes from `offset`. The last row need not be padded.

    bool operator==(const PlaneLayout&) const = default;
};

struct Layout {
    int planeCount = 0;
    std::array<PlaneLayout, kMaxPlanes> planes{};

    /// Planes one after another in one buffer, with each stride a multiple of `pitchAlignment`.
    /// With 1, that is how FFmpeg packs raw video. Throws for a compressed or unknown format.
    FRAMELANE_API static Layout packed(const VideoFormat& format, size_t pitchAlignment = 1);

    /// How large the given buffer must be.
    FRAMELANE_API size_t extent(int buffer = 0) const;

    bool operator==(const Layout&) const = default;
};

}  // namespace framelane
