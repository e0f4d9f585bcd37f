// SPDX-License-Identifier: MIT
// Tracks who holds a frame, and returns its memory when nobody does.
#include "frame/lease.h"

#include <framelane/error.h>
#include <pthread.h>

#include <algorithm>
#include <mutex>

#include "frame/fence_wait.h"
#include "frame/layout.h"

namespace framelane {
namespace {

/// Records are often freed on another thread than the one that made them, which the standard library's
/// per-thread pools handle badly.
class RecordMemory : public std::pmr::memory_resource {
public:
    RecordMemory() {
        // Running pipelines take the lock for every frame, and a forked child must not inherit it locked.
        constexpr auto kUnlock = [] { static_cast<RecordMemory&>(recordMemory()).mutex_.unlock(); };
        pthread_atfork([] { static_cast<RecordMemory&>(recordMemory()).mutex_.lock(); }, kUnlock, kUnlock);
    }

private:
    void* do_allocate(size_t bytes, size_t alignment) override {
        const std::lock_guard lock(mutex_);
        return pools_.allocate(bytes, alignment);
    }
    void do_deallocate(void* record, size_t bytes, size_t alignment) override {
        const std::lock_guard lock(mutex_);
        pools_.deallocate(record, bytes, alignment);
    }
    bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

    std::mutex mutex_;
    std::pmr::unsynchronized_pool_resource pools_{{.largest_required_pool_block = 2 * kMaxAttachmentBytes},
                                                  std::pmr::new_delete_resource()};
};

std::pmr::polymorphic_allocator<> records() {
    return &recordMemory();
}

void releaseLease(Lease* lease) noexcept {
    const std::shared_ptr<void> lender = std::move(lease->lender);
    const std::function<void()> onRelease = std::move(lease->onRelease);
    // The lender may free the memory once it is notified, so our imports and any parent lease are released
    // first.
    records().delete_object(lease);
    if (onRelease)
        onRelease();
}

void endLease(Lease* lease) noexcept {
    bool signalled = true;
    try {
        signalled = awaitFence(lease->fence);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
        // A job that failed no longer uses the memory, and whoever waited for its result got the error.
    }
    if (signalled)
        releaseLease(lease);
    else
        releaseAfter(lease->fence, std::shared_ptr<Lease>(lease, releaseLease));
}

}  // namespace

std::pmr::memory_resource& recordMemory() {
    static auto* const memory = new RecordMemory;
    return *memory;
}

Frame Frame::wrap(const VideoFormat& format, const Layout& layout,
                  std::span<const std::shared_ptr<Buffer>> buffers, std::function<void()> onRelease) {
    checkLayout(format, layout, buffers);
    Frame frame(records().new_object<Data>());
    frame.data_->format = format;
    frame.data_->layout = layout;
    Lease& lease = *(frame.data_->lease = records().new_object<Lease>());
    std::ranges::copy(buffers, lease.buffers.begin());
    lease.bufferCount = int(buffers.size());
    lease.writable = std::ranges::all_of(buffers, &Buffer::writable);
    lease.onRelease = std::move(onRelease);
    return frame;
}

Frame Frame::wrap(const VideoFormat& format, const Layout& layout, const std::shared_ptr<Buffer>& buffer,
                  std::function<void()> onRelease) {
    return wrap(format, layout, std::span(&buffer, 1), std::move(onRelease));
}

// Delegating makes the destructor run if copying the attachments throws.
Frame::Frame(const Frame& other) : Frame(other ? records().new_object<Data>() : nullptr) {
    if (!other)
        return;
    data_->lease = other.data_->lease;
    data_->lease->holders.fetch_add(1, std::memory_order_relaxed);
    data_->format = other.data_->format;
    data_->layout = other.data_->layout;
    data_->copyTracker = other.data_->copyTracker;
    data_->cudaMirror = other.data_->cudaMirror;
    inheritDescription(other, *this);
}

Frame::~Frame() {
    if (!data_)
        return;
    Lease* lease = data_->lease;
    records().delete_object(data_);
    if (lease && lease->holders.fetch_sub(1, std::memory_order_acq_rel) == 1)
        endLease(lease);
}

bool Frame::exclusive() const {
    const Lease& lease = *data().lease;
    return lease.writable && lease.holders.load(std::memory_order_acquire) == 1;
}

const Fence& Frame::fence() const {
    return data().lease->fence;
}

void Frame::setFence(Fence fence) {
    Lease& lease = *data().lease;
    if (lease.holders.load(std::memory_order_acquire) != 1)
        throw Error(ErrorCode::BadInput, "cannot set the fence of a frame that others hold",
                    "set it before copying the Frame");
    lease.fence = std::move(fence);
    data_->cudaMirror.reset();
}

Frame sublease(Frame frame, Access access, std::shared_ptr<void> lender, std::function<void()> onRelease) {
    Frame child = Frame::wrap(frame.format(), frame.layout(), frame.buffers(), std::move(onRelease));
    Lease& lease = *Internals::of(child).lease;
    lease.lender = std::move(lender);
    lease.writable = access == Access::ReadWrite && frame.exclusive();
    lease.fence = frame.fence();
    inheritDescription(frame, child);
    Internals::of(child).cudaMirror = Internals::of(frame).cudaMirror;
    lease.parent = std::move(frame);
    return child;
}

}  // namespace framelane
