// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/fd.h>
#include <poll.h>

#include "fabric/pixel_cipher.h"

namespace framelane::fabric {

/// The server's end of an encrypted data connection. It never blocks. One thread at a time may use it.
class EncryptedSender {
public:
    EncryptedSender(Fd socket, const TlsConnection& tls);

    /// True if all that it was given has gone to the socket.
    bool idle() const { return unsent_.empty() && cipher_.idle(); }
    /// The frames that it has been given, and those of them whose memory it no longer reads.
    uint64_t started() const { return started_; }
    uint64_t finished() const { return started_ == 0 || cipher_.idle() ? started_ : started_ - 1; }

    /// Takes the next frame, when idle. The caller keeps it mapped until it has finished.
    void start(const Frame& frame, const TlsConnection& tls);
    /// Sends what the socket takes, but only a few chunks, so that other pullers get their turn. Throws if
    /// the connection is over.
    void progress();
    /// What to poll for, if it is not idle.
    pollfd wanted() const { return {.fd = socket_.get(), .events = POLLOUT}; }

private:
    Fd socket_;
    PixelCipher cipher_;
    std::span<const uint8_t> unsent_;  ///< The rest of the last chunk.
    uint64_t started_ = 0;
};

}  // namespace framelane::fabric
