// SPDX-License-Identifier: MIT
#include "stages/compose_layout.h"

#include <fmt/core.h>
#include <framelane/error.h>

#include <algorithm>
#include <cmath>

#include "base/system.h"
#include "compute/mjpeg/plan.h"
#include "frame/layout.h"
#include "kernels/conversion.h"

namespace framelane::stages {
namespace {

/// Stands in for input 0 while every input is absent.
constexpr VideoFormat kAbsentInput{.pixels = PixelFormat::I420, .width = 640, .height = 360, .rate = {30, 1}};

/// A tile's edges lie on multiples of these, so that no sample belongs to two tiles.
struct TileUnit {
    int x = 1;
    int y = 1;
};

TileUnit tileUnitOf(const VideoFormat& output) {
    const kernels::FormatInfo info = kernels::formatInfo(output.pixels);
    return {info.planes[info.planeCount - 1].groupPixels, (output.field == Field::Progressive ? 1 : 2)
                                                              << info.chromaShiftY};
}

int scaledSide(int side, int numerator, int denominator) {
    return int(std::clamp<int64_t>(std::llround(double(side) * numerator / denominator), 1, INT32_MAX));
}

void layOutGrid(ComposeLayout& layout, size_t inputs, const VideoFormat& lead,
                const ComposeOptions& options) {
    const TileUnit unit = tileUnitOf(layout.output);
    const int columns = options.columns.value_or(int(std::ceil(std::sqrt(double(inputs)))));
    const int rows = (int(inputs) + columns - 1) / columns;
    const int naturalWidth = (columns - 1) * int(roundUp(size_t(lead.width), size_t(unit.x))) + lead.width;
    const int naturalHeight = (rows - 1) * int(roundUp(size_t(lead.height), size_t(unit.y))) + lead.height;
    const auto inProportion = [](int natural, int given, int givenNatural, int step) {
        return int(roundUp(size_t(scaledSide(natural, given, givenNatural)), size_t(std::min(step, 2))));
    };
    VideoFormat& output = layout.output;
    output.width = options.width.value_or(
        options.height ? inProportion(naturalWidth, *options.height, naturalHeight, unit.x) : naturalWidth);
    output.height = options.height.value_or(
        options.width ? inProportion(naturalHeight, *options.width, naturalWidth, unit.y) : naturalHeight);
    if (output.width > kMaxSide || output.height > kMaxSide)
        throw Error(
            ErrorCode::BadInput,
            fmt::format("{} by {} tiles would make {}x{} pixels", columns, rows, output.width, output.height),
            fmt::format("each side can be {} at most; give width and height", kMaxSide));

    const auto edge = [](int index, int count, int side, int step) {
        return index == count
                   ? side
                   : int(int64_t(roundUp(size_t(side), size_t(step))) * index / count) / step * step;
    };
    for (int cell = 0; cell < columns * rows; ++cell) {
        const int x = edge(cell % columns, columns, output.width, unit.x);
        const int y = edge(cell / columns, rows, output.height, unit.y);
        const Rect tile{x, y, edge(cell % columns + 1, columns, output.width, unit.x) - x,
                        edge(cell / columns + 1, rows, output.height, unit.y) - y};
        if (tile.width < 1 || tile.height < 1)
            throw Error(ErrorCode::BadInput,
                        fmt::format("{}x{} is too small for {} by {} tiles", output.width, output.height,
                                    columns, rows),
                        "make it larger, or change columns");
        (size_t(cell) < inputs ? layout.tiles : layout.background).push_back(tile);
    }
}

void checkTile(size_t input, const Rect& tile, const VideoFormat& output) {
    const std::string given =
        fmt::format("tile.{}={},{},{},{}", input, tile.x, tile.y, tile.width, tile.height);
    const int right = tile.x + tile.width;
    const int bottom = tile.y + tile.height;
    if (tile.width < 1 || tile.height < 1 || right > output.width || bottom > output.height)
        throw Error(
            ErrorCode::BadInput,
            fmt::format("{} does not lie inside the {}x{} output", given, output.width, output.height),
            "give X,Y,WIDTH,HEIGHT in output pixels, from the top left corner");
    const TileUnit unit = tileUnitOf(output);
    if (tile.x % unit.x != 0 || tile.y % unit.y != 0 || (right % unit.x != 0 && right != output.width) ||
        (bottom % unit.y != 0 && bottom != output.height))
        throw Error(ErrorCode::BadInput,
                    fmt::format("{} would split samples of {}", given, toString(output.pixels)),
                    fmt::format("make X and WIDTH multiples of {}, and Y and HEIGHT of {}", unit.x, unit.y));
}

void layOutTiles(ComposeLayout& layout, size_t inputs, const ComposeOptions& options) {
    if (const size_t last = options.tiles.rbegin()->first; last >= inputs)
        throw Error(ErrorCode::BadInput, fmt::format("there is no input {0} for tile.{0}", last),
                    fmt::format("it has {}, counted from 0; join another with '! NAME.'", inputs));
    int right = 1;
    int bottom = 1;
    for (size_t input = 0; input < inputs; ++input) {
        const auto tile = options.tiles.find(input);
        if (tile == options.tiles.end())
            throw Error(ErrorCode::BadInput, fmt::format("input {} has no tile", input),
                        fmt::format("add tile.{}=X,Y,WIDTH,HEIGHT", input));
        layout.tiles.push_back(tile->second);
        right = std::max(right, tile->second.x + tile->second.width);
        bottom = std::max(bottom, tile->second.y + tile->second.height);
    }
    layout.output.width = options.width.value_or(right);
    layout.output.height = options.height.value_or(bottom);

    int64_t area = 0;
    bool overlap = false;
    const Rect whole{0, 0, layout.output.width, layout.output.height};
    for (size_t input = 0; input < inputs; ++input) {
        const Rect& tile = layout.tiles[input];
        checkTile(input, tile, layout.output);
        area += int64_t{tile.width} * tile.height;
        for (const Rect& other : std::span(layout.tiles).first(input))
            overlap |= tile.x < other.x + other.width && other.x < tile.x + tile.width &&
                       tile.y < other.y + other.height && other.y < tile.y + tile.height;
    }
    const bool covered = std::ranges::count(layout.tiles, whole) > 0 ||
                         (!overlap && area == int64_t{whole.width} * whole.height);
    if (!covered)
        layout.background.push_back(whole);
}

}  // namespace

ComposeLayout planComposition(std::span<const VideoFormat> inputs, const ComposeOptions& options) {
    const auto present =
        std::ranges::find_if(inputs, [](const VideoFormat& input) { return input.width != 0; });
    const VideoFormat lead = present == inputs.end() ? kAbsentInput : compute::mjpeg::nominalFormat(*present);
    // The output is tagged as `convert` would tag input 0 in that format.
    ComposeLayout layout{.output = kernels::planConversion(lead, {.format = options.format}).output};
    layout.output.colour = kernels::resolvedColour(layout.output);
    layout.output.rate = options.rate.value_or(lead.rate);
    if (options.tiles.empty())
        layOutGrid(layout, inputs.size(), lead, options);
    else
        layOutTiles(layout, inputs.size(), options);
    // A picture that is fitted into its tile has square pixels there.
    layout.output.pixelAspect = {1, 1};
    checkSize(layout.output);
    return layout;
}

}  // namespace framelane::stages
