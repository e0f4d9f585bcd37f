// SPDX-License-Identifier: MIT
#include "wrappers.h"

#include <fcntl.h>
#include <framelane/error.h>
#include <gst/allocators/allocators.h>

#include <mutex>
#include <vector>

namespace framelane::gst {
namespace {

GQuark wrapperKey() {
    static const GQuark key = g_quark_from_static_string("framelane-wrapper");
    return key;
}

/// The state behind one of our GstMemory objects. It owns the buffer only while GStreamer uses it.
struct Wrapper {
    const Buffer* buffer = nullptr;
    /// Of the buffer's first byte, in the memory's fd.
    size_t start = 0;
    std::shared_ptr<SharedFrame> shared{};
    int index = 0;  ///< Among the frame's buffers.
};

GstMemory* rootOf(GstMemory* memory) {
    return memory->parent ? memory->parent : memory;
}

struct FreeWrapper {
    void operator()(GstMemory* memory) const {
        GST_MINI_OBJECT_CAST(memory)->dispose = nullptr;
        gst_memory_unref(memory);
    }
};

/// The wrappers that are not in use. A buffer has several only if it is in several frames at once.
struct IdleWrappers {
    using List = std::vector<std::unique_ptr<GstMemory, FreeWrapper>>;

    static IdleWrappers& get() {
        // Never destroyed, as an application may let go of buffers while it exits.
        static auto& idle = *new IdleWrappers;
        return idle;
    }
    List& of(const Buffer& buffer) {
        return lists.get(buffer, [] { return List(); });
    }

