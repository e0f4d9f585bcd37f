// SPDX-License-Identifier: MIT
#include "v4l2/driver_buffers.h"

#include <sys/ioctl.h>

#include "base/system.h"
#include "memory/buffer_state.h"

namespace framelane::v4l2 {

int BufferCall::attempt(unsigned long request) {
    if (device_.multiPlanar()) {
        buffer.m.planes = planes.data();
        buffer.length = planeCount_;
        return device_.attempt(request, &buffer);
    }
    v4l2_plane& plane = planes[0];
    buffer.length = plane.length;
    buffer.bytesused = plane.bytesused;
    if (buffer.memory == V4L2_MEMORY_DMABUF)
        buffer.m.fd = plane.m.fd;
    else if (buffer.memory == V4L2_MEMORY_USERPTR)
        buffer.m.userptr = plane.m.userptr;
    const int number = device_.attempt(request, &buffer);
    plane.length = buffer.length;
    plane.bytesused = buffer.bytesused;
    plane.m.mem_offset = buffer.m.offset;
    return number;
}

void BufferCall::query() {
    if (const int number = attempt(VIDIOC_QUERYBUF))
        throw device_.failure("describe its buffers", number);
}

DriverBuffers::~DriverBuffers() {
    if (!memory)
        return;
    // Both fail only if the device has gone. Closing alone is not enough: a frame that maps the node would
    // keep the queue busy for the next program.
    int type = device_.type();
    retryInterrupted([&] { return ioctl(device_.fd(), VIDIOC_STREAMOFF, &type); });
    v4l2_requestbuffers none{.count = 0, .type = device_.type(), .memory = *memory};
    retryInterrupted([&] { return ioctl(device_.fd(), VIDIOC_REQBUFS, &none); });
}

std::shared_ptr<Buffer> mapPlane(const Device& device, const v4l2_plane& plane, std::string note) {
    const size_t size = roundUp(plane.length, pageSize());
    Mapping mapping = Mapping::tryMap(device.fd(), plane.m.mem_offset, size, Access::ReadWrite);
    if (!mapping)
        throw device.failure("map its buffers", errno);
    return makeBuffer(
        {.mapping = std::move(mapping), .size = size, .origin = "v4l2", .note = std::move(note)});
}

}  // namespace framelane::v4l2
