// SPDX-License-Identifier: MIT
// Recognises the conversions that the tensor loop can do, and runs it over the rows.
#include "kernels/cpu/codings.h"
#include "kernels/cpu/columns.h"
#include "kernels/cpu/rows.h"
#include "kernels/cpu/samples.h"

#include <algorithm>
#include <cmath>

namespace framelane::kernels::cpu {
namespace {

struct TensorSource {
    ColumnTable across;
    Taps down;
    int plane;
};

struct TensorPlan {
    Setup setup;
    TensorSource luma;
    TensorSource chroma;
    std::array<FloatMap, 3> maps{};
};

int crAfterCb(const FormatInfo& info) {
    return info.components[2].offset - info.components[1].offset;
}

std::optional<TensorSource> planSource(const Setup& setup, int component) {
    const ComponentInfo& place = setup.from.components[component];
    Taps down = makeTaps(setup.conversion, Axis::Y, gridOf(component), Grid::Luma);
    std::optional<ColumnTable> across =
        makeByteTable(makeTaps(setup.conversion, Axis::X, gridOf(component), Grid::Luma),
                      samplesAcross(setup.from, component, firstPixelRead(setup)), place,
                      component == 0 ? 0 : std::max(crAfterCb(setup.from), 0), setup.kernels->windows);
    if (!across || down.maxCount > 2)
        return std::nullopt;
    return TensorSource{std::move(*across), std::move(down), place.plane};
}

std::optional<TensorPlan> planTensor(const Setup& setup) {
    if (!setup.to.isFloat || setup.from.model != Model::Yuv || setup.from.depth != 8)
        return std::nullopt;
    // Lines are quicker where luma needs no filter.
    if (!setup.conversion.scales())
        return std::nullopt;
    std::optional<TensorSource> luma = planSource(setup, 0);
    std::optional<TensorSource> chroma = planSource(setup, 1);
    if (!luma || !chroma)
        return std::nullopt;
    TensorPlan plan{setup, std::move(*luma), std::move(*chroma)};
    const ColourMap& map = setup.map;
    for (int k = 0; k < 3; ++k) {
        plan.maps[k] = {.offset = float(map.offset[k]), .low = float(map.low[k]), .high = float(map.high[k])};
        for (int c = 0; c < 3; ++c)
            plan.maps[k].gain[c] = float(std::ldexp(map.gain[k][c], -22));
    }
    return plan;
}

class TensorBand : public Band {
public:
    // Streaming to three planes at once is slower than staging a row and streaming each in turn.
    TensorBand(std::shared_ptr<const TensorPlan> plan, int index)
        : plan_(std::move(plan)),
          setup_(plan_->setup),
          places_(stagedFormat(setup_.to).components),
          rows_(setup_.pictureRows(index)),
          reader_(setup_),
          writer_(setup_, index, 1, false) {}

    void start(const InputPlanes& input) override { reader_.start(input); }

    void run(const OutputPlanes& output, RowRange rows) override {
        writer_.start(output);
        const bool planar = !hasPairs(setup_.from);
        for (int y = rows.begin; y < rows.end; ++y) {
            const RowWriter::Rows planes = writer_.open(y);
            TensorJob job{
                .luma = sourceOf(plan_->luma, y),
                .chroma = sourceOf(plan_->chroma, y),
                .crOffset = {crAfterCb(setup_.from)},
                .maps = &plan_->maps,
                .output = {planes[places_[0].plane], planes[places_[1].plane], planes[places_[2].plane]},
                .count = setup_.conversion.picture.width};
            if (planar) {
                const std::array<const uint8_t*, 2> cr = rowsOf(plan_->chroma.down, 2, y);
                job.crOffset = {cr[0] - job.chroma.rows[0], cr[1] - job.chroma.rows[1]};
            }
            setup_.kernels->tensor[planar ? 1 : 0][plan_->luma.down.count[y] - 1](job);
            writer_.close(y);
        }
        writer_.finish();
    }

private:
    std::array<const uint8_t*, 2> rowsOf(const Taps& down, int plane, int y) {
        return {reader_.row(plane, down.first[y]), reader_.row(plane, down.last(y))};
    }

    TensorJob::Source sourceOf(const TensorSource& source, int y) {
        const auto weight = int(source.down.weight(y, 0) * 32768);
        return {.steps = source.across.steps.data(),
                .patterns = source.across.patterns.bytes(),
                .rows = rowsOf(source.down, source.plane, y),
                .later = rowsOf(source.down, source.plane, std::min(y + 2, rows_.end - 1)),
                .weights = {uint16_t(weight), uint16_t(32768 - weight)}};
    }

    std::shared_ptr<const TensorPlan> plan_;
    const Setup& setup_;
    std::array<ComponentInfo, 4> places_;
    RowRange rows_;
    RowReader reader_;
    RowWriter writer_;
};

}  // namespace

Bands tensorBands(const Setup& setup) {
    return makeBands<TensorBand>(planTensor(setup), setup.bands);
}

}  // namespace framelane::kernels::cpu
