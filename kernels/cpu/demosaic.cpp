// SPDX-License-Identifier: MIT
#include "kernels/cpu/demosaic.h"

#include "kernels/cpu/samples.h"
#include "kernels/sensor_levels.h"

#include <algorithm>
#include <cmath>

namespace framelane::kernels::cpu {
namespace {

// Room for the samples before the origin, which keeps the origin on a cache line.
constexpr int kMosaicMargin = 32;

int mirrored(int i, int size) {
    return i < 0 ? -i : i >= size ? 2 * (size - 1) - i : i;
}

MosaicPacking mosaicPackingOf(const FormatInfo& info) {
    if (info.components[0].step == 0)
        return info.depth == 10 ? MosaicPacking::Mipi10 : MosaicPacking::Mipi12;
    return info.depth == 8 ? MosaicPacking::Bytes : MosaicPacking::Words;
}

MosaicLevels mosaicLevels(const Setup& setup, int row, bool toBytes) {
    const SensorLevels sensor(setup.conversion);
    const int white = toBytes ? 0xFF00 : sensor.white << (16 - setup.from.depth);
    MosaicLevels levels{uint16_t(sensor.white), uint16_t(sensor.black), uint16_t(white),
                        uint16_t(toBytes ? 0x80 : 0)};
    for (int x = 0; x < 2; ++x) {
        const double exact = sensor.gain[setup.from.mosaicComponent(x, row)] * white / sensor.white;
        const int64_t gain = std::clamp<int64_t>(std::llround(exact * 65536), 1, UINT32_MAX);
        levels.gains[x] = {.whole = uint16_t(gain >> 16),
                           .fraction = uint16_t(gain),
                           .limit = uint16_t(std::min<int64_t>(int64_t{white} * 65536 / gain, 0xFFFF))};
    }
    return levels;
}

std::optional<Setup> planDemosaic(const Setup& setup) {
    const Conversion& conversion = setup.conversion;
    const bool suits = setup.from.isMosaic() && stagedFormat(setup.to).hasBytePixels() &&
                       !conversion.scales() && !conversion.sampling &&
                       conversion.input.colour.range == conversion.output.colour.range &&
                       (conversion.input.colour.range == Range::Full || setup.from.depth == 8) &&
                       firstPixelRead(setup) == conversion.source.x;
    return suits ? std::optional(setup) : std::nullopt;
}

class DemosaicBand : public Band {
public:
    DemosaicBand(std::shared_ptr<const Setup> setup, int index)
        : setup_(std::move(setup)),
          reader_(*setup_),
          writer_(*setup_, index, 1),
          demosaicer_(*setup_, reader_, true) {
        const FormatInfo to = stagedFormat(setup_->to);
        const FormatKernels& kernels = formatKernels(writingKernels(*setup_));
        loop_ = to.components[0].step == 3 ? kernels.demosaicToRgb24 : kernels.demosaicToRgb32;
        redFirst_ = to.components[0].offset == 0;
    }

    void start(const InputPlanes& input) override {
        reader_.start(input);
        demosaicer_.start();
    }

