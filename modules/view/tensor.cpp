// SPDX-License-Identifier: MIT
#include "tensor.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace framelane::view {
namespace {

float valueOf(float sample) {
    return sample;
}

/// Reads a half-precision float. Its bits move to their places in a float, and the factor corrects the bias
/// of the exponent.
float valueOf(uint16_t half) {
    constexpr uint32_t kExponent = 0x7C00;
    const uint32_t bits = (half & 0x8000U) << 16 | (half & 0x7FFFU) << 13;
    return (half & kExponent) == kExponent ? NAN : std::bit_cast<float>(bits) * 0x1p112F;
}

/// Calls `visit` with each sample's row, its place in a row of RGB bytes, and its value.
template <class Sample, class Visit>
void visitSamples(const ReadView& tensor, bool reversed, Visit visit) {
    const auto planes = size_t(tensor.planeCount());
    for (size_t index = 0; index < planes; ++index) {
        const Plane<const uint8_t>& plane = tensor.plane(int(index));
        const size_t component = reversed ? planes - 1 - index : index;
        for (int y = 0; y < plane.rows; ++y) {
            for (size_t x = 0; x < plane.rowBytes / sizeof(Sample); ++x) {
                Sample sample{};
                std::memcpy(&sample, &plane.row(y)[x * sizeof sample], sizeof sample);
                const float value = valueOf(sample);
                visit(y, x * planes + component, std::isfinite(value) ? value : 0);
            }
        }
    }
}

template <class Sample>
void paintSamples(const ReadView& tensor, bool reversed, const Plane<uint8_t>& rgb) {
    double black = 0;
    double white = 1;
    visitSamples<Sample>(tensor, reversed, [&](int /*y*/, size_t /*at*/, double value) {
        black = std::min(black, value);
        white = std::max(white, value);
    });
    const double gain = 255 / (white - black);
    visitSamples<Sample>(tensor, reversed, [&](int y, size_t at, double value) {
        rgb.row(y)[at] = uint8_t((value - black) * gain);
    });
}

}  // namespace

bool isFloatTensor(PixelFormat format) {
    using enum PixelFormat;
    return format == RgbpF32 || format == BgrpF32 || format == RgbpF16 || format == RgbF32;
}

void paintTensor(const Frame& tensor, Frame& rgb) {
    const PixelFormat format = tensor.format().pixels;
    const ReadView from = tensor.read();
    const WriteView to = rgb.write();
    if (format == PixelFormat::RgbpF16)
        paintSamples<uint16_t>(from, false, to.plane(0));
    else
        paintSamples<float>(from, format == PixelFormat::BgrpF32, to.plane(0));
}

}  // namespace framelane::view
