// SPDX-License-Identifier: MIT
#include "sample_clock.h"

#include <algorithm>
#include <cmath>

namespace framelane::alsa {
namespace {

/// The loop is critically damped. At this bandwidth, in radians a second, a clock that is 100 ppm off is at
/// most 0.8 ms out of step while the loop settles, and jitter does not modulate the pitch audibly.
constexpr double kBandwidth = 0.05;
constexpr double kSmoothingSeconds = 2;
/// Crystals are within a few hundred ppm. This still lets audio that is pulled down by 0.1% lock.
constexpr double kLargestDrift = 0.005;

/// An error beyond this is no drift. It is a bad measurement or, if it lasts, a hole.
constexpr double kOutlierSeconds = 0.015;
constexpr int kOutliersInAHole = 5;
constexpr double kCertainHoleSeconds = 0.1;

}  // namespace

SampleClock::Reading SampleClock::advance(const Measurement& measurement) {
    double error = originNs_ ? double(measurement.timeNs - *originNs_) / kNsPerSecond - nextSeconds_ : 0;
    const bool jumped = !originNs_ || measurement.overrun || measurement.restarted || isHole(error);
    if (jumped) {
        originNs_ = measurement.timeNs;
        nextSeconds_ = smoothedError_ = error = 0;
        outliers_ = 0;
    }

    error = std::clamp(error, -kOutlierSeconds, kOutlierSeconds);
    smoothedError_ += (error - smoothedError_) * blockSeconds_ / kSmoothingSeconds;
    drift_ = std::clamp(drift_ + kBandwidth * kBandwidth * smoothedError_ * blockSeconds_, -kLargestDrift,
                        kLargestDrift);
    const Reading reading{.timeNs = *originNs_ + std::llround(nextSeconds_ * kNsPerSecond),
                          .stretch = 1 + drift_ + 2 * kBandwidth * smoothedError_,
                          .jumped = jumped};
    nextSeconds_ += blockSeconds_ * reading.stretch;
    return reading;
}

bool SampleClock::isHole(double errorSeconds) {
    outliers_ = std::abs(errorSeconds) > kOutlierSeconds ? outliers_ + 1 : 0;
    return outliers_ >= kOutliersInAHole || errorSeconds > kCertainHoleSeconds;
}

}  // namespace framelane::alsa
