// SPDX-License-Identifier: MIT
#include "files/packing.h"

#include <fmt/core.h>
#include <framelane/error.h>

#include <algorithm>

#include "frame/layout.h"
#include "kernels/formats.h"

namespace framelane::files {
namespace {

constexpr size_t kPaddingBufferBytes = 65536;

std::vector<Scatter::Piece> rowsInFileOrder(const VideoFormat& format, const Layout& from, const Layout& to) {
    std::vector<Scatter::Piece> pieces;
    for (int index = 0; index < from.planeCount; ++index) {
        const Plane<uint8_t> shape = planeShape(format, from, index);
        const PlaneLayout& source = from.planes[index];
        const PlaneLayout& target = to.planes[index];
        for (size_t y = 0; y < size_t(shape.rows); ++y)
            pieces.push_back(
                {source.offset + y * source.stride, target.offset + y * target.stride, shape.rowBytes});
    }
    std::ranges::sort(pieces, {}, &Scatter::Piece::from);
    return pieces;
}

}  // namespace

Packing packingOf(const VideoFormat& format, const PackingOptions& options) {
    Layout layout = Layout::packed(format);
    if (options.empty())
        return {layout, layout.extent()};

    const kernels::FormatInfo info = kernels::formatInfo(format.pixels);
    const auto planes = size_t(layout.planeCount);
    const auto layoutError = [&](const std::string& cause, const std::string& remedy) {
        return Error(
            ErrorCode::BadInput,
            fmt::format("{} for {} {}x{}", cause, toString(format.pixels), format.width, format.height),
            remedy);
    };
    const std::string onePerPlane = fmt::format("give one number for each plane; it has {}", planes);
    if (options.strides.size() > 1 && options.strides.size() != planes)
        throw layoutError(fmt::format("{} strides were given", options.strides.size()), onePerPlane);
    if (!options.offsets.empty() && options.offsets.size() != planes)
        throw layoutError(fmt::format("{} offsets were given", options.offsets.size()), onePerPlane);

    size_t next = 0;
    size_t padded = 0;
    size_t needed = 0;
    for (int index = 0; index < layout.planeCount; ++index) {
        PlaneLayout& plane = layout.planes[index];
        const size_t rowBytes = plane.stride;
        if (size_t(index) < options.strides.size())
            plane.stride = size_t(options.strides[index]);
        else if (!options.strides.empty())
            plane.stride = std::max(rowBytes, derivedStride(info, index, layout.planes[0].stride));
        if (plane.stride < rowBytes)
            throw layoutError(
                fmt::format("a stride of {} is too small", plane.stride),
                fmt::format("strides are in bytes, and a row of plane {} has {}", index, rowBytes));
        plane.offset = options.offsets.empty() ? next : size_t(options.offsets[index]);
        next = plane.offset + plane.stride * size_t(info.rows(index, format.height));
        padded = std::max(padded, next);
        needed = std::max(needed, next - plane.stride + rowBytes);
        plane.length = next - plane.offset;
    }

    const size_t bytes = options.frameBytes ? size_t(*options.frameBytes) : padded;
    if (bytes < needed)
        throw layoutError(fmt::format("frame-size={} is too small", bytes),
                          fmt::format("the last row ends at {}", needed));
    if (bytes > kMaxFrameBytes)
        throw layoutError(fmt::format("a frame of {} bytes is too large", bytes),
                          "the limit is 1 GiB a frame");
    for (PlaneLayout& plane : layout.planes)
        plane.length = std::min(plane.length, bytes - plane.offset);

    const std::vector<Scatter::Piece> rows = rowsInFileOrder(format, layout, layout);
    const auto overlap = std::ranges::adjacent_find(
        rows, [](const Scatter::Piece& a, const Scatter::Piece& b) { return a.from + a.bytes > b.from; });
    if (overlap != rows.end())
        throw layoutError(fmt::format("the planes overlap at byte {}", overlap[1].from),
                          "offsets are in bytes from the start of the frame; check them against the strides");
    return {layout, bytes};
}

Packing opaquePacking(size_t bytes) {
    return {{.planeCount = 1, .planes = {{{.length = bytes}}}}, bytes};
}

Scatter::Scatter(const VideoFormat& format, const Packing& from, const Layout& to)
    : pieces_(rowsInFileOrder(format, from.layout, to)),
      frameBytes_(from.bytes),
      padding_(kPaddingBufferBytes) {}

void Scatter::appendGap(Runs& runs, size_t bytes) {
    for (size_t done = 0; done < bytes; done += padding_.size())
        appendRun(runs, padding_.data(), std::min(bytes - done, padding_.size()));
}

void Scatter::appendRuns(Runs& runs, uint8_t* buffer) {
    size_t position = 0;
    for (const Piece& piece : pieces_) {
        appendGap(runs, piece.from - position);
        appendRun(runs, buffer + piece.to, piece.bytes);
        position = piece.from + piece.bytes;
    }
    appendGap(runs, frameBytes_ - position);
}

}  // namespace framelane::files
