// SPDX-License-Identifier: MIT
#pragma once

#include <memory>
#include <vector>

#include "fabric/key.h"
#include "fabric/openssl.h"

namespace framelane::fabric {

/// Loads and sets up OpenSSL, which would otherwise hold up the first connection. Throws if that fails.
void prepareTls();

/// One end of a TLS 1.3 connection that a pre-shared key authenticates. It does no I/O: its owner moves the
/// ciphertext. One thread at a time may use it.
class TlsConnection {
public:
    enum class Role : uint8_t { Client, Server };

    TlsConnection(Role role, const Key& key);
    TlsConnection(const TlsConnection&) = delete;
    TlsConnection& operator=(const TlsConnection&) = delete;

    /// True once the other end has proved that it has the key.
    bool established() const { return established_; }

    /// Takes ciphertext that has arrived.
    void feed(std::span<const uint8_t> ciphertext);
    /// Appends the ciphertext that should be sent. There may be some after any other call, even one that
    /// threw.
    void drain(std::vector<uint8_t>& ciphertext);

    /// Advances the handshake, and then decrypts. Returns the number of bytes, or 0 if it needs more
    /// ciphertext. Throws Refusal if the keys differ, and Error for any other failure.
    size_t read(std::span<uint8_t> plaintext);
    /// Only once it is established.
    void write(std::span<const uint8_t> plaintext);
    /// Derives a secret that only the two ends of this connection have (RFC 8446, section 7.5).
    void exportKey(std::string_view label, std::span<const uint8_t> context, std::span<uint8_t> key) const;

private:
    /// Throws for a failed call, unless it only needs more ciphertext.
    void checkWantsInput(int result) const;

    Key key_;
    std::unique_ptr<SSL, OpenSslFree> connection_;
    // The connection owns these.
    BIO* input_ = nullptr;
    BIO* output_ = nullptr;
    bool established_ = false;
};

}  // namespace framelane::fabric
