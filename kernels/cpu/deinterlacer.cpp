// SPDX-License-Identifier: MIT
#include "kernels/cpu/deinterlacer.h"

#include <atomic>
#include <cstring>

#include "kernels/cpu/simd/deinterlace_kernels.h"

namespace framelane::kernels::cpu {
namespace {

template <bool Adaptive>
void deinterlaceRowsScalar(const RowPair& rows) {
    const SamplePacking& packing = rows.packing;
    const auto bytes = size_t(packing.elementBytes);
    for (size_t at = 0; at < rows.bytes; at += bytes) {
        const FieldColumn<uint32_t> elements = rows.from.map([&](const uint8_t* row) {
            uint32_t element = 0;
            for (size_t byte = 0; byte < bytes; ++byte)
                element |= uint32_t{row[at + byte]} << 8 * byte;
            return element;
        });
        uint32_t result = 0;
        for (int sample = 0, shift = packing.shift; sample < packing.count; ++sample, shift += packing.bits) {
            const FieldColumn<int> column =
                elements.map([&](uint32_t element) { return int(element >> shift) & packing.largest(); });
            result |= uint32_t(missingSample(column, packing.largest(), Adaptive)) << shift;
        }
        for (size_t byte = 0; byte < bytes; ++byte)
            rows.missing[at + byte] = uint8_t(result >> 8 * byte);
    }
    std::memmove(rows.kept, rows.keptFrom, rows.bytes);
}

/// Row `y`, or beyond the edge the nearest row of the same field. There are at least two rows.
int nearestInField(int y, int rows) {
    return y < 0 ? y & 1 : y >= rows ? rows - 1 - ((y ^ (rows - 1)) & 1) : y;
}

}  // namespace

Deinterlacer::Deinterlacer(const VideoFormat& format, const Tuning& tuning)
    : format_(format),
      info_(formatInfo(format.pixels)),
      packing_(samplePacking(format.pixels)),
      target_(findTarget(tuning.target)) {
    const size_t pixels = size_t(format.width) * size_t(format.height);
    bands_ = tuning.threads <= 1
                 ? 1
                 : int(std::clamp<size_t>(pixels / tuning.bandPixels, 1, 2 * size_t(tuning.threads)));
    streams_ = info_.rowBytes(0, format.width) * size_t(format.height) >= tuning.streamingBytes;
}

void Deinterlacer::run(const InputPlanes& earlier, const InputPlanes& later, FieldChoice field,
                       const OutputPlanes& output, int band) const {
    const InputPlanes& own = field.ofEarlierFrame ? earlier : later;
    const InputPlanes& other = field.ofEarlierFrame ? later : earlier;
    const RowPairLoop vectorLoop = findRowPairLoop(target_, packing_, field.adaptive);
    const RowPairLoop scalarLoop =
        field.adaptive ? deinterlaceRowsScalar<true> : deinterlaceRowsScalar<false>;

    for (int plane = 0; plane < info_.planeCount; ++plane) {
        const size_t bytes = info_.rowBytes(plane, format_.width);
        const int rows = info_.rows(plane, format_.height);
        const RowPairLoop loop = vectorLoop && bytes >= kShortestVectorRow ? vectorLoop : scalarLoop;
        const int pairs = (rows + 1) / 2;
        for (int pair = pairs * band / bands_; pair < pairs * (band + 1) / bands_; ++pair) {
            // A last row that has no partner is copied if it is the field's own, or the plane's only one.
            const int y = 2 * pair + 1 - field.parity;
            if (y >= rows || rows == 1) {
                std::memcpy(output.row(plane, 2 * pair), own.row(plane, 2 * pair), bytes);
                continue;
            }
            const auto row = [&](const InputPlanes& frame, int offset) {
                return frame.row(plane, nearestInField(y + offset, rows));
            };
            const int kept = y ^ 1;
            uint8_t* const missing = output.row(plane, y);
            loop({.from = {row(own, -3), row(own, -1), row(own, 1), row(own, 3), row(other, -1),
                           row(other, 1), row(earlier, -2), row(earlier, 0), row(earlier, 2), row(later, -2),
                           row(later, 0), row(later, 2)},
                  .missing = missing,
                  .keptFrom = kept < rows ? own.row(plane, kept) : missing,
                  .kept = kept < rows ? output.row(plane, kept) : missing,
                  .upcoming = {row(own, 5), row(other, 3), row(earlier, 4), row(later, 4)},
                  .bytes = bytes,
                  .packing = packing_,
                  .streams = streams_});
        }
    }
    // Non-temporal stores must be complete before another thread is told of them.
    if (streams_)
        std::atomic_thread_fence(std::memory_order_seq_cst);
}

}  // namespace framelane::kernels::cpu
