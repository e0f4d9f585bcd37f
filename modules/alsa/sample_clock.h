// SPDX-License-Identifier: MIT
// Follows a device's sample clock on CLOCK_MONOTONIC, through jitter, drift and holes.
#pragma once

#include "audio_input.h"

namespace framelane::alsa {

/// A second-order delay-locked loop, for blocks of one length.
class SampleClock {
public:
    struct Reading {
        int64_t timeNs;  ///< When the block began, without the jitter.
        /// The block's true length over its nominal one. The next block begins exactly that much later,
        /// unless it jumps.
        double stretch;
        bool jumped;
    };

    explicit SampleClock(double blockSeconds) : blockSeconds_(blockSeconds) {}

    /// Takes the measurement of the next block.
    Reading advance(const Measurement& measurement);

private:
    bool isHole(double errorSeconds);

    const double blockSeconds_;
    std::optional<int64_t> originNs_;  ///< The time of the last jump.
    double nextSeconds_ = 0;           ///< When the next block is expected, since the origin.
    double smoothedError_ = 0;
    double drift_ = 0;  ///< It outlasts a jump, as the device's crystal is the same.
    int outliers_ = 0;
};

}  // namespace framelane::alsa
