// SPDX-License-Identifier: MIT
// TCP sockets. None of them blocks.
#pragma once

#include <framelane/address.h>
#include "base/cancel.h"

namespace framelane::fabric {

/// On these, the kernel reports a link that has been silent for `timeout` as broken. It answers for a process
/// that is only stopped.
Fd listenAt(const SocketAddress& address, std::chrono::milliseconds timeout);
/// Empty if cancelled. Throws if nobody answers within `timeout`.
Fd connectTo(const SocketAddress& address, std::chrono::milliseconds timeout, const Cancel& cancel);
/// Does not wait: the socket polls writable when it has connected or failed.
Fd startConnecting(const SocketAddress& address, std::chrono::milliseconds timeout);
/// Empty, with errno set, if it takes none.
Fd acceptFrom(int listener, SocketAddress& peer);

/// Sets one of these sockets up to carry pixels. It no longer breaks when the puller stops reading.
void useForData(int socket);
/// Makes the socket readable only once it has that many bytes, or has been closed.
void wakeAfterBytes(int socket, size_t bytes);
/// These return the bytes that the socket took or gave, which may be 0. They throw if the connection is over.
size_t sendData(int socket, std::span<const uint8_t> bytes);
size_t receiveData(int socket, std::span<uint8_t> bytes);

}  // namespace framelane::fabric
