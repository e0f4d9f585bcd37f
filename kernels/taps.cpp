// SPDX-License-Identifier: MIT
#include "kernels/taps.h"

#include "kernels/siting.h"

#include <algorithm>

namespace framelane::kernels {
namespace {

int64_t floorDiv(int64_t a, int64_t b) {
    return a / b - (a % b < 0 ? 1 : 0);
}

Sampling samplingOf(const VideoFormat& format, const Rect& area, Axis axis, Grid grid) {
    const FormatInfo info = formatInfo(format.pixels);
    const int length = axis == Axis::X ? area.width : area.height;
    if (grid == Grid::Luma || (axis == Axis::X ? info.chromaShiftX : info.chromaShiftY) == 0)
        return {1, 1, length};
    const ChromaPosition position = positionOf(format.colour.siting);
    return {2, axis == Axis::X ? position.across : position.down, length};
}

// Positions are integers, in units of 1 / (2 * length) input pixels, so that a tie or a zero weight is
// exactly that. "Samples" are numbered within one field.
class TapMaker {
public:
    TapMaker(const Conversion& conversion, Axis axis, Grid from, Grid to)
        : in_(samplingOf(conversion.input, conversion.source, axis, from)),
          out_(outputSampling(conversion, axis, to)),
          filter_(conversion.options.filter),
          fields_(axis == Axis::Y && conversion.input.field != Field::Progressive ? 2 : 1),
          frame_(axis == Axis::X ? conversion.input.width : conversion.input.height),
          start_(axis == Axis::X ? conversion.source.x : conversion.source.y),
          extent_(in_.length),
          length_(out_.length) {}

    int outputs() const { return int(length_ + out_.pitch - 1) / out_.pitch; }
    int fields() const { return fields_; }

    // Appends the weights of output `i`, and returns the input that the first of them belongs to.
    int weigh(int i, std::vector<float>& weights) const {
        const int field = int(start_ + i + (out_.swapsFields ? 1 : 0)) % fields_;
        const int64_t centre = 2 * length_ * start_ + (2 * out_.pitch * i + out_.halfPixels) * extent_;
        const int64_t lowest = lowestSample(field);
        const int64_t highest = highestSample(field);
        if (filter_ == Filter::Nearest) {
            const int64_t pixel = floorDiv(centre - cellStart({1, 1}, field), 2 * length_ * fields_);
            weights.push_back(1);
            return int(std::clamp(floorDiv(pixel, in_.pitch), lowest, highest)) * fields_ + field;
        }

        const int64_t cell = 2 * length_ * in_.pitch * fields_;
        const int64_t width = boxWidth(cell);
        const int64_t begin = centre - width / 2 - cellStart(in_, field);
        const int64_t end = begin + width;
        const int64_t first = std::clamp(floorDiv(begin, cell), lowest, highest);
        const int64_t last = std::clamp(floorDiv(end - 1, cell), lowest, highest);
        for (int64_t sample = first; sample <= last; ++sample) {
            const int64_t left = sample == first ? begin : sample * cell;
            const int64_t right = sample == last ? end : (sample + 1) * cell;
            weights.push_back(float(double(right - left) / double(width)));
        }
        return int(first) * fields_ + field;
    }

private:
    // Where the cell around a field's sample 0 begins.
    int64_t cellStart(Sampling grid, int field) const {
        return length_ * (2 * grid.pitch * field + grid.halfPixels - grid.pitch * fields_);
    }

    // A box one cell wide is bilinear interpolation.
    int64_t boxWidth(int64_t cell) const {
        const int64_t footprint = 2 * extent_ * out_.pitch * fields_;
        if (filter_ == Filter::Bilinear)
            return cell;
        return filter_ == Filter::Area && length_ > extent_ ? footprint : std::max(footprint, cell);
    }

    int64_t lowestSample(int field) const {
        return std::min(floorDiv(start_ - field + fields_ - 1, fields_) / in_.pitch, highestSample(field));
    }

    int64_t highestSample(int field) const {
        const int64_t stored = (frame_ + in_.pitch - 1) / in_.pitch;
        return std::min(floorDiv(start_ + extent_ - 1 - field, fields_) / in_.pitch,
                        floorDiv(stored - 1 - field, fields_));
    }

    Sampling in_;
    Sampling out_;
    Filter filter_;
    int fields_;
    int64_t frame_;
    int64_t start_;
    int64_t extent_;
    int64_t length_;
};

}  // namespace

Sampling outputSampling(const Conversion& conversion, Axis axis, Grid grid) {
    return conversion.sampling ? (*conversion.sampling)[size_t(axis)][size_t(grid)]
                               : samplingOf(conversion.output, conversion.picture, axis, grid);
}

bool Taps::copies() const {
    if (maxCount != 1)
        return false;
    for (int i = 0; i < size(); ++i)
        if (first[i] != first[0] + i)
            return false;
    return true;
}

Taps makeTaps(const Conversion& conversion, Axis axis, Grid from, Grid to) {
    const TapMaker maker(conversion, axis, from, to);
    Taps taps{.step = maker.fields()};
    std::vector<float> unpadded;
    for (int i = 0; i < maker.outputs(); ++i) {
        const size_t before = unpadded.size();
        taps.first.push_back(maker.weigh(i, unpadded));
        taps.count.push_back(int(unpadded.size() - before));
    }
    taps.maxCount = *std::ranges::max_element(taps.count);
    taps.weights.resize(size_t(taps.size()) * taps.maxCount);
    const float* next = unpadded.data();
    for (int i = 0; i < taps.size(); ++i) {
        std::copy_n(next, taps.count[i], &taps.weights[size_t(i) * taps.maxCount]);
        next += taps.count[i];
    }
    return taps;
}

}  // namespace framelane::kernels
