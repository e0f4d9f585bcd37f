// SPDX-License-Identifier: MIT
#include "caption.h"

#include <fmt/core.h>
#include <strings.h>

#include <algorithm>
#include <sstream>

#include "box_painter.h"

namespace framelane::overlay {

int Caption::Coordinate::resolve(int room, int margin) const {
    margin = std::min(margin, room / 2);
    return share ? margin + int(*share * (room - 2 * margin)) : pixel;
}

Caption::Caption(const Properties& properties) : text_(properties.find<std::string>("text").value_or("")) {
    constexpr size_t kMaxTextBytes = 4096;
    if (text_.size() > kMaxTextBytes)
        throw Error(ErrorCode::BadInput, "the text is longer than 4096 bytes", "shorten it");
    if (!text_.empty())
        checkText(text_);
    readPosition(properties);
    if (const auto path = properties.find<std::string>("image"))
        image_ = loadPng(*path);
}

void Caption::readPosition(const Properties& properties) {
    const auto position = properties.get<std::string>("position");
    constexpr std::tuple<const char*, double, double> kNamed[] = {
        {"top-left", 0, 0},     {"top-right", 1, 0},  {"bottom-left", 0, 1},
        {"bottom-right", 1, 1}, {"centre", 0.5, 0.5}, {"center", 0.5, 0.5}};
    for (const auto& [name, x, y] : kNamed) {
        if (strcasecmp(name, position.c_str()) == 0) {
            x_.share = x;
            y_.share = y;
            return;
        }
    }
    std::istringstream stream(position);
    char comma = 0;
    if (!(stream >> x_.pixel >> comma >> y_.pixel) || comma != ',' || !(stream >> std::ws).eof() ||
        std::min(x_.pixel, y_.pixel) < 0 || std::max(x_.pixel, y_.pixel) >= kMaxSide)
        throw properties.wrong("position", "top-left, top-right, bottom-left, bottom-right, centre or X,Y");
}

void Caption::checkFits(const VideoFormat& format) const {
    if (!empty() && (x_.pixel >= format.width || y_.pixel >= format.height))
        throw Error(ErrorCode::BadInput,
                    fmt::format("position={},{} is outside frames of {}x{}", x_.pixel, y_.pixel, format.width,
                                format.height),
                    "give a smaller one, or a corner such as bottom-right");
}

void Caption::draw(const WriteView& frame, Painter& painter) {
    if (empty())
        return;
    if (!patch_) {
        const VideoFormat& format = painter.format();
        const int fontPixels = fontPixelsFor(format);
        const Artwork artwork = renderCaption(image_, text_, fontPixels, {format.width, format.height});
        const Size size = sizeOf(artwork);
        const int x = x_.resolve(format.width - size.width, fontPixels / 2);
        const int y = y_.resolve(format.height - size.height, fontPixels / 2);
        const Size grid = painter.grid();
        patch_ = painter.makePatch(artwork, x % grid.width, y % grid.height);
        place_ = {x - x % grid.width, y - y % grid.height};
    }
    painter.draw(frame, *patch_, place_.x, place_.y);
}

}  // namespace framelane::overlay
