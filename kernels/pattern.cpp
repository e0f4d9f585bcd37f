// SPDX-License-Identifier: MIT
#include "kernels/pattern.h"

#include <fmt/core.h>
#include <framelane/error.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "kernels/cpu/samples.h"
#include "kernels/luma_weights.h"

namespace framelane::kernels {
namespace {

struct PatternColour {
    double red;
    double green;
    double blue;
};

constexpr int kBarCount = 8;
/// The bars, then the square.
constexpr std::array<PatternColour, kBarCount + 1> kPatternColours = {{{1, 1, 1},
                                                                       {1, 1, 0},
                                                                       {0, 1, 1},
                                                                       {0, 1, 0},
                                                                       {1, 0, 1},
                                                                       {1, 0, 0},
                                                                       {0, 0, 1},
                                                                       {0, 0, 0},
                                                                       {0.5, 0.5, 0.5}}};
/// The speed in pixels a frame. It is even, so that edges stay on whole chroma samples.
constexpr int kPatternSpeed = 2;

std::array<float, 4> patternSamples(const PatternColour& rgb, const FormatInfo& info, const Colour& colour) {
    const double top = std::ldexp(1, info.depth) - 1;
    const double scale = std::ldexp(1, info.depth - 8);
    const bool full = colour.range == Range::Full;
    const auto level = [&](double value) {
        return float(info.isFloat ? value : std::round(full ? value * top : (16 + 219 * value) * scale));
    };
    if (info.model == Model::Rgb)
        return {level(rgb.red), level(rgb.green), level(rgb.blue), float(top)};

    const auto difference = [&](double value) {
        return float(std::round(std::min(top, 128 * scale + value * (full ? top : 224 * scale))));
    };
    const auto [kr, kg, kb] = lumaWeights(colour.matrix);
    const double luma = kr * rgb.red + kg * rgb.green + kb * rgb.blue;
    return {level(luma), difference((rgb.blue - luma) / (2 - 2 * kb)),
            difference((rgb.red - luma) / (2 - 2 * kr))};
}

uint64_t splitMix(uint64_t& state) {
    uint64_t bits = state += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
}

/// The bits of eight bytes that hold samples.
uint64_t sampleBits(const FormatInfo& info) {
    if (info.format == PixelFormat::V210)
        return 0x3FFFFFFF3FFFFFFF;
    // Half-precision floats below 1.
    if (info.isFloat)
        return 0x3BFF3BFF3BFF3BFF;
    if (info.sampleBytes() == 2 && !info.hasBitFields() && info.components[0].step != 0)
        return (((uint64_t{1} << info.depth) - 1) << info.padBits) * 0x0001000100010001;
    return ~uint64_t{0};
}

/// The bits of eight bytes that are spare, and so are ones.
uint64_t spareBits(const FormatInfo& info) {
    if (!info.hasSpareBits())
        return 0;
    const ComponentInfo spare = info.withSpareAsAlpha().components[3];
    return uint64_t{uint32_t{0xFF} << (8 * spare.offset + spare.firstBit)} * 0x0000000100000001;
}

}  // namespace

PatternPainter::PatternPainter(PatternKind kind, const VideoFormat& format)
    : kind_(kind), format_(format), info_(formatInfo(format.pixels)) {
    if (info_.compressed())
        throw Error(ErrorCode::BadInput, fmt::format("cannot paint {}", toString(format.pixels)),
                    "use an uncompressed format, such as format=i420");
    if (kind == PatternKind::Noise || kind == PatternKind::Counter)
        return;
    if (info_.model == Model::Opaque)
        throw Error(ErrorCode::BadInput, fmt::format("cannot paint bars in {}", info_.name),
                    "use kind=counter or kind=noise");

    for (const PatternColour& colour : kPatternColours)
        palette_.push_back(patternSamples(colour, info_, resolvedColour(format)));
    colourAt_.resize(size_t(format.width));
    lines_.fill(std::vector<float>(size_t(format.width)));
    for (Stripe& stripe : bars_)
        for (int plane = 0; plane < info_.planeCount; ++plane)
            stripe[plane].resize(info_.rowBytes(plane, format.width));
    square_ = bars_;
    layBars(0);
    pack(bars_);
}

void PatternPainter::layBars(int scroll) {
    for (int x = 0; x < format_.width; ++x)
        colourAt_[x] = uint8_t(((x & ~1) + scroll) % format_.width * kBarCount / format_.width);
}

void PatternPainter::pack(Stripes& stripes) {
    for (int y = 0; y < (info_.isMosaic() ? 2 : 1); ++y) {
        for (int c = 0; c < (info_.isMosaic() ? 1 : info_.componentCount); ++c) {
            const int shift = c > 0 ? info_.chromaShiftX : 0;
            for (int i = 0, count = cpu::samplesAcross(info_, c, format_.width); i < count; ++i)
                lines_[c][i] =
                    palette_[colourAt_[i << shift]][info_.isMosaic() ? info_.mosaicComponent(i, y) : c];
        }
        for (int plane = 0; plane < info_.planeCount; ++plane)
            cpu::writeSamples(info_, plane,
                              {lines_[0].data(), lines_[1].data(), lines_[2].data(), lines_[3].data()},
                              format_.width, stripes[y][plane].data());
    }
}

void PatternPainter::paintNoise(uint8_t* row, size_t bytes, uint64_t seed) const {
    uint64_t state = splitMix(seed);
    if (info_.depth == 32) {
        for (size_t at = 0; at < bytes; at += sizeof(float)) {
            const float value = float(splitMix(state) >> 40) * 0x1p-24F;
            std::memcpy(row + at, &value, sizeof value);
        }
        return;
    }
    const uint64_t mask = sampleBits(info_);
    const uint64_t spare = spareBits(info_);
    size_t at = 0;
    for (; at + sizeof state <= bytes; at += sizeof state) {
        const uint64_t bits = (splitMix(state) & mask) | spare;
        std::memcpy(row + at, &bits, sizeof bits);
    }
    const uint64_t bits = (splitMix(state) & mask) | spare;
    std::memcpy(row + at, &bits, bytes - at);
}

void PatternPainter::paint(const OutputPlanes& planes, uint64_t sequence) {
    int side = 0;
    int top = 0;
    if (kind_ == PatternKind::Moving) {
        side = std::min(format_.width, format_.height) / 4 & ~1;
        top = int(sequence * kPatternSpeed % uint64_t(format_.height - side + 1)) & ~1;
        layBars(int(sequence * kPatternSpeed % uint64_t(format_.width)));
        pack(bars_);
        std::fill_n(colourAt_.begin() + ((format_.width - side) / 2 & ~1), side, kBarCount);
        pack(square_);
    }
    for (int plane = 0; plane < info_.planeCount; ++plane) {
        const size_t bytes = info_.rowBytes(plane, format_.width);
        const int rows = info_.rows(plane, format_.height);
        for (int y = 0; y < rows; ++y) {
            uint8_t* row = planes.row(plane, y);
            const int frameRow = y << info_.planes[plane].rowShift;
            const Stripes& stripes = frameRow >= top && frameRow < top + side ? square_ : bars_;
            if (kind_ == PatternKind::Counter)
                std::memset(row, uint8_t(sequence), bytes);
            else if (kind_ == PatternKind::Noise)
                paintNoise(row, bytes, (sequence * kMaxFormatPlanes + plane) * kMaxSide + y);
            else
                std::memcpy(row, stripes[info_.isMosaic() ? y % 2 : 0][plane].data(), bytes);
        }
    }
}

}  // namespace framelane::kernels
