// SPDX-License-Identifier: MIT
#if !defined(__clang__)
// At -O2, GCC leaves these loops unvectorised.
#pragma GCC optimize("O3")
#endif

#include "kernels/cpu/samples.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace framelane::kernels::cpu {
namespace {

static_assert(std::endian::native == std::endian::little, "samples are stored little-endian");

template <class T>
T readAt(const uint8_t* bytes) {
    T value;
    std::memcpy(&value, bytes, sizeof value);
    return value;
}

template <class T>
void writeAt(uint8_t* bytes, T value) {
    std::memcpy(bytes, &value, sizeof value);
}

int nearestCode(float value) {
    return int(value + 0.5F);  // NOLINT(bugprone-incorrect-roundings): it is never negative.
}

// v210 is the sequence Cb Y Cr Y, three samples to a 32-bit word.
size_t v210Position(int component, size_t sample) {
    return component == 0 ? 2 * sample + 1 : 4 * sample + 2 * size_t(component - 1);
}

// The step is a constant so that the compiler can vectorise the loop.
template <class T, size_t kStep>
void accumulate(const uint8_t* __restrict bytes, const FormatInfo& info, float weight, float* __restrict sums,
                size_t count) {
    const int shift = info.padBits;
    const int largest = (1 << info.depth) - 1;
    for (size_t i = 0; i < count; ++i) {
        const int stored = readAt<T>(bytes + i * kStep * sizeof(T));
        sums[i] += weight * float(sizeof(T) == 1 ? stored : std::min(stored >> shift, largest));
    }
}

template <class T>
void accumulate(const uint8_t* bytes, size_t step, const FormatInfo& info, float weight,
                std::span<float> sums) {
    constexpr std::array kLoops{accumulate<T, 1>, accumulate<T, 2>, accumulate<T, 3>, accumulate<T, 4>};
    kLoops.at(step / sizeof(T) - 1)(bytes, info, weight, sums.data(), sums.size());
}

template <class T>
void writeIntegers(const float* __restrict line, size_t count, int shift, uint8_t* __restrict bytes,
                   size_t step) {
    if (step == sizeof(T)) {
        for (size_t i = 0; i < count; ++i)
            writeAt(bytes + i * sizeof(T), T(nearestCode(line[i]) << shift));
    } else {
        for (size_t i = 0; i < count; ++i)
            writeAt(bytes + i * step, T(nearestCode(line[i]) << shift));
    }
}

void writeV210(const FormatInfo& info, const std::array<const float*, 4>& lines, int width, uint8_t* row) {
    std::memset(row, 0, info.rowBytes(0, width));
    for (int component = 0; component < 3; ++component) {
        for (int i = 0; i < samplesAcross(info, component, width); ++i) {
            const size_t position = v210Position(component, i);
            uint8_t* word = row + position / 3 * 4;
            writeAt(word, readAt<uint32_t>(word) | nearestCode(lines[component][i]) << position % 3 * 10);
        }
    }
}

void accumulateFields(const FormatInfo& info, const ComponentInfo& place, const uint8_t* bytes, float weight,
                      std::span<float> sums) {
    const uint32_t largest = (1U << place.bits) - 1;
    weight *= float((1 << info.depth) - 1) / float(largest);
    for (size_t i = 0; i < sums.size(); ++i, bytes += place.step) {
        const uint32_t word = place.step == 2 ? readAt<uint16_t>(bytes) : readAt<uint32_t>(bytes);
        sums[i] += weight * float(word >> place.firstBit & largest);
    }
}

void writeFields(const FormatInfo& info, const std::array<const float*, 4>& lines, int width, uint8_t* row) {
    const size_t pixelBytes = info.components[0].step;
    for (int x = 0; x < width; ++x) {
        uint32_t word = ~0U;
        for (int component = 0; component < info.componentCount; ++component) {
            const ComponentInfo& place = info.components[component];
            const uint32_t largest = (1U << place.bits) - 1;
            const uint32_t code =
                nearestCode(lines[component][x] * float(largest) / float((1 << info.depth) - 1));
            word = (word & ~(largest << place.firstBit)) | code << place.firstBit;
        }
        std::memcpy(row + x * pixelBytes, &word, pixelBytes);
    }
}

// In MIPI packing, a group is the top 8 bits of each of its pixels, and then one byte with all their low
// bits.
struct MipiPlace {
    size_t top;
    size_t rest;
    int restBits;
    int restShift;
};

MipiPlace mipiPlace(const FormatInfo& info, int x) {
    const int pixels = info.planes[0].groupPixels;
    const size_t group = size_t(x / pixels) * (pixels + 1);
    return {group + x % pixels, group + pixels, info.depth - 8, x % pixels * (info.depth - 8)};
}

void writeMipi(const FormatInfo& info, const float* line, int width, uint8_t* row) {
    std::memset(row, 0, info.rowBytes(0, width));
    for (int x = 0; x < width; ++x) {
        const MipiPlace place = mipiPlace(info, x);
        const int code = nearestCode(line[x]);
        row[place.top] = uint8_t(code >> place.restBits);
        row[place.rest] |= uint8_t(code % (1 << place.restBits) << place.restShift);
    }
}

// The bits of the nearest IEEE 754 half-precision number. The value is within their range.
uint16_t halfBits(float value) {
    const float size = std::abs(value);
    const int exponent = std::max(std::ilogb(size), -14);
    // The mantissa's leading one, which is not stored, completes the exponent's bias of 15.
    const long mantissa = std::lrint(std::ldexp(size, 10 - exponent));
    return uint16_t((std::signbit(value) ? 0x8000 : 0) + ((exponent + 14) << 10) + mantissa);
}

void writeFloats(const float* line, size_t count, int depth, uint8_t* bytes, size_t step) {
    for (size_t i = 0; i < count; ++i) {
        if (depth == 16)
            writeAt(bytes + i * step, halfBits(line[i]));
        else
            writeAt(bytes + i * step, line[i]);
    }
}

}  // namespace

