// SPDX-License-Identifier: MIT
#include "files/frame_reader.h"

#include <algorithm>

#include "frame/downstream_allocator.h"
#include "frame/layout.h"

namespace framelane::files {
namespace {

/// Compressed frames vary in length, so their buffers get room for larger ones than the first.
Packing packingWithHeadroom(const VideoFormat& format, const Packing& first) {
    if (hasRows(format))
        return first;
    return opaquePacking(
        std::min(kMaxFrameBytes, std::max(2 * first.bytes, size_t(format.width) * format.height)));
}

Layout poolLayoutFor(const VideoFormat& format, const Layout& inFile,
                     const BufferRequirements& requirements) {
    const bool suits = std::ranges::all_of(inFile.planes, [&](const PlaneLayout& plane) {
        return plane.stride % requirements.pitchAlignment == 0 &&
               plane.offset % requirements.planeAlignment == 0;
    });
    return suits ? inFile : alignedLayout(format, requirements.pitchAlignment, requirements.planeAlignment);
}

Pool poolForFile(const VideoFormat& format, const Packing& packing, const BufferRequirements& requirements,
                 Allocator allocator) {
    if (std::optional<Pool> offered = downstreamPool(format, requirements, allocator))
        return std::move(*offered);
    const Layout layout = poolLayoutFor(format, packing.layout, requirements);
    PoolOptions options = poolOptions(requirements, allocator);
    if (layout == packing.layout)
        options.spareBytes += packing.bytes - layout.extent();
    return {format, layout, options};
}

}  // namespace

FrameReader::FrameReader(const VideoFormat& format, const Packing& packing,
                         const BufferRequirements& requirements, Allocator allocator)
    : packing_(packingWithHeadroom(format, packing)),
      pool_(poolForFile(format, packing_, requirements, allocator)) {
    // An offered buffer has no room for what the file keeps between frames.
    if (pool_.layout() != packing_.layout || pool_.buffers().front()->size() < packing_.bytes)
        scatter_.emplace(format, packing_, pool_.layout());
}

bool FrameReader::takes(VideoFormat format, const Packing& packing) const {
    format.field = pool_.format().field;
    return format == pool_.format() &&
           (hasRows(format) ? packing == packing_ : packing.bytes <= packing_.bytes);
}

void FrameReader::buildRuns(uint8_t* buffer, const Packing& packing) {
    runs_.clear();
    if (scatter_)
        scatter_->appendRuns(runs_, buffer);
    else
        appendRun(runs_, buffer, packing.bytes);
}

void FrameReader::predictDirectIo(InputFile& file, const Packing& packing) {
    const std::vector<std::shared_ptr<Buffer>> buffers = pool_.buffers();
    buildRuns(buffers.front()->mapping(), packing);
    file.direct().canTransfer(runs_, buffers, file.position());
}

size_t FrameReader::read(InputFile& file, Frame& frame, const VideoFormat& format, const Packing& packing) {
    frame.reinterpret(format, scatter_ ? pool_.layout() : packing.layout);
    const WriteView view = frame.write();
    buildRuns(frame.buffers().front()->mapping(), packing);
    return file.read(runs_, frame.buffers());
}

}  // namespace framelane::files
