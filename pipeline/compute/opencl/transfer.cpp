// SPDX-License-Identifier: MIT
// Moving pixels to and from an OpenCL device's own memory.
#include "compute/opencl/device.h"

namespace framelane::compute::opencl {
namespace {

using Triple = std::array<size_t, 3>;

Triple originOf(const Binding& binding) {
    return {binding.offset % binding.stride, binding.offset / binding.stride, 0};
}

void enqueueWrite(cl_command_queue queue, const Binding& to, const Plane<const uint8_t>& from,
                  bool blocking) {
    cl_mem memory = Memory::of(to).handle.get();
    if (to.stride == from.rowBytes && from.stride == from.rowBytes)
        return check(clEnqueueWriteBuffer(queue, memory, blocking, to.offset,
                                          from.rowBytes * size_t(from.rows), from.data, 0, nullptr, nullptr),
                     "clEnqueueWriteBuffer");
    const Triple size{from.rowBytes, size_t(from.rows), 1};
    check(clEnqueueWriteBufferRect(queue, memory, blocking, originOf(to).data(), Triple{}.data(), size.data(),
                                   to.stride, 0, from.stride, 0, from.data, 0, nullptr, nullptr),
          "clEnqueueWriteBufferRect");
}

void enqueueRead(cl_command_queue queue, const Binding& from, const Plane<uint8_t>& to, bool blocking) {
    cl_mem memory = Memory::of(from).handle.get();
    if (from.stride == to.rowBytes && to.stride == to.rowBytes)
        return check(clEnqueueReadBuffer(queue, memory, blocking, from.offset, to.rowBytes * size_t(to.rows),
                                         to.data, 0, nullptr, nullptr),
                     "clEnqueueReadBuffer");
    const Triple size{to.rowBytes, size_t(to.rows), 1};
    check(clEnqueueReadBufferRect(queue, memory, blocking, originOf(from).data(), Triple{}.data(),
                                  size.data(), from.stride, 0, to.stride, 0, to.data, 0, nullptr, nullptr),
          "clEnqueueReadBufferRect");
}

void enqueueTransfer(cl_command_queue queue, const PlaneTransfer& transfer) {
    const auto& [from, to, rowBytes, rows] = transfer;
    const Memory& source = Memory::of(from);
    const Memory& target = Memory::of(to);
    // A command may not name a buffer that is mapped. Drivers recognise its pointer as pinned memory.
    if (source.mapped)
        return enqueueWrite(queue, to, {source.mapped + from.offset, from.stride, rowBytes, rows}, false);
    if (target.mapped)
        return enqueueRead(queue, from, {target.mapped + to.offset, to.stride, rowBytes, rows}, false);
    if (transfer.contiguous())
        return check(clEnqueueCopyBuffer(queue, source.handle.get(), target.handle.get(), from.offset,
                                         to.offset, rowBytes * size_t(rows), 0, nullptr, nullptr),
                     "clEnqueueCopyBuffer");
    const Triple size{rowBytes, size_t(rows), 1};
    check(clEnqueueCopyBufferRect(queue, source.handle.get(), target.handle.get(), originOf(from).data(),
                                  originOf(to).data(), size.data(), from.stride, 0, to.stride, 0, 0, nullptr,
                                  nullptr),
          "clEnqueueCopyBufferRect");
}

}  // namespace

void Device::doUpload(const Binding& to, const Plane<const uint8_t>& from) {
    if (Memory::of(to).mapped)
        return copyRows(from, Memory::of(to).mapped + to.offset, to.stride);
    enqueueWrite(computeQueue(), to, from, true);
}

void Device::doDownload(const Binding& from, const Plane<uint8_t>& to) {
    if (Memory::of(from).mapped)
        return copyRows({Memory::of(from).mapped + from.offset, from.stride, to.rowBytes, to.rows}, to.data,
                        to.stride);
    enqueueRead(computeQueue(), from, to, true);
}

Fence Device::doTransfer(Queue queue, std::span<const PlaneTransfer> transfers) {
    const TransferBindings bindings(transfers);
    return runOn(queue, bindings.all(), [&transfers](cl_command_queue handle) {
        for (const PlaneTransfer& transfer : transfers)
            enqueueTransfer(handle, transfer);
        return EventHandle();
    });
}

}  // namespace framelane::compute::opencl
