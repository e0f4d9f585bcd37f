// SPDX-License-Identifier: MIT
// Draws detections: an outline for each, with its label and score on a plate.
#pragma once

#include <map>

#include "boxes.h"
#include "patch.h"

namespace framelane::overlay {

/// The height of letters on frames of this format.
int fontPixelsFor(const VideoFormat& format);

/// It renders each label and score once, and keeps the result. For one thread at a time.
class BoxPainter {
public:
    /// `painter` must outlive it.
    explicit BoxPainter(Painter& painter) : painter_(painter) {}

    /// `placement` is the frame's, and maps the boxes onto it.
    void draw(const WriteView& frame, std::span<const Box> boxes, const std::optional<Placement>& placement);

private:
    static constexpr size_t kColours = 8;

    std::optional<Rect> visiblePart(const Box& box, const std::optional<Placement>& placement) const;
    void drawOutline(const WriteView& frame, const Rect& rect, size_t colour);
    void drawPlates(const WriteView& frame, const Box& box, const Rect& rect, size_t colour);
    const Patch& plate(std::string_view text, size_t colour);

    Painter& painter_;
    std::array<std::optional<Patch>, kColours> solids_;
    std::array<std::map<std::string, Patch, std::less<>>, kColours> plates_;
    size_t platePixels_ = 0;
};

}  // namespace framelane::overlay
