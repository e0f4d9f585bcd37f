// SPDX-License-Identifier: MIT
#pragma once

#include "frame/supply.h"

namespace framelane {

/// Reserves in a pool the frames that other processes may hold, so that none of them can starve the source
/// or another. It is slow, and one thread uses it.
class PoolReservation {
public:
    /// Of frames with no Supply, without a limit.
    static constexpr int kForeignFrames = 16;

    /// `limit` is the most frames that it will cover.
    explicit PoolReservation(std::optional<int> limit) : limit_(limit) {}
    PoolReservation(const PoolReservation&) = delete;
    PoolReservation& operator=(const PoolReservation&) = delete;
    ~PoolReservation();

    /// Throws the reason if `frames` are over the limit. It is all that can be checked before there is a
    /// pool.
    void checkLimit(int frames) const;
    /// Has `supply`, which is null for foreign frames, cover `frames` in all, and no other cover more. Throws
    /// the reason if it cannot.
    void cover(const std::shared_ptr<Supply>& supply, int frames, const std::stop_token& stop);
    /// Has no supply cover more than `frames`.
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
