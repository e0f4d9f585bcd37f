// SPDX-License-Identifier: MIT
#include "kernels/cpu/prefetches.h"

#include <algorithm>

namespace framelane::kernels::cpu {
namespace {

constexpr size_t kStreams = Lookahead::kStreams;
// A stream covers about this much before it jumps, so that no two streams share a page.
constexpr size_t kStreamBytes = 8192;

}  // namespace

Prefetches::Prefetches(const LinePlan& plan, RowRange rows) : firstRow_(rows.begin) {
    const Setup& setup = plan.setup;
    const Rect& source = setup.conversion.source;
    std::array<size_t, kMaxFormatPlanes> rowBytes{};
    for (int plane = 0; plane < setup.from.planeCount; ++plane)
        rowBytes[plane] = setup.from.rowBytes(plane, source.x + source.width - firstPixelRead(setup));
    const size_t batch = kStreams * std::clamp<size_t>(kStreamBytes / std::ranges::max(rowBytes), 1, 8);

    std::vector<bool> listed(size_t{kMaxFormatPlanes} * setup.conversion.input.height);
    std::vector<size_t> needed;  // For each output row, how many input rows have been used by its end.
    for (int y = rows.begin; y < rows.end; ++y) {
        for (const RowProgram& program : plan.programs)
            if (!program.subsampled || setup.endsChroma(y))
                for (const Resampling& resampling : program.resamplings)
                    list(resampling, program.subsampled ? y / 2 : y, listed);
        needed.push_back(order_.size());
    }
    if (!order_.empty())
        order_.resize((order_.size() + batch - 1) / batch * batch, order_.back());
    spread(batch);
    // In a steep shrink, what two output rows take would not stay in the first-level cache.
    const size_t lead = order_.size() >= 6 * needed.size() ? 1 : 2;
    for (size_t y = 0; y < needed.size(); ++y) {
        const size_t next = needed[std::min(y + lead, needed.size() - 1)];
        const size_t limit = std::min((next / batch + 2) * batch, order_.size());
        allowed_.push_back({int(needed[y] / batch * batch / kStreams), int(limit / kStreams)});
    }

    runs_.resize(order_.size() / kStreams);
    for (size_t i = 0; i < order_.size(); ++i)
        runs_[i / kStreams].bytes = std::max(runs_[i / kStreams].bytes, rowBytes[order_[i].plane]);
    for (const Lookahead::Run& run : runs_)
        bursts_ += (run.bytes + Lookahead::kBurstBytes - 1) / Lookahead::kBurstBytes;
}

void Prefetches::start(RowReader& reader, Lookahead& lookahead) {
    for (size_t i = 0; i < order_.size(); ++i)
        runs_[i / kStreams].rows[i % kStreams] = reader.row(order_[i].plane, order_[i].y);
    lookahead.start(runs_.data(), bursts_);
}

void Prefetches::list(const Resampling& resampling, int y, std::vector<bool>& listed) {
    const int rows = int(listed.size()) / kMaxFormatPlanes;
    for (const ReadStep& read : resampling.reads) {
        // A row of a mosaic is made with the rows above and below it.
        const int reach = read.demosaic ? 1 : 0;
        for (const RowTaps::Tap& tap : resampling.down.of(y)) {
            for (int row = std::max(tap.row - reach, 0); row <= std::min(tap.row + reach, rows - 1); ++row) {
                if (!listed[size_t(row) * kMaxFormatPlanes + read.plane])
                    order_.push_back({read.plane, row});
                listed[size_t(row) * kMaxFormatPlanes + read.plane] = true;
            }
        }
    }
}

// Within each batch, gives every stream a run of neighbouring rows.
void Prefetches::spread(size_t batch) {
    const size_t run = batch / kStreams;
    for (auto begin = order_.begin(); begin != order_.end(); begin += ptrdiff_t(batch)) {
        std::vector<Row> sorted(begin, begin + ptrdiff_t(batch));
        std::ranges::stable_sort(sorted, {}, &Row::plane);
        for (size_t i = 0; i < batch; ++i)
            begin[ptrdiff_t(i % run * kStreams + i / run)] = sorted[i];
    }
}

}  // namespace framelane::kernels::cpu
