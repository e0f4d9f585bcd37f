// SPDX-License-Identifier: MIT
#include "lending/reconnection.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/system.h"

namespace framelane::lending {
namespace {

/// After a refusal or a fault, which will not pass so soon.
constexpr std::chrono::milliseconds kBackOffInterval{1000};

int64_t monotonicNsAfter(std::chrono::nanoseconds time) {
    return monotonicNs() + time.count();
}

}  // namespace

void Reconnection::checkFailure() const {
    if (failure_)
        throw Error(*failure_);
}

void Reconnection::fail(const Error& error) {
    throw Error(failure_.emplace(error));
}

void Reconnection::failForHole() {
    fail({ErrorCode::Failed,
          fmt::format("{} went on while this reader was cut off, so frames are missing", name_),
          "start both ends again, or accept the loss with policy=latest"});
}

void Reconnection::retrySoon() {
    retryAtNs_ = monotonicNsAfter(kRetryInterval);
}

void Reconnection::countMissed(uint64_t frames) {
    missed_ += frames;
    if (frames > 0)
        context_.countDropped(frames);
}

void Reconnection::admitted(uint64_t missedBefore) {
    everAdmitted_ = true;
    countedByLender_ = 0;
    if (!std::exchange(announced_, {}).empty())
        context_.notify(EventKind::Connected, "connected to " + name_);
    // After a reconnection, the sequence numbers show what is missing.
    rejoinedLate_ = lastSequence_ && missedBefore > 0;
    if (lastSequence_ || missedBefore <= missed_)
        return;
    countMissed(missedBefore - missed_);
    context_.notify(EventKind::Warning,
                    fmt::format("joined {} late, and missed its first {} frames; start the reader first, or "
                                "have the other end `wait` for it",
                                name_, missedBefore));
}

void Reconnection::lenderCounted(uint64_t missed) {
    if (missed > countedByLender_)
        countMissed(missed - std::exchange(countedByLender_, missed));
}

void Reconnection::received(Frame& frame, bool lossless) {
    const uint64_t sequence = frame.metadata().sequence;
    if (std::exchange(interrupted_, false) && lastSequence_ && sequence != *lastSequence_ + 1) {
        const uint64_t gap = sequence > *lastSequence_ ? sequence - *lastSequence_ - 1 : 0;
        countMissed(gap - std::min<uint64_t>(gap, missed_ - missedAtLastFrame_));
        if (lossless && rejoinedLate_)
            failForHole();
        frame.metadata().discontinuity = true;
    }
    rejoinedLate_ = false;
    lastSequence_ = sequence;
    missedAtLastFrame_ = missed_;
}

void Reconnection::disconnected(Disconnect why, const Error& reason, bool lossless) {
    using enum Disconnect;
    const bool leavesHole = lossless && everAdmitted_ && (why == Evicted || why == Refused);
    // A refusal at the start is the user's to fix. A later one may come from a lender that is still starting.
    if (!reconnect_ || why == Fatal || leavesHole || (why == Refused && !everAdmitted_))
        fail(reason);
    interrupted_ = true;
    retryAtNs_ = monotonicNsAfter(why == Refused || why == Fault ? kBackOffInterval : kRetryInterval);
    // That the lender is absent is no news after it has gone.
    if (announced_ == reason.cause() || (why == Absent && !announced_.empty()))
        return;
    announced_ = reason.cause();
    context_.notify(EventKind::Disconnected,
                    announced_ + (everAdmitted_ ? "; reconnecting" : "; waiting for it"));
}

void Reconnection::streamEnded(const std::optional<Error>& cutOff, bool lossless) {
    if (cutOff && lossless)
        fail(*cutOff);
    if (rejoinedLate_ && lossless)
        failForHole();
    ended_ = true;
    if (cutOff)
        context_.notify(EventKind::Warning, cutOff->cause());
}

}  // namespace framelane::lending
