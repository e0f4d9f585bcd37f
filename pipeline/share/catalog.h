// SPDX-License-Identifier: MIT
// The buffers that a publisher has seen, and which of their fds may go to whom.
#pragma once

#include <framelane/share.h>

#include <atomic>
#include <mutex>
#include <vector>

#include "base/system.h"

namespace framelane::share {

/// Which dma-buf fds a client may be given.
enum class DmaBufAccess : uint8_t { None, ReadOnly, Any };

/// An fd that can write goes only to a client that may edit, unless the publisher was given dma-buf=true.
DmaBufAccess dmaBufAccess(const PublisherOptions& options, bool mayEdit);

/// The fds that a client gets for one buffer. They are borrowed, and -1 where there is none.
struct BufferFds {
    int memfd = -1;
    int dmaBuf = -1;

    explicit operator bool() const { return memfd >= 0 || dmaBuf >= 0; }
};

/// Keeps a number and some facts for each buffer, for as long as the buffer lives. One thread at a time may
/// call it; buffers may go on any.
class Catalog {
public:
    struct Entry {
        Entry(Catalog& home, const Buffer& memory);
        Entry(const Entry&) = delete;
        Entry& operator=(const Entry&) = delete;
        ~Entry();

        /// None if the reader would need a dma-buf that it may not have.
        BufferFds readerFds(bool wantsDmaBuf, DmaBufAccess access) const;
        /// None if a new editor could not write it.
        BufferFds editorFds(bool wantsDmaBuf) const;
        /// Before the memfd goes to a reader. False if somebody has made that impossible.
        bool seal();

        Catalog& catalog;
        const Buffer& buffer;
        const uint64_t id;
        const uint64_t generation;  ///< In which it was first seen.
        /// It is the whole of a memfd that is sealed, or can be. No other memfd is ever sent.
        bool memfd = false;
        /// It is part of a memfd that holds more, such as a slab of huge pages.
        bool sharesFile = false;
        int readOnlyDmaBuf = -1;
        bool sealed = false;
    };

    /// The entries of a frame's buffers. They are valid while the frame is held.
    class Entries {
    public:
        void add(Entry& entry) { entries_[count_++] = &entry; }
        Entry* const* begin() const { return entries_.data(); }
        Entry* const* end() const { return entries_.data() + count_; }

    private:
        std::array<Entry*, kMaxPlanes> entries_{};
        size_t count_ = 0;
    };

    Entries entriesOf(std::span<const std::shared_ptr<Buffer>> buffers);

    /// Polls readable while takeRetired() has something.
    int retiredFd() const { return retiredFlag_.fd(); }
    /// The buffers that have gone since the last call.
    std::vector<uint64_t> takeRetired();

    int size() const { return size_; }
    /// Whether any memfd is closed to new editors.
    bool anySealed() const { return sealed_ > 0; }
    uint64_t generation() const { return generation_; }
    void nextGeneration() { ++generation_; }

private:
    uint64_t lastId_ = 0;
    uint64_t generation_ = 0;
    std::atomic<int> size_ = 0;
    std::atomic<int> sealed_ = 0;
    std::mutex retiredMutex_;
    std::vector<uint64_t> retired_;
    PollFlag retiredFlag_;
    BufferCache<Entry> entries_;  ///< Last, as its values use the rest.
};

}  // namespace framelane::share
