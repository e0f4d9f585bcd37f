// SPDX-License-Identifier: MIT
#include "lending/start_gate.h"

#include <algorithm>

namespace framelane::lending {
namespace {

/// These limit what a borrower that is stopped half-way through joining costs the others.
constexpr std::chrono::milliseconds kArrivalGrace{5000};
constexpr std::chrono::milliseconds kLiveArrivalGrace{250};
/// Nothing signals the end of a grace period, or that a waiting process has gone.
constexpr std::chrono::milliseconds kArrivalPollInterval{10};
/// A wait for a reader that is arriving is not announced for this long.
constexpr int64_t kQuietNs = 1'000'000'000;

}  // namespace

StartGate::StartGate(StartOptions options, StageContext& context, RunState& run)
    : options_(std::move(options)),
      context_(context),
      run_(run),
      discoveredNs_(monotonicNs() + std::chrono::nanoseconds(options_.discoveryTime).count()) {}

bool StartGate::await(const std::stop_token& stop, const std::function<Audience()>& count) {
    if (open_)
        return true;
    const std::stop_callback onRunStop(run_.stop.token(), [this] { wake(); });
    while (!run_.stop.requested() && !mayStart(count())) {
        if (stop.stop_requested())
            return false;
        run_.sendKeepAlive();
        std::unique_lock lock(mutex_);
        changed_.wait_for(lock, stop, graceEndNs_ ? kArrivalPollInterval : kKeepAliveInterval,
                          [&] { return std::exchange(woken_, false); });
    }
    open_ = true;
    return true;
}

bool StartGate::mayStart(Audience audience) {
    const bool live = run_.live;
    const int64_t nowNs = monotonicNs();
    audience.arriving |= !live && nowNs < discoveredNs_;

    const bool unread = !options_.wait && options_.onlySink && !live && audience.readers == 0;
    const bool promising = audience.arriving && nowNs < discoveredNs_ + kQuietNs;
    if (unread && !promising && !std::exchange(announced_, true))
        context_.notify(EventKind::Disconnected, options_.notice);
    if (unread || audience.admitted < options_.wait.value_or(0)) {
        graceEndNs_.reset();
        return false;
    }
    if (std::exchange(announced_, false))
        context_.notify(EventKind::Connected, "a reader has joined");

    const std::chrono::nanoseconds grace =
        std::min(options_.timeout, live ? kLiveArrivalGrace : kArrivalGrace);
    graceEndNs_ = graceEndNs_.value_or(nowNs + grace.count());
    return !audience.arriving || nowNs >= *graceEndNs_;
}

void StartGate::wake() {
    if (open_)
        return;
    const std::lock_guard lock(mutex_);
    woken_ = true;
    changed_.notify_all();
}

}  // namespace framelane::lending
