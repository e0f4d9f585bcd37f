// SPDX-License-Identifier: MIT
// The library's own rules, for code that connects it to another framework, as the GStreamer plugin does.
#pragma once

#include <framelane/pool.h>

namespace framelane {

class StageContext;

struct PixelFormatInfo {
    PixelFormat pixels{};
    /// The `format` field of GStreamer's caps, as a static string. Empty if it has none.
    std::string_view gstreamerName;
    /// Whether `convert` and kernels understand its samples. Other formats only pass through.
    bool convertible = false;
    /// FFmpeg's name for the pixel format or the codec, as a static string. Empty if it has none.
    std::string_view ffmpegName{};
};

/// Every format that has a name.
FRAMELANE_API std::vector<PixelFormatInfo> listPixelFormats();

enum class SampleType : uint8_t { U8, U16, U32, S16, S32, F16, F32 };

/// How an array library sees a format: each plane is rows, columns and channels of one type. Formats whose
/// samples share bytes, as v210's do, are one channel of bytes, or of words where a word is a pixel.
struct SampleLayout {
    SampleType type = SampleType::U8;
    std::array<int, kMaxPlanes> channels{1, 1, 1, 1};
    /// The planes are the channels of one RGB picture, so they all have the same shape.
    bool planarRgb = false;
};

FRAMELANE_API SampleLayout sampleLayoutOf(PixelFormat format);

/// The bytes of one sample of every channel.
FRAMELANE_API size_t bytesPerSample(const VideoFormat& audio);

/// The format's colour tags, with the matrix, range and siting that the library assumes for missing ones.
FRAMELANE_API Colour colourWithDefaults(const VideoFormat& format);

/// Gives `to` the metadata and attachments of `from`.
FRAMELANE_API void copyDescription(const Frame& from, Frame& to);
/// Copies pixels, tags, metadata and attachments into an exclusive frame of the same pixel format and size.
/// The caller declares the copy.
FRAMELANE_API void copyFrame(const Frame& from, Frame& to);

/// Updates the placement of `output`, which shows the whole of a frame of `input` at another size.
FRAMELANE_API void scalePlacement(const VideoFormat& input, Frame& output);

/// Whether the frames that a stage is now given come from a source that does not wait.
FRAMELANE_API bool isLive(const StageContext& context);

/// Adds one frame to a pool that has each frame in one buffer.
FRAMELANE_API void growPool(Pool& pool, Allocator allocator = Allocator::Default);
/// Returns a free frame of such a pool, and adds one if there is none. So it never waits.
FRAMELANE_API Frame acquireOrGrow(Pool& pool, Allocator allocator = Allocator::Default);

}  // namespace framelane
