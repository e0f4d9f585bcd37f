// SPDX-License-Identifier: MIT
#include "fabric/socket.h"

#include <netinet/tcp.h>

#include <algorithm>

namespace framelane::fabric {
namespace {

void setOption(int socket, int level, int name, int value) {
    setsockopt(socket, level, name, &value, sizeof value);
}

Error cannotConnect(const SocketAddress& address, int number) {
    return systemError(ErrorCode::Failed, "cannot connect to " + address.str(), number,
                       "start its `serve` first, or drop reconnect=false to wait for it");
}

size_t bytesMoved(ssize_t result) {
    if (const int number = errno; result < 0 && number != EAGAIN && number != EINTR)
        throw systemError(ErrorCode::Failed, "the data connection broke", number);
    return size_t(std::max<ssize_t>(result, 0));
}

/// Sockets that a listener accepts inherit these options.
Fd controlSocket(const SocketAddress& address, std::chrono::milliseconds timeout) {
    Fd fd(socket(address.data()->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (!fd) {
        const int number = errno;
        throw systemError(ErrorCode::Failed, "cannot make a socket for " + address.str(), number);
    }
    constexpr int kProbes = 4;
    const int probeSeconds = std::max(1, int(timeout.count() / 1000 / kProbes));
    setOption(fd.get(), SOL_SOCKET, SO_REUSEADDR, 1);
    setOption(fd.get(), SOL_SOCKET, SO_KEEPALIVE, 1);
    setOption(fd.get(), IPPROTO_TCP, TCP_NODELAY, 1);
    setOption(fd.get(), IPPROTO_TCP, TCP_KEEPIDLE, probeSeconds);
    setOption(fd.get(), IPPROTO_TCP, TCP_KEEPINTVL, probeSeconds);
    setOption(fd.get(), IPPROTO_TCP, TCP_USER_TIMEOUT, int(timeout.count()));
    return fd;
}

}  // namespace

Fd listenAt(const SocketAddress& address, std::chrono::milliseconds timeout) {
    Fd fd = controlSocket(address, timeout);
    if (bind(fd.get(), address.data(), address.size()) != 0 || listen(fd.get(), SOMAXCONN) != 0) {
        const int number = errno;
        throw systemError(number == EADDRINUSE ? ErrorCode::Failed : ErrorCode::BadInput,
                          "cannot listen on " + address.str(), number,
                          number == EADDRNOTAVAIL ? "give an address of this host, or 0.0.0.0 for all of them"
                                                  : "choose another port");
    }
    return fd;
}

Fd startConnecting(const SocketAddress& address, std::chrono::milliseconds timeout) {
    Fd fd = controlSocket(address, timeout);
    if (connect(fd.get(), address.data(), address.size()) != 0 && errno != EINPROGRESS)
        throw cannotConnect(address, errno);
    return fd;
}

Fd connectTo(const SocketAddress& address, std::chrono::milliseconds timeout, const Cancel& cancel) {
    Fd fd = startConnecting(address, timeout);
    pollfd connected{.fd = fd.get(), .events = POLLOUT};
    if (!cancel.poll({&connected, 1}, timeout))
        return {};
    int number = 0;
    socklen_t size = sizeof number;
    if (connected.revents == 0 || getsockopt(fd.get(), SOL_SOCKET, SO_ERROR, &number, &size) != 0)
        number = ETIMEDOUT;
    // TCP connects a socket to itself, if it is given the port that it asks for and nobody listens there.
    if (number == 0 && SocketAddress::localOf(fd.get()).str() == address.str())
        number = ECONNREFUSED;
    if (number != 0)
        throw cannotConnect(address, number);
    return fd;
}

Fd acceptFrom(int listener, SocketAddress& peer) {
    sockaddr_in6 name{};
    socklen_t size = sizeof name;
    Fd fd(accept4(listener, reinterpret_cast<sockaddr*>(&name), &size, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (fd)
        peer = SocketAddress(&name, size);
    return fd;
}

void useForData(int socket) {
    // The kernel counts a closed receive window as silence. The puller times this connection itself.
    setOption(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, 0);
    // Ciphertext that is made long before it can be sent has left the cache by then.
    constexpr int kMostUnsentBytes = 1 << 20;
    setOption(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, kMostUnsentBytes);
}

void wakeAfterBytes(int socket, size_t bytes) {
    setOption(socket, SOL_SOCKET, SO_RCVLOWAT, int(bytes));
}

size_t sendData(int socket, std::span<const uint8_t> bytes) {
    return bytesMoved(send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL));
}

size_t receiveData(int socket, std::span<uint8_t> bytes) {
    const ssize_t result = recv(socket, bytes.data(), bytes.size(), 0);
    if (result == 0)
        throw Error(ErrorCode::Failed, "the data connection was closed");
    return bytesMoved(result);
}

}  // namespace framelane::fabric
