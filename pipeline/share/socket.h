// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/fd.h>
#include <sys/socket.h>

#include "share/protocol.h"

namespace framelane::share {

/// One end of a connection, which carries whole messages and never blocks. Any thread may use it.
class Socket {
public:
    static constexpr size_t kMaxFds = 2;

    struct Received {
        enum class What : uint8_t { Nothing, Message, Closed };

        What what = What::Nothing;
        std::span<const uint8_t> bytes{};
        std::array<Fd, kMaxFds> fds{};
        size_t fdCount = 0;
    };

    Socket() = default;
    explicit Socket(Fd fd) : fd_(std::move(fd)) {}
    /// Not connected yet.
    static Socket open(int type = SOCK_SEQPACKET);

    int fd() const { return fd_.get(); }
    explicit operator bool() const { return bool(fd_); }

    /// False if the peer has no room, or has gone.
    bool send(std::span<const uint8_t> bytes, std::span<const int> fds = {}) const;
    template <Wire Message>
    bool send(const Message& message, std::span<const int> fds = {}) const {
        return send(bytesOf(message), fds);
    }
    /// Throws if the message does not fit `space`, or has fds that are not taken or are too many.
    Received receive(std::span<uint8_t> space, bool takeFds) const;

    /// The kernel memory of what the peer has not read.
    size_t unreadBytes() const;
    ucred peer() const;
    /// The peer reads what was sent, and then the end.
    void stopSending() const;

private:
    Fd fd_;
};

}  // namespace framelane::share
