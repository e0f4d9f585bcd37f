// SPDX-License-Identifier: MIT
// Authenticated encryption of frames, in chunks.
//
// Pixels do not travel in TLS records, which hold only 16 KiB each and which OpenSSL copies once more at each
// end. The cipher is AES-128-OCB (RFC 7253), from Libgcrypt. That uses x86's vector AES instructions, which
// OpenSSL 3.0 does not, and is about three times as fast as OpenSSL's AES-GCM.
#pragma once

#include <framelane/frame.h>

#include "fabric/gcrypt.h"
#include "fabric/tls.h"

namespace framelane::fabric {

/// Encrypts or decrypts the frames of one data connection, in order. Only the bytes of a frame's rows cross,
/// so the padding between them stays private. The sender reads them once, and the receiver writes them once.
/// One thread at a time may use it.
class PixelCipher {
public:
    enum class Direction : uint8_t { Encrypt, Decrypt };

    /// A chunk stays in the L2 cache between the cipher and the socket.
    static constexpr size_t kChunkBytes = size_t{256} << 10;
    static constexpr size_t kTagBytes = 16;
    /// Far below the 4 PiB that RFC 7253 allows.
    static constexpr uint64_t kBytesPerKey = uint64_t{1} << 40;

    /// It starts on a chunk with no pixels, which shows the receiver that the sender has the key.
    PixelCipher(Direction direction, const TlsConnection& tls, uint64_t bytesPerKey = kBytesPerKey);

    /// Starts on the next frame, when idle. The frame must stay mapped until it is idle again. `layout` is
    /// the sender's: only in a compressed frame's length may it differ from that of `frame`.
    void start(const Frame& frame, const Layout& layout, const TlsConnection& tls);
    bool idle() const { return !emptyChunk_ && plane_ == planeCount_; }

    /// The current chunk's ciphertext and tag, when not idle.
    std::span<uint8_t> chunk() { return std::span(chunk_).first(chunkPixels() + kTagBytes); }
    /// Encrypts the frame's next bytes into chunk(), or decrypts chunk() into the frame, and moves on. Throws
    /// Tampering if authentication fails; the frame then holds bytes that must not be used.
    void transform();

private:
    size_t chunkPixels() const;
    void useKey(const TlsConnection& tls);
    void runCipher(const uint8_t* from, uint8_t* to, size_t size);
    /// Gathers rows into the chunk, or scatters them from it, for a plane with padding.
    void moveRows(size_t size);
    void skipFinishedPlanes();

    Direction direction_;
    uint64_t bytesPerKey_;
    std::unique_ptr<gcry_cipher_handle, GcryptClose> cipher_;
    uint64_t chunks_ = 0;    ///< The nonce of the current chunk.
    uint64_t keyBytes_ = 0;  ///< Pixels so far under the current key.
    std::vector<uint8_t> chunk_;
    bool emptyChunk_ = true;  ///< The first chunk is only a tag, and so is that of a frame with no bytes.

    std::array<Plane<uint8_t>, kMaxPlanes> planes_{};
    int planeCount_ = 0;
    int plane_ = 0;
    size_t offset_ = 0;  ///< In the current plane's rows, not counting padding.
};

}  // namespace framelane::fabric
