// SPDX-License-Identifier: MIT
// Decodes JPEG pictures with libjpeg-turbo, straight to the planes that they were coded from.
#pragma once

#include <memory>

#include "kernels/formats.h"

namespace framelane::compute::mjpeg {

/// libjpeg writes whole blocks, so the strides of its output must be multiples of this.
inline constexpr size_t kPitchAlignment = 64;

/// One thread at a time may use a decoder. Nothing of one picture affects the next. It allocates memory only
/// for pictures that have several scans or an unusual sampling.
class Decoder {
public:
    /// It takes pictures of that size only.
    Decoder(int width, int height);
    ~Decoder();

    /// Returns the format that the picture will be decoded to: i420, yuv422p, yuv444p, gray8 or rgb. Returns
    /// nothing if it cannot be decoded. The bytes must stay valid until readPixels() has returned.
    /// The sides will be divided by `reduction`: 1, 2, 4 or 8.
    std::optional<PixelFormat> readHeader(std::span<const uint8_t> bytes, int reduction);
    /// Only after readHeader() has succeeded. Returns false if the picture is corrupt or truncated.
    bool readPixels(const kernels::OutputPlanes& planes);
    /// Why the last call failed.
    std::string_view problem() const;

private:
    class Impl;
    std::unique_ptr<Impl> impl_;
};

}  // namespace framelane::compute::mjpeg
