// SPDX-License-Identifier: MIT
#include "kernels/cpu/rows.h"

#include "kernels/cpu/samples.h"

#include <algorithm>
#include <cstring>

namespace framelane::kernels::cpu {
namespace {

constexpr size_t kCacheLine = 64;

// v210 has zeros after its last sample. They are put into the Y210 that it is packed from.
void clearAfterLastSample(uint8_t* y210, int width) {
    if (width % 2 != 0)
        std::memset(y210 + size_t(width) * 4, 0, 2);
    const int whole = (width + 1) / 2 * 2;
    std::memset(y210 + size_t(whole) * 4, 0, size_t((48 - whole % 48) % 48) * 4);
}

// Returns true if rows need no staging, for loops whose steps are `times` the usual size.
bool inWholeSteps(const Setup& setup, int times) {
    const FormatInfo& to = setup.to;
    const int width = setup.conversion.output.width;
    // Chroma planes are written from lines of their own, in steps as long as luma's.
    const int step =
        to.model == Model::Rgb ? kStepPixels : 2 * kStepPixels << (to.planeCount == 3 ? to.chromaShiftX : 0);
    return stagedFormat(to).format == to.format && setup.conversion.picture.width == width &&
           width % (times * step) == 0;
}

}  // namespace

int firstPixelRead(const Setup& setup) {
    const int group = setup.from.planes[setup.from.planeCount - 1].groupPixels;
    return setup.conversion.source.x / group * group;
}

RowReader::RowReader(const Setup& setup) {
    for (int index = 0; index < setup.from.planeCount; ++index) {
        Plane& plane = planes_[index];
        plane.left = setup.from.rowBytes(index, firstPixelRead(setup));
        plane.rowBytes = setup.from.rowBytes(index, setup.conversion.input.width);
        plane.rows = setup.from.rows(index, setup.conversion.input.height);
        plane.safeRows = std::max(plane.rows - int((kSlack + plane.rowBytes - 1) / plane.rowBytes), 0);
        plane.tail = Scratch(plane.rowBytes * (plane.rows - plane.safeRows));
    }
}

void RowReader::start(const InputPlanes& input) {
    input_ = input;
    for (int index = 0; index < kMaxFormatPlanes; ++index) {
        Plane& plane = planes_[index];
        for (int y = plane.safeRows; y < plane.rows; ++y)
            std::memcpy(plane.tail.bytes() + size_t(y - plane.safeRows) * plane.rowBytes, input.row(index, y),
                        plane.rowBytes);
    }
}

FormatInfo stagedFormat(const FormatInfo& output) {
    return output.format == PixelFormat::V210 ? formatInfo(PixelFormat::Y210) : output;
}

const Kernels& writingKernels(const Setup& setup) {
    const Kernels& kernels = *setup.kernels;
    return kernels.narrower && inWholeSteps(setup, 1) && !inWholeSteps(setup, 2) ? *kernels.narrower
                                                                                 : kernels;
}

RowWriter::RowWriter(const Setup& setup, int band, int slots, bool loopStreams)
    : setup_(setup),
      staged_(stagedFormat(setup.to)),
      band_(band),
      loopStreams_(loopStreams),
      wholeSteps_(inWholeSteps(setup, 1)) {
    const Rect& picture = setup.conversion.picture;
    const int width = setup.conversion.output.width;
    std::array<std::vector<float>, 4> bars;
    for (int k = 0; k < staged_.componentCount; ++k)
        bars[k].assign(width, float(setup.map.bars[k]));
    for (int index = 0; index < staged_.planeCount; ++index) {
        Plane& plane = planes_[index];
        plane.left = staged_.rowBytes(index, picture.x);
        plane.right = staged_.rowBytes(index, picture.x + picture.width);
        plane.stagedBytes = staged_.rowBytes(index, width);
        plane.rowBytes = setup.to.rowBytes(index, width);
        plane.bars = Scratch(plane.stagedBytes);
        writeSamples(staged_, index, {bars[0].data(), bars[1].data(), bars[2].data(), bars[3].data()}, width,
                     plane.bars.bytes());
        plane.slots.assign(slots, plane.bars);
    }
    if (staged_.format != setup.to.format) {
        clearAfterLastSample(planes_[0].bars.bytes(), width);
        packed_ = Scratch(planes_[0].rowBytes);
    }
}

bool RowWriter::alignedForStreaming() const {
    for (int plane = 0; plane < staged_.planeCount; ++plane)
        if ((reinterpret_cast<uintptr_t>(output_.data[plane]) | output_.stride[plane]) % kCacheLine != 0)
            return false;
    return true;
}

void RowWriter::start(const OutputPlanes& output) {
    output_ = output;
    stages_ = !wholeSteps_ || (setup_.streams && !(loopStreams_ && alignedForStreaming()));
    const RowRange bars = setup_.barRows(band_);
    for (int plane = 0; plane < staged_.planeCount; ++plane)
        for (int row = bars.begin; row < bars.end; ++row)
            if (const int y = setup_.outputRowOfBar(row); setup_.fills(plane, y))
                send(plane, planes_[plane].bars.bytes(), y);
}

RowWriter::Rows RowWriter::open(int y, int slot) {
    Rows rows{};
    for (int index = 0; index < staged_.planeCount; ++index) {
        uint8_t* row = frameRow(index, setup_.conversion.picture.y + y);
        if (!stages_) {
            rows[index] = row;
            continue;
        }
        Plane& plane = planes_[index];
        rows[index] = plane.slots[slot].bytes() + plane.left;
        // A cache line that the row only partly covers cannot be streamed, and has to be read first.
        if (reinterpret_cast<uintptr_t>(row) % kCacheLine != 0)
            __builtin_prefetch(row, 1);
        if (reinterpret_cast<uintptr_t>(row + plane.rowBytes) % kCacheLine != 0)
            __builtin_prefetch(row + plane.rowBytes, 1);
    }
    return rows;
}

void RowWriter::close(int y, int slot) {
    if (!stages_)
        return;
    const int width = setup_.conversion.output.width;
    for (int index = 0; index < staged_.planeCount; ++index) {
        if (index > 0 && !setup_.endsChroma(y))
            break;
        Plane& plane = planes_[index];
        uint8_t* row = plane.slots[slot].bytes();
        // The loop overran into the right bar.
        std::memcpy(row + plane.right, plane.bars.bytes() + plane.right,
                    std::min(plane.stagedBytes - plane.right, kSlack));
        if (staged_.format == setup_.to.format)
            repeatLastLuma(staged_, width, row);
        else
            clearAfterLastSample(row, width);
        send(index, row, setup_.conversion.picture.y + y);
    }
}

void RowWriter::send(int plane, const uint8_t* staged, int y) {
    const Kernels& kernels = *setup_.kernels;
    const size_t bytes = planes_[plane].rowBytes;
    uint8_t* row = frameRow(plane, y);
    if (staged_.format != setup_.to.format) {
        if (!setup_.streams || alignedForStreaming())
            return kernels.packV210(staged, row, bytes, setup_.streams);
        kernels.packV210(staged, packed_.bytes(), bytes, false);
        staged = packed_.bytes();
    }
    if (setup_.streams)
        kernels.streamBytes(staged, row, bytes);
    else
        std::memcpy(row, staged, bytes);
}

void RowWriter::finish() const {
    if (setup_.streams)
        setup_.kernels->finishStreaming();
}

}  // namespace framelane::kernels::cpu
