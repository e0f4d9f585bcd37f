// SPDX-License-Identifier: MIT
#include "frame/pool_reservation.h"

#include <fmt/core.h>
#include <framelane/error.h>

#include <algorithm>

namespace framelane {
namespace {

void checkFrames(int frames, int limit) {
    if (frames > limit)
        throw Error(
            ErrorCode::Failed,
            fmt::format("subscribers would hold {} frames between them, and the publisher's `hold` is {}",
                        frames, limit));
}

}  // namespace

PoolReservation::~PoolReservation() {
    trim(0);
}

void PoolReservation::checkLimit(int frames) const {
    checkFrames(frames, limit_.value_or(frames));
}

void PoolReservation::cover(const std::shared_ptr<Supply>& supply, int frames, const std::stop_token& stop) {
    checkFrames(frames, limit_.value_or(supply ? frames : kForeignFrames));
    trim(frames);
    if (!supply)
        return;
    auto own =
        std::ranges::find_if(reservations_, [&](const auto& entry) { return entry.supply.lock() == supply; });
    if (own == reservations_.end())
        own = reservations_.insert(own, {supply});
    if (frames > own->frames)
        supply->reserve(frames - own->frames, stop);
    own->frames = frames;
}

void PoolReservation::trim(int frames) noexcept {
    std::erase_if(reservations_, [](const Reservation& entry) { return entry.supply.expired(); });
    for (Reservation& entry : reservations_)
        if (const std::shared_ptr<Supply> supply = entry.supply.lock(); supply && entry.frames > frames)
            supply->unreserve(std::exchange(entry.frames, frames) - frames);
}

}  // namespace framelane
