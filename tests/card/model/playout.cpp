// SPDX-License-Identifier: MIT
#include "playout.h"

#include <algorithm>
#include <stdexcept>

#include "../pattern.h"

namespace framelane::card {

void Playout::record(const std::string& path) {
    file_ = path.empty() ? std::ofstream() : std::ofstream(path, std::ios::binary);
    if (!file_)
        throw std::invalid_argument("cannot write " + path);
}

void Playout::start(Rate rate) {
    rate_ = rate;
    number_ = 0;
}

// The raster starts with the first frame.
std::optional<Clock::time_point> Playout::nextTick() const {
    return rate_ && live && number_ > 0 ? std::optional(nextTick_) : std::nullopt;
}

std::optional<uint32_t> Playout::advance(std::span<const uint8_t> ready) {
    const auto now = Clock::now();
    if (!rate_ || (nextTick() ? now < nextTick_ : ready.empty()))
        return std::nullopt;
    nextTick_ = (nextTick() && now - nextTick_ < rate_->of(1) ? nextTick_ : now) + rate_->of(1);
    const uint32_t number = number_++;
    if (ready.empty())
        return std::nullopt;

    ++frames_;
    std::memcpy(&last_, ready.data(), sizeof last_);
    intact_ += std::ranges::equal(ready, patternFrame(last_, ready.size())) ? 1 : 0;
    if (file_.is_open())
        file_.write(reinterpret_cast<const char*>(ready.data()), std::streamsize(ready.size())).flush();
    return number;
}

}  // namespace framelane::card
