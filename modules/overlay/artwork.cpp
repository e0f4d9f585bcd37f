// SPDX-License-Identifier: MIT
#include "artwork.h"

#include <endian.h>
#include <fmt/core.h>
#include <framelane/error.h>
#include <framelane/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <fstream>
#include <sstream>
#include <vector>

namespace framelane::overlay {
namespace {

/// A surface, and a context that draws on it.
class Drawing {
public:
    Drawing(Size size, int fontPixels)
        : artwork_(cairo_image_surface_create(CAIRO_FORMAT_ARGB32, size.width, size.height)),
          context_(cairo_create(artwork_.get())) {
        cairo_select_font_face(get(), "sans-serif", CAIRO_FONT_SLANT_NORMAL, CAIRO_FONT_WEIGHT_NORMAL);
        cairo_set_font_size(get(), fontPixels);
        // A desktop's setting for its own screen would give the letters coloured edges.
        cairo_set_antialias(get(), CAIRO_ANTIALIAS_GRAY);
    }

    cairo_t* get() const { return context_.get(); }

    Artwork finish() {
        if (const cairo_status_t status = cairo_status(get()); status != CAIRO_STATUS_SUCCESS)
            throw Error(ErrorCode::Failed,
                        fmt::format("Cairo cannot draw: {}", cairo_status_to_string(status)));
        cairo_surface_flush(artwork_.get());
        return std::move(artwork_);
    }

private:
    Artwork artwork_;
    std::unique_ptr<cairo_t, CairoDestroy> context_;
};

/// Lines of text, with a margin around them.
struct TextBlock {
    TextBlock(std::vector<std::string> textLines, int fontPixels)
        : lines(std::move(textLines)), margin(fontPixels / 5) {
        const Drawing probe({1, 1}, fontPixels);
        cairo_font_extents(probe.get(), &font);
        double width = 0;
        for (const std::string& line : lines) {
            cairo_text_extents_t extents{};
            cairo_text_extents(probe.get(), line.c_str(), &extents);
            width = std::max(width, extents.x_advance);
        }
        const auto limited = [](double pixels) {
            return int(std::clamp<double>(std::ceil(pixels), 1, kMaxSide));
        };
        size = {limited(width + 2 * margin), limited(font.height * double(lines.size()))};
    }

    void show(cairo_t* context, int top) const {
        double baseline = top + font.ascent;
        for (const std::string& line : lines) {
            cairo_move_to(context, margin, baseline);
            cairo_show_text(context, line.c_str());
            baseline += font.height;
        }
    }

    std::vector<std::string> lines;
    int margin;
    cairo_font_extents_t font{};
    Size size;
};

std::vector<std::string> linesOf(const std::string& text) {
    std::vector<std::string> lines;
    std::istringstream stream(text);
    for (std::string line; std::getline(stream, line);) {
        std::erase(line, '\r');
        std::ranges::replace(line, '\t', ' ');
        lines.push_back(line);
    }
    return lines;
}

}  // namespace

Size sizeOf(const Artwork& artwork) {
    return {cairo_image_surface_get_width(artwork.get()), cairo_image_surface_get_height(artwork.get())};
}

Artwork loadPng(const std::string& path) {
    // The sides are checked before Cairo allocates for them. They follow the signature and IHDR's head.
    struct {
        char signature[16];
        uint32_t width;
        uint32_t height;
    } header{};
    std::ifstream file(path, std::ios::binary);
    if (!file)
        throw Error(ErrorCode::BadInput,
                    fmt::format("cannot open the image {}: {}", path, std::strerror(errno)));
    if (!file.read(reinterpret_cast<char*>(&header), sizeof header) ||
        std::memcmp(header.signature, "\x89PNG", 4) != 0)
        throw Error(ErrorCode::BadInput, fmt::format("the image {} is not a PNG", path), "save it as one");
    constexpr uint32_t kLargestSide = 8192;
    if (be32toh(header.width) > kLargestSide || be32toh(header.height) > kLargestSide)
        throw Error(
            ErrorCode::BadInput,
            fmt::format("the image {} is {}x{}", path, be32toh(header.width), be32toh(header.height)),
            fmt::format("it is drawn at its own size; make it at most {} pixels a side", kLargestSide));

    Artwork image(cairo_image_surface_create_from_png(path.c_str()));
    if (cairo_surface_status(image.get()) != CAIRO_STATUS_SUCCESS)
        throw Error(ErrorCode::BadInput, fmt::format("the image {} is damaged or cut short", path),
                    "save it again");
    return image;
}

void checkText(const std::string& text) {
    const Drawing probe({1, 1}, 1);
    cairo_text_extents_t extents{};
    cairo_text_extents(probe.get(), text.c_str(), &extents);
    if (cairo_status(probe.get()) == CAIRO_STATUS_INVALID_STRING)
        throw Error(ErrorCode::BadInput, "the text is not UTF-8", "convert it, as with iconv");
}

Artwork renderSolid(Size size, Rgb colour) {
    Drawing drawing(size, 1);
    cairo_set_source_rgb(drawing.get(), colour.red, colour.green, colour.blue);
    cairo_paint(drawing.get());
    return drawing.finish();
}

Artwork renderLabel(const std::string& text, int fontPixels, Rgb colour, Size grid) {
    std::string line = text;
    std::ranges::replace_if(
        line, [](char c) { return uint8_t(c) < ' '; }, ' ');
    const TextBlock block({line}, fontPixels);
    const auto onGrid = [](int pixels, int step) {
        return std::min((pixels + step - 1) / step, kMaxSide / step) * step;
    };
    Drawing drawing({onGrid(block.size.width, grid.width), onGrid(block.size.height, grid.height)},
                    fontPixels);
    cairo_set_source_rgb(drawing.get(), colour.red, colour.green, colour.blue);
    cairo_paint(drawing.get());
    cairo_set_source_rgb(drawing.get(), 0, 0, 0);
    block.show(drawing.get(), 0);
    return drawing.finish();
}

Artwork renderCaption(const Artwork& image, const std::string& text, int fontPixels, Size limit) {
    const Size picture = image ? sizeOf(image) : Size{};
    const TextBlock block(linesOf(text), fontPixels);
    const Size words = text.empty() ? Size{} : block.size;
    Drawing drawing({std::min(std::max(picture.width, words.width), limit.width),
                     std::min(picture.height + words.height, limit.height)},
                    fontPixels);
    if (image) {
        cairo_set_source_surface(drawing.get(), image.get(), 0, 0);
        cairo_paint(drawing.get());
    }
    cairo_set_source_rgba(drawing.get(), 0, 0, 0, 0.6);
    cairo_rectangle(drawing.get(), 0, picture.height, words.width, words.height);
    cairo_fill(drawing.get());
    cairo_set_source_rgb(drawing.get(), 1, 1, 1);
    block.show(drawing.get(), picture.height);
    return drawing.finish();
}

}  // namespace framelane::overlay
