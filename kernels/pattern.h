// SPDX-License-Identifier: MIT
// Test pictures in any uncompressed format.
#pragma once

#include <vector>

#include "kernels/formats.h"

namespace framelane::kernels {

enum class PatternKind : uint8_t {
    Bars,     ///< White, yellow, cyan, green, magenta, red, blue and black, at 100%.
    Moving,   ///< Bars that scroll left, under a grey square that falls.
    Noise,    ///< Every sample is random, and the same on every run.
    Counter,  ///< Every byte is the sequence number mod 256.
};

/// Paints frames of one format. The picture depends on the sequence number alone, never on strides.
class PatternPainter {
public:
    /// Throws BadInput for a format in which the kind has no meaning.
    PatternPainter(PatternKind kind, const VideoFormat& format);

    void paint(const OutputPlanes& planes, uint64_t sequence);

private:
    /// One row of each plane.
    using Stripe = std::array<std::vector<uint8_t>, kMaxFormatPlanes>;
    /// For even rows and odd ones, which differ in a mosaic.
    using Stripes = std::array<Stripe, 2>;
    /// A colour's code values, in the format table's order.
    using Samples = std::array<float, 4>;

    void layBars(int scroll);
    void pack(Stripes& stripes);
    void paintNoise(uint8_t* row, size_t bytes, uint64_t seed) const;

    PatternKind kind_;
    VideoFormat format_;
    FormatInfo info_;
    std::vector<Samples> palette_;
    std::vector<uint8_t> colourAt_;  ///< An index into the palette, for each column.
    std::array<std::vector<float>, 4> lines_;
    Stripes bars_;
    Stripes square_;
};

}  // namespace framelane::kernels
