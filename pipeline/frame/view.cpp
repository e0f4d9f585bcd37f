// SPDX-License-Identifier: MIT
// The CPU's access to a frame's pixels.
#include <framelane/error.h>

#include <cstring>

#include "frame/fence_wait.h"
#include "frame/layout.h"
#include "frame/lease.h"
#include "memory/cpu_access.h"

namespace framelane {
namespace {

template <class Byte>
constexpr Access kViewAccess = std::is_const_v<Byte> ? Access::Read : Access::ReadWrite;

void endAccess(std::span<const std::shared_ptr<Buffer>> buffers, Access access) {
    for (const std::shared_ptr<Buffer>& buffer : buffers)
        CpuAccess::end(*buffer, access);
}

}  // namespace

template <class Byte>
View<Byte>::View(const Frame& frame) : buffers_(frame.buffers()), planeCount_(frame.layout().planeCount) {
    if (!awaitFence(frame.fence()))
        throw Error(ErrorCode::Failed, "the run was cancelled before a device had finished the frame");
    for (size_t index = 0; index < buffers_.size(); ++index) {
        try {
            CpuAccess::begin(*buffers_[index], kViewAccess<Byte>);
        } catch (const Error&) {
            endAccess(buffers_.first(index), kViewAccess<Byte>);
            throw;
        }
    }
    for (int index = 0; index < planeCount_; ++index) {
        const PlaneLayout& where = frame.layout().planes[index];
        const Plane<uint8_t> shape = planeShape(frame.format(), frame.layout(), index);
        planes_[index] = {buffers_[where.buffer]->mapping() + where.offset, shape.stride, shape.rowBytes,
                          shape.rows};
    }
}

template <class Byte>
View<Byte>::~View() {
    endAccess(buffers_, kViewAccess<Byte>);
}

template class View<const uint8_t>;
template class View<uint8_t>;

ReadView Frame::read() const& {
    return ReadView(*this);
}

WriteView Frame::write() & {
    if (!exclusive())
        throw Error(ErrorCode::BadInput, "cannot write to a frame that is shared or read-only",
                    "change frames in an edit() stage, or compute new ones in a transform() stage");
    data().cudaMirror.reset();
    return WriteView(*this);
}

void copyPixels(const Frame& from, Frame& to) {
    if (!hasRows(from.format())) {
        Layout layout = to.layout();
        for (int index = 0; index < layout.planeCount; ++index)
            layout.planes[index].length = from.layout().planes[index].length;
        to.reinterpret(to.format(), layout);
    }
    const ReadView source = from.read();
    const WriteView target = to.write();
    for (int index = 0; index < source.planeCount(); ++index) {
        const Plane<const uint8_t>& plane = source.plane(index);
        for (int y = 0; y < plane.rows; ++y)
            std::memcpy(target.plane(index).row(y).data(), plane.row(y).data(), plane.rowBytes);
    }
}

}  // namespace framelane
