// SPDX-License-Identifier: MIT
// A V4L2 node through bare ioctls, so that the driver is tested apart from the library.
#pragma once

#include <linux/videodev2.h>

#include <memory>
#include <span>
#include <vector>

#include "../model/system.h"

namespace framelane::card {

/// Throws unless it opens.
Fd openFile(const std::string& path, int flags);

class Mapping {
public:
    /// With fd -1, anonymous memory.
    Mapping(int fd, size_t size, off_t offset = 0);
    std::span<uint8_t> bytes() const { return {start_.get(), size_}; }

private:
    std::shared_ptr<uint8_t> start_;
    size_t size_;
};

/// Memory for one buffer. `fd` is set for a dma-buf.
struct Memory {
    Fd fd;
    Mapping mapping;
    size_t offset = 0;

    std::span<uint8_t> bytes() const { return mapping.bytes().subspan(offset); }
};

/// The pages of both are scattered in RAM.
Memory makeUserMemory(size_t size, size_t offset);
Memory makeUdmabuf(size_t size);

/// A capture, output or metadata node. Whatever does not return an errno throws if it fails.
class Video {
public:
    explicit Video(const std::string& path);

    int fd() const { return fd_.get(); }
    /// Returns 0 or errno.
    int tryCall(unsigned long request, void* argument) const;
    void call(unsigned long request, void* argument) const;
    int32_t control(uint32_t id) const;
    void setControl(uint32_t id, int32_t value) const;

    const v4l2_pix_format& setFormat(uint32_t fourcc, uint32_t width, uint32_t height, uint32_t stride = 0);
    const v4l2_pix_format& format() const { return format_; }

    void allocate(unsigned count);
    /// Adds one buffer to those of allocate(), and returns its index.
    unsigned create(uint32_t size);
    void import(v4l2_memory kind, std::vector<Memory> memories);
    Memory exportBuffer(unsigned index) const;
    void release();
    std::span<uint8_t> bytes(unsigned index) const { return memories_.at(index).bytes(); }

    int tryQueue(unsigned index) const;
    void queue(unsigned index) const;
    /// Queues every buffer first.
    void start() const;
    void streamOn() const;
    void stop() const;
    /// Returns the events that poll() reports.
    short wait(short events, int timeoutMs = 60'000) const;
    v4l2_buffer dequeue() const;

private:
    void request(v4l2_memory kind, unsigned count);
    void mapBuffer(unsigned index);

    Fd fd_;
    v4l2_buf_type type_;
    v4l2_pix_format format_{};
    v4l2_memory kind_ = V4L2_MEMORY_MMAP;
    std::vector<Memory> memories_;
};

}  // namespace framelane::card
