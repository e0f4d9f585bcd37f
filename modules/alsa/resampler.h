// SPDX-License-Identifier: MIT
// Stretches audio by a ratio close to 1, which may change from block to block.
#pragma once

#include <memory>
#include <vector>

#include "audio_input.h"

struct SRC_STATE_tag;

namespace framelane::alsa {

/// Its first output sample coincides with its first input sample. It holds back about 50 samples, which its
/// filter needs to look ahead.
class Resampler {
public:
    explicit Resampler(const VideoFormat& format);

    /// The most samples that one block can give.
    static size_t longestOutput(const VideoFormat& format);

    /// Converts one block, and returns the number of samples that it wrote to `output`.
    size_t stretch(std::span<const uint8_t> block, double ratio, std::span<uint8_t> output);
    /// Forgets the samples that it holds back, so that the next block starts afresh.
    void reset();

private:
    const VideoFormat format_;
    std::unique_ptr<SRC_STATE_tag, SRC_STATE_tag* (*)(SRC_STATE_tag*)> state_;
    std::vector<float> input_;
    std::vector<float> output_;
};

}  // namespace framelane::alsa
