// SPDX-License-Identifier: MIT
#include "fabric/pixel_cipher.h"

#include <algorithm>

#include "fabric/errors.h"
#include "frame/layout.h"
#include "frame/wire.h"

namespace framelane::fabric {
namespace {

constexpr std::string_view kExporterLabel = "EXPERIMENTAL framelane pixels";
constexpr std::string_view kCipherFailed = "the cipher for pixels failed";

size_t pixelBytes(const Plane<uint8_t>& plane) {
    return plane.rowBytes * size_t(plane.rows);
}

}  // namespace

PixelCipher::PixelCipher(Direction direction, const TlsConnection& tls, uint64_t bytesPerKey)
    : direction_(direction),
      bytesPerKey_(bytesPerKey),
      cipher_(openSsl().EVP_CIPHER_CTX_new()),
      chunk_(kChunkBytes + kTagBytes) {
    checkOpenSsl(cipher_ != nullptr, kCipherFailed);
    useKey(tls);
}

void PixelCipher::useKey(const TlsConnection& tls) {
    const OpenSsl& lib = openSsl();
    std::array<uint8_t, 16> key{};
    tls.exportKey(kExporterLabel, wire::bytesOf(chunks_), key);
    const int result = lib.EVP_CipherInit_ex(cipher_.get(), lib.EVP_aes_128_ocb(), nullptr, key.data(),
                                             nullptr, direction_ == Direction::Encrypt ? 1 : 0);
    lib.OPENSSL_cleanse(key.data(), key.size());
    checkOpenSsl(result == 1, "OpenSSL has no AES-128-OCB");
    keyBytes_ = 0;
}

void PixelCipher::start(const Frame& frame, const Layout& layout, const TlsConnection& tls) {
    if (keyBytes_ >= bytesPerKey_)
        useKey(tls);
    planeCount_ = layout.planeCount;
    for (int index = 0; index < planeCount_; ++index) {
        const PlaneLayout& where = frame.layout().planes[index];
        planes_[index] = planeShape(frame.format(), layout, index);
        planes_[index].data = frame.buffers()[where.buffer]->mapping() + where.offset;
    }
    plane_ = 0;
    offset_ = 0;
    skipFinishedPlanes();
    emptyChunk_ = idle();
}

void PixelCipher::skipFinishedPlanes() {
    for (; plane_ < planeCount_ && offset_ == pixelBytes(planes_[plane_]); ++plane_)
        offset_ = 0;
}

size_t PixelCipher::chunkPixels() const {
    return emptyChunk_ ? 0 : std::min(kChunkBytes, pixelBytes(planes_[plane_]) - offset_);
}

void PixelCipher::transform() {
    uint8_t* chunk = chunk_.data();
    if (std::exchange(emptyChunk_, false))
        return runCipher(chunk, chunk, 0);
    const bool encrypts = direction_ == Direction::Encrypt;
    const size_t size = chunkPixels();
    const Plane<uint8_t>& plane = planes_[plane_];
    if (plane.rows == 1 || plane.stride == plane.rowBytes) {
        uint8_t* pixels = plane.data + offset_;
        runCipher(encrypts ? pixels : chunk, encrypts ? chunk : pixels, size);
    } else if (encrypts) {
        moveRows(size);
        runCipher(chunk, chunk, size);
    } else {
        runCipher(chunk, chunk, size);
        moveRows(size);
    }
    offset_ += size;
    keyBytes_ += size;
    skipFinishedPlanes();
}

void PixelCipher::moveRows(size_t size) {
    const Plane<uint8_t>& plane = planes_[plane_];
    for (size_t moved = 0; moved < size;) {
        const size_t column = (offset_ + moved) % plane.rowBytes;
        uint8_t* pixels = plane.data + (offset_ + moved) / plane.rowBytes * plane.stride + column;
        const size_t run = std::min(size - moved, plane.rowBytes - column);
        if (direction_ == Direction::Encrypt)
            std::memcpy(chunk_.data() + moved, pixels, run);
        else
            std::memcpy(pixels, chunk_.data() + moved, run);
        moved += run;
    }
}

void PixelCipher::runCipher(const uint8_t* from, uint8_t* to, size_t size) {
    const OpenSsl& lib = openSsl();
    EVP_CIPHER_CTX* cipher = cipher_.get();
    uint8_t* tag = chunk_.data() + size;
    // The count also makes a chunk fail that was dropped, repeated or moved.
    std::array<uint8_t, 12> nonce{};
    std::ranges::copy(wire::bytesOf(chunks_), nonce.begin());
    ++chunks_;

    int written = 0;
    int last = 0;
    checkOpenSsl(lib.EVP_CipherInit_ex(cipher, nullptr, nullptr, nullptr, nonce.data(), -1) == 1 &&
                     (size == 0 || lib.EVP_CipherUpdate(cipher, to, &written, from, int(size)) == 1),
                 kCipherFailed);
    if (direction_ == Direction::Encrypt) {
        checkOpenSsl(lib.EVP_CipherFinal_ex(cipher, to + written, &last) == 1 &&
                         lib.EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, kTagBytes, tag) == 1,
                     kCipherFailed);
        return;
    }
    checkOpenSsl(lib.EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, kTagBytes, tag) == 1, kCipherFailed);
    if (lib.EVP_CipherFinal_ex(cipher, to + written, &last) != 1)
        throw Tampering("a frame");
}

}  // namespace framelane::fabric
