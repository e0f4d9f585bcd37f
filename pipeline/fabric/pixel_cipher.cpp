// SPDX-License-Identifier: MIT
#include "fabric/pixel_cipher.h"

#include <algorithm>

#include "fabric/errors.h"
#include "frame/layout.h"
#include "frame/wire.h"

namespace framelane::fabric {
namespace {

constexpr std::string_view kExporterLabel = "EXPERIMENTAL framelane pixels";

size_t pixelBytes(const Plane<uint8_t>& plane) {
    return plane.rowBytes * size_t(plane.rows);
}

}  // namespace

PixelCipher::PixelCipher(Direction direction, const TlsConnection& tls, uint64_t bytesPerKey)
    : direction_(direction), bytesPerKey_(bytesPerKey), chunk_(kChunkBytes + kTagBytes) {
    gcry_cipher_hd_t cipher = nullptr;
    checkGcrypt(gcrypt().gcry_cipher_open(&cipher, GCRY_CIPHER_AES128, GCRY_CIPHER_MODE_OCB, 0));
    cipher_.reset(cipher);
    useKey(tls);
}

void PixelCipher::useKey(const TlsConnection& tls) {
    std::array<uint8_t, 16> key{};
    tls.exportKey(kExporterLabel, wire::bytesOf(chunks_), key);
    const gcry_error_t result = gcrypt().gcry_cipher_setkey(cipher_.get(), key.data(), key.size());
    openSsl().OPENSSL_cleanse(key.data(), key.size());
    checkGcrypt(result);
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
    const Gcrypt& lib = gcrypt();
    gcry_cipher_hd_t cipher = cipher_.get();
    uint8_t* tag = chunk_.data() + size;
    // The count also makes a chunk fail that was dropped, repeated or moved.
    std::array<uint8_t, 12> nonce{};
    std::ranges::copy(wire::bytesOf(chunks_), nonce.begin());
    ++chunks_;

    checkGcrypt(lib.gcry_cipher_setiv(cipher, nonce.data(), nonce.size()));
    checkGcrypt(lib.gcry_cipher_ctl(cipher, GCRYCTL_FINALIZE, nullptr, 0));
    if (direction_ == Direction::Encrypt) {
        checkGcrypt(lib.gcry_cipher_encrypt(cipher, to, size, from, size));
        checkGcrypt(lib.gcry_cipher_gettag(cipher, tag, kTagBytes));
        return;
    }
    checkGcrypt(lib.gcry_cipher_decrypt(cipher, to, size, from, size));
    if (lib.gcry_cipher_checktag(cipher, tag, kTagBytes) != 0)
        throw Tampering("a frame");
}

}  // namespace framelane::fabric
