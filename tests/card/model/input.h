// SPDX-License-Identifier: MIT
// A video input and its FIFO, which holds a frame or a few lines. A frame that comes while the last is unsent
// is lost, and one that overflows the FIFO is cut short.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "wire.h"

namespace framelane::card {

/// A frame on the wire, whether or not the card keeps it.
struct WireFrame {
    uint64_t index = 0;  ///< Since the signal's rate, file or timecode was set.
    Clock::time_point start;
    std::optional<uint64_t> timecode;
};

class Input {
public:
    /// Takes what it can of a packet's bytes, and returns how many. `ends` says that they are its last.
    using Sink = std::function<size_t(std::span<const uint8_t> bytes, bool ends)>;

    Sink sink;
    /// Called as a frame enters the FIFO. If it returns false, the frame is lost.
    std::function<bool(uint32_t number)> admit = [](uint32_t) { return true; };

    /// Called as a frame starts on the wire, even while the input is closed.
    std::function<void()> announce = [] {};
    /// The card is listening to the signal's connector.
    bool selected = true;
    /// The card replaces the picture with its test pattern.
    bool grey = false;

    const Signal& signal() const { return signal_; }
    bool locked() const { return signal_.present && selected; }
    const WireFrame& wireFrame() const { return wireFrame_; }
    bool beepsAt(Clock::time_point time) const;
    /// Ends the packet under way early.
    void setSignal(const Signal& signal);
    /// Numbers frames from 0 again, and goes back to the start of the file.
    void rewind();
    /// A closed input has no frames. Closing it empties the FIFO.
    void open(const std::string& fourcc = {});
    void close();

    /// Offers frames one after another. `bytes` overrides their length, and `pauseAt` holds back the rest.
    void send(uint32_t count, std::optional<size_t> bytes, std::optional<size_t> pauseAt);
    void finish();
    /// The card loses the next frames.
    void drop(uint32_t count) { toDrop_ = count; }

    /// Moves whatever can move. Called after anything has happened to the card.
    void advance();
    std::optional<Clock::time_point> nextTick() const;
    Clip* clip() { return clip_ ? &*clip_ : nullptr; }

    uint32_t frames() const { return frames_; }
    uint64_t lost() const { return lost_; }
    bool unsent() const { return !packet_.empty() || due_ > 0; }
    bool inMidPacket() const { return sent_ > 0; }

private:
    bool flowing() const { return open_ && locked() && picture().bytes() > 0; }
    Picture picture() const;
    void startWireFrame(Clock::time_point start);
    std::vector<uint8_t> makeFrame(uint32_t number, size_t size) const;
    bool startFrame(Clock::time_point start);
    void tick();
    void push();

    Signal signal_;
    bool open_ = false;
    std::string fourcc_;
    std::optional<Clip> clip_;

    Clock::time_point epoch_;
    uint64_t nextIndex_ = 0;
    std::optional<Timecode> nextTimecode_;
    WireFrame wireFrame_;

    uint32_t toDrop_ = 0;
    uint32_t due_ = 0;
    std::optional<size_t> dueBytes_;
    std::optional<size_t> pauseAt_;
    Clock::time_point nextTick_;
    unsigned slice_ = 0;

    std::vector<uint8_t> packet_;
    size_t arrived_ = 0;
    size_t sent_ = 0;
    uint32_t frames_ = 0;
    uint64_t lost_ = 0;
};

}  // namespace framelane::card
