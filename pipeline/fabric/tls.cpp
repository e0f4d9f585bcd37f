// SPDX-License-Identifier: MIT
#include "fabric/tls.h"

#include "fabric/errors.h"

namespace framelane::fabric {
namespace {

/// This suite has no practical limit on the records under one key, so a connection needs no key updates.
constexpr const char* kCipherSuite = "TLS_CHACHA20_POLY1305_SHA256";
constexpr std::array<uint8_t, 2> kCipherSuiteCode{0x13, 0x03};
constexpr std::string_view kPskIdentity = "framelane";
constexpr std::string_view kCannotSetUpTls = "cannot set up TLS";

/// All connections share it, and it is never freed. It has no certificate, and trusts none.
SSL_CTX* tlsContext() {
    static SSL_CTX* const context = [] {
        const OpenSsl& lib = openSsl();
        SSL_CTX* made = lib.SSL_CTX_new(lib.TLS_method());
        checkOpenSsl(
            made && lib.SSL_CTX_ctrl(made, SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_3_VERSION, nullptr) == 1 &&
                lib.SSL_CTX_set_ciphersuites(made, kCipherSuite) == 1 &&
                lib.SSL_CTX_set_num_tickets(made, 0) == 1,
            kCannotSetUpTls);
        return made;
    }();
    return context;
}

/// OpenSSL takes a pre-shared key in the form of a session to resume. Null if it is out of memory.
SSL_SESSION* pskSession(SSL* connection) {
    const OpenSsl& lib = openSsl();
    const auto& key = static_cast<const Key*>(lib.SSL_get_ex_data(connection, 0))->bytes;
    const SSL_CIPHER* cipher = lib.SSL_CIPHER_find(connection, kCipherSuiteCode.data());
    SSL_SESSION* session = lib.SSL_SESSION_new();
    if (session && cipher && lib.SSL_SESSION_set1_master_key(session, key.data(), key.size()) == 1 &&
        lib.SSL_SESSION_set_cipher(session, cipher) == 1 &&
        lib.SSL_SESSION_set_protocol_version(session, TLS1_3_VERSION) == 1)
        return session;
    lib.SSL_SESSION_free(session);
    return nullptr;
}

int offerPsk(SSL* connection, const EVP_MD* /*digest*/, const unsigned char** identity, size_t* size,
             SSL_SESSION** session) {
    *identity = reinterpret_cast<const unsigned char*>(kPskIdentity.data());
    *size = kPskIdentity.size();
    *session = pskSession(connection);
    return *session ? 1 : 0;
}

/// A server has one key, so the identity that the client names does not matter.
int findPsk(SSL* connection, const unsigned char* /*identity*/, size_t /*size*/, SSL_SESSION** session) {
    *session = pskSession(connection);
    return *session ? 1 : 0;
}

}  // namespace

void prepareTls() {
    tlsContext();
}

TlsConnection::TlsConnection(Role role, const Key& key) : key_(key) {
    const OpenSsl& lib = openSsl();
    connection_.reset(lib.SSL_new(tlsContext()));
    checkOpenSsl(connection_ != nullptr, kCannotSetUpTls);
    SSL* connection = connection_.get();
    input_ = lib.BIO_new(lib.BIO_s_mem());
    output_ = lib.BIO_new(lib.BIO_s_mem());
    lib.SSL_set_bio(connection, input_, output_);
    checkOpenSsl(input_ && output_ && lib.SSL_set_ex_data(connection, 0, &key_) == 1, kCannotSetUpTls);
    if (role == Role::Server) {
        lib.SSL_set_psk_find_session_callback(connection, findPsk);
        lib.SSL_set_accept_state(connection);
        return;
    }
    lib.SSL_set_psk_use_session_callback(connection, offerPsk);
    // By default a client accepts a server that ignores the key and shows any certificate instead.
    lib.SSL_set_verify(connection, SSL_VERIFY_PEER, nullptr);
    lib.SSL_set_connect_state(connection);
}

void TlsConnection::feed(std::span<const uint8_t> ciphertext) {
    const int size = int(ciphertext.size());
    checkOpenSsl(openSsl().BIO_write(input_, ciphertext.data(), size) == size, "cannot buffer a TLS record");
}

void TlsConnection::drain(std::vector<uint8_t>& ciphertext) {
    const size_t size = openSsl().BIO_ctrl_pending(output_);
    if (size == 0)
        return;
    ciphertext.resize(ciphertext.size() + size);
    openSsl().BIO_read(output_, ciphertext.data() + ciphertext.size() - size, int(size));
}

void TlsConnection::checkWantsInput(int result) const {
    const OpenSsl& lib = openSsl();
    const int kind = lib.SSL_get_error(connection_.get(), result);
    if (kind == SSL_ERROR_WANT_READ)
        return;
    if (kind == SSL_ERROR_ZERO_RETURN)
        throw HangUp();
    if (established_) {
        lib.ERR_clear_error();
        throw Tampering("a message");
    }
    // The server sees the first of these. The client gets one of the alerts, by OpenSSL's version.
    const int reason = ERR_GET_REASON(lib.ERR_peek_error());
    if (reason != SSL_R_BINDER_DOES_NOT_VERIFY && reason != SSL_R_SSLV3_ALERT_ILLEGAL_PARAMETER &&
        reason != SSL_R_TLSV1_ALERT_DECRYPT_ERROR)
        throw openSslError("the TLS handshake failed");
    lib.ERR_clear_error();
    throw Refusal(ErrorCode::Failed, "the keys differ",
                  "give `serve` and `pull` a key-file with the same contents");
}

size_t TlsConnection::read(std::span<uint8_t> plaintext) {
    const OpenSsl& lib = openSsl();
    // SSL_get_error() is misled by whatever other code on this thread has left in the queue.
    lib.ERR_clear_error();
    if (!established_) {
        if (const int result = lib.SSL_do_handshake(connection_.get()); result != 1) {
            checkWantsInput(result);
            return 0;
        }
        checkOpenSsl(lib.SSL_session_reused(connection_.get()) == 1, "the TLS handshake did not use the key");
        established_ = true;
    }
    size_t size = 0;
    if (const int result = lib.SSL_read_ex(connection_.get(), plaintext.data(), plaintext.size(), &size);
        result != 1)
        checkWantsInput(result);
    return size;
}

void TlsConnection::write(std::span<const uint8_t> plaintext) {
    size_t size = 0;
    checkOpenSsl(openSsl().SSL_write_ex(connection_.get(), plaintext.data(), plaintext.size(), &size) == 1,
                 "cannot encrypt a message");
}

void TlsConnection::exportKey(std::string_view label, std::span<const uint8_t> context,
                              std::span<uint8_t> key) const {
    checkOpenSsl(established_ && openSsl().SSL_export_keying_material(connection_.get(), key.data(),
                                                                      key.size(), label.data(), label.size(),
                                                                      context.data(), context.size(), 1) == 1,
                 "cannot derive a key from the TLS session");
}

}  // namespace framelane::fabric
