// SPDX-License-Identifier: MIT
// Recognises the conversions that one loop can do from bytes to bytes, and runs that loop over the rows.
#include "kernels/cpu/codings.h"
#include "kernels/cpu/rows.h"
#include "kernels/cpu/walk_trial.h"
#include "kernels/siting.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace framelane::kernels::cpu {
namespace {

struct ChromaRows {
    int first;
    int second;
    Blend blend;
};

struct FusedPlan {
    Setup setup;
    FusedLoop loop = nullptr;
    int ratio = 1;
    bool box = false;  // The loop makes two rows, and knows which chroma rows to take.
    Decoding decoding{};
    Encoding encoding{};
    std::vector<ChromaRows> chroma{};
};

std::optional<Family> familyOf(const FormatInfo& info) {
    if (info.hasBytePixels())
        return info.components[0].step == 3 ? Family::Rgb24 : Family::Rgb32;
    if (info.model != Model::Yuv || info.chromaShiftX != 1)
        return std::nullopt;
    if (info.format == PixelFormat::V210)
        return Family::V210;
    constexpr Family kBytes[] = {Family::Packed8, Family::Semi8, Family::Planar8};
    constexpr Family kWords[] = {Family::Packed16, Family::Semi16, Family::Planar16};
    return (info.sampleBytes() == 1 ? kBytes : kWords)[info.planeCount - 1];
}

// Returns the scaling ratio if it is the same whole number on both axes, and else 0.
int wholeRatio(const Conversion& conversion) {
    const int ratio = conversion.source.width / conversion.picture.width;
    const bool whole = conversion.source.width == ratio * conversion.picture.width &&
                       conversion.source.height == ratio * conversion.picture.height;
    return whole && (ratio == 1 || conversion.input.field == Field::Progressive) ? ratio : 0;
}

// The result is empty unless the loops can blend every row.
std::vector<ChromaRows> chromaRows(const Setup& setup) {
    const Taps taps = makeTaps(setup.conversion, Axis::Y, Grid::Chroma, Grid::Chroma);
    const bool quarters = setup.from.planeCount > 1;
    std::vector<ChromaRows> rows;
    for (int y = 0; y < taps.size() && taps.maxCount <= 2; ++y) {
        const float weight = taps.weight(y, 0);
        if (taps.count[y] == 1)
            rows.push_back({taps.first[y], taps.first[y], Blend::First});
        else if (weight == 0.5F)
            rows.push_back({taps.first[y], taps.last(y), Blend::Half});
        else if (weight == 0.75F && quarters)
            rows.push_back({taps.first[y], taps.last(y), Blend::Quarter});
        else if (weight == 0.25F && quarters)
            rows.push_back({taps.last(y), taps.first[y], Blend::Quarter});
        else
            return {};
    }
    return rows;
}

// Whether the weights that the loop has built in, for filtering across, are the ones asked for.
bool hasBuiltInWeights(const FusedPlan& plan, bool decodes) {
    const Conversion& conversion = plan.setup.conversion;
    const Filter filter = conversion.options.filter;
    const Siting siting = conversion.input.colour.siting;
    // The loop that halves packed pixels takes Cb to come first.
    if (decodes)
        return filter != Filter::Nearest && positionOf(siting).across == 1 &&
               (plan.ratio == 1 || conversion.input.pixels != PixelFormat::Yvyu);
    if (!plan.box)
        return true;
    if (plan.setup.from.planeCount > 1 && (plan.setup.from.chromaShiftY == 0 || conversion.source.y % 2 != 0))
        return false;
    return (filter == Filter::Default || filter == Filter::Area) && siting == Siting::Left &&
           plan.setup.to.chromaShiftY == 1 && conversion.picture.width % 2 == 0 &&
           conversion.picture.height % 2 == 0;
}

std::optional<MatrixInput> matrixInputOf(const Setup& setup) {
    const FormatInfo& info = setup.from;
    const bool lumaPlaneAlone = info.model == Model::Yuv && info.depth == 8 && info.planeCount > 1 &&
                                setup.to.model == Model::Gray && !setup.map.mixes();
    if (info.format == PixelFormat::Gray8 || lumaPlaneAlone)
        return MatrixInput::Gray8;
    if (info.format == PixelFormat::Gray16)
        return MatrixInput::Gray16;
    return info.hasBytePixels() ? std::optional(MatrixInput::Rgb) : std::nullopt;
}

std::optional<MatrixOutput> matrixOutputOf(const FormatInfo& info) {
    if (info.format == PixelFormat::Gray8)
        return MatrixOutput::Gray8;
    if (info.format == PixelFormat::Gray16)
        return MatrixOutput::Gray16;
    return info.format == PixelFormat::I444 ? std::optional(MatrixOutput::Yuv444) : std::nullopt;
}

std::optional<FusedPlan> planMatrixAlone(const Setup& setup) {
    const std::optional<MatrixInput> from = matrixInputOf(setup);
    const std::optional<MatrixOutput> to = matrixOutputOf(setup.to);
    if (!from || !to || wholeRatio(setup.conversion) != 1)
        return std::nullopt;
    FusedPlan plan{.setup = setup,
                   .loop = formatKernels(writingKernels(setup)).matrixAlone[size_t(*from)][size_t(*to)]};
    if (from == MatrixInput::Rgb)
        plan.decoding.luma = readRgbCoding(setup.from);
    for (int k = 0; k < setup.to.componentCount; ++k) {
        const std::array<double, 4>& gain = setup.map.gain[k];
        plan.encoding.maps[k] = {.gain = {float(gain[0]), float(gain[1]), float(gain[2])},
                                 .offset = float(setup.map.offset[k] - (setup.to.depth == 16 ? 0x8000 : 0))};
    }
    return plan;
}

// From 8-bit RGB or grey to RGB with the same values.
std::optional<FusedPlan> planSwizzle(const Setup& setup) {
    const FormatInfo staged = stagedFormat(setup.to);
    const bool fromGray =
        setup.from.format == PixelFormat::Gray8 && setup.map.gain[0][0] == 1 && setup.map.offset[0] == 0;
    const std::optional<Family> to = familyOf(staged);
    if (!(fromGray || (setup.from.hasBytePixels() && keepsValues(setup))) || !to ||
        staged.model != Model::Rgb || wholeRatio(setup.conversion) != 1)
        return std::nullopt;
    FormatInfo from = setup.from;
    if (fromGray) {
        from.componentCount = 3;
        from.components[2] = from.components[1] = from.components[0];
    }
    const Kernels& kernels = writingKernels(setup);
    FusedPlan plan{.setup = setup, .loop = kernels.sameSize[size_t(Family::Rgb24)][size_t(*to)]};
    // A swizzle can put alpha first itself, so the rows need packing only for the sake of any bars.
    const bool direct = setup.to.hasBytePixels() && !setup.conversion.hasBars();
    plan.decoding.swizzle = makeSwizzle(from, direct ? setup.to : staged, kernels.blocks);
    if (direct)
        plan.setup.to = staged;
    return plan;
}

std::optional<FusedPlan> planFromYuv(const Setup& setup) {
    const std::optional<Family> from = familyOf(setup.from);
    const std::optional<Family> to = familyOf(stagedFormat(setup.to));
    const int ratio = wholeRatio(setup.conversion);
    if (setup.from.model != Model::Yuv || !from || !to || ratio < 1 || ratio > 3)
        return std::nullopt;

    // A fused step covers half as much of a chroma plane as a line's does, so the widest always fits those.
    const Kernels& kernels = setup.to.planeCount == 3 ? *setup.kernels : writingKernels(setup);
    const FusedLoops& loops = ratio == 1   ? kernels.sameSize
                              : ratio == 2 ? kernels.halfSize
                                           : kernels.thirdSize;
    const bool decodes = setup.to.model == Model::Rgb;
    FusedPlan plan{.setup = setup,
                   .loop = loops[size_t(*from)][size_t(*to)],
                   .ratio = ratio,
                   .box = ratio > 1 && !decodes,
                   .encoding = makeEncoding(setup),
                   .chroma = chromaRows(setup)};
    if (!plan.loop || !hasBuiltInWeights(plan, decodes) || !(decodes || keepsValues(setup)) ||
        (plan.chroma.empty() && !plan.box))
        return std::nullopt;

    const bool codeValues = !decodes && setup.to.depth == 8;
    plan.decoding = {readCoding(setup.from, false, codeValues),
                     readCoding(setup.from, hasPairs(setup.from), codeValues)};
    return plan;
}

std::optional<FusedPlan> planFused(const Setup& setup) {
    if (setup.conversion.sampling || firstPixelRead(setup) != setup.conversion.source.x)
        return std::nullopt;
    for (const auto way : {planMatrixAlone, planSwizzle, planFromYuv})
        if (std::optional<FusedPlan> plan = way(setup))
            return plan;
    return std::nullopt;
}

class FusedBand : public Band {
public:
    FusedBand(std::shared_ptr<const FusedPlan> plan, int index)
        : plan_(std::move(plan)),
          setup_(plan_->setup),
          reader_(setup_),
          writer_(setup_, index, kStrips),
          trial_(setup_.kernels->walk, setup_.streams && plan_->ratio == 1) {}

