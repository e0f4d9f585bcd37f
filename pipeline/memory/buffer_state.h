// SPDX-License-Identifier: MIT
// What a Buffer is made of, for the code that makes buffers.
#pragma once

#include <framelane/buffer.h>
#include <framelane/fd.h>

#include <atomic>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/internals.h"

namespace framelane {

/// Owns one shared mmap().
class Mapping {
public:
    Mapping() = default;
    /// Returns an empty mapping, with errno set, if the fd cannot be mapped. `populate` faults the pages in
    /// now.
    static Mapping tryMap(int fd, size_t offset, size_t size, Access access, bool populate = false);
    Mapping(Mapping&& other) noexcept : memory_(std::exchange(other.memory_, {})) {}
    Mapping& operator=(Mapping other) noexcept {
        std::swap(memory_, other.memory_);
        return *this;
    }
    ~Mapping();

    uint8_t* data() const noexcept { return memory_.data(); }
    explicit operator bool() const noexcept { return !memory_.empty(); }

private:
    std::span<uint8_t> memory_;
};

struct BufferParts {
    /// Whatever must outlive the memory's use, such as its place in a slab. Destroyed last.
    std::shared_ptr<void> owner{};
    Fd dmaBuf{};
    /// A second export of the same memory, which cannot be mapped for writing, if its owner can make one.
    Fd readOnlyDmaBuf{};
    Fd file{};
    size_t fileOffset = 0;
    Mapping mapping{};
    uint8_t* borrowed = nullptr;  ///< The memory, where there is no `mapping`.
    size_t size = 0;
    bool writable = true;
    std::string_view origin{};  ///< Must be a string literal.
    std::string note{};         ///< Why a better allocator was not used.
    std::optional<DeviceMemory> deviceMemory{};
};

struct Buffer::State : BufferParts {
    bool pinnable = false;
    /// The dma-buf's exporter does no cache maintenance, though this machine needs it.
    bool syncedByUs = false;
    /// True for a udmabuf that a pipeline allocated and a GPU has imported. Frames' fences order all access
    /// to it.
    std::atomic<bool> explicitlySynchronised = false;
    std::mutex mutex;
    std::vector<std::weak_ptr<detail::AnyBufferCache::Entries>> caches;
};

/// Makes a buffer, and probes whether its memory is pinnable, without writing to it.
std::shared_ptr<Buffer> makeBuffer(BufferParts parts);

/// Returns 0 if the fd is not a dma-buf.
size_t dmaBufSize(int fd);

/// Makes a buffer from a dma-buf that a device exported, and maps it if the exporter allows that.
std::shared_ptr<Buffer> adoptDmaBuf(Fd dmaBuf, Access access, std::string_view origin);

/// Returns true if a device outside Framelane may be using the buffer, with a fence that is only in the
/// dma-buf.
bool hasImplicitFences(const Buffer& buffer);

/// Returns the name that the report uses: "dma-buf", "memfd", "file", "host" or "device".
std::string_view memoryName(const Buffer& buffer);

}  // namespace framelane
