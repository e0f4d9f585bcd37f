// SPDX-License-Identifier: MIT
#include "compute/convert/blocks.h"

#include <fmt/core.h>
#include <framelane/error.h>

#include <algorithm>
#include <bit>

namespace framelane::compute::convert {
namespace {

using kernels::FormatInfo;

/// Mesa 22's lavapipe silently ends an invocation's loops after 65,535 iterations in all, and a real GPU's
/// watchdog ends a long invocation. The limit leaves room for the loops around the taps.
constexpr int64_t kMostTurns = 64000;
/// Slices are made this short where they can be, so that there are enough of them to fill a GPU.
constexpr int64_t kTurnsOfSlice = 4096;
constexpr int kFloatBits = 24;

int gridOfComponent(const FormatInfo& info, int component) {
    return info.chromaShiftX != 0 && kernels::gridOf(component) == kernels::Grid::Chroma ? 1 : 0;
}

bool fillsWords(const FormatInfo& info, int plane, int pixels) {
    const kernels::PlaneInfo& shape = info.planes[plane];
    return pixels % (1 << info.chromaShiftX) == 0 && pixels * shape.groupBytes % (4 * shape.groupPixels) == 0;
}

int narrowestBlock(const FormatInfo& info) {
    int pixels = 1;
    for (int plane = 0; plane < info.planeCount; ++plane)
        for (const int step = pixels; !fillsWords(info, plane, pixels);)
            pixels += step;
    return pixels;
}

bool areBoxes(const kernels::Taps& taps) {
    if (taps.step != 1 && taps.maxCount != 1)
        return false;
    for (int i = 0; i < taps.size(); ++i)
        if (taps.first[i] != i * taps.maxCount)
            return false;
    const auto share = float(1.0 / taps.maxCount);
    return std::ranges::all_of(taps.weights, [&](float weight) { return weight == share; });
}

// Computes Path::ownSamples for blocks that are `width` pixels wide.
int ownSamples(const Blocks& blocks, int index, int width) {
    const Path& path = blocks.paths[index];
    if (!path.boxes[0] || blocks.from.isMosaic() || blocks.turns)
        return 0;
    const int samples = (width >> index % kGrids * blocks.to.chromaShiftX) * path.taps[0].maxCount;
    const int pixels = samples << index / kGrids * blocks.from.chromaShiftX;
    for (int c = 0; c < blocks.from.componentCount; ++c)
        if ((path.reads >> c & 1) != 0 && !fillsWords(blocks.from, blocks.from.components[c].plane, pixels))
            return 0;
    return samples;
}

// The narrowest block that reads words of its own wherever it reads boxes, or else the narrowest of all.
int blockWidth(const Blocks& blocks, int outputWidth) {
    const int narrowest = narrowestBlock(blocks.to);
    for (int width = narrowest; width <= kWidestBlock; width += narrowest) {
        bool suits = outputWidth % width == 0;
        for (int index = 0; index < int(blocks.paths.size()); ++index)
            suits = suits && (!blocks.paths[index].boxes[0] || ownSamples(blocks, index, width) != 0);
        if (suits)
            return width;
    }
    return narrowest;
}

// The work of the invocations if the rows are first summed in `slices`, or without that step if it is 0.
struct Effort {
    int64_t blockTurns = 0;
    int64_t sliceTurns = 0;
    bool possible = false;
};

Effort effortOf(const Blocks& blocks, int slices) {
    Effort effort;
    int longestSum = 0;
    for (int index = 0; index < int(blocks.paths.size()); ++index) {
        const int across = blocks.paths[index].taps[0].maxCount;
        const int down = blocks.paths[index].taps[1].maxCount;
        const int rows = slices == 0 ? down : (down + slices - 1) / slices;
        const int64_t turns = int64_t{rows} * (across + 2);
        const int samples =
            down == 0 ? 0 : blocks.samplesAcross(index % kGrids) * blocks.samplesDown(index % kGrids);
        effort.blockTurns += samples * (slices == 0 ? turns : slices + 2);
        effort.sliceTurns += slices == 0 ? 0 : turns;
        longestSum = std::max(longestSum, across + rows + slices);
    }
    // Each addition can lose half of a float's last bit, and together they may lose half a code value.
    const bool precise = blocks.to.isFloat || longestSum <= 1 << (kFloatBits - blocks.to.depth);
    effort.possible = precise && std::max(effort.blockTurns, effort.sliceTurns) <= kMostTurns;
    return effort;
}

// Computes Blocks::slices.
int sliceCount(const Blocks& blocks, const kernels::Conversion& conversion) {
    if (effortOf(blocks, 0).possible)
        return 0;
    int best = 0;
    for (int slices = 1; slices <= conversion.source.height / conversion.picture.height + 1; slices *= 2) {
        const Effort effort = effortOf(blocks, slices);
        if (effort.possible && effort.sliceTurns <= kTurnsOfSlice)
            return slices;
        if (effort.possible)
            best = slices;
    }
    if (best == 0)
        throw Error(
            ErrorCode::BadInput,
            fmt::format("a GPU cannot average {} {}x{} down to {} {}x{} in one step", blocks.from.name,
                        conversion.source.width, conversion.source.height, blocks.to.name,
                        conversion.picture.width, conversion.picture.height),
            "use two converts that each shrink a side at most 128 times, or filter=bilinear, or on=cpu");
    return best;
}

// Computes Blocks::colour.
kernels::ColourMap firstColourMap(const kernels::Conversion& conversion) {
    kernels::ColourMap map = kernels::makeColourMap(conversion);
    if (!conversion.transform)
        return map;
    const kernels::ColourMap toRgb =
        kernels::makeColourMap(kernels::beforeTransforming(conversion, kernels::Grid::Luma));
    for (int k = 0; k < 3; ++k) {
        map.gain[k] = toRgb.gain[k];
        map.offset[k] = toRgb.offset[k];
        map.low[k] = toRgb.low[k];
        map.high[k] = toRgb.high[k];
    }
    return map;
}

}  // namespace

Blocks::Blocks(const kernels::Conversion& conversion)
    : from(kernels::formatInfo(conversion.input.pixels)),
      to(kernels::formatInfo(conversion.output.pixels).withSpareAsAlpha()),
      unturned(kernels::beforeTurning(conversion, conversion.output.pixels)),
      turns(conversion.turn != kernels::Turn{}),
      colour(firstColourMap(conversion)) {
    for (int k = 0; k < to.componentCount; ++k) {
        writes[gridOfComponent(to, k)] |= 1 << k;
        for (int c = 0; c < from.componentCount; ++c)
            if (conversion.transform && k < 3 ? c < 3 : colour.gain[k][c] != 0)
                paths[kGrids * gridOfComponent(from, c) + gridOfComponent(to, k)].reads |= 1 << c;
    }
    for (int index = 0; index < int(paths.size()); ++index) {
        Path& path = paths[index];
        for (int axis = 0; axis < 2 && path.reads != 0; ++axis) {
            path.taps[axis] = kernels::makeTaps(unturned, kernels::Axis(axis), kernels::Grid(index / kGrids),
                                                kernels::Grid(index % kGrids));
            path.boxes[axis] = areBoxes(path.taps[axis]);
        }
    }

    const VideoFormat& output = conversion.output;
    width = conversion.hasBars() ? narrowestBlock(to) : blockWidth(*this, output.width);
    height = 1 << to.chromaShiftY;
    const int blockBytes = 4 * wordsAcross(0);
    across = (int(to.rowBytes(0, output.width)) + blockBytes - 1) / blockBytes;
    down = (output.height + height - 1) / height;
    ragged = conversion.hasBars() || across * width != output.width || down * height != output.height;
    slices = sliceCount(*this, unturned);
    for (int index = 0; index < int(paths.size()) && !ragged && slices == 0; ++index)
        paths[index].ownSamples = ownSamples(*this, index, width);
}

int Blocks::wordsAcross(int plane) const {
    return width * to.planes[plane].groupBytes / (4 * to.planes[plane].groupPixels);
}

int Blocks::wordsDown(int plane) const {
    return plane < to.planeCount ? height >> to.planes[plane].rowShift : 0;
}

int64_t Blocks::reads() const {
    int64_t total = 0;
    for (int index = 0; index < int(paths.size()); ++index)
        total += int64_t{samplesAcross(index % kGrids)} * samplesDown(index % kGrids) *
                 paths[index].taps[0].maxCount * paths[index].taps[1].maxCount *
                 std::popcount(unsigned(paths[index].reads));
    return total;
}

}  // namespace framelane::compute::convert