    void start(const InputPlanes& input) override {
        reader_.start(input);
        strides_ = input.stride;
    }

    void run(const OutputPlanes& output, RowRange rows) override {
        rows_ = rows;
        writer_.start(output);
        trial_.run(rows.end - rows.begin, [&](const Walk& walk) { runRows(walk); });
        writer_.finish();
    }

private:
    // The band is walked as up to this many strips at once.
    static constexpr int kStrips = 3;

    void runRows(const Walk& walk) {
        const size_t rowsAtOnce = plan_->ratio * (plan_->box ? 2 : 1);
        const size_t ahead = walk.ahead;
        const FusedJob job{.decoding = &plan_->decoding,
                           .encoding = &plan_->encoding,
                           .ahead = {rowsAtOnce == 1 ? ahead : rowsAtOnce * strides_[0],
                                     plan_->box ? plan_->ratio * strides_[1] : ahead},
                           .width = setup_.conversion.picture.width,
                           .stream = writer_.streams()};
        if (plan_->box)
            runBoxes(job);
        else
            runStrips(job, walk.inStrips);
    }

    void runStrips(FusedJob job, bool inStrips) {
        // Each plane or input row is a stream already, and too many streams are slower than too few.
        const int planes = setup_.from.planeCount + setup_.to.planeCount;
        const int strips = inStrips && planes <= 3 && plan_->ratio == 1 ? kStrips : 1;
        const int strip = (rows_.end - rows_.begin + 2 * strips - 1) / (2 * strips) * 2;
        std::array<FusedRow, kStrips> rows{};
        for (int top = rows_.begin; top < std::min(rows_.begin + strip, rows_.end); ++top) {
            int count = 0;
            for (int y = top; y < rows_.end; y += strip, ++count) {
                findLuma(rows[count], y, plan_->ratio);
                if (!plan_->chroma.empty())
                    findChroma(rows[count], y);
                rows[count].output = writer_.open(y, count);
            }
            job.rows = std::span(rows).first(count);
            plan_->loop(job);
            for (int slot = 0; slot < count; ++slot)
                writer_.close(top + slot * strip, slot);
        }
    }

