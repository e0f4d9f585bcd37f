// SPDX-License-Identifier: MIT
#include "timing.h"

#include <framelane/arrival.h>

#include <algorithm>
#include <ctime>

namespace framelane::gst {
namespace {

/// The margin for a stream that states no rate.
constexpr int64_t kDefaultPeriodNs = GST_SECOND / 30;
/// A latency that has been twice too long for this many frames is lowered.
constexpr int kLatencyWindow = 64;
/// Timestamps come from other processes, and sums of a few must not overflow.
constexpr int64_t kMaxTimestampNs = INT64_MAX / 4;

bool isSameClock(GstClock* clock, Clock ours) {
    if (G_OBJECT_TYPE(clock) != GST_TYPE_SYSTEM_CLOCK)
        return false;
    GstClockType type{};
    g_object_get(clock, "clock-type", &type, nullptr);
    GstClockTime internal = 0;
    GstClockTime external = 0;
    GstClockTime faster = 1;
    GstClockTime slower = 1;
    gst_clock_get_calibration(clock, &internal, &external, &faster, &slower);
    return internal == external && faster == slower &&
           type == (ours == Clock::Realtime ? GST_CLOCK_TYPE_REALTIME : GST_CLOCK_TYPE_MONOTONIC);
}

}  // namespace

int64_t nowNs(Clock clock) {
    timespec time{};
    clock_gettime(clock == Clock::Realtime ? CLOCK_REALTIME : CLOCK_MONOTONIC, &time);
    return int64_t(GST_TIMESPEC_TO_TIME(time));
}

int64_t runningTimeZero(GstElement* element, Clock clock) {
    const auto base = int64_t(gst_element_get_base_time(element));
    const Owned<GstClock> theirs = own(gst_element_get_clock(element));
    // Reading two clocks adds jitter, so it is avoided where they are one.
    if (!theirs || isSameClock(theirs.get(), clock))
        return base;
    return nowNs(clock) - (int64_t(gst_clock_get_time(theirs.get())) - base);
}

Timing::Stamp Timing::stamp(const Frame& frame, bool fresh) {
    Metadata metadata = frame.metadata();
    // Another host's monotonic clock means nothing here.
    if (metadata.clock == Clock::Monotonic)
        metadata.timestampNs = arrivalNs(frame).value_or(metadata.timestampNs);
    metadata.timestampNs = std::clamp(metadata.timestampNs, -kMaxTimestampNs, kMaxTimestampNs);
    const Fraction rate = frame.format().rate;
    Stamp stamp;
    if (rate.num != 0)
        stamp.duration = gst_util_uint64_scale(GST_SECOND, rate.den, rate.num);
    const int64_t periodNs = rate.num != 0 ? int64_t(stamp.duration) : kDefaultPeriodNs;
    if (metadata.durationNs > 0)
        stamp.duration = GstClockTime(std::min(metadata.durationNs, kMaxTimestampNs));

    // A publisher that has restarted, or sought, begins again.
    const bool begins = !last_ || metadata.clock != last_->clock || metadata.sequence <= last_->sequence ||
                        metadata.timestampNs < last_->timestampNs;
    stamp.dropped = begins ? 0 : metadata.sequence - last_->sequence - 1;
    stamp.discontinuous = begins || stamp.dropped > 0 || metadata.discontinuity;

    const int64_t zeroNs = runningTimeZero(element_, Clock::Monotonic);
    const int64_t runningNs = nowNs(Clock::Monotonic) - zeroNs;
    if (begins || metadata.discontinuity)
        streamZeroNs_ = std::max(runningNs, last_ ? lastPts_ + periodNs : 0) - metadata.timestampNs;
    const int64_t capturedNs = metadata.clock == Clock::Stream
                                   ? metadata.timestampNs + streamZeroNs_
                                   : metadata.timestampNs - runningTimeZero(element_, metadata.clock);
    // A frame captured before we connected has waited for a subscriber, so its age is not latency.
    learnLatency(runningNs - capturedNs, periodNs, fresh && capturedNs + zeroNs >= connectedNs_);

    // Frames from before the start, or from during a pause, have no running time of their own.
    lastPts_ = std::max(capturedNs, lastPts_ + 1);
    stamp.pts = GstClockTime(lastPts_);
    last_ = metadata;
    return stamp;
}

/// Each change stops the pipeline to redistribute latency, so there is room to spare.
void Timing::learnLatency(int64_t ageNs, int64_t periodNs, bool fresh) {
    const auto covering = [&](int64_t age) { return age + age / 4 + periodNs; };
    latencyNs_ = std::max(latencyNs_, periodNs);
    if (fresh && ageNs > latencyNs_)
        latencyNs_ = covering(ageNs);
    oldestNs_ = std::max(oldestNs_, ageNs);
    if (++sampled_ < kLatencyWindow)
        return;
    if (2 * covering(oldestNs_) < latencyNs_)
        latencyNs_ = covering(oldestNs_);
    oldestNs_ = sampled_ = 0;
}

}  // namespace framelane::gst
