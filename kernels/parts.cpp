// SPDX-License-Identifier: MIT
#include "kernels/parts.h"

namespace framelane::kernels {
namespace {

int sampleCount(const Sampling& sampling) {
    return (sampling.length + sampling.pitch - 1) / sampling.pitch;
}

// The same samples, counted from the other end.
Sampling reversedSampling(Sampling sampling) {
    const int count = sampleCount(sampling);
    sampling.halfPixels = 2 * sampling.length - 2 * sampling.pitch * (count - 1) - sampling.halfPixels;
    sampling.swapsFields = (sampling.length + count) % 2 != 0;
    return sampling;
}

// Gives a part the samplings that `of(axis, grid)` returns, unless it has them anyway.
template <class Function>
void placeSamples(Conversion& part, const Function& of) {
    part.sampling.reset();
    std::array<std::array<Sampling, 2>, 2> wanted;
    bool usual = true;
    for (const Axis axis : {Axis::X, Axis::Y}) {
        for (const Grid grid : {Grid::Luma, Grid::Chroma}) {
            Sampling& sampling = wanted[size_t(axis)][size_t(grid)];
            sampling = of(axis, grid);
            sampling.swapsFields &= axis == Axis::Y && part.input.field != Field::Progressive;
            usual = usual && sampling == outputSampling(part, axis, grid);
        }
    }
    if (!usual)
        part.sampling = wanted;
}

void resizePart(Conversion& part, int width, int height) {
    part.picture = {0, 0, width, height};
    part.output.width = width;
    part.output.height = height;
}

}  // namespace

Conversion pictureAlone(const Conversion& conversion, PixelFormat pixels) {
    Conversion part = conversion;
    // Grey made from RGB takes its weights from the height, which is about to change.
    part.options.matrix = outputMatrix(conversion);
    part.output.pixels = pixels;
    resizePart(part, conversion.picture.width, conversion.picture.height);
    return part;
}

Conversion beforeTurning(const Conversion& conversion, PixelFormat pixels) {
    const Turn turn = conversion.turn;
    Conversion part = pictureAlone(conversion, pixels);
    part.turn = {};
    resizePart(part, conversion.unturnedSize().width, conversion.unturnedSize().height);
    part.output.colour.siting = conversion.input.colour.siting;
    placeSamples(part, [&](Axis axis, Grid grid) {
        const bool across = (axis == Axis::X) != turn.transposes;
        const Sampling sampling = outputSampling(conversion, across ? Axis::X : Axis::Y, grid);
        return (across ? turn.reversesX : turn.reversesY) ? reversedSampling(sampling) : sampling;
    });
    part.kind = kindNeeded(part);
    return part;
}

Conversion beforeTransforming(const Conversion& conversion, Grid grid) {
    Conversion part = conversion;
    part.transform.reset();
    part.options.mean = ConvertOptions{}.mean;
    part.options.std = ConvertOptions{}.std;
    part.output.pixels = PixelFormat::RgbpF32;
    part.output.colour = {.range = Range::Full};
    resizePart(part, sampleCount(outputSampling(conversion, Axis::X, grid)),
               sampleCount(outputSampling(conversion, Axis::Y, grid)));
    placeSamples(part, [&](Axis axis, Grid) { return outputSampling(conversion, axis, grid); });
    return part;
}

ColourMap afterTransforming(const Conversion& conversion) {
    Conversion fromRgb = conversion;
    fromRgb.options.matrix = outputMatrix(conversion);
    fromRgb.input.pixels = PixelFormat::Rgb;
    fromRgb.input.colour = {.range = Range::Full};
    ColourMap map = makeColourMap(fromRgb);
    for (auto& gains : map.gain)
        for (double& gain : gains)
            gain *= 255;
    return map;
}

}  // namespace framelane::kernels
