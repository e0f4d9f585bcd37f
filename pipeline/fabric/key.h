// SPDX-License-Identifier: MIT
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>

namespace framelane {
class StageContext;
}

namespace framelane::fabric {

/// 128 random bits that identify something.
using Token = std::array<uint8_t, 16>;

inline constexpr const char* kKeyFileRemedy =
    "make one, and copy it to both hosts: (umask 077; head -c 32 /dev/urandom | base64 >FILE)";

/// The pre-shared key of a TLS connection. A plain value.
struct Key {
    static constexpr size_t kMinFileBytes = 16;
    static constexpr size_t kMaxFileBytes = 4096;

    std::array<uint8_t, 32> bytes{};
    /// For a key that a server made itself, the public name under which pullers find it. Otherwise zeros.
    Token name{};

    /// The key of a file with these contents: their SHA-256.
    static Key derive(std::string_view secret);
    /// White space around the secret does not count. Throws BadInput. If `context` is given, it is warned
    /// of a file that every user can read.
    static Key load(const std::string& path, StageContext* context = nullptr);
};

/// Fills the bytes from the kernel's random number generator.
void fillRandom(std::span<uint8_t> bytes);
/// Compares in constant time.
bool sameToken(const Token& left, const Token& right);

}  // namespace framelane::fabric
