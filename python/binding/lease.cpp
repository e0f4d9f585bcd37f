// SPDX-License-Identifier: MIT
#include "lease.h"

#include <algorithm>

namespace framelane::python {

Lease::Lease(Frame frame, Terms terms) : terms_(std::move(terms)), frame_(std::move(frame)) {
    frame_.fence().wait();
    try {
        if (terms_.access == Access::Read) {
            openForReading();
        } else {
            // NOLINTNEXTLINE(modernize-make-unique): a view cannot be moved.
            writeView_.reset(new WriteView(frame_.write()));
            adopt(*writeView_);
        }
    } catch (const Error& error) {
        // The frame's metadata is still of use, and it can be passed on.
        unreachable_ = error;
    }
}

Lease::~Lease() {
    awaitDevice();
}

template <class View>
void Lease::adopt(const View& view) {
    for (int index = 0; index < view.planeCount(); ++index) {
        const auto& plane = view.plane(index);
        planes_[index] = {const_cast<uint8_t*>(plane.data), plane.stride, plane.rowBytes, plane.rows};
    }
}

void Lease::openForReading() {
    readView_.reset(new ReadView(frame_.read()));  // NOLINT(modernize-make-unique): a view cannot be moved.
    adopt(*readView_);
    for (int index = 0; index < readView_->planeCount(); ++index) {
        const PlaneLayout& where = frame_.layout().planes[index];
        std::shared_ptr<GuardedMapping>& mapping = mappings_[where.buffer];
        if (!mapping && where.length > 0 && terms_.account)
            mapping = terms_.account->guard.map(frame_, where.buffer);
        if (mapping)
            planes_[index].data = mapping->data() + where.offset;
    }
}

void Lease::awaitDevice() noexcept {
    try {
        if (std::exchange(usedOnAnyStream_, false))
            cuda::synchronize(frame_);
        if (std::exchange(usedOnDevice_, false))
            cuda::submit(frame_, [](const cuda::DeviceFrame&) {}).wait();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
        // Work that failed no longer uses the memory, and the library that queued it gets the same error.
    }
}

Frame& Lease::frame() {
    checkProcess(madeAt_);
    return frame_;
}

std::span<const Plane<uint8_t>> Lease::hostPlanes() {
    const auto count = size_t(frame().layout().planeCount);
    if (unreachable_)
        throw Error(*unreachable_);
    return std::span(planes_).first(count);
}

std::array<Plane<uint8_t>, kMaxPlanes> Lease::devicePlanes(bool anyStream) {
    const Frame copy = frame();
    usedOnDevice_ = true;
    usedOnAnyStream_ |= anyStream;
    const GilReleased released;
    std::array<Plane<uint8_t>, kMaxPlanes> planes{};
    const Fence arrived = cuda::submit(copy, [&](const cuda::DeviceFrame& device) {
        std::ranges::transform(device.planes, planes.begin(), [](const cuda::DevicePlane& plane) {
            return Plane<uint8_t>{const_cast<uint8_t*>(plane.data()), plane.stride, plane.rowBytes,
                                  plane.rows};
        });
    });
    // The legacy default stream waits for the frame's own stream by itself.
    if (anyStream)
        arrived.wait();
    return planes;
}

Frame Lease::reference() {
    if (std::ranges::any_of(mappings_, [](const auto& mapping) { return mapping && mapping->written(); }))
        throw Error(ErrorCode::BadInput, "the frame is read-only, so what was written to it is not in it",
                    "pass the array that has the changes, with format=");
    return frame();
}

Frame Lease::share() {
    Frame shared = reference();
    writeView_.reset();
    return shared;
}

Frame Lease::takeBack() {
    readView_.reset();
    writeView_.reset();
    return std::move(frame_);
}

Access widestAccess(const Frame& frame) {
    return frame.exclusive() && !cuda::deviceOf(frame) ? Access::ReadWrite : Access::Read;
}

}  // namespace framelane::python
