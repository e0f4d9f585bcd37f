// SPDX-License-Identifier: MIT
// Changes transfer and primaries, or applies a table. For each of the output's grids, a plain conversion
// makes R'G'B' at its samples, which is then transformed and written.
#include "kernels/cpu/samples.h"
#include "kernels/cpu/simd/transform_kernels.h"
#include "kernels/cpu/strip.h"
#include "kernels/parts.h"

#include <algorithm>

namespace framelane::kernels::cpu {
namespace {

// The rows of a conversion, made two at a time as they are asked for.
class RowSupply {
public:
    RowSupply(const Conversion& conversion, const Setup& setup)
        : converter_(conversion, stripTuning(setup)),
          strip_(conversion.output.pixels, conversion.output.width, kRows),
          height_(conversion.output.height) {}

    void start(const InputPlanes& input) { converter_.start(input); }
    void forgetRows() { top_ = -1; }

    uint8_t* row(int plane, int y) {
        if (const int top = y / kRows * kRows; top != top_) {
            top_ = top;
            converter_.makeRows(strip_.planes(top), {top, std::min(top + kRows, height_)});
        }
        return strip_.planes().row(plane, y - top_);
    }

private:
    static constexpr int kRows = 2;

    Converter converter_;
    Strip strip_;
    int height_;
    int top_ = -1;
};

class TransformedBand : public Band {
public:
    TransformedBand(std::shared_ptr<const Setup> setup, int index)
        : setup_(std::move(setup)), loops_(transformKernels(setup_->kernels)), index_(index) {
        const Conversion& conversion = setup_->conversion;
        const FormatInfo& to = setup_->to;
        luma_.emplace(beforeTransforming(conversion, Grid::Luma), *setup_);
        if (to.chromaShiftX + to.chromaShiftY != 0)
            chroma_.emplace(beforeTransforming(conversion, Grid::Chroma), *setup_);
        if (setup_->from.hasAlpha() && to.hasAlpha()) {
            Conversion plain = pictureAlone(conversion, to.format);
            plain.transform.reset();
            alpha_.emplace(plain, *setup_);
        }
        const ColourMap map = afterTransforming(conversion);
        for (int k = 0; k < 3; ++k)
            maps_[k] = {{float(map.gain[k][0]), float(map.gain[k][1]), float(map.gain[k][2])},
                        float(map.offset[k]),
                        float(map.low[k]),
                        float(map.high[k])};
        for (int k = 0; k < to.componentCount; ++k)
            lines_[k].assign(conversion.output.width + kWidestFloats, float(setup_->map.bars[k]));
        bars_ = lines_;
    }

    void start(const InputPlanes& input) override {
        for (std::optional<RowSupply>* supply : {&luma_, &chroma_, &alpha_})
            if (*supply)
                (*supply)->start(input);
    }

    void run(const OutputPlanes& output, RowRange rows) override {
        const RowRange bars = setup_->barRows(index_);
        for (int row = bars.begin; row < bars.end; ++row)
            write(bars_, output, setup_->outputRowOfBar(row));

        // Rows are transformed in place, and this range may overlap the last.
        for (std::optional<RowSupply>* supply : {&luma_, &chroma_, &alpha_})
            if (*supply)
                (*supply)->forgetRows();
        const int shift = setup_->to.chromaShiftY;
        for (int y = rows.begin; y < rows.end; ++y) {
            transform(*luma_, y, 0, chroma_ ? 1 : std::min(setup_->to.componentCount, 3));
            if (chroma_ && y % (1 << shift) == 0)
                transform(*chroma_, y >> shift, 1, 2);
            if (alpha_) {
                std::ranges::fill(pictureOf(3), 0.0F);
                accumulateSamples(setup_->to, 3, alpha_->row(0, y), 0, 1, pictureOf(3));
            }
            write(lines_, output, setup_->conversion.picture.y + y);
        }
    }

private:
    using FloatLines = std::array<std::vector<float>, 4>;

    std::span<float> pictureOf(int k) {
        const Rect& picture = setup_->conversion.picture;
        return std::span(lines_[k]).subspan(samplesAcross(setup_->to, k, picture.x),
                                            samplesAcross(setup_->to, k, picture.width));
    }

    // Makes `count` components from `first` on, in row `y` of their grid.
    void transform(RowSupply& supply, int y, int first, int count) {
        ColourJob job{.transform = setup_->conversion.transform.get(),
                      .maps = std::span(maps_).subspan(first, count),
                      .count = int(pictureOf(first).size())};
        for (int c = 0; c < 3; ++c)
            job.rgb[c] = reinterpret_cast<float*>(supply.row(c, y));
        for (int k = 0; k < count; ++k)
            job.output[k] = pictureOf(first + k).data();
        loops_.transformColours(job);
        for (int k = 0; k < count; ++k)
            std::fill_n(job.output[k] + job.count, kWidestFloats, float(setup_->map.bars[first + k]));
    }

    void write(const FloatLines& lines, const OutputPlanes& output, int y) const {
        const FormatInfo& to = setup_->to;
        for (int plane = 0; plane < to.planeCount; ++plane) {
            if (!setup_->fills(plane, y))
                continue;
            uint8_t* row = output.row(plane, y >> to.planes[plane].rowShift);
            if (!pack(lines, plane, row))
                writeSamples(to, plane, {lines[0].data(), lines[1].data(), lines[2].data(), lines[3].data()},
                             setup_->conversion.output.width, row);
        }
    }

    // Returns false for a plane that vectors cannot write.
    bool pack(const FloatLines& lines, int plane, uint8_t* row) const {
        const FormatInfo& to = setup_->to;
        const int bytes = to.planes[plane].groupBytes;
        const int count = int(to.rowBytes(plane, setup_->conversion.output.width)) / bytes;
        if (to.isFloat || to.hasBitFields() || to.planes[0].groupPixels != 1 || bytes > 4 ||
            count < kWidestFloats || reinterpret_cast<uintptr_t>(row) % (bytes == 3 ? 1 : bytes) != 0)
            return false;
        std::array<PackJob::Sample, 4> samples{};
        size_t used = 0;
        uint32_t ones = to.hasSpareBits() ? UINT32_MAX : 0;
        for (int k = 0; k < to.componentCount; ++k) {
            if (const ComponentInfo& place = to.components[k]; place.plane == plane) {
                samples[used++] = {lines[k].data(), 8 * place.offset + to.padBits};
                ones &= ~(0xFFU << 8 * place.offset);
            }
        }
        loops_.pack[bytes - 1]({std::span(samples).first(used), ones, row, count});
        return true;
    }

    std::shared_ptr<const Setup> setup_;
    const TransformKernels& loops_;
    int index_;
    std::optional<RowSupply> luma_;
    std::optional<RowSupply> chroma_;  // If it is subsampled.
    std::optional<RowSupply> alpha_;   // The untransformed picture, if both sides have alpha.
    std::array<FloatMap, 3> maps_;
    FloatLines lines_;
    FloatLines bars_;
};

}  // namespace

Bands transformedBands(const Setup& setup) {
    return makeBands<TransformedBand>(setup.conversion.transform ? std::optional(setup) : std::nullopt,
                                      setup.bands);
}

}  // namespace framelane::kernels::cpu
