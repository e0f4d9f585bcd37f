// SPDX-License-Identifier: MIT
#include "kernels/cpu/line_plan.h"

#include "kernels/cpu/rows.h"
#include "kernels/cpu/samples.h"

#include <algorithm>
#include <cmath>

namespace framelane::kernels::cpu {
namespace {

int16_t toLane(double value) {
    return int16_t(std::clamp(std::lround(value), -32768L, 32767L));
}

// The most that rounding the weights can move a result, in units of a line.
double weightError(const Taps& taps, int one) {
    double worst = 0;
    for (int i = 0; i < taps.size(); ++i) {
        const std::vector<int> weights = fixedWeights(taps, i, one);
        double sum = 0;
        for (int k = 0; k < taps.count[i]; ++k)
            sum += std::abs(double(weights[k]) / one - taps.weight(i, k));
        worst = std::max(worst, sum / 2 * 65536);
    }
    return worst;
}

// Filtering down also rounds each product, and filtering across rounds once.
double errorBound(const Taps& across, const Taps& down) {
    return (down.maxCount == 1 ? 0 : weightError(down, 65536) + (down.maxCount + 1) / 2.0) +
           (across.maxCount == 1 ? 0 : weightError(across, 32768) + 1);
}

// Each addition can lose half of a float's last bit, which is at most 1 / 1024 in a line's range.
double floatErrorBound(const Taps& across, const Taps& down) {
    return (down.maxCount + across.maxCount / 4.0 + 16) / 1024;
}

// The most that a mosaic's levels and means are off by, in units of a line.
constexpr double kDemosaicError = 1.5;

WordPixel wordPixelOf(const FormatInfo& info) {
    return WordPixel(info.planes[0].groupBytes / 2 - 1);
}

bool isRgb32(const FormatInfo& info) {
    return info.hasBytePixels() && info.components[0].step == 4;
}

class LinePlanner {
public:
    LinePlanner(const Setup& setup, bool inFloats)
        : setup_(setup),
          inFloats_(inFloats),
          from_(setup.from),
          to_(stagedFormat(setup.to)),
          kernels_(*setup.kernels),
          formatKernels_(formatKernels(kernels_)),
          plan_{setup, makeEncoding(setup)} {
        program(Grid::Chroma).subsampled = to_.chromaShiftY != 0;
    }

    std::optional<LinePlan> plan() && {
        if (isWide(to_))
            planWideOutput();
        else if (isRgb32(from_) && isRgb32(to_) && keepsValues(setup_) && !inFloats_)
            planWholePixels();
        else if (to_.model == Model::Rgb)
            planRgbOutput();
        else
            planYuvOutput();
        return exactEnough() ? std::optional(std::move(plan_)) : std::nullopt;
    }

private:
    using Refs = std::array<LineRef, 4>;

    bool readsThroughMatrix() const { return from_.hasBytePixels() || from_.isMosaic(); }

    // From those formats the matrix comes before the filters. Limited range can hold values beyond black
    // and white, which only fit a line at half their size.
    bool halvesMatrix() const {
        return readsThroughMatrix() && to_.model != Model::Rgb && !isWide(to_) &&
               setup_.conversion.input.colour.range == Range::Limited;
    }

    // The output has all the bits of a line, so whatever is filtered has to stay in floats.
    bool writes16Bits() const { return to_.depth == 16; }
    bool linesAreFloats() const { return inFloats_ && writes16Bits(); }

    bool exactEnough() const {
        if (writes16Bits())
            return worstError_ <= 0.35;
        // Rounding the result takes half of the code value that is allowed. A change of range then magnifies
        // errors by 255 / 219, and a matrix has some of its own. Where it magnifies them more, the
        // tolerance is larger too.
        const double halfCode = 0x8000 >> (to_.isFloat ? 8 : to_.depth) >> (halvesMatrix() ? 1 : 0);
        const double error = worstError_ + (from_.isMosaic() ? kDemosaicError : 0);
        return (keepsValues(setup_) ? error : error * 1.17 + 4) <= halfCode;
    }

    RowProgram& program(Grid grid) { return plan_.programs[grid == Grid::Chroma ? 0 : 1]; }

    int outputsOn(Grid grid) const {
        return samplesAcross(to_, grid == Grid::Chroma ? 1 : 0, setup_.conversion.picture.width);
    }

    int addLines(int count, int samples, int16_t value = 0) {
        plan_.lines.insert(plan_.lines.end(), count, {samples, value});
        return int(plan_.lines.size()) - count;
    }

