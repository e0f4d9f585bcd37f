// SPDX-License-Identifier: MIT
#include "kernels/colour.h"

#include "kernels/luma_weights.h"

#include <cmath>

namespace framelane::kernels {
namespace {

using Matrix3 = std::array<std::array<double, 3>, 3>;

constexpr Matrix3 kIdentity{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};

Matrix3 toRgb(Model model, Matrix matrix) {
    if (model == Model::Rgb)
        return kIdentity;
    if (model == Model::Gray)
        return {{{1, 0, 0}, {1, 0, 0}, {1, 0, 0}}};
    const auto [r, g, b] = lumaWeights(matrix);
    return {{{1, 0, 2 * (1 - r)}, {1, -2 * b * (1 - b) / g, -2 * r * (1 - r) / g}, {1, 2 * (1 - b), 0}}};
}

Matrix3 fromRgb(Model model, Matrix matrix) {
    if (model == Model::Rgb)
        return kIdentity;
    const auto [r, g, b] = lumaWeights(matrix);
    if (model == Model::Gray)
        return {{{r, g, b}, {}, {}}};
    return {{{r, g, b},
             {-r / (2 * (1 - b)), -g / (2 * (1 - b)), 0.5},
             {0.5, -g / (2 * (1 - r)), -b / (2 * (1 - r))}}};
}

// A code value is `zero + span * level`, where the level is on 0..1, or -0.5..0.5 for chroma.
struct Coding {
    double zero;
    double span;
};

Coding codingOf(const FormatInfo& info, Range range, int component) {
    const bool chroma = info.model == Model::Yuv && component > 0;
    const double unit = std::ldexp(1, info.depth - 8);
    if (range == Range::Limited)
        return {(chroma ? 128 : 16) * unit, (chroma ? 224 : 219) * unit};
    return {chroma ? 128 * unit : 0, 256 * unit - 1};
}

// Removes the rounding error of a matrix times its inverse, so that back ends can test for 0 and 1.
double snapped(double value) {
    return std::abs(value - std::round(value)) < 1e-9 ? std::round(value) + 0.0 : value;
}

}  // namespace

bool ColourMap::mixes() const {
    for (int k = 0; k < 4; ++k)
        for (int c = 0; c < 4; ++c)
            if (c != k && gain[k][c] != 0)
                return true;
    return false;
}

Matrix outputMatrix(const Conversion& conversion) {
    if (formatInfo(conversion.output.pixels).model != Model::Gray)
        return conversion.output.colour.matrix;
    if (conversion.options.matrix != Matrix::Unspecified)
        return conversion.options.matrix;
    if (formatInfo(conversion.input.pixels).model == Model::Yuv)
        return conversion.input.colour.matrix;
    return matrixForHeight(conversion.output.height);
}

ColourMap makeColourMap(const Conversion& conversion) {
    const FormatInfo from = formatInfo(conversion.input.pixels);
    const FormatInfo to = formatInfo(conversion.output.pixels);
    const Matrix3 decode = toRgb(from.model, conversion.input.colour.matrix);
    const Matrix3 encode = fromRgb(to.model, outputMatrix(conversion));
    const ConvertOptions& options = conversion.options;
    const bool isFloat = to.isFloat;

    ColourMap map;
    for (int k = 0; k < 3 && k < to.componentCount; ++k) {
        const Coding out = isFloat ? Coding{-options.mean[k] / options.std[k], 1 / options.std[k]}
                                   : codingOf(to, resolvedColour(conversion.output).range, k);
        double offset = out.zero;
        for (int c = 0; c < 3; ++c) {
            const Coding in = codingOf(from, conversion.input.colour.range, c);
            double level = 0;
            for (int via = 0; via < 3; ++via)
                level += encode[k][via] * decode[via][c];
            map.gain[k][c] = snapped(level) * out.span / in.span;
            offset -= map.gain[k][c] * in.zero;
        }
        map.offset[k] = snapped(offset);
        map.low[k] = isFloat ? out.zero : 0;
        map.high[k] = isFloat ? out.zero + out.span : std::ldexp(1, to.depth) - 1;
        const double bars = out.zero + (to.model == Model::Yuv && k > 0 ? 0 : out.span * options.pad / 255);
        map.bars[k] = isFloat ? bars : std::round(bars);
    }
    const double opaque = std::ldexp(1, to.depth) - 1;
    if (from.hasAlpha() && to.hasAlpha())
        map.gain[3][3] = opaque / (std::ldexp(1, from.depth) - 1);
    else
        map.offset[3] = opaque;
    map.high[3] = map.bars[3] = opaque;
    return map;
}

}  // namespace framelane::kernels
