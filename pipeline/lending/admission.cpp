// SPDX-License-Identifier: MIT
#include "lending/admission.h"

#include <fmt/core.h>

#include "base/system.h"

namespace framelane::lending {

Error notCovered(const Error& cause, int hold) {
    return {ErrorCode::Failed, fmt::format("its pool cannot cover hold={}: {}", hold, oneLine(cause)),
            "ask for a smaller `hold`, or stop another reader"};
}

void Admission::run(const std::stop_token& stop) {
    const auto awaitWork = [&] {
        std::unique_lock lock(mutex_);
        return changed_.wait(lock, stop, [&] { return std::exchange(woken_, false); }) &&
               !stop.stop_requested();
    };
    const auto finish = [&] {
        const std::lock_guard lock(mutex_);
        finished_ = true;
        changed_.notify_all();
    };
    try {
        // One applicant in a round, so that a stream of them cannot keep a new pool from growing.
        while (awaitWork()) {
            borrowers_.releaseDeparted();
            reconcile(stop);
            if (borrowers_.admitNext(stop))
                wake();
        }
    } catch (...) {
        finish();
        throw;
    }
    finish();
}

void Admission::reconcile(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    const std::optional<std::shared_ptr<Supply>> supply = supply_;
    lock.unlock();
    for (;;) {
        try {
            cover(borrowers_.reservedFrames(), stop);
            break;
        } catch (const Error& error) {
            if (stop.stop_requested() || !borrowers_.refuseNewest(error))
                break;
        }
    }
    lock.lock();
    if (supply == supply_ && !covered_.exchange(true))
        changed_.notify_all();
    // This may be the last reference to an old supply, which must not be released under the lock.
    lock.unlock();
}

void Admission::reserve(int extraFrames, int hold, const std::stop_token& stop) {
    try {
        cover(borrowers_.reservedFrames() + extraFrames, stop);
    } catch (const Error& error) {
        throw notCovered(error, hold);
    }
}

void Admission::cover(int frames, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    const std::optional<std::shared_ptr<Supply>> supply = supply_;
    lock.unlock();
    if (!supply)
        return reservation_.checkLimit(frames);
    for (;; --frames) {
        try {
            return reservation_.cover(*supply, frames, stop);
        } catch (const Error&) {
            if (stop.stop_requested() || !borrowers_.releaseQuarantinedFrame())
                throw;
        }
    }
}

void Admission::wake() {
    const std::lock_guard lock(mutex_);
    woken_ = true;
    changed_.notify_all();
}

bool Admission::useSupply(const std::shared_ptr<Supply>& supply) {
    std::optional<std::shared_ptr<Supply>> old;
    const std::lock_guard lock(mutex_);
    if (supply_ == supply)
        return false;
    old = std::exchange(supply_, supply);
    covered_ = false;
    woken_ = true;
    changed_.notify_all();
    return true;
}

bool Admission::awaitCovered(const std::stop_token& stop) {
    if (covered_)
        return true;
    std::unique_lock lock(mutex_);
    return changed_.wait(lock, stop, [&] { return covered_ || finished_; });
}

}  // namespace framelane::lending
