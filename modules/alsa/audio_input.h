// SPDX-License-Identifier: MIT
// Blocks of samples as a device captured them, each with a measurement of its time.
#pragma once

#include <framelane/adapter.h>

#include <optional>
#include <span>

namespace framelane::alsa {

inline constexpr int64_t kNsPerSecond = 1'000'000'000;

/// A block is 20 ms, so that a recorder's queue of blocks covers a hiccup as it does for video.
inline size_t samplesPerBlock(const VideoFormat& format) {
    return (format.rate.num + 49) / 50;
}

struct Measurement {
    int64_t timeNs = 0;    ///< When the block's first sample was captured, on CLOCK_MONOTONIC. It may jitter.
    bool overrun = false;  ///< The device lost samples before this block, as they were not read in time.
    bool restarted = false;  ///< The device was stopped or absent before this block.
};

class AudioInput {
public:
    virtual ~AudioInput() = default;

    virtual VideoFormat format() const = 0;
    /// Waits for one block, and fills `block` with it. Returns nothing at the end, or when cancelled.
    virtual std::optional<Measurement> read(std::span<uint8_t> block) = 0;
};

}  // namespace framelane::alsa