    // Adds a resampling that has no reads yet. `results` says where its `count` components will be.
    Resampling& addResampling(Grid from, Grid to, int count, Refs& results, int channels = 1) {
        const Taps across = makeTaps(setup_.conversion, Axis::X, from, to);
        const Taps down = makeTaps(setup_.conversion, Axis::Y, from, to);
        const int origin = samplesAcross(from_, from == Grid::Chroma ? 1 : 0, firstPixelRead(setup_));
        Resampling resampling{.down = RowTaps(down),
                              .inputs = (across.last(across.size() - 1) + 1 - origin) * channels,
                              .outputs = across.size() * channels,
                              .twoRows = count == 1 && !across.copies() && !inFloats_};
        resampling.lineCount = resampling.twoRows ? 2 : count;
        const bool rounds = !writes16Bits();
        worstError_ = std::max(worstError_, inFloats_ ? floatErrorBound(across, down) + (rounds ? 0.5 : 0)
                                                      : errorBound(across, down));
        // The RGB reader always fills four lines.
        resampling.firstInput = addLines(count > 2 ? 4 : resampling.lineCount, resampling.inputs);
        LineRef first{resampling.firstInput, (across.first[0] - origin) * channels};
        if (inFloats_) {
            // A float takes the room of two samples.
            resampling.floats = {down, makeFloatTable(across, origin, kernels_),
                                 addLines(count, 2 * (resampling.inputs + across.maxCount)), rounds};
            resampling.firstOutput = addLines(count, 2 * resampling.outputs);
            first = {resampling.firstOutput};
        } else if (!across.copies() && exactEnough()) {
            resampling.across = makeColumnTable(across, origin, channels, kernels_);
            resampling.firstOutput = addLines(resampling.lineCount, resampling.outputs);
            first = {resampling.firstOutput};
        }
        for (int i = 0; i < count; ++i)
            results[i] = {first.line + i, first.offset, resampling.twoRows};
        return program(to).resamplings.emplace_back(std::move(resampling));
    }

    LineRef resampleLuma() {
        Refs results;
        Resampling& luma = addResampling(Grid::Luma, Grid::Luma, 1, results);
        luma.coding = readCoding(from_, false);
        luma.reads = {{&kernels_.readSamples[size_t(packingOf(from_))], 0, luma.firstInput}};
        return results[0];
    }

    Refs resampleChroma(Grid to) {
        Refs results;
        Resampling& chroma = addResampling(Grid::Chroma, to, 2, results);
        const auto packing = size_t(packingOf(from_));
        chroma.coding = readCoding(from_, hasPairs(from_));
        if (hasPairs(from_))
            chroma.reads = {{&kernels_.readPairs[packing], from_.components[1].plane, chroma.firstInput}};
        else
            chroma.reads = {{&kernels_.readSamples[packing], 1, chroma.firstInput},
                            {&kernels_.readSamples[packing], 2, chroma.firstInput + 1}};
        return results;
    }

    Refs resampleRgb(Grid to) {
        Refs results;
        Resampling& rgb = addResampling(Grid::Luma, to, keepsAlpha() ? 4 : 3, results);
        if (from_.isMosaic()) {
            rgb.reads = {{nullptr, 0, rgb.firstInput, formatKernels_.demosaic[0]}};
        } else if (from_.hasBytePixels()) {
            rgb.coding = readRgbCoding(from_);
            rgb.reads = {{&kernels_.readRgb, 0, rgb.firstInput}};
        } else if (from_.planeCount == 3) {
            rgb.coding = readCoding(from_, false);
            for (int c = 0; c < 3; ++c)
                rgb.reads.push_back({&kernels_.readSamples[size_t(packingOf(from_))],
                                     from_.components[c].plane, rgb.firstInput + c});
        } else {
            rgb.reads = {{&formatKernels_.readPixels[size_t(wordPixelOf(from_))], 0, rgb.firstInput}};
            return {results[placeInPixel(from_, 0)], results[1], results[placeInPixel(from_, 2)], results[3]};
        }
        return results;
    }

    // The components of `to`'s grid: luma, or Cb and Cr.
    Refs encodeRgb(Grid to) {
        if (readsThroughMatrix())
            return resampleRgbAsYuv(to);
        const Refs rgb = resampleRgb(to);
        Refs results;
        for (int i = 0; i < (to == Grid::Luma ? 1 : 2); ++i) {
            const LineMap map = lineMap(setup_, to == Grid::Luma ? 0 : 1 + i);
            results[i] = {addLines(1, outputsOn(to))};
            program(to).mixes.push_back(
                {formatKernels_.applyMatrix,
                 {rgb[0], rgb[1], rgb[2]},
                 {toLane(map.gain[0] * 32768), toLane(map.gain[1] * 32768), toLane(map.gain[2] * 32768)},
                 toLane(map.offset),
                 results[i].line,
                 outputsOn(to)});
        }
        return results;
    }

