// SPDX-License-Identifier: MIT
#include "files/gap_filler.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace framelane::files {
namespace {

/// How much further a writer may fall behind while it fills, before it counts as not catching up.
constexpr double kBacklogAllowanceNs = 0.5e9;
/// How much time such a writer must gain before it fills again.
constexpr double kRecoveryNs = 1e9;
/// How much of the time by which the file runs ahead of the timestamps is set against later gaps.
constexpr double kLongestLeadNs = 0.5e9;
/// The periods by which a frame must be late to follow a gap. Unless its sequence number shows a drop, it
/// must be later, so that jitter causes no repeat.
constexpr double kLateAfterDrop = 0.5;
constexpr double kLateWithoutDrop = 0.75;

}  // namespace

bool GapFiller::write(const Frame& frame, bool live) {
    if (!followsOn(frame))
        restartAt(frame);
    else if (!fillBefore(frame, live))
        return false;
    last_ = frame.metadata();
    previous_ = holdsFrame_ && periodNs_ > 0 ? frame : Frame();
    return timedWrite(frame);
}

// Whether the time since the last frame means anything. A seek in a file breaks that, but a camera's clock
// runs on through a restart.
bool GapFiller::followsOn(const Frame& frame) const {
    const Metadata& metadata = frame.metadata();
    return last_ && periodNs_ > 0 && frame.format() == format_ && metadata.clock == last_->clock &&
           metadata.clockId == last_->clockId && metadata.timestampNs >= last_->timestampNs &&
           !(metadata.discontinuity && metadata.clock == Clock::Stream);
}

void GapFiller::restartAt(const Frame& frame) {
    format_ = frame.format();
    periodNs_ = format_.rate.num == 0 ? 0 : 1e9 * format_.rate.den / format_.rate.num;
    offset_ = 0;
}

bool GapFiller::fillBefore(const Frame& frame, bool live) {
    const Metadata& metadata = frame.metadata();
    const auto elapsedNs = double(uint64_t(metadata.timestampNs) - uint64_t(last_->timestampNs));
    offset_ = std::max(offset_ + elapsedNs / periodNs_ - 1, -kLongestLeadNs / periodNs_);
    const double late = metadata.sequence == last_->sequence + 1 ? kLateWithoutDrop : kLateAfterDrop;
    if (offset_ < late)
        return true;
    const double missing = std::floor(offset_ + 1 - late);
    offset_ -= missing;

    if ((missing - 0.5) * periodNs_ > kLongestGapNs) {
        context_.countLostTime(int64_t(std::min(missing * periodNs_, 9e18)));
        context_.notify(EventKind::Warning,
                        fmt::format("a gap of {:.1f} s before frame {} is too long to fill, and is left out",
                                    missing * periodNs_ / 1e9, metadata.sequence));
        return true;
    }

    if (!backlogLimitNs_)
        backlogLimitNs_ = backlogNs_ + kBacklogAllowanceNs;
    Frame repeat = previous_ ? std::exchange(previous_, {}) : frame;
    const auto wanted = uint64_t(missing);
    uint64_t done = 0;
    for (; done < wanted && !(live && overloaded_); ++done) {
        repeat.metadata().timestampNs = last_->timestampNs + int64_t(double(done + 1) * periodNs_);
        if (context_.cancel().requested() || !timedWrite(repeat))
            return false;
        context_.countRepeated(1);
    }
    if (done == wanted)
        return true;
    if (unfilledNs_ == 0)
        context_.notify(EventKind::Warning,
                        "the output is slower than the stream, so gaps are not filled until it catches up; "
                        "use a faster disk or reader, or smaller frames");
    const double lostNs = double(wanted - done) * periodNs_;
    unfilledNs_ += lostNs;
    context_.countLostTime(int64_t(lostNs));
    return true;
}

void GapFiller::finish() {
    previous_ = {};
    if (unfilledNs_ > 0)
        context_.notify(
            EventKind::Warning,
            fmt::format("{:.1f} s were lost while the output was slower than the stream", unfilledNs_ / 1e9));
}

bool GapFiller::timedWrite(const Frame& frame) {
    const int64_t startNs = monotonicNs();
    const bool written = muxer_.write(frame);
    backlogNs_ = std::max(backlogNs_ + double(monotonicNs() - startNs) - periodNs_, 0.0);
    if (backlogNs_ == 0) {
        backlogLimitNs_.reset();
        overloaded_ = false;
    } else if (!backlogLimitNs_) {
        backlogNs_ = std::min(backlogNs_, kLongestGapNs);
    } else if (overloaded_ || backlogNs_ > *backlogLimitNs_) {
        // Time that is left out need not be made up, so the backlog does not go on growing.
        overloaded_ = true;
        backlogNs_ = std::min(backlogNs_, kRecoveryNs);
    }
    return written;
}

}  // namespace framelane::files
