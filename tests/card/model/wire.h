// SPDX-License-Identifier: MIT
// What is plugged into an input: its mode, its colour, and what it carries beside the picture.
#pragma once

#include <chrono>
#include <optional>

#include "clip.h"

namespace framelane::card {

using Clock = std::chrono::steady_clock;

inline std::optional<Clock::time_point> earliest(std::optional<Clock::time_point> a,
                                                 std::optional<Clock::time_point> b) {
    return !a || (b && *b < *a) ? b : a;
}

struct Rate {
    uint32_t num = 30;
    uint32_t den = 1;

    /// 30 for 30000/1001.
    uint32_t nominal() const { return (num + den / 2) / den; }
    /// The time that so many frames take.
    Clock::duration of(double frames) const {
        return std::chrono::round<Clock::duration>(std::chrono::duration<double>(frames * den / num));
    }
    bool operator==(const Rate&) const = default;
};

struct Timecode {
    uint32_t hours = 0;
    uint32_t minutes = 0;
    uint32_t seconds = 0;
    uint32_t frames = 0;
    bool dropFrame = false;

    /// Counts one frame on, at `fps` frames a second.
    void advance(uint32_t fps);
    /// The 64 bits of SMPTE ST 12-1.
    uint64_t word(uint32_t fps) const;
    bool operator==(const Timecode&) const = default;
};

/// In the order of the reference cards' codes.
enum class Transfer { Sdr, Hlg, Pq };
enum class Connector { Sdi, Hdmi };

struct Signal {
    bool present = true;
    Connector connector = Connector::Sdi;
    Picture picture;
    bool interlaced = false;
    Rate fps;
    Transfer transfer = Transfer::Sdr;
    bool bt2020 = false;
    bool fullRange = false;
    std::optional<Timecode> timecode;  ///< That of the next frame, when it is set.
    bool ancillary = false;
    int audioPpm = 0;        ///< How much faster than 48 kHz its audio runs.
    uint32_t fifoLines = 0;  ///< The size of the card's FIFO, or 0 for a whole frame.
    bool live = true;        ///< Otherwise frames come only by Input::send().
    std::string file;        ///< Empty for the pattern.

    /// The first frame of each second is white, and there is a beep for as long as it lasts.
    bool flashes() const { return file == "flash"; }
    bool flashesAt(uint64_t frame) const { return frame * fps.den % fps.num < fps.den; }
};

/// In UYVY. The top quarter has 16 bars, which are white for the set bits of `frame`, lowest first.
std::vector<uint8_t> flashFrame(const Signal& signal, uint64_t frame);

}  // namespace framelane::card
