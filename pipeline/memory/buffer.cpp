// SPDX-License-Identifier: MIT
// Buffers: their mappings, their properties, and the caches that are attached to them.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <unordered_map>

#include "base/system.h"
#include "memory/buffer_state.h"
#include "memory/cpu_cache.h"

namespace framelane {

struct detail::AnyBufferCache::Entries {
    std::mutex mutex;
    std::unordered_map<const Buffer*, std::shared_ptr<void>> values;
};

namespace {

/// vmsplice() takes page references as O_DIRECT and RDMA do, and changes nothing.
bool probePinnable(uint8_t* memory) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) {
        const int number = errno;
        throw systemError(ErrorCode::Failed, "cannot probe a buffer", number);
    }
    const Fd reader(ends[0]);
    const Fd writer(ends[1]);
    const iovec first{memory, 1};
    if (vmsplice(writer.get(), &first, 1, SPLICE_F_NONBLOCK) == 1)
        return true;
    if (errno == EFAULT)
        return false;
    // Container runtimes filter one call or the other.
    uint8_t byte = 0;
    const iovec local{&byte, 1};
    return process_vm_readv(getpid(), &local, 1, &first, 1, 0) == 1;
}

}  // namespace

Mapping Mapping::tryMap(int fd, size_t offset, size_t size, Access access, bool populate) {
    void* address = mmap(nullptr, size, access == Access::Read ? PROT_READ : PROT_READ | PROT_WRITE,
                         MAP_SHARED | (populate ? MAP_POPULATE : 0), fd, off_t(offset));
    Mapping mapping;
    if (address != MAP_FAILED)
        mapping.memory_ = {static_cast<uint8_t*>(address), size};
    return mapping;
}

Mapping::~Mapping() {
    if (!memory_.empty())
        munmap(memory_.data(), memory_.size());
}

std::shared_ptr<Buffer> makeBuffer(BufferParts parts) {
    std::shared_ptr<Buffer> buffer = Internals::emptyBuffer();
    auto& state = Internals::of(*buffer);
    static_cast<BufferParts&>(state) = std::move(parts);
    if (buffer->mapping())
        state.pinnable = buffer->file() >= 0 || probePinnable(buffer->mapping());
    state.syncedByUs = exporterSkipsCacheSync(buffer->dmaBuf());
    return buffer;
}

MemoryUse& MemoryUse::operator+=(const MemoryUse& other) {
    if (kind == Kind::Any || other.kind == Kind::Host) {
        *this = other;
    } else if (kind == Kind::Device && other.kind == Kind::Device) {
        if (uuid != other.uuid || (device && other.device && device != other.device))
            return *this = {};
        device = device ? device : other.device;
        exported |= other.exported;
        writes |= other.writes;
    }
    return *this;
}

bool hasImplicitFences(const Buffer& buffer) {
    // A dma-buf that comes with its memfd is from another Framelane process, which sends only complete
    // frames.
    return buffer.dmaBuf() >= 0 && buffer.file() < 0 && buffer.origin() == "import";
}

std::string_view memoryName(const Buffer& buffer) {
    if (buffer.deviceMemory())
        return "device";
    if (buffer.dmaBuf() >= 0)
        return "dma-buf";
    if (buffer.file() < 0)
        return "host";
    return buffer.origin() == "file" ? "file" : "memfd";
}

std::shared_ptr<Buffer> Buffer::wrap(std::span<uint8_t> memory, Access access) {
    if (memory.empty())
        throw Error(ErrorCode::BadInput, "cannot wrap empty memory as a buffer");
    return makeBuffer({.borrowed = memory.data(),
                       .size = memory.size(),
                       .writable = access == Access::ReadWrite,
                       .origin = "host"});
}

Buffer::Buffer() : state_(std::make_unique<State>()) {}

Buffer::~Buffer() {
    for (const auto& weak : state_->caches) {
        if (const auto entries = weak.lock()) {
            const std::lock_guard lock(entries->mutex);
            entries->values.erase(this);
        }
    }
}

size_t Buffer::size() const noexcept {
    return state_->size;
}

int Buffer::dmaBuf() const noexcept {
    return state_->dmaBuf.get();
}

int Buffer::file() const noexcept {
    return state_->file.get();
}

size_t Buffer::fileOffset() const noexcept {
    return state_->fileOffset;
}

uint8_t* Buffer::mapping() const noexcept {
    return state_->mapping ? state_->mapping.data() : state_->borrowed;
}

bool Buffer::pinnable() const noexcept {
    return state_->pinnable;
}

bool Buffer::writable() const noexcept {
    return state_->writable;
}

std::string_view Buffer::origin() const noexcept {
    return state_->origin;
}

const DeviceMemory* Buffer::deviceMemory() const noexcept {
    return state_->deviceMemory ? &*state_->deviceMemory : nullptr;
}

namespace detail {

AnyBufferCache::AnyBufferCache() : entries_(std::make_shared<Entries>()) {}

AnyBufferCache::~AnyBufferCache() {
    clear();
}

void* AnyBufferCache::find(const Buffer& buffer) const {
    const std::lock_guard lock(entries_->mutex);
    const auto found = entries_->values.find(&buffer);
    return found == entries_->values.end() ? nullptr : found->second.get();
}

void* AnyBufferCache::insert(const Buffer& buffer, std::shared_ptr<void> value) {
    {
        auto& state = Internals::of(buffer);
        const std::lock_guard lock(state.mutex);
        std::erase_if(state.caches,
                      [&](const auto& weak) { return weak.expired() || weak.lock() == entries_; });
        state.caches.push_back(entries_);
    }
    const std::lock_guard lock(entries_->mutex);
    return (entries_->values[&buffer] = std::move(value)).get();
}

// Values are destroyed under the lock, so that the cache's owner and the buffer both outlive them.
void AnyBufferCache::clear() {
    const std::lock_guard lock(entries_->mutex);
    entries_->values.clear();
}

}  // namespace detail
}  // namespace framelane
