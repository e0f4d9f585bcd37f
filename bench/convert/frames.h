// SPDX-License-Identifier: MIT
// Rings of packed frames, and Framelane as a contender on them.
#pragma once

#include <framelane/processor.h>

#include "harness.h"

namespace framelane::bench {

/// A packed frame in someone else's memory.
struct Image {
    PixelFormat pixels{};
    int width = 0;
    int height = 0;
    std::array<uint8_t*, 4> data{};
    std::array<int, 4> stride{};

    uint8_t* row(int plane, int y) const { return data[plane] + ptrdiff_t{y} * stride[plane]; }
};

/// One frame's work.
using Convert = std::function<void(const Image& input, const Image& output)>;

struct Peer {
    std::string name;
    Convert convert;
    /// False for one that keeps its picture to itself, and so is spared a copy.
    bool writesOutput = true;
};

size_t frameBytes(const VideoFormat& format);
Image imageAt(const VideoFormat& format, uint8_t* memory);

/// Cuts all of a ring's memory into frames of one format, so that one ring serves many formats.
class Frames {
public:
    Frames(const Ring& ring, const VideoFormat& format);

    const VideoFormat& format() const { return frames_.front().format(); }
    Frame& frame(size_t number) { return frames_[number % frames_.size()]; }
    const Image& image(size_t number) const { return images_[number % images_.size()]; }

    /// Gives every frame the same smooth picture, on which all filters nearly agree.
    void paint();

private:
    std::vector<Frame> frames_;
    std::vector<Image> images_;
};

/// A ring that is large enough for any frame here.
Ring makeRing();

/// Runs a `convert` with these properties through the public API.
Contender framelane(const std::string& properties, Frames& input, Frames& output, int threads = 1);
Contender contender(const Peer& peer, Frames& input, Frames& output);
/// The loops of which the fastest is the memory floor.
std::vector<Contender> floors(Frames& input, Frames& output);

VideoFormat outputFormat(const VideoFormat& input, const std::string& properties);
/// The mean difference between two frames, in 8-bit code values.
double meanDifference(const VideoFormat& format, const Image& a, const Image& b);

}  // namespace framelane::bench
