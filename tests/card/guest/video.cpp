// SPDX-License-Identifier: MIT
#include "video.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/udmabuf.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include <stdexcept>

namespace framelane::card {
namespace {

constexpr size_t kPage = 4096;

size_t wholePages(size_t size) {
    return (size + kPage - 1) / kPage * kPage;
}

// Pages are handed out in order, up or down, so this leaves few neighbours together.
void touchOutOfOrder(std::span<uint8_t> bytes) {
    for (size_t first = 0; first < 3; ++first)
        for (size_t page = first; page < bytes.size() / kPage; page += 3)
            bytes[page * kPage] = 0;
}

}  // namespace

Fd openFile(const std::string& path, int flags) {
    Fd fd(open(path.c_str(), flags | O_CLOEXEC));
    if (!fd)
        throwErrno("cannot open " + path);
    return fd;
}

Mapping::Mapping(int fd, size_t size, off_t offset) : size_(size) {
    const int flags = fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
    void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, fd, offset);
    if (start == MAP_FAILED)
        throwErrno("mmap");
    start_.reset(static_cast<uint8_t*>(start), [size](uint8_t* bytes) { munmap(bytes, size); });
}

Memory makeUserMemory(size_t size, size_t offset) {
    Memory memory{.mapping = Mapping(-1, wholePages(offset + size)), .offset = offset};
    madvise(memory.mapping.bytes().data(), memory.mapping.bytes().size(), MADV_NOHUGEPAGE);
    touchOutOfOrder(memory.mapping.bytes());
    return memory;
}

Memory makeUdmabuf(size_t size) {
    size = wholePages(size);
    const Fd memfd(memfd_create("frame", MFD_ALLOW_SEALING | MFD_CLOEXEC));
    if (ftruncate(memfd.get(), size) || fcntl(memfd.get(), F_ADD_SEALS, F_SEAL_SHRINK))
        throwErrno("memfd");
    Memory memory{.mapping = Mapping(memfd.get(), size)};
    touchOutOfOrder(memory.bytes());

    udmabuf_create create{.memfd = uint32_t(memfd.get()), .flags = UDMABUF_FLAGS_CLOEXEC, .size = size};
    memory.fd = Fd(ioctl(openFile("/dev/udmabuf", O_RDWR).get(), UDMABUF_CREATE, &create));
    if (!memory.fd)
        throwErrno("UDMABUF_CREATE");
    return memory;
}

Video::Video(const std::string& path) : fd_(openFile(path, O_RDWR | O_NONBLOCK)) {
    v4l2_capability capability{};
    call(VIDIOC_QUERYCAP, &capability);
    type_ = capability.device_caps & V4L2_CAP_VIDEO_OUTPUT   ? V4L2_BUF_TYPE_VIDEO_OUTPUT
            : capability.device_caps & V4L2_CAP_META_CAPTURE ? V4L2_BUF_TYPE_META_CAPTURE
                                                             : V4L2_BUF_TYPE_VIDEO_CAPTURE;
}

int Video::tryCall(unsigned long request, void* argument) const {
    return ioctl(fd(), request, argument) ? errno : 0;
}

void Video::call(unsigned long request, void* argument) const {
    if (ioctl(fd(), request, argument))
        throwErrno(fmt::format("V4L2 ioctl {}", _IOC_NR(request)));
}

int32_t Video::control(uint32_t id) const {
    v4l2_control control{.id = id};
    call(VIDIOC_G_CTRL, &control);
    return control.value;
}

void Video::setControl(uint32_t id, int32_t value) const {
    v4l2_control control{id, value};
    call(VIDIOC_S_CTRL, &control);
}

const v4l2_pix_format& Video::setFormat(uint32_t fourcc, uint32_t width, uint32_t height, uint32_t stride) {
    v4l2_dv_timings timings{};
    if (tryCall(VIDIOC_QUERY_DV_TIMINGS, &timings) == 0)
        call(VIDIOC_S_DV_TIMINGS, &timings);

    v4l2_format format{.type = type_};
    format.fmt.pix = {.width = width, .height = height, .pixelformat = fourcc, .bytesperline = stride};
    call(VIDIOC_S_FMT, &format);
    format_ = format.fmt.pix;
    if (format_.pixelformat != fourcc || format_.width != width || format_.height != height)
        throw std::runtime_error("the driver changed the format");
    return format_;
}

void Video::request(v4l2_memory kind, unsigned count) {
    kind_ = kind;
    v4l2_requestbuffers buffers{.count = count, .type = type_, .memory = kind};
    call(VIDIOC_REQBUFS, &buffers);
    if (buffers.count != count)
        throw std::runtime_error("the driver changed the number of buffers");
}

void Video::mapBuffer(unsigned index) {
    v4l2_buffer buffer{.index = index, .type = type_};
    call(VIDIOC_QUERYBUF, &buffer);
    memories_.push_back({.mapping = Mapping(fd(), buffer.length, buffer.m.offset)});
}

void Video::allocate(unsigned count) {
    request(V4L2_MEMORY_MMAP, count);
    for (unsigned index = 0; index < count; ++index)
        mapBuffer(index);
}

unsigned Video::create(uint32_t size) {
    v4l2_create_buffers create{.count = 1, .memory = V4L2_MEMORY_MMAP, .format = {.type = type_}};
    create.format.fmt.pix = format_;
    create.format.fmt.pix.sizeimage = size;
    call(VIDIOC_CREATE_BUFS, &create);
    mapBuffer(create.index);
    return create.index;
}

void Video::import(v4l2_memory kind, std::vector<Memory> memories) {
    request(kind, memories.size());
    memories_ = std::move(memories);
}

Memory Video::exportBuffer(unsigned index) const {
    v4l2_exportbuffer exported{.type = type_, .index = index, .flags = O_RDWR | O_CLOEXEC};
    call(VIDIOC_EXPBUF, &exported);
    return {Fd(exported.fd), Mapping(exported.fd, bytes(index).size())};
}

void Video::release() {
    stop();
    request(kind_, 0);
    memories_.clear();
}

int Video::tryQueue(unsigned index) const {
    v4l2_buffer buffer{.index = index, .type = type_, .bytesused = format_.sizeimage, .memory = kind_};
    if (kind_ == V4L2_MEMORY_DMABUF) {
        buffer.m.fd = memories_.at(index).fd.get();
    } else if (kind_ == V4L2_MEMORY_USERPTR) {
        buffer.m.userptr = reinterpret_cast<uintptr_t>(bytes(index).data());
        buffer.length = format_.sizeimage;
    }
    return tryCall(VIDIOC_QBUF, &buffer);
}

void Video::queue(unsigned index) const {
    if (tryQueue(index))
        throwErrno("VIDIOC_QBUF");
}

void Video::start() const {
    for (unsigned index = 0; index < memories_.size(); ++index)
        queue(index);
    streamOn();
}

void Video::streamOn() const {
    int type = type_;
    call(VIDIOC_STREAMON, &type);
}

void Video::stop() const {
    int type = type_;
    call(VIDIOC_STREAMOFF, &type);
}

short Video::wait(short events, int timeoutMs) const {
    pollfd watched{.fd = fd(), .events = events};
    poll(&watched, 1, timeoutMs);
    return watched.revents;
}

v4l2_buffer Video::dequeue() const {
    wait(type_ == V4L2_BUF_TYPE_VIDEO_OUTPUT ? POLLOUT : POLLIN);
    v4l2_buffer buffer{.type = type_, .memory = kind_};
    call(VIDIOC_DQBUF, &buffer);
    return buffer;
}

}  // namespace framelane::card
