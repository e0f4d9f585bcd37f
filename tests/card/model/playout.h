// SPDX-License-Identifier: MIT
// A video output, and the equipment at the other end of its cable.
#pragma once

#include <fstream>
#include <span>

#include "wire.h"

namespace framelane::card {

class Playout {
public:
    /// Unless it is live, a frame goes on air as soon as it is ready.
    bool live = true;

    /// Writes each new frame to a file from now on, or to none if the name is empty.
    void record(const std::string& path);
    void start(Rate rate);
    void stop() { rate_.reset(); }

    /// `ready` is the next frame, or empty. Returns its number on the wire if it has gone on air.
    std::optional<uint32_t> advance(std::span<const uint8_t> ready);
    std::optional<Clock::time_point> nextTick() const;

    uint64_t frames() const { return frames_; }
    /// How many of them were whole frames of the pattern.
    uint64_t intact() const { return intact_; }
    /// The first word of the last.
    uint32_t last() const { return last_; }

private:
    std::optional<Rate> rate_;
    uint32_t number_ = 0;
    Clock::time_point nextTick_;
    std::ofstream file_;
    uint64_t frames_ = 0;
    uint64_t intact_ = 0;
    uint32_t last_ = 0;
};

}  // namespace framelane::card
