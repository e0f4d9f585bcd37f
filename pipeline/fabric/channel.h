// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/fd.h>
#include <poll.h>

#include <functional>
#include <optional>

#include "fabric/errors.h"
#include "fabric/protocol.h"
#include "fabric/tls.h"

namespace framelane::fabric {

/// The control connection: an exchange of Hellos, a TLS handshake, and then messages inside TLS. It never
/// blocks. One thread at a time may use it.
class Channel {
public:
    /// Returns the puller's key, given the name that the server's Hello has for its own.
    using KeyFinder = std::function<Key(const Token& name)>;

    /// The server's end.
    Channel(Fd socket, const Key& key);
    /// The puller's end.
    Channel(Fd socket, KeyFinder findKey);

    /// True once the other end has proved that it has the key. Messages can be sent from then on.
    bool established() const { return tls_ && tls_->established(); }
    /// Only once it is established.
    const TlsConnection& tls() const { return *tls_; }
    pollfd wanted() const;

    /// Set if the other end's Hello says that this is a data connection. The caller then takes the socket.
    const std::optional<Token>& dataToken() const { return dataToken_; }
    Fd takeSocket() { return std::move(socket_); }

    /// It does not throw: a failure shows in receive(), after all that had arrived before it.
    template <Wire Message>
    void send(const Message& message, std::span<const uint8_t> tail = {}) {
        sendBytes(bytesOf(message), tail);
    }
    void sendBytes(std::span<const uint8_t> head, std::span<const uint8_t> tail = {});
    void flush();

    /// The next message, which is valid until the next call; empty if none has arrived. Throws when the
    /// connection is over.
    std::span<const uint8_t> receive();

private:
    bool isServer() const { return !findKey_; }
    void sendHello();
    /// Returns 0 if nothing has arrived.
    size_t readSocket(std::span<uint8_t> bytes);
    /// True once TLS has started.
    bool receiveHello();
    /// True if that many bytes of plaintext are in the inbox.
    bool have(size_t bytes);

    Fd socket_;
    Key key_;
    KeyFinder findKey_;
    std::array<uint8_t, sizeof(Hello)> hello_{};  ///< The other end's.
    size_t helloBytes_ = 0;
    std::optional<Token> dataToken_;
    std::optional<TlsConnection> tls_;

    std::vector<uint8_t> inbox_;  ///< Plaintext. Its size is the limit of a message.
    size_t first_ = 0;
    size_t end_ = 0;
    std::vector<uint8_t> message_;  ///< Where a message is put together, so that it takes one TLS record.
    std::vector<uint8_t> outbox_;   ///< Ciphertext that the socket has not taken yet.
    int sendError_ = 0;
};

}  // namespace framelane::fabric
