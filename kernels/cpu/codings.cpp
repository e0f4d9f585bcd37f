// SPDX-License-Identifier: MIT
#include "kernels/cpu/codings.h"

#include "kernels/cpu/rows.h"

#include <algorithm>
#include <cmath>

namespace framelane::kernels::cpu {
namespace {

// `source(i)` gives the index that byte `i` of the vector takes from its own block.
template <class Source>
Shuffle makeShuffle(Source source) {
    Shuffle shuffle;
    for (int i = 0; i < int(shuffle.bytes.size()); ++i)
        shuffle.bytes[i] = uint8_t(source(i));
    return shuffle;
}

// Returns the position in its row of sample `i` of a run of luma or of chroma pairs.
int byteOf(const FormatInfo& info, bool pairs, int i) {
    const ComponentInfo& place = info.components[pairs ? 1 + i % 2 : 0];
    return place.offset + (pairs ? i / 2 : i) * place.step;
}

Coding wordCoding(const FormatInfo& info) {
    return {.shift = 16 - info.depth - info.padBits, .mask = uint16_t(0xFFFF << (16 - info.depth))};
}

// What a line's sample is multiplied by to give a code value, less half the range.
double codesPerUnit(const FormatInfo& info) {
    return std::ldexp(1, info.depth - 16);
}

// One output of the colour map, from lines to the output's own values.
LineMap valueMap(const Setup& setup, int k) {
    LineMap map{.offset = setup.map.offset[k]};
    for (int c = 0; c < (k == 3 ? 1 : 3); ++c) {
        map.gain[c] = setup.map.gain[k][k == 3 ? 3 : c] * codesPerUnit(setup.from);
        map.offset += map.gain[c] * 0x8000;
    }
    return map;
}

YuvToRgb makeYuvToRgb(const Setup& setup) {
    const auto gain = [&](int k, int c) {
        return int16_t(std::lround(valueMap(setup, k).gain[c] * 64 * 32768));
    };
    // Chroma is centred in a line, so the three offsets are the same. Adding a half makes the shift round to
    // nearest.
    return {.luma = gain(0, 0),
            .offset = int16_t(std::lround((valueMap(setup, 0).offset + 0.5) * 64)),
            .redCr = gain(0, 2),
            .greenCb = gain(1, 1),
            .greenCr = gain(1, 2),
            .blueCb = gain(2, 1)};
}

}  // namespace

int placeInPixel(const FormatInfo& info, int component) {
    const auto firstBit = [](const ComponentInfo& place) { return 8 * place.offset + place.firstBit; };
    return int(std::ranges::count_if(
        std::span(info.components).first(info.componentCount),
        [&](const ComponentInfo& other) { return firstBit(other) < firstBit(info.components[component]); }));
}

Packing packingOf(const FormatInfo& info) {
    if (info.format == PixelFormat::V210)
        return Packing::V210;
    const bool alternate = info.components[0].step != info.sampleBytes();
    if (info.sampleBytes() == 1)
        return alternate ? Packing::AlternateBytes : Packing::Bytes;
    return alternate ? Packing::AlternateWords : Packing::Words;
}

Coding readCoding(const FormatInfo& info, bool pairs, bool codeValues) {
    Coding coding = wordCoding(info);
    coding.chroma = pairs;
    coding.lumaFirst = info.components[0].offset == 0;
    if (packingOf(info) == Packing::AlternateWords)
        coding.shuffle = makeShuffle([&](int i) { return byteOf(info, pairs, i / 2 % 4) + i % 2; });
    else
        coding.shuffle = makeShuffle([&](int i) {
            return (i % 2 == 0) != codeValues ? kZeroByte : byteOf(info, pairs, i / 2) % kBlockBytes;
        });
    return coding;
}

Coding readPixelsCoding(const FormatInfo& from, const FormatInfo& to) {
    std::array<int, 4> sourceOf{};
    for (int c = 0; c < 4; ++c)
        sourceOf[to.withSpareAsAlpha().components[c].offset] = from.withSpareAsAlpha().components[c].offset;
    return {.shuffle =
                makeShuffle([&](int i) { return i % 2 == 0 ? kZeroByte : i / 8 * 4 + sourceOf[i / 2 % 4]; })};
}

Coding readRgbCoding(const FormatInfo& info) {
    const int pixelBytes = info.components[0].step;
    const auto twoFrom = [&](int first) {
        return makeShuffle([&](int i) {
            const int component = first + i / 2 % 2;
            const bool present = i % 2 == 1 && component < info.componentCount;
            return present ? i / 4 % 4 * pixelBytes + info.components[component].offset : kZeroByte;
        });
    };
    return {.shuffle = twoFrom(0), .second = twoFrom(2), .pixelBytes = pixelBytes};
}

Swizzle makeSwizzle(const FormatInfo& from, const FormatInfo& to, int blocks) {
    const int inputBytes = from.components[0].step;
    const int outputBytes = to.components[0].step;
    // Returns the input byte from which an output byte comes, or -1.
    const auto sourceOf = [&](int byte) {
        for (int c = 0; c < std::min(from.componentCount, to.componentCount); ++c)
            if (to.components[c].offset == byte % outputBytes)
                return byte / outputBytes * inputBytes + from.components[c].offset;
        return -1;
    };

    Swizzle swizzle{.inputBytes = inputBytes};
    for (int byte = 0; byte < outputBytes; ++byte)
        swizzle.opaque |= sourceOf(byte) < 0 ? 0xFFU << 8 * byte : 0;
    for (int vector = 0; vector < 3; ++vector) {
        for (int block = 0; block < blocks; ++block) {
            const int first = (vector * blocks + block) * kBlockBytes;
            const int window = first / outputBytes * inputBytes;
            swizzle.window[vector][block] = uint8_t(window);
            for (int i = 0; i < kBlockBytes; ++i) {
                const int source = sourceOf(first + i) - window;
                const bool early = source >= 0 && source < kBlockBytes;
                swizzle.shuffle[vector][0].bytes[block * kBlockBytes + i] = early ? source : kZeroByte;
                swizzle.shuffle[vector][1].bytes[block * kBlockBytes + i] =
                    source >= kBlockBytes ? source - 8 : kZeroByte;
            }
        }
    }
    return swizzle;
}

Encoding makeEncoding(const Setup& setup) {
    const FormatInfo to = stagedFormat(setup.to);
    Encoding encoding;
    if (isWide(to))
        return encoding;
    if (to.model == Model::Rgb) {
        const bool blueFirst = to.components[2].offset == 0;
        encoding.luma = {
            .shuffle = makeShuffle([&](int i) { return (i + (blueFirst ? 8 : 0)) % kBlockBytes; }),
            .blueFirst = blueFirst};
        if (setup.from.model == Model::Yuv)
            encoding.toRgb = makeYuvToRgb(setup);
        encoding.opaque = setup.from.hasAlpha() && to.hasAlpha() ? 0 : 0xFF000000;
    } else if (to.sampleBytes() == 2) {
        encoding.luma = wordCoding(to);
    } else if (packingOf(to) == Packing::AlternateBytes) {
        // From a block of 8 luma samples and then their 4 pairs.
        const int luma = to.components[0].offset;
        const int swap = to.components[1].offset / 2;
        encoding.luma.shuffle =
            makeShuffle([&](int i) { return i % 2 == luma ? i / 2 % 8 : 8 + (i / 2 % 8 ^ swap); });
    } else {
        const int swap = to.components[1].offset;
        encoding.chroma.shuffle = makeShuffle(
            [&](int i) { return hasPairs(to) ? (i ^ swap) % kBlockBytes : i % 8 * 2 + i / 8 % 2; });
    }
    return encoding;
}

LineMap lineMap(const Setup& setup, int component) {
    LineMap map = valueMap(setup, component);
    for (double& gain : map.gain)
        gain /= codesPerUnit(setup.to);
    map.offset = map.offset / codesPerUnit(setup.to) - 0x8000;
    return map;
}

FloatMap floatMap(const Setup& setup, int component) {
    const double zero = setup.to.isFloat ? 0 : 0x8000;
    const LineMap values = valueMap(setup, component);
    return {.gain = {float(values.gain[0]), float(values.gain[1]), float(values.gain[2])},
            .offset = float(values.offset - zero),
            .low = float(setup.map.low[component] - zero),
            .high = float(setup.map.high[component] - zero)};
}

bool keepsValues(const Setup& setup) {
    for (int k = 0; k < 3; ++k) {
        const LineMap map = lineMap(setup, k);
        if (std::abs(map.gain[k] - 1) > 1e-9 || std::abs(map.offset) > 1e-6)
            return false;
    }
    return !setup.map.mixes();
}

std::vector<int> fixedWeights(const Taps& taps, int output, int one) {
    // Rounding the running sum keeps the errors of many taps from adding up.
    std::vector<int> weights;
    double sum = 0;
    int given = 0;
    for (int k = 0; k < taps.count[output]; ++k) {
        sum += taps.weight(output, k);
        const int due = k + 1 == taps.count[output] ? one : int(std::lround(sum * one));
        weights.push_back(due - given);
        given = due;
    }
    return weights;
}

RowTaps::RowTaps(const Taps& taps) : starts{0}, maxCount(taps.maxCount) {
    for (int y = 0; y < taps.size(); ++y) {
        const std::vector<int> weights = fixedWeights(taps, y, 65536);
        // A weight of 65536 does not fit, but then its tap is alone, and is not multiplied.
        for (int k = 0; k < int(weights.size()); ++k)
            if (weights[k] != 0)
                all.push_back({taps.first[y] + k * taps.step, uint32_t(weights[k] & 0xFFFF) * 0x10001});
        starts.push_back(int(all.size()));
    }
}

}  // namespace framelane::kernels::cpu
