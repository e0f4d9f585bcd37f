// SPDX-License-Identifier: MIT
// V4L2's description of a picture, and what it means in our terms.
#pragma once

#include <framelane/format.h>
#include <linux/videodev2.h>

namespace framelane::v4l2 {

/// A v4l2_format, the same for single- and multi-planar queues. What V4L2 calls a plane is a buffer here.
struct DriverFormat {
    uint32_t fourcc = 0;
    uint32_t width = 0;
    uint32_t height = 0;  ///< The height of one field, if each field has its own buffer.
    uint32_t field = V4L2_FIELD_ANY;
    uint32_t colourspace = V4L2_COLORSPACE_DEFAULT;
    uint32_t encoding = V4L2_YCBCR_ENC_DEFAULT;
    uint32_t quantization = V4L2_QUANTIZATION_DEFAULT;
    uint32_t transfer = V4L2_XFER_FUNC_DEFAULT;
    int bufferCount = 1;
    std::array<uint32_t, VIDEO_MAX_PLANES> strides{};
    std::array<uint32_t, VIDEO_MAX_PLANES> sizes{};

    bool operator==(const DriverFormat&) const = default;

    static DriverFormat from(const v4l2_format& format);
    v4l2_format toV4l2(v4l2_buf_type type) const;
};

/// Several fourccs can map to one PixelFormat, whose layout then says where the planes are.
PixelFormat pixelFormatOf(uint32_t fourcc);
Colour colourOf(const DriverFormat& format);
/// Sets the colour fields to the tags of `video`, with the usual defaults for those that it lacks.
void setColour(DriverFormat& format, const VideoFormat& video);
/// Throws if the planes do not fit the sizes that the driver states.
Layout layoutOf(const DriverFormat& format);

inline double framesPerSecond(Fraction rate) {
    return double(rate.num) / rate.den;
}
/// True within 0.5%, as cameras round their intervals, and users write 30 for 29.97.
bool sameRate(Fraction a, Fraction b);
/// Returns the rate in lowest terms. A rate within 0.03% of a whole or NTSC rate is rounded to that.
Fraction tidyRate(uint64_t frames, uint64_t seconds);

}  // namespace framelane::v4l2
