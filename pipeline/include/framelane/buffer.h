// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/export.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

namespace framelane {

enum class Access : uint8_t { Read, ReadWrite };

enum class Allocator : uint8_t {
    Default,  ///< What FRAMELANE_ALLOCATOR names; else udmabuf where it is usable; else memfd.
    Udmabuf,
    Memfd,
    Heap,  ///< The system dma-heap.
    Cma,   ///< The contiguous dma-heap.
    Hugepages,
    /// As Default, but it tries the system dma-heap before a memfd. For frames that a device will import.
    PreferDmaBuf,
};

/// Identifies one GPU in Vulkan, OpenCL and CUDA alike. It is all zeros if the driver gives none.
using DeviceUuid = std::array<uint8_t, 16>;

/// Where a buffer is in a GPU's own memory. The CPU cannot reach it there.
struct DeviceMemory {
    DeviceUuid uuid{};
    /// The whole allocation as a Vulkan opaque fd, or -1 if no consumer asked for one. It is borrowed, so
    /// give a duplicate to an import that takes ownership.
    int fd = -1;
    size_t allocationSize = 0;
    size_t offset = 0;       ///< Where the buffer starts in the allocation.
    bool dedicated = false;  ///< An import must say that the allocation is a dedicated one.
};

/// How the stages along a link use its frames' memory. Frames stay in a GPU's own memory if that GPU makes
/// them and every stage that reads them takes them there.
struct FRAMELANE_API MemoryUse {
    enum class Kind : uint8_t {
        Host,    ///< The frames must be in the host's memory.
        Any,     ///< The stage never touches the pixels.
        Device,  ///< The stage takes frames in the host's memory, and prefers that of the GPU `uuid`.
    };

    Kind kind = Kind::Host;
    DeviceUuid uuid{};
    /// The stage imports DeviceMemory::fd, and waits for each frame's fence before it reads the pixels.
    bool exported = false;
    /// Set only by Framelane's own GPU stages, which need no import: the logical device that they run on.
    const void* device = nullptr;
    /// The stage works in place.
    bool writes = false;

    /// Combines two uses into one that suits both.
    MemoryUse& operator+=(const MemoryUse& other);
};

/// Memory for frames. Host memory has a dma-buf for devices, a mapping for the CPU and for whatever pins
/// pages, or both. It is mapped once, and owned by all who hold the pointer. Any thread may use it.
class FRAMELANE_API Buffer {
public:
    /// Allocates zeroed, page-aligned memory. The size is rounded up to whole pages.
    static std::shared_ptr<Buffer> allocate(size_t size, Allocator allocator = Allocator::Default);
    /// Imports a dma-buf or a memfd. The caller keeps `fd`. While the result lives, importing the same inode
    /// again returns the same Buffer, whatever the fd's number.
    static std::shared_ptr<Buffer> import(int fd, Access access = Access::Read);
    /// Borrows memory, which must outlive the result.
    static std::shared_ptr<Buffer> wrap(std::span<uint8_t> memory, Access access = Access::ReadWrite);

    Buffer(const Buffer&) = delete;
    Buffer& operator=(const Buffer&) = delete;
    ~Buffer();

    size_t size() const noexcept;
    /// Returns the dma-buf's fd, which the buffer still owns, or -1 if there is none.
    int dmaBuf() const noexcept;
    /// Returns the fd of the memfd or file behind the mapping, which the buffer still owns, or -1 if there is
    /// none.
    int file() const noexcept;
    size_t fileOffset() const noexcept;
    /// Returns the mapping, for registering the memory, or null if it cannot be mapped. Access pixels through
    /// Frame::read() and Frame::write(), which wait for devices and synchronise caches.
    uint8_t* mapping() const noexcept;
    /// Whether get_user_pages() accepts the mapping, as host-pointer imports, O_DIRECT and RDMA need.
    bool pinnable() const noexcept;
    bool writable() const noexcept;
    /// An allocator's name, or "v4l2", "file", "import", "host" or "device".
    std::string_view origin() const noexcept;
    /// Null for host memory. A buffer in a GPU's own memory has no mapping and no dma-buf, and reaches only
    /// stages that asked for it.
    const DeviceMemory* deviceMemory() const noexcept;

private:
    friend struct Internals;
    struct FRAMELANE_HIDDEN State;
    FRAMELANE_HIDDEN Buffer();

    std::unique_ptr<State> state_;
};

namespace detail {

class FRAMELANE_API AnyBufferCache {
public:
    AnyBufferCache();
    AnyBufferCache(const AnyBufferCache&) = delete;
    AnyBufferCache& operator=(const AnyBufferCache&) = delete;
    ~AnyBufferCache();

    void* find(const Buffer& buffer) const;
    void* insert(const Buffer& buffer, std::shared_ptr<void> value);
    void clear();

    struct FRAMELANE_HIDDEN Entries;

private:
    std::shared_ptr<Entries> entries_;
};

}  // namespace detail

/// Keeps one T, such as an import or a registration, for each buffer. One thread at a time may use the cache.
/// A value is destroyed with the cache, or just before its buffer is unmapped, on the thread that releases
/// the buffer. So a value must not own its buffer.
template <class T>
class BufferCache {
public:
    /// `make()` returns the T, and is called only for a buffer that has none.
    template <class Make>
    T& get(const Buffer& buffer, Make&& make) {
        if (T* value = find(buffer))
            return *value;
        return *static_cast<T*>(cache_.insert(buffer, std::shared_ptr<T>(new T(make()))));
    }
    T* find(const Buffer& buffer) const { return static_cast<T*>(cache_.find(buffer)); }
    void clear() { cache_.clear(); }

private:
    detail::AnyBufferCache cache_;
};

}  // namespace framelane
