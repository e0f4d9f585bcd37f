// SPDX-License-Identifier: MIT
#include "audio.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "../pattern.h"

namespace framelane::card {
namespace {

// Far more than a real card has: the host can keep the guest from running for seconds.
constexpr size_t kAudioFifoPackets = 1024;

// 1 kHz at -20 dBFS.
uint32_t toneSample(uint32_t position) {
    return uint32_t(std::lround(std::sin(position % 48 * std::numbers::pi / 24) * 0.1 * (1 << 23))) << 8;
}

}  // namespace

Clock::duration Audio::timeOf(unsigned input, double frames) const {
    return Rate{48000, 1}.of(frames / (1 + inputs_[input].signal().audioPpm * 1e-6));
}

void Audio::setEnabled(bool on) {
    sources_.assign(on ? inputs_.size() : 0, {.start = Clock::now()});
    fifo_.clear();
    sent_ = 0;
}

void Audio::makePacket(unsigned input) {
    const Input& wire = inputs_[input];
    Source& source = sources_[input];
    std::vector<uint32_t> words(kHeaderWords + kFrames * kChannels);
    words[0] = input;
    words[1] = source.position;
    words[2] = toTicks_(source.start);
    for (uint32_t frame = 0; wire.locked() && frame < kFrames; ++frame) {
        const uint32_t position = source.position + frame;
        uint32_t* samples = &words[kHeaderWords + frame * kChannels];
        if (wire.signal().file.empty()) {
            for (uint32_t channel = 0; channel < kChannels; ++channel)
                samples[channel] = patternSample(input, position, channel);
        } else if (!wire.signal().flashes() || wire.beepsAt(source.start + timeOf(input, frame))) {
            std::fill_n(samples, kChannels, toneSample(position));
        }
    }
    source.position += kFrames;
    source.start += timeOf(input, kFrames);

    ++packets_;
    if (fifo_.size() < kAudioFifoPackets)
        fifo_.push_back(std::move(words));
    else
        ++lost_;
}

void Audio::send(unsigned input, uint32_t packets, uint32_t skipped) {
    if (input >= sources_.size())
        return;
    sources_[input].position += skipped * kFrames;
    sources_[input].start = Clock::now() - timeOf(input, packets * kFrames);
    while (packets--)
        makePacket(input);
}

std::optional<Clock::time_point> Audio::nextTick() const {
    std::optional<Clock::time_point> next;
    for (unsigned input = 0; input < sources_.size(); ++input)
        if (inputs_[input].signal().live)
            next = earliest(next, sources_[input].start + timeOf(input, kFrames));
    return next;
}

void Audio::advance() {
    for (unsigned input = 0; input < sources_.size(); ++input)
        while (inputs_[input].signal().live && sources_[input].start + timeOf(input, kFrames) <= Clock::now())
            makePacket(input);

    while (!fifo_.empty()) {
        const std::span bytes(reinterpret_cast<const uint8_t*>(fifo_.front().data()),
                              fifo_.front().size() * 4);
        sent_ += sink(bytes.subspan(sent_), true);
        if (sent_ < bytes.size())
            return;
        fifo_.pop_front();
        sent_ = 0;
    }
}

}  // namespace framelane::card
