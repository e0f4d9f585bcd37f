// SPDX-License-Identifier: MIT
// Test frames between guard pages, and random conversions to run on them.
#pragma once

#include "model.h"

#include <memory>
#include <random>

namespace framelane::model {

/// Each plane has a mapping of its own, and touches an inaccessible page with its last byte or its first.
/// Every byte starts as 0xFF.
class Image {
public:
    enum class Guard { After, Before };

    explicit Image(const VideoFormat& format, size_t rowPadding = 0, Guard guard = Guard::After);

    const kernels::OutputPlanes& out() const { return planes_; }
    kernels::InputPlanes in() const;

    /// Sets the bytes of every row, and not the padding between rows.
    void fill(uint8_t byte);
    /// The rows of every plane, one after another.
    std::vector<uint8_t> bytes() const;
    /// Every accessible byte outside the rows is still 0xFF.
    bool paddingIsUntouched() const;

private:
    struct Unmap {
        size_t length;
        void operator()(uint8_t* address) const;
    };

    VideoFormat format_;
    kernels::OutputPlanes planes_;
    std::vector<std::unique_ptr<uint8_t, Unmap>> mappings_;
};

/// A conversion that computes pixels, with tags, fields, sizes, crop, fit, filter and levels all drawn at
/// random. No side is much above `maxWidth` by `maxHeight`.
kernels::Conversion drawConversion(std::mt19937& random, PixelFormat from, PixelFormat to, int maxWidth = 300,
                                   int maxHeight = 24);

/// The same between any two formats, with a turn, a colour transform, or both.
kernels::Conversion drawTurnOrTransform(std::mt19937& random, int maxWidth, int maxHeight);

}  // namespace framelane::model
