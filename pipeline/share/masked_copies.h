// SPDX-License-Identifier: MIT
#pragma once

#include "frame/pool_reservation.h"
#include "share/copy_policy.h"

namespace framelane::share {

inline constexpr std::string_view kCopyAfterEditors =
    "a reader is another user, who could watch their buffers before a required editor has changed them; give "
    "`publish` dma-buf=true or an `edit-group`, or make the editor optional";

/// Copies edited frames for readers that are not trusted. Buffers are reused, so a reader that had the
/// editors' own could see each frame before it is masked. For the admission thread, with no lock held.
class MaskedCopies {
public:
    explicit MaskedCopies(const StreamState& state) : copies_(makeCopyFallback(state)) {}

    /// `held` is the most copies that may be in use at once. Empty if the frame was dropped and counted, or
    /// if `stop` ended a wait. Throws if there is no memory for that many.
    Frame copy(const Frame& frame, int held, bool live, const std::stop_token& stop) {
        reservation_.cover(supplyOf(copies_.poolFor(frame.format(), frame.layout())), held, stop);
        return copies_.copy(frame, kCopyAfterEditors, live, stop);
    }
    /// Shrinks the pool to that many, if it is larger.
    void trim(int held) { reservation_.trim(held); }

private:
    lending::CopyFallback copies_;
    PoolReservation reservation_{std::nullopt};
};

}  // namespace framelane::share
