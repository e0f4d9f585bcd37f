// SPDX-License-Identifier: MIT
#if !defined(__clang__)
// At -O2, GCC leaves these loops unvectorised.
#pragma GCC optimize("O3")
#endif

#include "kernels/cpu/samples.h"

#include <algorithm>
#include <bit>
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
    if (info.sampleBytes() == 1)
        accumulate<uint8_t>(bytes, place.step, info, weight, sums);
    else
        accumulate<uint16_t>(bytes, place.step, info, weight, sums);
}

void writeSamples(const FormatInfo& info, int plane, const std::array<const float*, 4>& lines, int width,
                  uint8_t* row) {
    if (info.format == PixelFormat::V210)
        return writeV210(info, lines, width, row);
    if (info.format == PixelFormat::Bgrx)
        std::memset(row, 0xFF, info.rowBytes(0, width));
    for (int component = 0; component < info.componentCount; ++component) {
        const ComponentInfo& place = info.components[component];
        if (place.plane != plane)
            continue;
        const size_t count = samplesAcross(info, component, width);
        if (info.sampleBytes() == 1)
            writeIntegers<uint8_t>(lines[component], count, 0, row + place.offset, place.step);
        else if (info.sampleBytes() == 2)
            writeIntegers<uint16_t>(lines[component], count, info.padBits, row + place.offset, place.step);
        else
            std::memcpy(row, lines[component], count * sizeof(float));
    }
    repeatLastLuma(info, width, row);
}

void repeatLastLuma(const FormatInfo& info, int width, uint8_t* row) {
    if (width % 2 == 0 || info.planes[0].groupPixels != 2)
        return;
    const ComponentInfo& luma = info.components[0];
    uint8_t* last = row + luma.offset + size_t(width - 1) * luma.step;
    std::memcpy(last + luma.step, last, info.sampleBytes());
}

}  // namespace framelane::kernels::cpu