    // The matrix goes first, so that one line or two are filtered across instead of three.
    Refs resampleRgbAsYuv(Grid to) {
        const int count = to == Grid::Luma ? 1 : 2;
        Refs results;
        Resampling& yuv = addResampling(Grid::Luma, to, count, results);
        if (from_.isMosaic()) {
            yuv.reads = {{nullptr, 0, yuv.firstInput, formatKernels_.demosaic[count]}};
        } else {
            yuv.coding = readRgbCoding(from_);
            yuv.reads = {
                {to == Grid::Luma ? &kernels_.readRgbAsLuma : &kernels_.readRgbAsChroma, 0, yuv.firstInput}};
        }
        const int one = halvesMatrix() ? 16384 : 32768;
        for (int i = 0; i < count; ++i) {
            const LineMap map = lineMap(setup_, count - 1 + i);
            for (int c = 0; c < 3; ++c)
                yuv.matrix[i].gain[c] = toLane(map.gain[c] * one);
            yuv.matrix[i].offset = int32_t(std::lround(map.offset * one + 16384));
            if (halvesMatrix())
                results[i] = doubled(results[i], to);
        }
        return results;
    }

    LineRef doubled(LineRef half, Grid grid) {
        const int output = addLines(1, outputsOn(grid));
        program(grid).mixes.push_back(
            {kernels_.mixOne, {half, half, half}, {32767}, 0, output, outputsOn(grid)});
        return {output};
    }

    bool keepsAlpha() const { return from_.hasAlpha() && to_.hasAlpha(); }

    // Every input component that luma or RGB depends on, on the luma grid. Luma stands in for the others.
    Refs resampleInputs() {
        if (from_.model == Model::Rgb)
            return resampleRgb(Grid::Luma);
        const LineRef luma = resampleLuma();
        if (from_.model == Model::Gray || !setup_.map.mixes() ||
            (setup_.map.gain[0][1] == 0 && setup_.map.gain[0][2] == 0))
            return {luma, luma, luma};
        const Refs chroma = resampleChroma(Grid::Luma);
        return {luma, chroma[0], chroma[1]};
    }

    // Output component `k`, whose main input is `own`. Adds nothing where that is unchanged.
    LineRef mix(int k, int own, const Refs& inputs, Grid grid) {
        const LineMap map = lineMap(setup_, k);
        MixStep step{.offset = toLane(map.offset), .count = outputsOn(grid)};
        for (int i = 0; i < 3; ++i) {
            step.input[i] = inputs[(own + i) % 3];
            step.gain[i] = toLane((map.gain[(own + i) % 3] - (i == 0 ? 1 : 0)) * 32768);
        }
        const bool alone = step.gain[1] == 0 && step.gain[2] == 0;
        if (alone && step.gain[0] == 0 && step.offset == 0)
            return inputs[own];
        step.loop = alone ? kernels_.mixOne : kernels_.mixThree;
        step.output = addLines(1, step.count);
        program(grid).mixes.push_back(step);
        return {step.output};
    }

    WriteStep& addWrite(LineWriter writer, const Refs& lines, int plane = 0) {
        const Grid grid = plane > 0 && to_.model == Model::Yuv ? Grid::Chroma : Grid::Luma;
        return program(grid).writes.emplace_back(
            WriteStep{writingKernels(setup_).write[size_t(writer)], lines, plane, outputsOn(grid)});
    }

    void planWideOutput() {
        const Refs inputs = resampleInputs();
        if (to_.isFloat)
            planFloatPlanes(inputs);
        else if (to_.planeCount == to_.componentCount)
            planWordPlanes(inputs);
        else
            planWordPixels(inputs);
    }

    void planWordPlanes(const Refs& inputs) {
        constexpr LineWriter kWriters[2][2] = {
            {LineWriter::Gray16FromThree, LineWriter::Gray16FromOne},
            {LineWriter::Gray16FromThreeSums, LineWriter::Gray16FromOneSum}};
        const LineWriter writer = kWriters[linesAreFloats()][inputs[1].line == inputs[0].line];
        for (int k = 0; k < to_.componentCount; ++k)
            addWrite(writer, inputs, to_.components[k].plane).map = floatMap(setup_, k);
    }

