// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/error.h>

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "frame/pool_reservation.h"

namespace framelane::lending {

/// A lender's borrowers, as admission sees them. Every call is made on the admission thread, with no lock
/// held, so an implementation takes its own.
class Borrowers {
public:
    virtual ~Borrowers() = default;

    /// Releases the frames of borrowers that have gone. The pool shrinks afterwards.
    virtual void releaseDeparted() = 0;
    /// The frames that all borrowers together may hold.
    virtual int reservedFrames() = 0;
    /// Refuses the borrower that was admitted last, with notCovered(), so that it no longer counts in
    /// reservedFrames(). False if there is none.
    virtual bool refuseNewest(const Error& cause) = 0;
    /// Returns one frame that is kept out of use to a pool that cannot grow. False if there is none.
    virtual bool releaseQuarantinedFrame() { return false; }
    /// Admits or refuses one applicant by Admission::reserve(), and does any other slow work. False if there
    /// was nothing to do.
    virtual bool admitNext(const std::stop_token& stop) = 0;
};

/// The reason for refusing a borrower whose `hold` the pool cannot cover.
Error notCovered(const Error& cause, int hold);

/// Keeps the pool behind a stream large enough for every frame that its borrowers may hold, so that none can
/// starve the source or another. Pools grow and shrink on the admission thread, while frames keep flowing.
/// If a new pool cannot cover all borrowers, the last to come are refused.
class Admission {
public:
    /// `limit` is the most frames that borrowers may hold between them. The borrowers outlive this.
    Admission(Borrowers& borrowers, std::optional<int> limit) : borrowers_(borrowers), reservation_(limit) {}

    /// The admission thread's body. It returns when `stop` is requested, and throws what the borrowers throw.
    void run(const std::stop_token& stop);
    /// For the admission thread: covers `extraFrames` more than reservedFrames(), or throws notCovered().
    void reserve(int extraFrames, int hold, const std::stop_token& stop);

    // Any thread may call the rest. Only awaitCovered() blocks.

    /// Tells the admission thread that a borrower has applied, has left, or has returned its last frames.
    void wake();
    /// Says where the frames come from now: null for buffers that belong to no pool. False if that is no
    /// change.
    bool useSupply(const std::shared_ptr<Supply>& supply);
    bool isCovered() const { return covered_; }
    /// Waits until that supply covers the borrowers. False if `stop` ended the wait. A live pipeline should
    /// call it only before its first frame: later, its pool has frames to go on with, and a wait would
    /// overflow its queue.
    bool awaitCovered(const std::stop_token& stop);

private:
    void cover(int frames, const std::stop_token& stop);
    void reconcile(const std::stop_token& stop);

    Borrowers& borrowers_;
    PoolReservation reservation_;  ///< For the admission thread.

    std::mutex mutex_;
    std::condition_variable_any changed_;
    std::optional<std::shared_ptr<Supply>> supply_;  ///< Unset until the frames are known.
    std::atomic<bool> covered_ = true;
    bool woken_ = false;
    bool finished_ = false;
};

}  // namespace framelane::lending
