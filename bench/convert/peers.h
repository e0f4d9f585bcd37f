// SPDX-License-Identifier: MIT
// Other libraries doing the same work. Each keeps its scratch memory between frames, and repaints any bars.
#pragma once

#include <optional>

#include "frames.h"

namespace framelane::bench {

inline constexpr int kPad = 114;

struct Task {
    VideoFormat input;
    VideoFormat output;
    Rect picture;  ///< As wide as the output. Only rgbp-f32 has bars.
};

enum class Quality {
    Area,      ///< Every input pixel counts: a box, or a triangle that widens with the ratio.
    Bilinear,  ///< Two taps.
};

std::string peerVersions();

/// Paints the bars, and returns the picture between them.
Image insideBars(const Task& task, Image output);

/// Nothing if libswscale lacks one of the formats.
std::optional<Peer> swscalePeer(const Task& task, Quality quality, bool fast = false);
/// Bilinear, which zimg widens when it shrinks. libyuv packs and unpacks its rows.
Peer zimgPeer(const Task& task);

/// Every peer that can scale uyvy, nv12, i420, yuv420p10, gray16 or bgra with this quality or better.
std::vector<Peer> scalingPeers(const Task& task, Quality quality);

/// The best known forms for single workloads, which work on strips so that their planes stay in cache.
std::vector<Peer> uyvyToNv12Peers(const Task& task);
std::vector<Peer> v210ToP010Peers(const Task& task);
Peer uyvyToHalfBgraPeer(const Task& task);
Peer uyvyToThirdNv12Peer(const Task& task);

/// OpenCV's bilinear demosaic of rggb8 or rggb12, to bgr, i420 or rgbp-f32. With `reducesFirst`, 12-bit
/// samples are rounded to 8 bits before they are interpolated, which is quicker and less exact.
std::vector<Peer> bayerPeers(const Task& task, Quality quality, bool reducesFirst);

/// libyuv's and OpenCV's rotation of i420, nv12, bgr or bgra by 90 or 180 degrees.
std::vector<Peer> rotationPeers(const Task& task, int degrees);
/// A graph of FFmpeg's filters. Its result stays in FFmpeg's own frame, and is not compared with ours.
Peer ffmpegPeer(const Task& task, const std::string& name, const std::string& filters);

}  // namespace framelane::bench
