// SPDX-License-Identifier: MIT
// A publisher made by hand, which says whatever a test or a fuzzer wants it to.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "memory/allocators.h"
#include "share/session.h"

namespace framelane::test {

/// Starts as an honest one would: it grants a hold of 2, and sends buffer 1.
class FakePublisher {
public:
    static constexpr size_t kBufferSize = 4096;

    explicit FakePublisher(bool forEditor = false) {
        std::array<int, 2> ends{};
        if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
            throw Error(ErrorCode::Failed, "cannot make a socket pair");
        socket = share::Socket(Fd(ends[0]));
        session = std::make_shared<share::Session>(
            share::Socket(Fd(ends[1])),
            SubscriberOptions{.edit = forEditor ? std::optional(1) : std::nullopt},
            std::make_shared<share::SessionSignals>());
        session->claim(2, false);
        socket.send(share::Grant{.hold = 2}, std::array{mailboxFd.get()});
        socket.send(newBuffer(1), std::array{sealed.get()});
    }

    static share::NewBuffer newBuffer(uint64_t id) {
        return {.fds = share::NewBuffer::kFile, .id = id, .size = kBufferSize};
    }

    /// Offers a good frame, which the caller may then spoil.
    share::Mailbox::Cell& offer(size_t index) {
        share::Mailbox::Shared& shared = mailbox.shared();
        share::Mailbox::Cell& cell = shared.cells[index];
        cell.offer = {
            .format = share::toWire(VideoFormat{.pixels = PixelFormat::Nv12, .width = 32, .height = 32}),
            .planeCount = 2,
            .bufferCount = 1,
            .buffers = {1},
            .planes = {{{0, 0, 64, 2048}, {0, 3072, 64, 1024}}}};
        cell.notes = {};
        shared.tickets[index] = shared.newest = ++tickets;
        return cell;
    }

    Frame take() { return session->take(true, snapshot); }

    share::Socket socket;
    const Fd mailboxFd = share::Mailbox::create();
    const share::Mailbox mailbox{mailboxFd.get()};
    const Fd sealed = createMemfd(kBufferSize);
    uint64_t tickets = 0;
    std::shared_ptr<share::Session> session;
    share::Session::Snapshot snapshot;
};

/// One that could be cut short under whoever maps it.
inline Fd shrinkableMemfd(size_t size) {
    Fd memfd(memfd_create("shrinkable", MFD_CLOEXEC));
    return ftruncate(memfd.get(), off_t(size)) == 0 ? std::move(memfd) : Fd();
}

}  // namespace framelane::test
