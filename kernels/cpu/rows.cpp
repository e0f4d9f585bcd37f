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

int pixelsInGroup(const FormatInfo& input) {
    return std::max(input.planes[input.planeCount - 1].groupPixels, input.isMosaic() ? 2 : 1);
}

int firstPixelRead(const Setup& setup) {
    const int group = pixelsInGroup(setup.from);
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
    using enum PixelFormat;
    constexpr std::pair<PixelFormat, PixelFormat> kStaged[] = {
        {V210, Y210}, {Argb, Rgba}, {Abgr, Bgra},      {Xrgb, Rgbx},      {Rgb565, Bgrx},
        {Rgbp, Rgbx}, {Gbrp, Rgbx}, {RgbF32, RgbpF32}, {RgbpF16, RgbpF32}};
    const auto* row = std::ranges::find(kStaged, output.format, &std::pair<PixelFormat, PixelFormat>::first);
    return row == std::end(kStaged) ? output : formatInfo(row->second);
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
      wholeSteps_(inWholeSteps(setup, 1)),
      packers_(formatKernels(*setup.kernels)) {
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
        plane.bars = Scratch(plane.stagedBytes);
        writeSamples(staged_, index, {bars[0].data(), bars[1].data(), bars[2].data(), bars[3].data()}, width,
                     plane.bars.bytes());
        plane.slots.assign(slots, plane.bars);
    }
    for (int index = 0; index < setup.to.planeCount; ++index)
        rowBytes_[index] = setup.to.rowBytes(index, width);
    if (setup.to.format == PixelFormat::V210)
        clearAfterLastSample(planes_[0].bars.bytes(), width);
    if (staged_.format != setup.to.format)
        packed_ = Scratch(rowBytes_[0]);
}

bool RowWriter::alignedForStreaming() const {
    for (int plane = 0; plane < setup_.to.planeCount; ++plane)
        if ((reinterpret_cast<uintptr_t>(output_.data[plane]) | output_.stride[plane]) % kCacheLine != 0)
            return false;
    return true;
}

void RowWriter::start(const OutputPlanes& output) {
    output_ = output;
    stages_ = !wholeSteps_ || (setup_.streams && !(loopStreams_ && alignedForStreaming()));
    const RowRange bars = setup_.barRows(band_);
    const Rows staged{planes_[0].bars.bytes(), planes_[1].bars.bytes(), planes_[2].bars.bytes()};
    for (int plane = 0; plane < setup_.to.planeCount; ++plane)
        for (int row = bars.begin; row < bars.end; ++row)
            if (const int y = setup_.outputRowOfBar(row); setup_.fills(plane, y))
                send(plane, staged, y);
}

RowWriter::Rows RowWriter::open(int y, int slot) {
    Rows rows{};
    for (int index = 0; index < setup_.to.planeCount; ++index)
        rows[index] = frameRow(index, setup_.conversion.picture.y + y);
    if (!stages_)
        return rows;
    // A cache line that a row only partly covers cannot be streamed, and has to be read first.
    for (int index = 0; index < setup_.to.planeCount; ++index)
        for (const uint8_t* end : {rows[index], rows[index] + rowBytes_[index]})
            if (reinterpret_cast<uintptr_t>(end) % kCacheLine != 0)
                __builtin_prefetch(end, 1);
    for (int index = 0; index < staged_.planeCount; ++index)
        rows[index] = planes_[index].slots[slot].bytes() + planes_[index].left;
    return rows;
}

void RowWriter::close(int y, int slot) {
    if (!stages_)
        return;
    const int width = setup_.conversion.output.width;
    const bool everyPlane = setup_.endsChroma(y);
    Rows staged{};
    for (int index = 0; index < (everyPlane ? staged_.planeCount : 1); ++index) {
        Plane& plane = planes_[index];
        uint8_t* row = staged[index] = plane.slots[slot].bytes();
        // The loop overran into the right bar.
        std::memcpy(row + plane.right, plane.bars.bytes() + plane.right,
                    std::min(plane.stagedBytes - plane.right, kSlack));
        if (setup_.to.format == PixelFormat::V210)
            clearAfterLastSample(row, width);
        else
            repeatLastLuma(staged_, width, row);
    }
    for (int index = 0; index < (everyPlane ? setup_.to.planeCount : 1); ++index)
        send(index, staged, setup_.conversion.picture.y + y);
}

void RowWriter::pack(int plane, const Rows& staged, uint8_t* row, bool stream) const {
    const FormatInfo& to = setup_.to;
    const size_t bytes = rowBytes_[plane];
    if (to.format == PixelFormat::V210) {
        setup_.kernels->packV210(staged[0], row, bytes, stream);
    } else if (to.format == PixelFormat::RgbF32) {
        packers_.interleaveFloats({staged[0], staged[1], staged[2]}, row, bytes, stream);
    } else if (to.format == PixelFormat::RgbpF16) {
        packers_.packHalves(staged[plane], row, bytes, stream);
    } else if (to.planeCount > 1) {
        const auto component =
            std::ranges::find(to.components, plane, &ComponentInfo::plane) - to.components.begin();
        packers_.takeFirstBytes(staged[0] + staged_.components[component].offset, row, bytes, stream);
    } else {
        (to.hasBitFields() ? packers_.packRgb565 : packers_.putAlphaFirst)(staged[0], row, bytes, stream);
    }
}

void RowWriter::send(int plane, const Rows& staged, int y) {
    uint8_t* row = frameRow(plane, y);
    const uint8_t* finished = staged[plane];
    if (staged_.format != setup_.to.format) {
        const bool wholeSteps =
            setup_.to.format == PixelFormat::V210 || setup_.conversion.output.width % (2 * kStepPixels) == 0;
        if (wholeSteps && (!setup_.streams || alignedForStreaming()))
            return pack(plane, staged, row, setup_.streams);
        pack(plane, staged, packed_.bytes(), false);
        finished = packed_.bytes();
    }
    if (setup_.streams)
        setup_.kernels->streamBytes(finished, row, rowBytes_[plane]);
    else
        std::memcpy(row, finished, rowBytes_[plane]);
}

void RowWriter::finish() const {
    if (setup_.streams)
        setup_.kernels->finishStreaming();
}

}  // namespace framelane::kernels::cpu