    void planWordPixels(const Refs& inputs) {
        const bool fromYuv = from_.model == Model::Yuv;
        Refs lines = inputs;
        for (int k = 0; k < to_.componentCount; ++k) {
            const int place = placeInPixel(to_, k);
            FloatMap& map = plan_.encoding.maps[place] = floatMap(setup_, k);
            if (k == 3) {
                lines[place] = inputs[keepsAlpha() ? 3 : 0];
            } else if (!fromYuv) {
                lines[place] = inputs[k];
                map.gain[0] = map.gain[from_.model == Model::Gray ? 0 : k];
            }
        }
        const auto& loops = formatKernels(writingKernels(setup_)).writePixels[size_t(wordPixelOf(to_))];
        program(Grid::Luma)
            .writes.push_back({loops[fromYuv][linesAreFloats()], lines, 0, outputsOn(Grid::Luma)});
    }

    void planFloatPlanes(const Refs& inputs) {
        constexpr LineWriter kByInputs[] = {LineWriter::FloatsFromOne, LineWriter::FloatsFromTwo,
                                            LineWriter::FloatsFromThree};
        for (int k = 0; k < 3; ++k) {
            FloatMap map = floatMap(setup_, k);
            Refs used;
            int count = 0;
            for (int c = 0; c < 3; ++c) {
                if (map.gain[c] != 0) {
                    used[count] = inputs[c];
                    map.gain[count++] = map.gain[c];
                }
            }
            addWrite(kByInputs[count - 1], used, to_.components[k].plane).map = map;
        }
    }

    // 32-bit pixels that keep their values need not be taken apart.
    void planWholePixels() {
        Refs results;
        Resampling& pixels = addResampling(Grid::Luma, Grid::Luma, 1, results, 4);
        pixels.coding = readPixelsCoding(from_, to_);
        pixels.reads = {{&kernels_.readSamples[size_t(Packing::Bytes)], 0, pixels.firstInput}};
        addWrite(LineWriter::Bytes, results).count *= 4;
    }

    void planRgbOutput() {
        const bool three = to_.components[0].step == 3;
        const Refs inputs = resampleInputs();
        if (from_.model == Model::Yuv) {
            addWrite(three ? LineWriter::Rgb24FromYuv : LineWriter::Rgb32FromYuv, inputs);
            return;
        }
        Refs lines;
        for (int k = 0; k < 3; ++k)
            lines[k] = from_.model == Model::Gray && k > 0 ? lines[0] : mix(k, k, inputs, Grid::Luma);
        lines[3] = keepsAlpha() ? mix(3, 0, {inputs[3], inputs[3], inputs[3]}, Grid::Luma)
                                : LineRef{addLines(1, outputsOn(Grid::Luma), 0x7F00)};
        addWrite(three ? LineWriter::Rgb24 : LineWriter::Rgb32, lines);
    }

    Refs outputChroma() {
        if (from_.model == Model::Rgb)
            return encodeRgb(Grid::Chroma);
        if (from_.model == Model::Gray) {
            const LineRef neutral{addLines(1, outputsOn(Grid::Chroma))};
            return {neutral, neutral};
        }
        const Refs chroma = resampleChroma(Grid::Chroma);
        const Refs inputs{chroma[0], chroma[0], chroma[1]};
        return {mix(1, 1, inputs, Grid::Chroma), mix(2, 2, inputs, Grid::Chroma)};
    }

    void planYuvOutput() {
        const bool bytes = to_.sampleBytes() == 1;
        const LineWriter plane = bytes ? LineWriter::Bytes : LineWriter::Words;
        const LineRef luma =
            from_.model == Model::Rgb ? encodeRgb(Grid::Luma)[0] : mix(0, 0, resampleInputs(), Grid::Luma);
        if (to_.model == Model::Gray) {
            addWrite(plane, {luma});
            return;
        }
        const Refs chroma = outputChroma();
        if (to_.planeCount == 1) {
            addWrite(bytes ? LineWriter::PackedBytes : LineWriter::PackedWords, {luma, chroma[0], chroma[1]});
            return;
        }
        addWrite(plane, {luma});
        if (to_.planeCount == 2) {
            addWrite(bytes ? LineWriter::BytePairs : LineWriter::WordPairs, chroma, 1);
            return;
        }
        addWrite(plane, {chroma[0]}, 1);
        addWrite(plane, {chroma[1]}, 2);
    }

    const Setup& setup_;
    bool inFloats_;
    FormatInfo from_;
    FormatInfo to_;
    const Kernels& kernels_;
    const FormatKernels& formatKernels_;
    LinePlan plan_;
    double worstError_ = 0;  // In units of a line.
};

}  // namespace

std::optional<LinePlan> planLines(const Setup& setup) {
    std::optional<LinePlan> plan = LinePlanner(setup, false).plan();
    return plan ? std::move(plan) : LinePlanner(setup, true).plan();
}

}  // namespace framelane::kernels::cpu
