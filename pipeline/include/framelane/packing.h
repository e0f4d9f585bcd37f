// SPDX-License-Identifier: MIT
// Where each sample of a pixel format lies, for code that works on any format as it is.
#pragma once

#include <framelane/format.h>

#include <optional>
#include <vector>

namespace framelane {

/// An unsigned sample, in the little-endian bits of its group.
struct SampleField {
    int component = 0;  ///< Y, Cb, Cr; or R, G, B, alpha; or grey alone.
    int pixel = 0;      ///< The first of the group's pixels that it covers.
    int firstBit = 0;
    int bits = 0;
};

/// A row is a run of groups: `groupBytes` for each `groupPixels` of the frame's width.
struct PlanePacking {
    int groupPixels = 1;
    int groupBytes = 0;
    int rowsCovered = 1;  ///< The frame's rows for each row of the plane.
    std::vector<SampleField> fields{};
};

struct PixelPacking {
    enum class Model : uint8_t { Yuv, Rgb, Gray };

    Model model = Model::Yuv;
    int depth = 8;        ///< The bits of its widest sample.
    int chromaWidth = 1;  ///< The pixels of a row that one chroma sample covers.
    std::vector<PlanePacking> planes{};
};

/// Nothing for a format that is coded, a Bayer mosaic, of floats, or unknown.
FRAMELANE_API std::optional<PixelPacking> pixelPackingOf(PixelFormat format);

}  // namespace framelane
