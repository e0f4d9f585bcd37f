// SPDX-License-Identifier: MIT
// The memory that a publisher shares with one subscriber. Offers lie here and not in the socket so that
// they can be taken back, which keeps `latest` fresh, and so that a hand-off costs only a futex wake.
#pragma once

#include <atomic>
#include <chrono>

#include "memory/buffer_state.h"
#include "share/protocol.h"

namespace framelane::share {

struct WirePlane {
    uint64_t buffer = 0;  ///< An index into Offer::buffers.
    uint64_t offset = 0;
    uint64_t stride = 0;
    uint64_t length = 0;
};

/// What an editor may change, beside the pixels.
struct Notes {
    WireMetadata metadata;
    uint64_t attachmentBytes = 0;
};

struct Offer {
    WireFormat format;
    uint16_t planeCount = 0;
    uint16_t bufferCount = 0;
    uint32_t reserved = 0;
    uint64_t missed = 0;  ///< By this subscriber, since it joined.
    std::array<uint64_t, kMaxPlanes> buffers{};
    std::array<WirePlane, kMaxPlanes> planes{};
};

/// The peer can write all of it at any time, so each side copies a value out before it checks it, and keeps
/// its own account of what is lent. Any thread may use it.
class Mailbox {
public:
    /// One more than the most that are held, for the newest frame of a `latest` reader.
    static constexpr size_t kCells = kMaxSubscriberHold + 1;

    // How the subscriber waits.
    static constexpr uint32_t kSleeping = 1;
    static constexpr uint32_t kPolling = 2;

    struct Cell {
        Offer offer;
        Notes notes;
        std::array<uint8_t, kMaxAttachmentBytes> attachments;
    };

    /// Only the pages of cells that are used ever exist.
    struct Shared {
        std::atomic<uint32_t> waiting;
        std::atomic<uint32_t> mail;                         ///< Changes after each message on the socket.
        std::atomic<uint64_t> newest;                       ///< The last ticket offered.
        std::atomic<uint64_t> live;                         ///< Whether the stream is.
        std::atomic<uint64_t> droppedByReader;              ///< After it took them, by its own account.
        std::array<std::atomic<uint64_t>, kCells> tickets;  ///< Of the offer in each cell; else 0.
        std::array<Cell, kCells> cells;
    };

    /// For the publisher to map, and send.
    static Fd create();
    /// Throws unless the fd is memory that stays large enough.
    explicit Mailbox(int fd);

    Shared& shared() const { return *reinterpret_cast<Shared*>(mapping_.data()); }

    /// Taking and revoking are the same act, and only one side succeeds in it.
    bool withdraw(size_t cell, uint64_t ticket) const {
        return shared().tickets[cell].compare_exchange_strong(ticket, 0);
    }

    void writeNotes(size_t cell, const Frame& frame) const;
    /// Throws if they are malformed.
    void readNotes(size_t cell, Frame& frame) const;

    /// Ends those kinds of wait. True if one was a poll, for which the caller must make an fd readable.
    bool wake(uint32_t waits = kSleeping | kPolling) const;
    /// Sleeps while `waiting` has that value. False if the time passed.
    bool sleep(uint32_t waiting, std::chrono::nanoseconds timeout) const;

private:
    Mapping mapping_;
};

/// Throws unless `fd` is a memfd of at least `size` bytes that cannot shrink, which would be our SIGBUS.
/// Returns the size of its pages.
size_t checkMemfd(int fd, uint64_t size);

}  // namespace framelane::share