int samplesAcross(const FormatInfo& info, int component, int pixels) {
    const int shift = component == 1 || component == 2 ? info.chromaShiftX : 0;
    return (pixels + (1 << shift) - 1) >> shift;
}

void accumulateSamples(const FormatInfo& info, int component, const uint8_t* row, int first, float weight,
                       std::span<float> sums) {
    if (info.format == PixelFormat::V210) {
        for (size_t i = 0; i < sums.size(); ++i) {
            const size_t position = v210Position(component, first + i);
            sums[i] += weight * float(readAt<uint32_t>(row + position / 3 * 4) >> position % 3 * 10 & 1023);
        }
        return;
    }
    const ComponentInfo& place = info.components[component];
    const uint8_t* bytes = row + place.offset + size_t(first) * place.step;
    if (info.hasBitFields())
        accumulateFields(info, place, bytes, weight, sums);
    else if (info.sampleBytes() == 1)
        accumulate<uint8_t>(bytes, place.step, info, weight, sums);
    else
        accumulate<uint16_t>(bytes, place.step, info, weight, sums);
}

int mosaicSample(const FormatInfo& info, const uint8_t* row, int x) {
    if (info.components[0].step == 1)
        return row[x];
    if (info.components[0].step == 2)
        return std::min<int>(readAt<uint16_t>(row + 2 * size_t(x)), (1 << info.depth) - 1);
    const MipiPlace place = mipiPlace(info, x);
    return row[place.top] << place.restBits | (row[place.rest] >> place.restShift) % (1 << place.restBits);
}

void writeSamples(const FormatInfo& info, int plane, const std::array<const float*, 4>& lines, int width,
                  uint8_t* row) {
    if (info.format == PixelFormat::V210)
        return writeV210(info, lines, width, row);
    if (info.hasBitFields())
        return writeFields(info, lines, width, row);
    if (info.isMosaic() && info.components[0].step == 0)
        return writeMipi(info, lines[0], width, row);
    if (info.hasSpareBits())
        std::memset(row, 0xFF, info.rowBytes(0, width));
    for (int component = 0; component < (info.isMosaic() ? 1 : info.componentCount); ++component) {
        const ComponentInfo& place = info.components[component];
        if (place.plane != plane)
            continue;
        const size_t count = samplesAcross(info, component, width);
        if (info.isFloat)
            writeFloats(lines[component], count, info.depth, row + place.offset, place.step);
        else if (info.sampleBytes() == 1)
            writeIntegers<uint8_t>(lines[component], count, 0, row + place.offset, place.step);
        else
            writeIntegers<uint16_t>(lines[component], count, info.padBits, row + place.offset, place.step);
    }
    repeatLastLuma(info, width, row);
}

void repeatLastLuma(const FormatInfo& info, int width, uint8_t* row) {
    if (width % 2 == 0 || info.model != Model::Yuv || info.planes[0].groupPixels != 2)
        return;
    const ComponentInfo& luma = info.components[0];
    uint8_t* last = row + luma.offset + size_t(width - 1) * luma.step;
    std::memcpy(last + luma.step, last, info.sampleBytes());
}

}  // namespace framelane::kernels::cpu
