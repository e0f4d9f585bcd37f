// SPDX-License-Identifier: MIT
// OpenSSL, loaded on first use, so that only programs that use `serve` or `pull` spend time on it.
#pragma once

#include <framelane/error.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/ssl.h>

#include <string_view>

// clang-format off
#define FRAMELANE_OPENSSL_FUNCTIONS(X) \
    X(BIO_ctrl_pending) X(BIO_new) X(BIO_read) X(BIO_s_mem) X(BIO_write) \
    X(CRYPTO_memcmp) \
    X(ERR_clear_error) X(ERR_peek_error) X(ERR_reason_error_string) \
    X(EVP_Digest) X(EVP_sha256) \
    X(OPENSSL_cleanse) X(OPENSSL_init_ssl) \
    X(SSL_CIPHER_find) \
    X(SSL_CTX_ctrl) X(SSL_CTX_new) X(SSL_CTX_set_ciphersuites) X(SSL_CTX_set_num_tickets) \
    X(SSL_SESSION_free) X(SSL_SESSION_new) X(SSL_SESSION_set1_master_key) X(SSL_SESSION_set_cipher) \
    X(SSL_SESSION_set_protocol_version) \
    X(SSL_do_handshake) X(SSL_export_keying_material) X(SSL_free) X(SSL_get_error) X(SSL_get_ex_data) \
    X(SSL_new) X(SSL_read_ex) X(SSL_session_reused) X(SSL_set_accept_state) X(SSL_set_bio) \
    X(SSL_set_connect_state) X(SSL_set_ex_data) X(SSL_set_psk_find_session_callback) \
    X(SSL_set_psk_use_session_callback) X(SSL_set_verify) X(SSL_write_ex) \
    X(TLS_method)
// clang-format on

namespace framelane::fabric {

/// The functions that we use, under their own names.
struct OpenSsl {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define FRAMELANE_DECLARE(name) decltype(&::name) name = nullptr;
    FRAMELANE_OPENSSL_FUNCTIONS(FRAMELANE_DECLARE)
#undef FRAMELANE_DECLARE
};

/// Throws if OpenSSL is not installed. Any thread may call it.
const OpenSsl& openSsl();

/// "`what`: OpenSSL's reason". It empties this thread's error queue.
Error openSslError(std::string_view what);
/// Throws that error unless `succeeded`.
void checkOpenSsl(bool succeeded, std::string_view what);

/// The deleter for a std::unique_ptr to an OpenSSL object.
struct OpenSslFree {
    void operator()(SSL* connection) const { openSsl().SSL_free(connection); }
};

}  // namespace framelane::fabric
