// SPDX-License-Identifier: MIT
// What clients must know, and what proves the server to them.
#pragma once

#include <string>

namespace framelane::view {

/// Returns 128 random bits in hexadecimal.
std::string randomText();

/// Returns the token in that file, which is made if it is missing. An empty path is the default file.
std::string loadToken(const std::string& path);
/// Takes the same time wherever the two differ.
bool sameToken(std::string_view given, std::string_view token);

/// A certificate chain and its private key, as PEM.
struct TlsIdentity {
    std::string certificate;
    std::string key;

    /// Throws BadInput unless the key fits the certificate. With no `keyPath`, one file has both.
    static TlsIdentity load(const std::string& certificatePath, const std::string& keyPath);
    /// Makes one on first use, and again shortly before it expires.
    static TlsIdentity selfSigned();

    /// The certificate's SHA-256, as browsers show it.
    std::string fingerprint() const;
};

/// Returns the SHA-256 of the text, in Base64.
std::string base64Digest(std::string_view text);

}  // namespace framelane::view
