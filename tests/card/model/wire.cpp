// SPDX-License-Identifier: MIT
#include "wire.h"

namespace framelane::card {

void Timecode::advance(uint32_t fps) {
    if (++frames < fps)
        return;
    frames = 0;
    if (++seconds < 60)
        return;
    seconds = 0;
    if (++minutes == 60) {
        minutes = 0;
        hours = (hours + 1) % 24;
    }
    if (dropFrame && minutes % 10 != 0)
        frames = fps / 15;
}

uint64_t Timecode::word(uint32_t fps) const {
    const auto digits = [](uint64_t count) { return count % 10 | count / 10 << 8; };
    const bool pairs = fps > 30;
    const uint64_t secondOfPair = pairs ? frames % 2 : 0;
    return digits(pairs ? frames / 2 : frames) | digits(seconds) << 16 | digits(minutes) << 32 |
           digits(hours) << 48 | uint64_t{dropFrame} << 10 | secondOfPair << (fps == 50 ? 59 : 27);
}

std::vector<uint8_t> flashFrame(const Signal& signal, uint64_t frame) {
    const size_t width = signal.picture.width;
    const size_t height = signal.picture.height;
    std::vector<uint8_t> bytes(width * height * 2, 128);
    for (size_t y = 0; y < height; ++y) {
        for (size_t x = 0; x < width; ++x) {
            const bool white =
                y < height / 4 ? (frame >> (x * 16 / width) & 1) != 0 : signal.flashesAt(frame);
            bytes[2 * (y * width + x) + 1] = white ? 235 : 16;
        }
    }
    return bytes;
}

}  // namespace framelane::card
