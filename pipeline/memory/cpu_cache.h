// SPDX-License-Identifier: MIT
// The CPU's caches, for devices that do not snoop them and for memory that bypasses them.
#pragma once

#include <framelane/buffer.h>

namespace framelane {

/// Describes how this machine's caches behave. Tests replace the members to simulate another machine, while
/// no pipeline runs.
struct CacheModel {
    /// True if every GPU and capture device sees what is in the CPU's caches, as on x86. Many Arm boards' do
    /// not.
    bool coherentDma;
    /// Writes a range of the buffer's cache lines back to memory and drops them. The buffer is mapped.
    void (*flush)(const Buffer& buffer, size_t offset, size_t size);
    /// Returns how many nanoseconds it takes to copy these bytes.
    int64_t (*timeRead)(std::span<const uint8_t> bytes);
};

CacheModel& cacheModel();

/// Makes the CPU's writes to a range reach memory, and its next reads come from there. Any thread may call
/// it.
void flushCpuCache(const Buffer& buffer, size_t offset = 0, size_t size = SIZE_MAX);

/// True if devices may miss the CPU's caches, and this dma-buf's exporter ignores DMA_BUF_IOCTL_SYNC.
bool exporterSkipsCacheSync(int dmaBuf);

/// Call this before a device reads a frame. It flushes a camera's buffer that another program, such as
/// GStreamer, dequeued, since the driver's own writes may still be in the cache.
void flushForeignCapture(const Buffer& buffer);

/// True if the CPU reads the buffer many times slower than ordinary memory. It times a few short reads.
bool isUncached(const Buffer& buffer);

}  // namespace framelane
