// SPDX-License-Identifier: MIT
#include "box_painter.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace framelane::overlay {
namespace {

/// All are light enough for black text. A box with no label has the first.
constexpr Rgb kPalette[] = {{0, 1, 0},     {1, 0.8, 0},   {0, 0.9, 1},   {1, 0.5, 0.8},
                            {1, 0.5, 0.2}, {0.7, 0.6, 1}, {0.5, 1, 0.8}, {1, 1, 0.5}};
/// Beyond this the plates are rendered afresh, so that ever new labels cannot use up the memory.
constexpr size_t kMostPlatePixels = size_t{8} << 20;

/// A label has the same colour in every frame and every run.
size_t colourOf(const std::string& label) {
    size_t hash = 0;
    for (const char c : label)
        hash = (hash * 31 + uint8_t(c)) % 1009;
    return hash % std::size(kPalette);
}

}  // namespace

int fontPixelsFor(const VideoFormat& format) {
    return std::max(12, std::min(format.width, format.height) / 45);
}

std::optional<Rect> BoxPainter::visiblePart(const Box& box, const std::optional<Placement>& placement) const {
    const VideoFormat& format = painter_.format();
    const RectF mapped = placement ? fromSource(*placement, box.rect) : box.rect;
    const Size grid = painter_.chromaGrid();
    // fmax() gives 0 for a NaN, which the sum of two huge numbers can be.
    const auto edge = [](double position, int step, int limit) {
        return std::min(int(std::lround(std::fmin(std::fmax(position, 0), limit) / step)) * step, limit);
    };
    const int left = edge(mapped.x, grid.width, format.width);
    const int top = edge(mapped.y, grid.height, format.height);
    const int right = edge(mapped.x + mapped.width, grid.width, format.width);
    const int bottom = edge(mapped.y + mapped.height, grid.height, format.height);
    return right > left && bottom > top ? std::optional(Rect{left, top, right - left, bottom - top})
                                        : std::nullopt;
}

void BoxPainter::drawOutline(const WriteView& frame, const Rect& rect, size_t colour) {
    const VideoFormat& format = painter_.format();
    std::optional<Patch>& solid = solids_[colour];
    if (!solid) {
        const Size grid = painter_.grid();
        solid = painter_.makePatch(renderSolid(
            {(format.width + grid.width - 1) / grid.width * grid.width, grid.height}, kPalette[colour]));
    }
    const int thickness = 2 * std::max(1, std::min(format.width, format.height) / 1080);
    const auto [x, y, width, height] = rect;
    if (width <= 2 * thickness || height <= 2 * thickness)
        return painter_.fill(frame, *solid, rect);
    // At the edge of a frame with an odd side, the inner edge is moved onto the grid.
    const Size grid = painter_.chromaGrid();
    const int innerRight = (x + width - thickness) / grid.width * grid.width;
    const int innerBottom = (y + height - thickness) / grid.height * grid.height;
    const int sides = innerBottom - y - thickness;
    painter_.fill(frame, *solid, {x, y, width, thickness});
    painter_.fill(frame, *solid, {x, y + thickness, thickness, sides});
    painter_.fill(frame, *solid, {innerRight, y + thickness, x + width - innerRight, sides});
    painter_.fill(frame, *solid, {x, innerBottom, width, y + height - innerBottom});
}

const Patch& BoxPainter::plate(std::string_view text, size_t colour) {
    auto found = plates_[colour].find(text);
    if (found == plates_[colour].end()) {
        const std::string key(text);
        Patch patch = painter_.makePatch(
            renderLabel(key, fontPixelsFor(painter_.format()), kPalette[colour], painter_.grid()));
        platePixels_ += size_t(patch.size.width) * patch.size.height;
        found = plates_[colour].emplace(key, std::move(patch)).first;
    }
    return found->second;
}

void BoxPainter::drawPlates(const WriteView& frame, const Box& box, const Rect& rect, size_t colour) {
    if (platePixels_ > kMostPlatePixels) {
        plates_ = {};
        platePixels_ = 0;
    }
    // The score has a plate of its own, as it changes more often than the label.
    std::array<const Patch*, 2> plates{};
    if (!box.label.empty())
        plates[0] = &plate(box.label, colour);
    if (std::array<char, 12> text{}; box.score)
        plates[1] = &plate(
            {text.data(), fmt::format_to_n(text.data(), text.size(), "{:.2f}", *box.score).out}, colour);

    Size size;
    for (const Patch* each : plates)
        if (each)
            size = {size.width + each->size.width, each->size.height};
    const int step = painter_.grid().width;
    int x = std::max(std::min(rect.x, painter_.format().width - size.width), 0) / step * step;
    const int y = rect.y >= size.height ? rect.y - size.height : rect.y;
    for (const Patch* each : plates) {
        if (each) {
            painter_.draw(frame, *each, x, y);
            x += each->size.width;
        }
    }
}

void BoxPainter::draw(const WriteView& frame, std::span<const Box> boxes,
                      const std::optional<Placement>& placement) {
    static_assert(std::size(kPalette) == kColours);
    // The plates come last, so that no outline crosses out a label.
    for (const Box& box : boxes)
        if (const std::optional<Rect> rect = visiblePart(box, placement))
            drawOutline(frame, *rect, colourOf(box.label));
    for (const Box& box : boxes)
        if (const std::optional<Rect> rect = visiblePart(box, placement))
            drawPlates(frame, box, *rect, colourOf(box.label));
}

}  // namespace framelane::overlay
