// SPDX-License-Identifier: MIT
// The arithmetic of docs/convert.md in single precision, for processors without SIMD and for sums of
// hundreds of 16-bit samples.
#if !defined(__clang__)
// At -O2, GCC leaves these loops unvectorised.
#pragma GCC optimize("O3")
#endif

#include "kernels/cpu/band.h"
#include "kernels/cpu/demosaic.h"
#include "kernels/cpu/samples.h"
#include "kernels/taps.h"

#include <algorithm>

namespace framelane::kernels::cpu {
namespace {

// The resampling of one input component to one of the output's grids.
struct Input {
    int component;
    Taps across;
    Taps down;
};

// The output components that share a grid, and the inputs that they depend on.
struct GridPlan {
    std::vector<int> outputs;
    std::vector<Input> inputs;
};

struct ScalarPlan {
    Setup setup;
    std::array<GridPlan, 2> grids;
};

ScalarPlan planScalar(const Setup& setup) {
    ScalarPlan plan{setup};
    for (int k = 0; k < setup.to.componentCount; ++k)
        plan.grids[setup.to.chromaShiftX + setup.to.chromaShiftY != 0 ? int(gridOf(k)) : 0].outputs.push_back(
            k);
    for (Grid to : {Grid::Luma, Grid::Chroma}) {
        GridPlan& grid = plan.grids[int(to)];
        for (int c = 0; c < setup.from.componentCount; ++c)
            if (std::ranges::any_of(grid.outputs, [&](int k) { return setup.map.gain[k][c] != 0; }))
                grid.inputs.push_back({c, makeTaps(setup.conversion, Axis::X, gridOf(c), to),
                                       makeTaps(setup.conversion, Axis::Y, gridOf(c), to)});
    }
    return plan;
}

void addScaled(std::span<float> line, const float* samples, float gain) {
    float* sums = line.data();
    for (size_t x = 0; x < line.size(); ++x)
        sums[x] += gain * samples[x];
}

void clampAll(std::span<float> line, float low, float high) {
    float* values = line.data();
    for (size_t x = 0; x < line.size(); ++x) {
        const float raised = values[x] < low ? low : values[x];
        values[x] = raised > high ? high : raised;
    }
}

constexpr int kFewTaps = 4;
// Rows are summed in runs of this many. One long sum of floats would lose whole 16-bit code values.
constexpr int kRowsInRun = 128;

// This includes the zero weights, and so reads up to kFewTaps samples past the end.
template <int kCount>
void filterFew(const Taps& taps, const float* input, float* output) {
    const float* weights = taps.weights.data();
    const int origin = taps.first.front();
    for (const int first : taps.first) {
        float sum = *weights++ * input[first - origin];
#pragma GCC unroll 4
        for (int k = 1; k < kCount; ++k)
            sum += *weights++ * input[first - origin + k];
        *output++ = sum;
    }
}

void filterMany(const Taps& taps, const float* input, float* output) {
    for (int x = 0; x < taps.size(); ++x) {
        // The sum is a double, since thousands of taps may contribute to one 16-bit sample.
        double sum = 0;
        for (int k = 0; k < taps.count[x]; ++k)
            sum += taps.weight(x, k) * input[taps.first[x] - taps.first.front() + k];
        output[x] = float(sum);
    }
}

class ScalarBand : public Band {
public:
    ScalarBand(std::shared_ptr<const ScalarPlan> plan, int index)
        : plan_(std::move(plan)),
          setup_(plan_->setup),
          index_(index),
          wide_(setup_.conversion.input.width + kFewTaps),
          run_(wide_),
          narrow_(setup_.conversion.picture.width) {
        for (int k = 0; k < setup_.to.componentCount; ++k)
            lines_[k].resize(setup_.conversion.output.width);
    }

    void start(const InputPlanes& input) override { input_ = input; }

    void run(const OutputPlanes& output, RowRange rows) override {
        for (int k = 0; k < setup_.to.componentCount; ++k)
            std::ranges::fill(lines_[k], float(setup_.map.bars[k]));
        const RowRange bars = setup_.barRows(index_);
        for (int row = bars.begin; row < bars.end; ++row)
            write(output, setup_.outputRowOfBar(row));

        const int shift = setup_.to.chromaShiftY;
        for (int y = rows.begin; y < rows.end; ++y) {
            compute(plan_->grids[0], input_, y);
            if (y % (1 << shift) == 0)
                compute(plan_->grids[1], input_, y >> shift);
            write(output, setup_.conversion.picture.y + y);
        }
    }

private:
    std::span<float> pictureOf(int k) {
        const Rect& picture = setup_.conversion.picture;
        return std::span(lines_[k]).subspan(samplesAcross(setup_.to, k, picture.x),
                                            samplesAcross(setup_.to, k, picture.width));
    }

    void compute(const GridPlan& grid, const InputPlanes& input, int y) {
        const ColourMap& map = setup_.map;
        for (int k : grid.outputs)
            std::ranges::fill(pictureOf(k), float(map.offset[k]));
        for (const Input& source : grid.inputs) {
            const float* samples = resample(source, input, y);
            for (int k : grid.outputs)
                if (const auto gain = float(map.gain[k][source.component]); gain != 0)
                    addScaled(pictureOf(k), samples, gain);
        }
        for (int k : grid.outputs)
            clampAll(pictureOf(k), float(map.low[k]), float(map.high[k]));
    }

    const float* resample(const Input& source, const InputPlanes& input, int y) {
        const Taps& across = source.across;
        const int first = across.first.front();
        const std::span<float> sums = std::span(wide_).first(across.last(across.size() - 1) + 1 - first);
        const int plane = setup_.from.components[source.component].plane;
        for (int begin = 0; begin < source.down.count[y]; begin += kRowsInRun) {
            const std::span<float> run = begin == 0 ? sums : std::span(run_).first(sums.size());
            std::ranges::fill(run, 0.0F);
            for (int k = begin; k < std::min(begin + kRowsInRun, source.down.count[y]); ++k) {
                const int row = source.down.first[y] + k * source.down.step;
                const float weight = source.down.weight(y, k);
                if (setup_.from.isMosaic())
                    accumulateDemosaiced(setup_, source.component, input, row, first, weight, run);
                else
                    accumulateSamples(setup_.from, source.component, input.row(plane, row), first, weight,
                                      run);
            }
            if (begin != 0)
                addScaled(sums, run.data(), 1);
        }
        if (across.copies())
            return sums.data();
        constexpr std::array kByCount{filterFew<1>, filterFew<2>, filterFew<3>, filterFew<4>, filterMany};
        kByCount[std::min<size_t>(across.maxCount, kByCount.size()) - 1](across, sums.data(), narrow_.data());
        return narrow_.data();
    }

    void write(const OutputPlanes& output, int y) const {
        const std::array lines{lines_[0].data(), lines_[1].data(), lines_[2].data(), lines_[3].data()};
        for (int plane = 0; plane < setup_.to.planeCount; ++plane)
            if (setup_.fills(plane, y))
                writeSamples(setup_.to, plane, lines, setup_.conversion.output.width,
                             output.row(plane, y >> setup_.to.planes[plane].rowShift));
    }

    std::shared_ptr<const ScalarPlan> plan_;
    const Setup& setup_;
    int index_;
    InputPlanes input_;
    std::vector<float> wide_;
    std::vector<float> run_;
    std::vector<float> narrow_;
    std::array<std::vector<float>, 4> lines_;
};

}  // namespace

Bands scalarBands(const Setup& setup) {
    return makeBands<ScalarBand>(std::optional(planScalar(setup)), setup.bands);
}

}  // namespace framelane::kernels::cpu
