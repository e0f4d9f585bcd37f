// SPDX-License-Identifier: MIT
// Runs a LinePlan row by row, while the input rows that come next are fetched.
#include "kernels/cpu/demosaic.h"
#include "kernels/cpu/line_plan.h"
#include "kernels/cpu/prefetches.h"
#include "kernels/cpu/rows.h"

#include <algorithm>
#include <bit>

namespace framelane::kernels::cpu {
namespace {

// The plan's steps as jobs on one band's lines, so that little is left to work out for each row.
struct BoundRead {
    const RowTaps* down;
    const ReadLoops* loops;
    DemosaicLoop demosaic;
    int plane;
    int later;  // How many rows below the one being made.
    ReadJob job;
};

template <class Loop, class Job>
struct Bound {
    Loop loop;
    Job job;
    int plane = 0;
};

struct BoundResampling {
    const Resampling* plan;
    std::vector<BoundRead> reads;
    std::vector<Bound<ColumnLoop, ColumnJob>> columns;
};

struct BoundProgram {
    std::vector<BoundResampling> resamplings;
    std::vector<Bound<MixLoop, MixJob>> mixes;
    std::vector<Bound<WriteLoop, WriteJob>> writes;
};

class LineBand : public Band {
public:
    LineBand(std::shared_ptr<const LinePlan> plan, int index)
        : plan_(std::move(plan)),
          rows_(plan_->setup.pictureRows(index)),
          reader_(plan_->setup),
          writer_(plan_->setup, index, 1),
          prefetches_(*plan_, rows_) {
        if (plan_->setup.from.isMosaic())
            demosaicer_.emplace(plan_->setup, reader_);
        for (const LineSpec& spec : plan_->lines)
            std::fill_n(lines_.emplace_back(spec.samples * sizeof(int16_t)).samples(), spec.samples,
                        spec.value);
        for (int odd = 0; odd < 2; ++odd)
            for (int grid = 0; grid < 2; ++grid)
                programs_[odd][grid] = bind(plan_->programs[grid], odd != 0);
    }

    void start(const InputPlanes& input) override {
        reader_.start(input);
        if (demosaicer_)
            demosaicer_->start();
        prefetches_.start(reader_, lookahead_);
    }

    void run(const OutputPlanes& output, RowRange range) override {
        writer_.start(output);
        const int chromaShift = plan_->programs[0].subsampled ? 1 : 0;
        for (int y = range.begin; y < range.end; ++y) {
            prefetches_.reach(y, lookahead_);
            const RowWriter::Rows rows = writer_.open(y);
            if (plan_->setup.endsChroma(y))
                runProgram(programs_[y % 2][0], y >> chromaShift, rows);
            runProgram(programs_[y % 2][1], y, rows);
            writer_.close(y);
        }
        writer_.finish();
    }

private:
    // Jobs have room for more lines than they use.
    int16_t* line(int index) { return lines_[std::min<size_t>(index, lines_.size() - 1)].samples(); }

    BoundResampling bind(const Resampling& resampling) {
        BoundResampling bound{&resampling};
        taps_.resize(std::max<size_t>(taps_.size(), resampling.down.maxCount));
        for (const ReadStep& read : resampling.reads) {
            for (int later = 0; later < (resampling.twoRows ? 2 : 1); ++later) {
                const int first = read.firstLine + later;
                const ReadJob job{.coding = &resampling.coding,
                                  .matrix = resampling.matrix.data(),
                                  .lines = {line(first), line(first + 1), line(first + 2), line(first + 3)},
                                  .count = resampling.inputs};
                bound.reads.push_back({&resampling.down, read.loops, read.demosaic, read.plane, later, job});
            }
        }
        for (int i = 0; resampling.across && i < resampling.lineCount; i += 2) {
            const ColumnTable& table = *resampling.across;
            const ColumnJob job{
                .steps = table.steps.data(),
                .patterns = table.patterns.bytes(),
                .depth = table.depth,
                .input = {line(resampling.firstInput + i), line(resampling.firstInput + i + 1)},
                .output = {line(resampling.firstOutput + i), line(resampling.firstOutput + i + 1)},
                .count = resampling.outputs};
            bound.columns.push_back({table.loops[i + 1 < resampling.lineCount ? 1 : 0], job});
        }
        return bound;
    }

