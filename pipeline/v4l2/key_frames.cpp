// SPDX-License-Identifier: MIT
#include "v4l2/key_frames.h"

#include <linux/videodev2.h>

#include "frame/layout.h"

namespace framelane::v4l2 {
namespace {

/// Finds the first slice of an Annex B byte stream. The numbers are the NAL unit types in table 7-1 of ITU-T
/// H.264 and of H.265.
bool startsWithKeySlice(std::span<const uint8_t> bytes, PixelFormat codec) {
    for (size_t at = 3; at < bytes.size(); ++at) {
        if (bytes[at - 1] != 1 || bytes[at - 2] != 0 || bytes[at - 3] != 0)
            continue;
        if (codec == PixelFormat::H264) {
            if (const int type = bytes[at] & 31; type >= 1 && type <= 5)
                return type == 5;
        } else if (const int type = bytes[at] >> 1 & 63; type < 32) {
            return type >= 16 && type <= 23;
        }
    }
    return false;
}

}  // namespace

bool isKeyFrame(const Frame& frame, uint32_t bufferFlags) {
    // Some drivers set these flags on raw frames too.
    if (hasRows(frame.format()) || frame.format().pixels == PixelFormat::Mjpeg)
        return true;
    if (bufferFlags & (V4L2_BUF_FLAG_KEYFRAME | V4L2_BUF_FLAG_PFRAME | V4L2_BUF_FLAG_BFRAME))
        return bufferFlags & V4L2_BUF_FLAG_KEYFRAME;
    const PixelFormat codec = frame.format().pixels;
    if (codec != PixelFormat::H264 && codec != PixelFormat::Hevc)
        return true;
    const ReadView view = frame.read();
    return startsWithKeySlice(view.plane(0).row(0), codec);
}

}  // namespace framelane::v4l2
