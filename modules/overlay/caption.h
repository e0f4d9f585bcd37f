// SPDX-License-Identifier: MIT
// The image and the text that overlay's properties put on every frame.
#pragma once

#include <framelane/properties.h>

#include "patch.h"

namespace framelane::overlay {

/// For one thread at a time.
class Caption {
public:
    /// Loads the image. Throws BadInput.
    explicit Caption(const Properties& properties);

    bool empty() const { return !image_ && text_.empty(); }
    /// Throws BadInput if none of it would show.
    void checkFits(const VideoFormat& format) const;

    /// It renders for the first frame, and again after forgetFormat().
    void draw(const WriteView& frame, Painter& painter);
    void forgetFormat() { patch_.reset(); }

private:
    /// Along one axis: a share of the room that the caption leaves, or else a pixel.
    struct Coordinate {
        std::optional<double> share;
        int pixel = 0;

        int resolve(int room, int margin) const;
    };

    void readPosition(const Properties& properties);

    Artwork image_;
    std::string text_;
    Coordinate x_;
    Coordinate y_;
    std::optional<Patch> patch_;
    Rect place_;  ///< Of the patch.
};

}  // namespace framelane::overlay