    BoundProgram bind(const RowProgram& program, bool odd) {
        const auto at = [&](LineRef ref) {
            return line(ref.line + (odd && ref.alternates ? 1 : 0)) + ref.offset;
        };
        BoundProgram bound;
        for (const Resampling& resampling : program.resamplings)
            if (!odd || !resampling.twoRows)
                bound.resamplings.push_back(bind(resampling));
        for (const MixStep& mix : program.mixes) {
            const MixJob job{.input = {at(mix.input[0]), at(mix.input[1]), at(mix.input[2])},
                             .gain = mix.gain,
                             .offset = mix.offset,
                             .output = line(mix.output),
                             .count = mix.count};
            bound.mixes.push_back({mix.loop, job});
        }
        for (const WriteStep& write : program.writes) {
            const WriteJob job{
                .lines = {at(write.lines[0]), at(write.lines[1]), at(write.lines[2]), at(write.lines[3])},
                .encoding = &plan_->encoding,
                .map = write.map,
                .count = write.count};
            bound.writes.push_back({write.loop, job, write.plane});
        }
        return bound;
    }

    void runProgram(BoundProgram& program, int y, const RowWriter::Rows& rows) {
        for (BoundResampling& resampling : program.resamplings) {
            if (resampling.plan->floats) {
                filterInFloats(resampling, *resampling.plan->floats, y);
                continue;
            }
            for (BoundRead& read : resampling.reads)
                if (y + read.later < rows_.end)
                    filterDown(read, read.down->of(y + read.later));
            for (const auto& columns : resampling.columns)
                columns.loop(columns.job, lookahead_);
        }
        for (const auto& mix : program.mixes)
            mix.loop(mix.job, lookahead_);
        for (auto& write : program.writes) {
            write.job.row = rows[write.plane];
            write.job.stream = writer_.streams();
            write.loop(write.job, lookahead_);
        }
    }

    void filterDown(BoundRead& read, std::span<const RowTaps::Tap> taps) {
        if (demosaicer_)
            return demosaicer_->filterDown(read.demosaic, taps, read.job, lookahead_);
        for (size_t k = 0; k < taps.size(); ++k)
            taps_[k] = {reader_.row(read.plane, taps[k].row), taps[k].weight};
        read.job.taps = std::span(taps_).first(taps.size());
        (*read.loops)[std::min(taps.size(), read.loops->size()) - 1](read.job, lookahead_);
    }

    void sumGray16(const Resampling& resampling, const FloatFilter& filter, int y) {
        const Taps& down = filter.down;
        for (int k = 0; k < down.count[y]; ++k)
            taps_[k] = {reader_.row(0, down.first[y] + k * down.step),
                        std::bit_cast<uint32_t>(down.weight(y, k))};
        plan_->setup.kernels->sumGray16({.taps = std::span(taps_).first(down.count[y]),
                                         .lines = {line(filter.firstSum)},
                                         .count = resampling.inputs},
                                        lookahead_);
    }

    void sumRows(BoundResampling& bound, const FloatFilter& filter, int y) {
        const Kernels& kernels = *plan_->setup.kernels;
        const Resampling& resampling = *bound.plan;
        for (int k = 0; k < filter.down.count[y]; ++k) {
            const RowTaps::Tap whole{filter.down.first[y] + k * filter.down.step, 0};
            for (BoundRead& read : bound.reads)
                filterDown(read, {&whole, 1});
            for (int i = 0; i < resampling.lineCount; ++i)
                kernels.addLine({line(resampling.firstInput + i), line(filter.firstSum + i),
                                 filter.down.weight(y, k), k == 0, resampling.inputs},
                                lookahead_);
        }
    }

    void filterInFloats(BoundResampling& bound, const FloatFilter& filter, int y) {
        const Resampling& resampling = *bound.plan;
        if (plan_->setup.from.format == PixelFormat::Gray16)
            sumGray16(resampling, filter, y);
        else
            sumRows(bound, filter, y);
        const FloatTable& across = filter.across;
        for (int i = 0; i < resampling.lineCount; ++i)
            across.loop({across.windows.data(), across.weights.bytes(), across.depth, across.halvesApart,
                         line(filter.firstSum + i), line(resampling.firstOutput + i), filter.rounds,
                         resampling.outputs},
                        lookahead_);
    }

    std::shared_ptr<const LinePlan> plan_;
    RowRange rows_;
    RowReader reader_;
    RowWriter writer_;
    std::optional<Demosaicer> demosaicer_;
    Prefetches prefetches_;
    Lookahead lookahead_;
    std::vector<Scratch> lines_;
    std::vector<RowTap> taps_;
    std::array<std::array<BoundProgram, 2>, 2> programs_;  // For even rows and odd ones.
};

}  // namespace

Bands lineBands(const Setup& setup) {
    return makeBands<LineBand>(planLines(setup), setup.bands);
}

}  // namespace framelane::kernels::cpu
