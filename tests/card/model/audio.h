// SPDX-License-Identifier: MIT
// The reference cards' audio: packets from every input, in one FIFO.
#pragma once

#include <deque>

#include "input.h"

namespace framelane::card {

class Audio {
public:
    static constexpr uint32_t kChannels = 16;
    static constexpr uint32_t kFrames = 480;
    static constexpr uint32_t kHeaderWords = 16;

    using ToTicks = std::function<uint32_t(Clock::time_point)>;

    Audio(const std::deque<Input>& inputs, ToTicks toTicks) : inputs_(inputs), toTicks_(std::move(toTicks)) {}

    Input::Sink sink;

    /// Enabling counts each input's samples from 0, and disabling empties the FIFO.
    void setEnabled(bool on);
    /// For an input that is not live. The card first loses `skipped` packets.
    void send(unsigned input, uint32_t packets, uint32_t skipped);
    void advance();
    std::optional<Clock::time_point> nextTick() const;

    uint64_t packets() const { return packets_; }
    uint64_t lost() const { return lost_; }
    bool unsent() const { return !fifo_.empty(); }

private:
    struct Source {
        uint32_t position = 0;
        Clock::time_point start;  ///< Of its next packet.
    };

    Clock::duration timeOf(unsigned input, double frames) const;
    void makePacket(unsigned input);

    const std::deque<Input>& inputs_;
    ToTicks toTicks_;
    std::vector<Source> sources_;
    std::deque<std::vector<uint32_t>> fifo_;
    size_t sent_ = 0;
    uint64_t packets_ = 0;
    uint64_t lost_ = 0;
};

}  // namespace framelane::card
