// SPDX-License-Identifier: MIT
#pragma once

#include "frame/supply.h"

namespace framelane {

/// Reserves in a pool the frames that other processes may hold, so that no process can starve the source or
/// another process. Its calls are slow, and only one thread may make them.
class PoolReservation {
public:
    /// How many frames may be held if they have no Supply and no limit was given.
    static constexpr int kForeignFrames = 16;

    /// `limit` is the largest number of frames to reserve.
    explicit PoolReservation(std::optional<int> limit) : limit_(limit) {}
    PoolReservation(const PoolReservation&) = delete;
    PoolReservation& operator=(const PoolReservation&) = delete;
    ~PoolReservation();

    /// Throws if `frames` is over the limit. Nothing else can be checked before there is a pool.
    void checkLimit(int frames) const;
    /// Reserves `frames` in all from `supply`, and reduces any larger reservation from another supply to
    /// that. `supply` is null for frames that have none. Throws if the frames cannot be reserved.
    void cover(const std::shared_ptr<Supply>& supply, int frames, const std::stop_token& stop);
    /// Reduces every reservation to at most `frames`.
    void trim(int frames) noexcept;

private:
    struct Reservation {
        std::weak_ptr<Supply> supply;
        int frames = 0;
    };

    std::optional<int> limit_;
    std::vector<Reservation> reservations_;  ///< Frames may come from several pools in turn.
};

}  // namespace framelane
