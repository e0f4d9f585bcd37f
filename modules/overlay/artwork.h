// SPDX-License-Identifier: MIT
// What overlay draws, rendered by Cairo as premultiplied RGBA.
#pragma once

#include <cairo.h>

#include <memory>
#include <string>

namespace framelane::overlay {

struct CairoDestroy {
    void operator()(cairo_surface_t* surface) const { cairo_surface_destroy(surface); }
    void operator()(cairo_t* context) const { cairo_destroy(context); }
};

/// An image surface of CAIRO_FORMAT_ARGB32, unless it was loaded from a file.
using Artwork = std::unique_ptr<cairo_surface_t, CairoDestroy>;

struct Size {
    int width = 0;
    int height = 0;
};

/// sRGB, from 0 to 1.
struct Rgb {
    double red = 0;
    double green = 0;
    double blue = 0;
};

Size sizeOf(const Artwork& artwork);

/// Throws BadInput for a file that is no PNG, or has a side of more than 8192 pixels.
Artwork loadPng(const std::string& path);
/// Throws BadInput for text that is not UTF-8.
void checkText(const std::string& text);

Artwork renderSolid(Size size, Rgb colour);
/// One line of black text on an opaque plate, whose sides are multiples of `grid`.
Artwork renderLabel(const std::string& text, int fontPixels, Rgb colour, Size grid);
/// The image, if any, above the lines of white text on a dark plate. Whatever exceeds `limit` is cut off.
Artwork renderCaption(const Artwork& image, const std::string& text, int fontPixels, Size limit);

}  // namespace framelane::overlay
