// SPDX-License-Identifier: MIT
// Artwork in a frame's own format, so that drawing it is a copy or a blend of the samples that it covers.
#pragma once

#include <framelane/packing.h>
#include <framelane/processor.h>

#include "artwork.h"

namespace framelane::overlay {

struct Patch {
    /// Whole groups of one row that are not transparent.
    struct Run {
        int row = 0;
        size_t offset = 0;
        size_t bytes = 0;
    };
    struct Plane {
        size_t rowBytes = 0;
        int rows = 0;
        std::vector<uint8_t> bytes{};
        /// For each sample, where alphaIndex() says. Empty if the patch is opaque.
        std::vector<uint8_t> alpha{};
        std::vector<Run> runs{};
    };

    Size size;
    std::vector<Plane> planes{};
};

/// Makes and draws patches for frames of one format. For one thread at a time.
class Painter {
public:
    /// Throws BadInput for a format that cannot be drawn on.
    static PixelPacking packingFor(PixelFormat format);

    explicit Painter(const VideoFormat& format);

    const VideoFormat& format() const { return format_; }
    /// A patch starts at a multiple of this.
    Size grid() const { return grid_; }
    /// The edges of a filled rectangle are multiples of this, or the frame's.
    Size chromaGrid() const { return {packing_.chromaWidth, grid_.height}; }

    /// The artwork lies `left` and `top` pixels into the patch, which is transparent around it.
    Patch makePatch(const Artwork& artwork, int left = 0, int top = 0);
    /// What lies beyond the frame's right or bottom edge is left out.
    void draw(const WriteView& frame, const Patch& patch, int x, int y) const;
    /// `solid` is an opaque patch of one colour, as wide as the frame. The rectangle lies within the frame.
    void fill(const WriteView& frame, const Patch& solid, const Rect& rect) const;

private:
    VideoFormat format_;
    PixelPacking packing_;
    Size grid_{1, 1};
    Processor converter_;
};

}  // namespace framelane::overlay
