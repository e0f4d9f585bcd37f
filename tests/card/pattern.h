// SPDX-License-Identifier: MIT
// What the model sends when it has no file. Every word tells which frame it is from, and where in it.
#pragma once

#include <cstdint>
#include <cstring>
#include <vector>

namespace framelane::card {

/// The first word is the frame's number.
inline std::vector<uint8_t> patternFrame(uint32_t number, size_t size) {
    std::vector<uint8_t> bytes((size + 3) / 4 * 4);
    uint32_t word = number;
    for (size_t offset = 0; offset < size; offset += 4, word += 0x9e3779b1)
        std::memcpy(bytes.data() + offset, &word, 4);
    bytes.resize(size);
    return bytes;
}

/// The top 16 bits count the samples of all 16 channels, and the next 8 tell the input.
inline uint32_t patternSample(uint32_t input, uint32_t position, uint32_t channel) {
    return (position * 16 + channel) << 16 | (0x50 + input) << 8;
}

/// Two packets: one on line 9 whose 5 bytes start with the frame's number, and one of 8 bytes on line 11.
inline std::vector<uint8_t> patternAncillary(uint32_t number) {
    std::vector<uint8_t> bytes = {9,  0, 0, 0, 0x61, 0x01, 5, 0, 0,    0, 0, 0, 0xff, 0, 0, 0,
                                  11, 0, 0, 0, 0x41, 0x05, 8, 0, 0x44, 0, 0, 0, 0,    0, 0, 0};
    std::memcpy(&bytes[8], &number, 4);
    return bytes;
}

}  // namespace framelane::card
