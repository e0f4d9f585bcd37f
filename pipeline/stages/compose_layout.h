// SPDX-License-Identifier: MIT
// Where `compose` puts each input, and what it makes of them. It touches no pixel.
#pragma once

#include <framelane/format.h>

#include <map>
#include <optional>
#include <span>
#include <vector>

namespace framelane::stages {

/// The stage's properties. What is left unset follows from input 0.
struct ComposeOptions {
    std::optional<int> columns;
    std::map<size_t, Rect> tiles;  ///< By input.
    std::optional<PixelFormat> format;
    std::optional<int> width;
    std::optional<int> height;
    std::optional<Fraction> rate;
};

struct ComposeLayout {
    VideoFormat output;  ///< With its colour resolved.
    /// One for each input. A later one covers an earlier one.
    std::vector<Rect> tiles;
    /// To be painted black first, so that nothing of the buffer's last frame shows.
    std::vector<Rect> background;
};

/// An absent input has a width of 0. Throws BadInput, naming the property that does not fit.
ComposeLayout planComposition(std::span<const VideoFormat> inputs, const ComposeOptions& options);

}  // namespace framelane::stages
