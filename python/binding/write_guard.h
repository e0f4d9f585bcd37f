// SPDX-License-Identifier: MIT
// Keeps a frame read-only against libraries that ignore an array's read-only flag, as PyTorch does, and
// OpenCV before 4.9. Such a write would crash the process, or change pixels that others share.
//
// Read-only arrays point into a second mapping of the buffer, without write permission. The first write
// faults, and a SIGSEGV handler moves a private copy of the frame to the same address, so that the write goes
// to that.
#pragma once

#include <framelane/frame.h>

#include <atomic>
#include <mutex>

namespace framelane::python {

/// A guarded mapping of one buffer, which serves one frame at a time.
class GuardedMapping {
public:
    /// The size of each private copy is added to `copiedBytes`, which must outlive the frames.
    GuardedMapping(const Buffer& buffer, std::atomic<uint64_t>& copiedBytes);
    GuardedMapping(const GuardedMapping&) = delete;
    GuardedMapping& operator=(const GuardedMapping&) = delete;
    ~GuardedMapping();

    /// Where the buffer starts.
    uint8_t* data() const { return data_; }
    /// Guards these bytes of the buffer, which are the next frame's.
    void cover(size_t begin, size_t end);
    /// True once it holds a private copy, and so no longer shows the buffer.
    bool written() const;

    struct Record;

private:
    std::span<uint8_t> pages_;
    uint8_t* data_ = nullptr;
    Record* record_ = nullptr;
};

/// Keeps the guarded mappings of each buffer for reuse. Any thread may use it.
class WriteGuard {
public:
    /// Returns a mapping that nothing else uses, or null if the buffer has no fd.
    std::shared_ptr<GuardedMapping> map(const Frame& frame, int buffer);

    /// The size of the private copies that were made since the last call.
    uint64_t takeCopiedBytes() { return copiedBytes_.exchange(0); }

private:
    std::atomic<uint64_t> copiedBytes_ = 0;
    std::mutex mutex_;
    BufferCache<std::vector<std::shared_ptr<GuardedMapping>>> mappings_;
};

}  // namespace framelane::python