    // A box filter reads enough rows at once to use the memory bandwidth by itself.
    void runBoxes(FusedJob job) {
        FusedRow row{};
        job.rows = {&row, 1};
        for (int y = rows_.begin; y < rows_.end; y += 2) {
            findLuma(row, y, 2 * plan_->ratio);
            for (int i = 0; setup_.from.planeCount > 1 && i < plan_->ratio; ++i) {
                const int chroma = (setup_.conversion.source.y + y * plan_->ratio) / 2 + i;
                row.cb[i] = reader_.row(setup_.from.components[1].plane, chroma);
                row.cr[i] = reader_.row(setup_.from.components[2].plane, chroma);
            }
            row.output = writer_.open(y + 1, 1);
            row.secondLuma = std::exchange(row.output[0], writer_.open(y, 0)[0]);
            plan_->loop(job);
            writer_.close(y, 0);
            writer_.close(y + 1, 1);
        }
    }

    void findLuma(FusedRow& row, int y, int count) {
        for (int i = 0; i < count; ++i)
            row.luma[i] = reader_.row(0, setup_.conversion.source.y + y * plan_->ratio + i);
    }

    void findChroma(FusedRow& row, int y) {
        const ChromaRows& chroma = plan_->chroma[y >> setup_.to.chromaShiftY];
        const int cb = setup_.from.components[1].plane;
        const int cr = setup_.from.components[2].plane;
        row.cb = {reader_.row(cb, chroma.first), reader_.row(cb, chroma.second)};
        row.cr = {reader_.row(cr, chroma.first), reader_.row(cr, chroma.second)};
        row.blend = setup_.endsChroma(y) ? chroma.blend : Blend::None;
    }

    std::shared_ptr<const FusedPlan> plan_;
    const Setup& setup_;
    RowRange rows_;
    std::array<size_t, kMaxFormatPlanes> strides_{};
    RowReader reader_;
    RowWriter writer_;
    WalkTrial trial_;
};

}  // namespace

Bands fusedBands(const Setup& setup) {
    return makeBands<FusedBand>(planFused(setup), setup.bands);
}

}  // namespace framelane::kernels::cpu
