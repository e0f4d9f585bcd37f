// SPDX-License-Identifier: MIT
#include "slot.h"

#include <algorithm>

namespace framelane::cuda {

Slot::Slot(const Streams& streams, const VideoFormat& format)
    : streams_(streams),
      packed_(Layout::packed(format)),
      memory_(streams.context),
      staging_(streams.context),
      uploadEvent_(streams.context) {}

Slot::~Slot() {
    streams_.upload->drain();
    streams_.user->drain();
}

void Slot::allocate(bool staged) {
    const Context::Scope scope(*streams_.context);
    if (!memory_.get())
        driver().memAlloc(memory_.put(), packed_.extent());
    if (!uploadEvent_.get())
        driver().eventCreate(uploadEvent_.put(), kEventDisableTiming);
    if (staged && !staging_.get())
        driver().memHostAlloc(staging_.put(), packed_.extent(), 0);
}

bool Slot::waitUntilIdle(const std::stop_token& stop) {
    const std::lock_guard lock(mutex_);
    return uploaded_.wait(stop) && used_.wait(stop);
}

Fence Slot::upload(const ReadView& pixels, bool staged) {
    allocate(staged);
    imports_ = {};
    const Context::Scope scope(*streams_.context);
    try {
        for (int index = 0; index < packed_.planeCount; ++index) {
            const PlaneLayout& place = packed_.planes[index];
            Plane<const uint8_t> from = pixels.plane(index);
            planes_[index] = {memory_.get() + place.offset, place.stride, from.rowBytes, from.rows};
            if (staged) {
                uint8_t* const copy = static_cast<uint8_t*>(staging_.get()) + place.offset;
                for (int y = 0; y < from.rows; ++y)
                    std::ranges::copy(from.row(y), copy + size_t(y) * place.stride);
                from = {copy, place.stride, from.rowBytes, from.rows};
            }
            queueTransfer(from, planes_[index]);
        }
        driver().eventRecord(uploadEvent_.get(), streams_.upload->stream());
        uploaded_ = Fence(streams_.upload, streams_.upload->mark());
    } catch (...) {
        // No fence will keep the frame for the transfers that are already queued.
        streams_.upload->drain();
        throw;
    }
    return uploaded_;
}

void Slot::queueTransfer(const Plane<const uint8_t>& from, const DevicePlane& to) {
    Stream stream = streams_.upload->stream();
    if (from.stride == from.rowBytes && to.stride == from.rowBytes) {
        driver().memcpyHtoDAsync(to.address, from.data, from.rowBytes * size_t(from.rows), stream);
        return;
    }
    const Copy2d copy{.from = {.memoryType = kMemoryTypeHost, .host = from.data, .pitch = from.stride},
                      .to = {.memoryType = kMemoryTypeDevice, .device = to.address, .pitch = to.stride},
                      .rowBytes = from.rowBytes,
                      .rows = size_t(from.rows)};
    driver().memcpy2dAsync(&copy, stream);
}

void Slot::alias(const Layout& layout, Imports imports) {
    imports_ = std::move(imports);
    uploaded_ = {};
    for (int index = 0; index < packed_.planeCount; ++index) {
        const PlaneLayout& plane = layout.planes[index];
        const PlaneLayout& shape = packed_.planes[index];
        const size_t rows = (shape.length + shape.stride - 1) / shape.stride;
        planes_[index] = {imports_[plane.buffer]->address() + plane.offset, plane.stride,
                          shape.length - (rows - 1) * shape.stride, int(rows)};
    }
}

Fence Slot::submit(const Frame& frame, const Function& function) {
    StreamTimeline& user = *streams_.user;
    const Context::Scope scope(*streams_.context);
    if (uploaded_.timeline())
        driver().streamWaitEvent(user.stream(), uploadEvent_.get(), 0);
    try {
        function({.frame = frame,
                  .planes = std::span(planes_).first(size_t(packed_.planeCount)),
                  .stream = user.stream(),
                  .device = streams_.context->ordinal()});
        const std::lock_guard lock(mutex_);
        return used_ = Fence(streams_.user, user.mark());
    } catch (...) {
        // No fence will keep the frame for the work that is already queued.
        user.drain();
        throw;
    }
}

void Slot::synchronize() {
    const Context::Scope scope(*streams_.context);
    driver().contextSynchronize();
}

}  // namespace framelane::cuda
