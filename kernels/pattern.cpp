// SPDX-License-Identifier: MIT
#include "kernels/pattern.h"

#include <fmt/core.h>
#include <framelane/error.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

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

std::array<uint32_t, 4> patternSamples(const PatternColour& rgb, const FormatInfo& info,
                                       const Colour& colour) {
    const double top = std::ldexp(1, info.depth) - 1;
    const double scale = std::ldexp(1, info.depth - 8);
    const bool full = colour.range == Range::Full;
    const auto level = [&](double value) {
        if (info.depth == 32)
            return std::bit_cast<uint32_t>(float(value));
        return uint32_t(std::lround(full ? value * top : (16 + 219 * value) * scale));
    };
    if (info.model == Model::Rgb)
        return {level(rgb.red), level(rgb.green), level(rgb.blue), 255};

    const auto difference = [&](double value) {
        return uint32_t(std::lround(std::min(top, 128 * scale + value * (full ? top : 224 * scale))));
    };
    const auto [kr, kb] = colour.matrix == Matrix::Bt601    ? std::pair(0.299, 0.114)
                          : colour.matrix == Matrix::Bt2020 ? std::pair(0.2627, 0.0593)
                                                            : std::pair(0.2126, 0.0722);
    const double luma = kr * rgb.red + (1 - kr - kb) * rgb.green + kb * rgb.blue;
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
    if (info.sampleBytes() == 2)
        return (((uint64_t{1} << info.depth) - 1) << info.padBits) * 0x0001000100010001;
    return ~uint64_t{0};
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
    // No sample lands on BGRx's spare byte, or on v210's padding.
    const uint8_t blank = format.pixels == PixelFormat::Bgrx ? 255 : 0;
    for (int plane = 0; plane < info_.planeCount; ++plane)
        bars_[plane].assign(info_.rowBytes(plane, format.width), blank);
    square_ = bars_;
    layBars(0);
    pack(bars_);
}

void PatternPainter::layBars(int scroll) {
    for (int x = 0; x < format_.width; ++x)
        colourAt_[x] = uint8_t(((x & ~1) + scroll) % format_.width * kBarCount / format_.width);
}

void PatternPainter::pack(Stripe& stripe) const {
    const auto samplesAt = [&](int x) { return palette_[colourAt_[std::min(x, format_.width - 1)]]; };
    if (format_.pixels == PixelFormat::V210) {
        // UYVY's order of samples, three to a 32-bit word.
        const int count = (format_.width + 1) / 2 * 4;
        for (int first = 0; first < count; first += 3) {
            uint32_t word = 0;
            for (int i = first; i < std::min(first + 3, count); ++i)
                word |= (i % 2 == 1 ? samplesAt(i / 2)[0] : samplesAt(i / 4 * 2)[1 + i % 4 / 2])
                        << 10 * (i - first);
            std::memcpy(&stripe[0][first / 3 * sizeof word], &word, sizeof word);
        }
        return;
    }
    for (int index = 0; index < info_.componentCount; ++index) {
        const ComponentInfo& component = info_.components[index];
        const int shift = index > 0 ? info_.chromaShiftX : 0;
        std::vector<uint8_t>& row = stripe[component.plane];
        for (int i = 0, at = component.offset; size_t(at) < row.size(); ++i, at += component.step) {
            const uint32_t sample = samplesAt(i << shift)[index] << info_.padBits;
            for (int byte = 0; byte < info_.sampleBytes(); ++byte)
                row[at + byte] = uint8_t(sample >> 8 * byte);
        }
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
    const uint64_t spare = format_.pixels == PixelFormat::Bgrx ? 0xFF000000FF000000 : 0;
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
            if (kind_ == PatternKind::Counter)
                std::memset(row, uint8_t(sequence), bytes);
            else if (kind_ == PatternKind::Noise)
                paintNoise(row, bytes, (sequence * kMaxFormatPlanes + plane) * kMaxSide + y);
            else
                std::memcpy(row, (frameRow >= top && frameRow < top + side ? square_ : bars_)[plane].data(),
                            bytes);
        }
    }
}

}  // namespace framelane::kernels
