// SPDX-License-Identifier: MIT
// Turns a device's blocks into frames on the clock that video frames are on.
#pragma once

#include <framelane/plugin.h>

#include "resampler.h"
#include "sample_clock.h"

namespace framelane::alsa {

enum class Drift : uint8_t {
    Resample,  ///< The stream has exactly its nominal rate, so counting samples keeps a player in step.
    Keep,      ///< The samples are the device's, and only the timestamps keep them in step.
};

/// Each frame begins where the last one ended, unless it is marked as a discontinuity. Time never goes back.
class AudioStream {
public:
    /// Allocates and announces the pool. The input and the context must outlive the stream.
    AudioStream(AudioInput& input, Drift drift, graph::SourceContext& context);

    /// Waits for the next frame. It is empty when the input has ended.
    Frame next();

private:
    struct Span {
        size_t samples;
        int64_t startNs;
    };

    /// Fills `target` from the next block. Returns nothing if the input has ended.
    std::optional<Span> capture(std::span<uint8_t> target);
    /// Starts a new run of samples at that time. Returns false if it would overlap the last.
    bool restartAt(int64_t timeNs, bool overrun);
    int64_t durationOf(uint64_t samples) const;

    AudioInput& input_;
    StageContext& context_;
    const VideoFormat format_;
    const size_t blockSamples_;
    SampleClock clock_;
    std::optional<Resampler> resampler_;
    Pool pool_;
    std::vector<uint8_t> block_;    ///< What the device gave, if that does not go straight into a frame.
    std::vector<uint8_t> dropped_;  ///< Stands in for a frame while the pool has none.

    bool discontinuity_ = false;
    int64_t runStartNs_ = 0;
    uint64_t runSamples_ = 0;
    std::optional<int64_t> endNs_;  ///< Where the last frame ended.
    uint64_t sequence_ = 0;
};

}  // namespace framelane::alsa