    void run(const OutputPlanes& output, RowRange rows) override {
        writer_.start(output);
        const Rect& source = setup_->conversion.source;
        // The loop prefetches for itself, so this stays empty.
        Lookahead idle;
        for (int y = rows.begin; y < rows.end; ++y) {
            const int row = source.y + y;
            loop_({.rows = demosaicer_.rowsAround(row, idle),
                   .ownComesFirst = demosaicer_.isRedRow(row) == redFirst_,
                   .output = writer_.open(y)[0],
                   .later = reader_.row(0, std::min(row + 2, setup_->conversion.input.height - 1)),
                   .laterBytes = setup_->from.rowBytes(0, source.width),
                   .count = source.width,
                   .stream = writer_.streams()});
            writer_.close(y);
        }
        writer_.finish();
    }

private:
    std::shared_ptr<const Setup> setup_;
    RowReader reader_;
    RowWriter writer_;
    Demosaicer demosaicer_;
    DemosaicRowLoop loop_;
    bool redFirst_;
};

}  // namespace

void accumulateDemosaiced(const Setup& setup, int component, const InputPlanes& input, int y, int first,
                          float weight, std::span<float> sums) {
    const FormatInfo& from = setup.from;
    const VideoFormat& frame = setup.conversion.input;
    const SensorLevels levels(setup.conversion);
    // Of the samples around a pixel, those of the component are weighed by their distance along each axis.
    // There are twice as many green ones, so those on the diagonals are left out.
    for (int down = -1; down <= 1; ++down) {
        const int row = mirrored(y + down, frame.height);
        for (int across = -1; across <= 1; ++across) {
            const int steps = std::abs(down) + std::abs(across);
            const float share =
                component == 1 ? std::array{1.0F, 0.25F, 0.0F}[steps] : 1.0F / float(1 << steps);
            for (int parity = 0; parity < 2; ++parity) {
                if (share == 0 || from.mosaicComponent(first + parity + across + 2, row) != component)
                    continue;
                for (size_t i = parity; i < sums.size(); i += 2) {
                    const int x = mirrored(first + int(i) + across, frame.width);
                    const double level =
                        (mosaicSample(from, input.row(0, row), x) - levels.black) * levels.gain[component];
                    sums[i] += weight * share * float(std::clamp<double>(level, 0, levels.white));
                }
            }
        }
    }
}

Demosaicer::Demosaicer(const Setup& setup, RowReader& reader, bool toBytes)
    : setup_(setup),
      reader_(reader),
      level_(formatKernels(*setup.kernels).level[size_t(mosaicPackingOf(setup.from))]),
      levels_{mosaicLevels(setup, 0, toBytes), mosaicLevels(setup, 1, toBytes)},
      redRow_(int(setup.from.mosaic.find('r')) / 2),
      origin_(firstPixelRead(setup)),
      before_(std::min(origin_, pixelsInGroup(setup.from))),
      count_(std::min(setup.conversion.source.x + setup.conversion.source.width + 1,
                      setup.conversion.input.width) -
             origin_) {
    for (LevelledRow& row : rows_)
        row.halves.fill(Scratch((kMosaicMargin + count_ / 2) * sizeof(int16_t)));
}

void Demosaicer::start() {
    for (LevelledRow& row : rows_)
        row.y = -1;
}

Demosaicer::Halves Demosaicer::levelled(int y, Lookahead& lookahead) {
    LevelledRow& row = rows_[size_t(y) % rows_.size()];
    const Halves halves{row.halves[0].samples() + kMosaicMargin, row.halves[1].samples() + kMosaicMargin};
    if (row.y == y)
        return halves;
    row.y = y;
    level_({.row = reader_.row(0, y) - setup_.from.rowBytes(0, before_),
            .levels = &levels_[y % 2],
            .halves = {halves[0] - before_ / 2, halves[1] - before_ / 2},
            .count = before_ + count_},
           lookahead);
    if (origin_ == 0)
        halves[1][-1] = halves[1][0];
    if (origin_ + count_ == setup_.conversion.input.width)
        halves[count_ % 2][count_ / 2] = halves[count_ % 2][count_ / 2 - 1];
    return halves;
}

MosaicRows Demosaicer::rowsAround(int y, Lookahead& lookahead) {
    const int height = setup_.conversion.input.height;
    const Halves above = levelled(mirrored(y - 1, height), lookahead);
    const Halves centre = levelled(y, lookahead);
    const Halves below = levelled(mirrored(y + 1, height), lookahead);
    const int green = setup_.from.mosaicComponent(0, y) == 1 ? 0 : 1;
    const int own = 1 - green;
    return {centre[own], centre[green], {above[own], below[own]}, {above[green], below[green]}, own == 0};
}

void Demosaicer::filterDown(DemosaicLoop loop, std::span<const RowTaps::Tap> taps, const ReadJob& job,
                            Lookahead& lookahead) {
    for (size_t k = 0; k < taps.size(); ++k)
        loop({.rows = rowsAround(taps[k].row, lookahead),
              .ownIsRed = isRedRow(taps[k].row),
              .matrix = job.matrix,
              .lines = {job.lines[0], job.lines[1], job.lines[2]},
              .weight = taps[k].weight,
              .tap = int(k),
              .taps = int(taps.size()),
              .count = job.count},
             lookahead);
}

Bands demosaicBands(const Setup& setup) {
    return makeBands<DemosaicBand>(planDemosaic(setup), setup.bands);
}

}  // namespace framelane::kernels::cpu
