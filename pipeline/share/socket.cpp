// SPDX-License-Identifier: MIT
// Messages and fds over a Unix socket.
#include "share/socket.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>

#include "base/system.h"
#include "share/access.h"

namespace framelane::share {
namespace {

struct alignas(cmsghdr) FdControl {
    std::array<uint8_t, CMSG_SPACE(Socket::kMaxFds * sizeof(int))> bytes{};
};

}  // namespace

Socket Socket::open(int type) {
    Fd fd(socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (!fd) {
        const int number = errno;
        throw systemError(ErrorCode::Failed, "cannot create a socket", number);
    }
    return Socket(std::move(fd));
}

bool Socket::send(std::span<const uint8_t> bytes, std::span<const int> fds) const {
    iovec data{const_cast<uint8_t*>(bytes.data()), bytes.size()};
    msghdr message{.msg_iov = &data, .msg_iovlen = 1};
    FdControl control;
    if (!fds.empty()) {
        message.msg_control = control.bytes.data();
        message.msg_controllen = CMSG_SPACE(fds.size_bytes());
        cmsghdr* header = CMSG_FIRSTHDR(&message);
        header->cmsg_len = CMSG_LEN(fds.size_bytes());
        header->cmsg_level = SOL_SOCKET;
        header->cmsg_type = SCM_RIGHTS;
        std::memcpy(CMSG_DATA(header), fds.data(), fds.size_bytes());
    }
    return retryInterrupted([&] { return sendmsg(fd(), &message, MSG_DONTWAIT | MSG_NOSIGNAL); }) >= 0;
}

Socket::Received Socket::receive(std::span<uint8_t> space, bool takeFds) const {
    iovec data{space.data(), space.size()};
    msghdr message{.msg_iov = &data, .msg_iovlen = 1};
    FdControl control;
    if (takeFds) {
        message.msg_control = control.bytes.data();
        message.msg_controllen = control.bytes.size();
    }
    ssize_t size = 0;
    // A peer that closes with our messages unread is reported once, ahead of what it had sent.
    do {
        size = recvmsg(fd(), &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    } while (size < 0 && (errno == EINTR || errno == ECONNRESET));
    if (size < 0)
        return {errno == EAGAIN ? Received::What::Nothing : Received::What::Closed};

    Received received{size == 0 ? Received::What::Closed : Received::What::Message,
                      space.first(size_t(size))};
    if (const cmsghdr* header = CMSG_FIRSTHDR(&message); header && header->cmsg_type == SCM_RIGHTS) {
        std::array<int, kMaxFds> fds{};
        received.fdCount = std::min((header->cmsg_len - CMSG_LEN(0)) / sizeof(int), kMaxFds);
        std::memcpy(fds.data(), CMSG_DATA(header), received.fdCount * sizeof(int));
        for (size_t index = 0; index < received.fdCount; ++index)
            received.fds[index].reset(fds[index]);
    }
    if (message.msg_flags & MSG_TRUNC)
        throw violation("an oversized message");
    if ((message.msg_flags & MSG_CTRUNC) && takeFds && received.fdCount < kMaxFds)
        throw Error(ErrorCode::Failed, "its fds did not arrive", "raise the limit on open files: ulimit -n");
    if (message.msg_flags & MSG_CTRUNC)
        throw violation("fds that do not belong in the message");
    return received;
}

size_t Socket::unreadBytes() const {
    int bytes = 0;
    ioctl(fd(), SIOCOUTQ, &bytes);
    return size_t(bytes);
}

ucred Socket::peer() const {
    return peerOf(fd());
}

void Socket::stopSending() const {
    shutdown(fd(), SHUT_WR);
}

}  // namespace framelane::share
