// SPDX-License-Identifier: MIT
// The ALSA capture device of one input, with nothing between the test and the driver.
#pragma once

#include <alsa/asoundlib.h>

#include "bench.h"

namespace framelane::card {

class Pcm {
public:
    static constexpr uint32_t kPacket = 480;

    /// Opens and starts it, for 32-bit samples.
    explicit Pcm(const Channel& input, unsigned channels = 2, unsigned period = kPacket);

    snd_pcm_state_t state() const { return snd_pcm_state(pcm_.get()); }
    /// Drops what it holds, and starts again. Returns 0 or a negative errno.
    int restart() const;
    /// Whether the next `frames` are the pattern's, from `position` or from wherever they start.
    testing::AssertionResult reads(uint32_t frames, std::optional<uint32_t> position = {}) const;
    /// Waits for a period, and returns when the next frame to be read was on the wire.
    std::chrono::microseconds timeOfNextFrame() const;

private:
    unsigned input_;
    unsigned channels_;
    std::shared_ptr<snd_pcm_t> pcm_;
};

}  // namespace framelane::card
