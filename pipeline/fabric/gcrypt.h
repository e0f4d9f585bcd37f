// SPDX-License-Identifier: MIT
// Libgcrypt, loaded on first use, so that only programs that encrypt pixels spend time on it.
#pragma once

#include <gcrypt.h>

// clang-format off
#define FRAMELANE_GCRYPT_FUNCTIONS(X) \
    X(gcry_check_version) X(gcry_cipher_checktag) X(gcry_cipher_close) X(gcry_cipher_ctl) \
    X(gcry_cipher_decrypt) X(gcry_cipher_encrypt) X(gcry_cipher_gettag) X(gcry_cipher_open) \
    X(gcry_cipher_setiv) X(gcry_cipher_setkey) X(gcry_strerror)
// clang-format on

namespace framelane::fabric {

/// The functions that we use, under their own names.
struct Gcrypt {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define FRAMELANE_DECLARE(name) decltype(&::name) name = nullptr;
    FRAMELANE_GCRYPT_FUNCTIONS(FRAMELANE_DECLARE)
#undef FRAMELANE_DECLARE
};

/// Throws if Libgcrypt is not installed. Any thread may call it.
const Gcrypt& gcrypt();

/// Throws unless `result` is success.
void checkGcrypt(gcry_error_t result);

/// The deleter for a std::unique_ptr to a cipher.
struct GcryptClose {
    void operator()(gcry_cipher_hd_t cipher) const { gcrypt().gcry_cipher_close(cipher); }
};

}  // namespace framelane::fabric
