// SPDX-License-Identifier: MIT
#include "input.h"

#include <algorithm>

#include "../pattern.h"

namespace framelane::card {
namespace {

// A live frame arrives in slices over its period, so that an engine spends its time in mid-frame. They do not
// match a driver's descriptors, and the last is followed by a slice's time of blanking.
constexpr unsigned kSlices = 5;

}  // namespace

Picture Input::picture() const {
    Picture picture = signal_.picture;
    if (!fourcc_.empty())
        picture.fourcc = fourcc_;
    return picture;
}

void Input::setSignal(const Signal& signal) {
    if (signal.timecode != signal_.timecode || signal.fps != signal_.fps || signal.file != signal_.file) {
        epoch_ = nextTick_ = Clock::now();
        nextIndex_ = 0;
        nextTimecode_ = signal.timecode;
        slice_ = 0;
    }
    signal_ = signal;
    clip_.reset();
    due_ = 0;
    if (sent_ == 0) {
        packet_.clear();
    } else {
        packet_.resize(std::min(packet_.size(), sent_ + 1));
        arrived_ = packet_.size();
    }
}

void Input::rewind() {
    clip_.reset();
    frames_ = 0;
}

void Input::open(const std::string& fourcc) {
    open_ = true;
    fourcc_ = fourcc;
    rewind();
}

void Input::close() {
    open_ = false;
    clip_.reset();
    packet_.clear();
    due_ = 0;
    sent_ = 0;
}

void Input::send(uint32_t count, std::optional<size_t> bytes, std::optional<size_t> pauseAt) {
    if (!flowing()) {
        while (count--)
            startWireFrame(Clock::now());
        return;
    }
    due_ += count;
    dueBytes_ = bytes;
    pauseAt_ = pauseAt;
}

void Input::finish() {
    arrived_ = packet_.size();
}

bool Input::beepsAt(Clock::time_point time) const {
    const double seconds = std::chrono::duration<double>(time - epoch_).count();
    return seconds >= 0 && signal_.flashesAt(uint64_t(seconds * signal_.fps.num / signal_.fps.den));
}

void Input::startWireFrame(Clock::time_point start) {
    wireFrame_ = {.index = nextIndex_++, .start = start};
    if (nextTimecode_) {
        wireFrame_.timecode = nextTimecode_->word(signal_.fps.nominal());
        nextTimecode_->advance(signal_.fps.nominal());
    }
    if (locked())
        announce();
}

std::vector<uint8_t> Input::makeFrame(uint32_t number, size_t size) const {
    if (grey)
        return std::vector<uint8_t>(size, 0x80);
    return signal_.flashes() ? flashFrame(signal_, wireFrame_.index) : patternFrame(number, size);
}

// Returns false if the decoder has no frame yet.
bool Input::startFrame(Clock::time_point start) {
    if (flowing() && !signal_.file.empty() && !signal_.flashes() && !clip_)
        clip_.emplace(signal_.file, picture());
    if (clip_ && !clip_->ready())
        return false;

    startWireFrame(start);
    if (!flowing())
        return true;

    const uint32_t number = frames_++;
    std::vector<uint8_t> decoded = clip_ ? clip_->take() : std::vector<uint8_t>();
    const bool dropped = toDrop_ > 0;
    toDrop_ -= uint32_t{dropped};
    if (dropped || !packet_.empty() || !admit(number)) {
        ++lost_;
        return true;
    }
    const size_t size = due_ && dueBytes_ ? *dueBytes_ : picture().bytes();
    packet_ = clip_ && !grey ? std::move(decoded) : makeFrame(number, size);
    packet_.resize(size);
    arrived_ = due_ ? std::min(size, pauseAt_.value_or(size)) : 0;
    return true;
}

std::optional<Clock::time_point> Input::nextTick() const {
    return signal_.live ? std::optional(nextTick_) : std::nullopt;
}

// A model that was kept from running slows the signal down, rather than send a burst. Flashes must keep
// time with their beeps, and do catch up.
void Input::tick() {
    const auto now = Clock::now();
    if (!nextTick() || now < nextTick_)
        return;
    const auto interval = signal_.fps.of(1.0 / kSlices);
    const auto due = signal_.flashes() || now - nextTick_ < interval ? nextTick_ : now;
    nextTick_ = due + interval;

    if (slice_ == 0 && !startFrame(due))
        return;
    slice_ = (slice_ + 1) % kSlices;
    arrived_ = std::max(arrived_, packet_.size() / kSlices * slice_);
    if (slice_ == 0)
        finish();
}

void Input::push() {
    if (packet_.empty() || sent_ == arrived_)
        return;
    sent_ += sink(std::span(packet_).subspan(sent_, arrived_ - sent_), arrived_ == packet_.size());
    if (sent_ == packet_.size()) {
        packet_.clear();
        sent_ = 0;
    } else if (const size_t room = picture().bytes() / picture().height * signal_.fifoLines;
               room > 0 && arrived_ - sent_ > room) {
        packet_.resize(sent_ + room);
        arrived_ = packet_.size();
    }
}

void Input::advance() {
    push();
    tick();
    push();
    while (due_ > 0 && startFrame(Clock::now())) {
        --due_;
        push();
    }
}

}  // namespace framelane::card
