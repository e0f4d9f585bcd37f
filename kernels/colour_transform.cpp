// SPDX-License-Identifier: MIT
#include "kernels/colour_transform.h"

#include "kernels/formats.h"

namespace framelane::kernels {
namespace {

using Vector3 = std::array<double, 3>;
using Rows3 = std::array<Vector3, 3>;

struct Chromaticities {
    Vector3 x;  // Of red, green and blue.
    Vector3 y;
    double whiteX = 0.3127;
    double whiteY = 0.3290;

    Vector3 white() const { return {whiteX / whiteY, 1, (1 - whiteX - whiteY) / whiteY}; }
};

// From ITU-T H.273, table 2.
Chromaticities chromaticitiesOf(Primaries primaries) {
    switch (primaries) {
        case Primaries::Bt601Ntsc:
            return {{0.630, 0.310, 0.155}, {0.340, 0.595, 0.070}};
        case Primaries::Bt601Pal:
            return {{0.640, 0.290, 0.150}, {0.330, 0.600, 0.060}};
        case Primaries::Bt2020:
            return {{0.708, 0.170, 0.131}, {0.292, 0.797, 0.046}};
        case Primaries::DciP3:
            return {{0.680, 0.265, 0.150}, {0.320, 0.690, 0.060}, 0.314, 0.351};
        default:
            return {{0.640, 0.300, 0.150}, {0.330, 0.600, 0.060}};
    }
}

Vector3 product(const Rows3& m, const Vector3& v) {
    Vector3 result{};
    for (int row = 0; row < 3; ++row)
        for (int k = 0; k < 3; ++k)
            result[row] += m[row][k] * v[k];
    return result;
}

Rows3 product(const Rows3& a, const Rows3& b) {
    Rows3 result{};
    for (int row = 0; row < 3; ++row)
        for (int column = 0; column < 3; ++column)
            for (int k = 0; k < 3; ++k)
                result[row][column] += a[row][k] * b[k][column];
    return result;
}

Rows3 inverseOf(const Rows3& m) {
    const auto cofactor = [&](int r, int c) {
        return m[(r + 1) % 3][(c + 1) % 3] * m[(r + 2) % 3][(c + 2) % 3] -
               m[(r + 1) % 3][(c + 2) % 3] * m[(r + 2) % 3][(c + 1) % 3];
    };
    const double determinant = m[0][0] * cofactor(0, 0) + m[0][1] * cofactor(0, 1) + m[0][2] * cofactor(0, 2);
    Rows3 result{};
    for (int row = 0; row < 3; ++row)
        for (int column = 0; column < 3; ++column)
            result[row][column] = cofactor(column, row) / determinant;
    return result;
}

Rows3 diagonalOf(const Vector3& v) {
    return {{{v[0], 0, 0}, {0, v[1], 0}, {0, 0, v[2]}}};
}

Rows3 rgbToXyz(const Chromaticities& c) {
    const Rows3 xyz{c.x, c.y, {1 - c.x[0] - c.y[0], 1 - c.x[1] - c.y[1], 1 - c.x[2] - c.y[2]}};
    return product(xyz, diagonalOf(product(inverseOf(xyz), c.white())));
}

// White stays white, by Bradford's chromatic adaptation.
Rows3 betweenPrimaries(const Chromaticities& from, const Chromaticities& to) {
    constexpr Rows3 kCones{{{0.8951, 0.2664, -0.1614}, {-0.7502, 1.7135, 0.0367}, {0.0389, -0.0685, 1.0296}}};
    const auto toCones = [&](const Chromaticities& c) {
        return product(inverseOf(diagonalOf(product(kCones, c.white()))), product(kCones, rgbToXyz(c)));
    };
    return product(inverseOf(toCones(to)), toCones(from));
}

Triple tripleOf(const Vector3& v) {
    return {float(v[0]), float(v[1]), float(v[2])};
}

}  // namespace

Transfer assumedTransfer(const VideoFormat& format) {
    if (format.colour.transfer != Transfer::Unspecified)
        return format.colour.transfer;
    const FormatInfo info = formatInfo(format.pixels);
    return info.isMosaic() ? Transfer::Linear : info.model == Model::Rgb ? Transfer::Srgb : Transfer::Bt709;
}

Primaries assumedPrimaries(const VideoFormat& format) {
    if (format.colour.primaries != Primaries::Unspecified)
        return format.colour.primaries;
    return isHdr(format.colour.transfer) || format.colour.matrix == Matrix::Bt2020 ? Primaries::Bt2020
                                                                                   : Primaries::Bt709;
}

std::shared_ptr<const ColourTransform> makeColourTransform(const VideoFormat& input, Transfer transfer,
                                                           Primaries primaries) {
    ColourTransform transform{.from = assumedTransfer(input), .to = transfer};
    transform.changesPrimaries = primaries != assumedPrimaries(input);
    if (transform.from == transform.to && !transform.changesPrimaries)
        return nullptr;
    const Chromaticities from = chromaticitiesOf(assumedPrimaries(input));
    const Chromaticities to = chromaticitiesOf(primaries);
    transform.inputLuminance = tripleOf(rgbToXyz(from)[1]);
    transform.outputLuminance = tripleOf(rgbToXyz(to)[1]);
    const Rows3 matrix = betweenPrimaries(from, to);
    transform.primariesMatrix = {tripleOf(matrix[0]), tripleOf(matrix[1]), tripleOf(matrix[2])};
    transform.toneMaps = isHdr(transform.from) && !isHdr(transform.to);
    return std::make_shared<const ColourTransform>(transform);
}

}  // namespace framelane::kernels
