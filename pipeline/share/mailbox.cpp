// SPDX-License-Identifier: MIT
// Mapping a mailbox, and sleeping on it.
#include "share/mailbox.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "base/system.h"
#include "frame/lease.h"
#include "memory/allocators.h"

namespace framelane::share {

static_assert(std::atomic<uint64_t>::is_always_lock_free && Wire<Mailbox::Cell>);
// docs/protocol.md gives these.
static_assert(offsetof(Mailbox::Shared, cells) == 1064 && sizeof(Mailbox::Cell) == 16696);

size_t checkMemfd(int fd, uint64_t size) {
    struct stat status {};
    const int seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &status) != 0 || uint64_t(status.st_size) < size)
        throw violation("memory that is too small, or could shrink");
    return std::max(size_t(status.st_blksize), pageSize());
}

Fd Mailbox::create() {
    return createMemfd(roundUp(sizeof(Shared), pageSize()), 0, "lane-mailbox");
}

Mailbox::Mailbox(int fd) {
    checkMemfd(fd, sizeof(Shared));
    mapping_ = Mapping::tryMap(fd, 0, sizeof(Shared), Access::ReadWrite);
    if (const int number = errno; !mapping_)
        throw systemError(ErrorCode::Failed, "cannot map a mailbox", number);
}

void Mailbox::writeNotes(size_t cell, const Frame& frame) const {
    const std::span<const uint8_t> attachments = packedAttachments(frame);
    Cell& target = shared().cells[cell];
    target.notes = {toWire(frame.metadata()), attachments.size()};
    std::ranges::copy(attachments, target.attachments.begin());
}

void Mailbox::readNotes(size_t cell, Frame& frame) const {
    const Cell& source = shared().cells[cell];
    const Notes notes = source.notes;
    // Or the compiler could read the peer's memory again after the checks.
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (notes.attachmentBytes > kMaxAttachmentBytes)
        throw violation("oversized attachments");
    frame.metadata() = fromWire(notes.metadata);
    setPackedAttachments(frame, {source.attachments.data(), size_t(notes.attachmentBytes)});
}

bool Mailbox::wake(uint32_t waits) const {
    const uint32_t waiting = shared().waiting.fetch_and(~waits) & waits;
    if (waiting & kSleeping)
        syscall(SYS_futex, &shared().waiting, FUTEX_WAKE, INT_MAX);
    return waiting & kPolling;
}

bool Mailbox::sleep(uint32_t waiting, std::chrono::nanoseconds timeout) const {
    const timespec limit = toTimespec(timeout);
    return syscall(SYS_futex, &shared().waiting, FUTEX_WAIT, waiting, &limit) == 0 || errno != ETIMEDOUT;
}

}  // namespace framelane::share
