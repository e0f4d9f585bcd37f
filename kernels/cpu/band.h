// SPDX-License-Identifier: MIT
// The ways to convert a band of rows, from the fastest to the most general.
#pragma once

#include "kernels/colour.h"
#include "kernels/cpu/converter.h"

#include <memory>
#include <optional>
#include <vector>

namespace framelane::kernels::cpu {

struct Kernels;

/// One thread's share of every frame, with the scratch memory for it.
class Band {
public:
    virtual ~Band() = default;
    /// Starts a frame, whose planes must outlive the calls of run().
    virtual void start(const InputPlanes& input) = 0;
    /// Makes these rows of the picture, which are all or part of the band's, and paints its bars. The range
    /// begins on an even row, and ends before one or with the picture. Going down the frame is quickest.
    virtual void run(const OutputPlanes& output, RowRange rows) = 0;
};
using Bands = std::vector<std::unique_ptr<Band>>;

/// Makes the bands, which all share one plan. Returns none if there is no plan.
template <class Kind, class Plan>
Bands makeBands(std::optional<Plan> plan, int count) {
    Bands bands;
    const auto shared = plan ? std::make_shared<const Plan>(std::move(*plan)) : nullptr;
    for (int index = 0; shared && index < count; ++index)
        bands.push_back(std::make_unique<Kind>(shared, index));
    return bands;
}

struct Setup {
    Conversion conversion;
    FormatInfo from;
    FormatInfo to;
    ColourMap map;
    const Kernels* kernels = nullptr;  ///< Null without SIMD.
    bool streams = false;
    int bands = 1;

    /// Returns a band's rows of the picture. The band also has rows of the bars above and below the picture,
    /// which are numbered as if the bars were joined. Both ranges begin on a chroma row.
    RowRange pictureRows(int band) const { return share(conversion.picture.height, band); }
    RowRange barRows(int band) const {
        return share(conversion.output.height - conversion.picture.height, band);
    }
    int outputRowOfBar(int row) const {
        return row < conversion.picture.y ? row : row + conversion.picture.height;
    }
    /// Whether a row of the output has samples in `plane`.
    bool fills(int plane, int y) const { return y % (1 << to.planes[plane].rowShift) == 0; }
    /// Whether a row of the picture is the last that a row of chroma covers. SIMD loops make the chroma
    /// then, when its input has been read anyway.
    bool endsChroma(int y) const {
        return to.chromaShiftY == 0 || y % 2 == 1 || y + 1 == conversion.picture.height;
    }

private:
    RowRange share(int rows, int band) const {
        return {rows * band / bands / 2 * 2, band + 1 == bands ? rows : rows * (band + 1) / bands / 2 * 2};
    }
};

/// These two wrap plainer conversions. They return no bands unless there is a turn, or a colour transform.
Bands turnedBands(const Setup& setup);
Bands transformedBands(const Setup& setup);
/// Uses one loop from input bytes to output bytes. Returns no bands if this conversion has no such loop.
Bands fusedBands(const Setup& setup);
/// Uses one loop from 8-bit YUV to floats. Returns no bands unless each output has at most two nearby taps
/// along each axis.
Bands tensorBands(const Setup& setup);
/// Uses one loop from a Bayer mosaic to packed 8-bit RGB. Returns no bands if the size or the range changes.
Bands demosaicBands(const Setup& setup);
/// Filters lines that stay in cache, in 16 bits or in floats. Returns no bands if neither would keep the
/// tolerance.
Bands lineBands(const Setup& setup);
/// Uses plain C++ on floats, and handles every conversion.
Bands scalarBands(const Setup& setup);

}  // namespace framelane::kernels::cpu