    std::mutex mutex;
    BufferCache<List> lists;
};

gboolean onLastReference(GstMiniObject* object) {
    GstMemory* memory = gst_memory_ref(GST_MEMORY_CAST(object));
    Wrapper& wrapper = *attached<Wrapper>(memory, wrapperKey());
    // The frame is released last, as that may destroy the buffer and this memory with it.
    const std::shared_ptr<SharedFrame> shared = std::move(wrapper.shared);
    IdleWrappers& idle = IdleWrappers::get();
    const std::lock_guard lock(idle.mutex);
    idle.of(*wrapper.buffer).emplace_back(memory);
    return FALSE;
}

/// A sealed memfd cannot be mapped for writing again, so everyone shares the buffer's own mapping.
gpointer mapWrapper(GstMemory* memory, gsize /*size*/, GstMapFlags flags) {
    const Wrapper& wrapper = *attached<Wrapper>(rootOf(memory), wrapperKey());
    const Frame& frame = wrapper.shared->frame;
    if (!wrapper.buffer->mapping() || ((flags & GST_MAP_WRITE) && !(frame && frame.exclusive())))
        return nullptr;
    return wrapper.buffer->mapping() - wrapper.start;
}

/// GStreamer's default copy function.
GstMemoryCopyFunction copyBytes = nullptr;

/// gst-libav keeps its reference pictures mapped for writing, so GStreamer copies each when the decoder makes
/// its GstBuffer writable. A read-only view does as well, and any later copy of that is a real one.
GstMemory* copyWrapper(GstMemory* memory, gssize offset, gssize size) noexcept {
    const Wrapper& wrapper = *attached<Wrapper>(rootOf(memory), wrapperKey());
    const bool writeMapped = g_atomic_int_get(&GST_MINI_OBJECT_CAST(memory)->lockstate) & GST_LOCK_FLAG_WRITE;
    if (!wrapper.shared->decoded || !wrapper.shared->frame || !writeMapped || offset != 0 ||
        (size != -1 && size_t(size) != memory->size))
        return copyBytes(memory, offset, size);
    return wrapMemory(
        std::make_shared<SharedFrame>(SharedFrame{wrapper.shared->frame, wrapper.shared->buffers}),
        wrapper.index, memory->offset - wrapper.start, memory->size);
}

GstAllocator* makeAllocator(GType parent, const char* name) {
    GTypeQuery sizes{};
    g_type_query(parent, &sizes);
    const GType type = g_type_register_static_simple(parent, name, sizes.class_size, nullptr,
                                                     sizes.instance_size, nullptr, GTypeFlags{});
    auto* allocator = GST_ALLOCATOR_CAST(gst_object_ref_sink(g_object_new(type, nullptr)));
    // The dma-buf allocator synchronises caches around these.
    allocator->mem_map = mapWrapper;
    allocator->mem_unmap = [](GstMemory*) {};
    copyBytes = std::exchange(allocator->mem_copy, copyWrapper);
    GST_OBJECT_FLAG_SET(allocator, GST_OBJECT_FLAG_MAY_BE_LEAKED);
    return allocator;
}

bool canWrite(int fd) {
    const int seals = fcntl(fd, F_GET_SEALS);
    return (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDWR &&
           (seals < 0 || !(seals & (F_SEAL_WRITE | F_SEAL_FUTURE_WRITE)));
}

/// A read-only file's fd is not shown. waylandsink would send it to the compositor, which maps every fd for
/// writing and disconnects the client if it cannot.
GstMemory* makeWrapper(const Buffer& buffer) {
    static GstAllocator* const dmaBufs =
        makeAllocator(GST_TYPE_DMABUF_ALLOCATOR, "GstFramelaneDmaBufAllocator");
    static GstAllocator* const files = makeAllocator(GST_TYPE_FD_ALLOCATOR, "GstFramelaneFdAllocator");
    Wrapper wrapper{.buffer = &buffer};
    GstMemory* memory = nullptr;
    if (buffer.dmaBuf() >= 0) {
        memory =
            gst_fd_allocator_alloc(dmaBufs, buffer.dmaBuf(), buffer.size(), GST_FD_MEMORY_FLAG_DONT_CLOSE);
    } else if (buffer.file() >= 0 && (buffer.writable() || canWrite(buffer.file()))) {
        wrapper.start = buffer.fileOffset();
        memory = gst_fd_allocator_alloc(files, buffer.file(), wrapper.start + buffer.size(),
                                        GST_FD_MEMORY_FLAG_DONT_CLOSE);
    } else {
        memory = gst_memory_new_wrapped(GstMemoryFlags{}, buffer.mapping(), buffer.size(), 0, buffer.size(),
                                        nullptr, nullptr);
    }
    attach(memory, wrapperKey(), std::move(wrapper));
    GST_MINI_OBJECT_CAST(memory)->dispose = onLastReference;
    return memory;
}

/// Somebody else's GstMemory as buffers of ours, by access.
struct Imports {
    std::array<std::shared_ptr<Buffer>, 2> buffers;
};

/// The branches of a tee may meet one memory at the same time.
template <class Make>
std::shared_ptr<Buffer> importOnce(GstMemory* memory, Access access, Make make) {
    static const GQuark key = g_quark_from_static_string("framelane-imports");
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    Imports* imports = attached<Imports>(rootOf(memory), key);
    std::shared_ptr<Buffer>& buffer =
        (imports ? *imports : attach(rootOf(memory), key, Imports())).buffers[size_t(access)];
    if (!buffer)
        buffer = make();
    return buffer;
}

}  // namespace

GstMemory* wrapMemory(const std::shared_ptr<SharedFrame>& shared, int buffer, size_t offset, size_t size) {
    GstMemory* memory = nullptr;
    {
        IdleWrappers& idle = IdleWrappers::get();
        const std::lock_guard lock(idle.mutex);
        if (IdleWrappers::List& list = idle.of(*shared->buffers[buffer]); !list.empty()) {
            memory = list.back().release();
            list.pop_back();
        }
    }
    if (!memory)
        memory = makeWrapper(*shared->buffers[buffer]);
    Wrapper& wrapper = *attached<Wrapper>(memory, wrapperKey());
    wrapper.shared = shared;
    wrapper.index = buffer;
    memory->offset = wrapper.start + offset;
    memory->size = size;
    if (shared->frame.exclusive())
        GST_MINI_OBJECT_FLAG_UNSET(memory, GST_MEMORY_FLAG_READONLY);
    else
        GST_MINI_OBJECT_FLAG_SET(memory, GST_MEMORY_FLAG_READONLY);
    return memory;
}

MemoryLocation locate(GstMemory* memory, Access access) {
    if (const Wrapper* wrapper = attached<Wrapper>(rootOf(memory), wrapperKey()))
        return {wrapper->shared->buffers[wrapper->index], memory->offset - wrapper->start,
                wrapper->shared.get()};
    if (!gst_is_fd_memory(memory))
        return {};
    const int fd = gst_fd_memory_get_fd(memory);
    return {
        importOnce(memory, access, [&] { return Buffer::import(fd, canWrite(fd) ? access : Access::Read); }),
        memory->offset};
}

MemoryLocation locate(const GstMapInfo& mapped, Access access) {
    GstMemory* memory = mapped.memory;
    // Other kinds, such as a texture's, may be somewhere else at the next mapping.
    if (!gst_memory_is_type(memory, GST_ALLOCATOR_SYSMEM) && !gst_memory_is_type(memory, "V4l2Memory"))
        return {Buffer::wrap({mapped.data, mapped.size}, access)};
    return {importOnce(memory, access,
                       [&] {
                           return Buffer::wrap({mapped.data - memory->offset, memory->maxsize}, access);
                       }),
            memory->offset};
}

}  // namespace framelane::gst
