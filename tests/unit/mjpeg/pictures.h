// SPDX-License-Identifier: MIT
// JPEG pictures of real footage, in the forms that cameras send, and what libavcodec makes of them.
#pragma once

#include <framelane/framelane.h>

#include <string>
#include <vector>

namespace framelane::test {

struct JpegOptions {
    enum class Colours { YCbCr, Grey, Rgb };

    int width = 131;
    int height = 77;
    int horizontalSampling = 2;  ///< Luma samples for each chroma sample.
    int verticalSampling = 1;
    Colours colours = Colours::YCbCr;
    int quality = 90;
    bool ownHuffmanTables = false;
    bool progressive = false;
    int restartInterval = 0;
    int view = 0;  ///< Different views show different parts of the footage.
};

std::string jpegOf(const JpegOptions& options = {});
/// Where the first marker with that code starts.
size_t markerAt(const std::string& jpeg, uint8_t code);
std::string withoutHuffmanTables(std::string jpeg);
/// With another size in its header.
std::string claiming(std::string jpeg, int width, int height);

/// A frame of exactly those bytes, the last of which touches an inaccessible page.
Frame mjpegFrame(const std::string& bytes, int width = JpegOptions().width,
                 int height = JpegOptions().height);

/// The rows of each plane, with no padding.
using PlaneBytes = std::vector<std::vector<uint8_t>>;
PlaneBytes bytesOf(const Frame& frame);
PlaneBytes decodedByLibavcodec(const std::string& jpeg);

int largestDifference(const PlaneBytes& a, const PlaneBytes& b);
/// In decibels.
double psnr(const std::vector<uint8_t>& a, const std::vector<uint8_t>& b);

}  // namespace framelane::test
