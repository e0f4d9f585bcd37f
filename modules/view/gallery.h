// SPDX-License-Identifier: MIT
// The streams that one server shows.
#pragma once

#include <framelane/format.h>

#include <algorithm>
#include <optional>

#include "channel.h"
#include "system.h"

namespace framelane::view {

/// How one stream is doing. A plain value.
struct Figures {
    std::string name;
    std::optional<VideoFormat> format{};
    bool signal = false;  ///< Frames are arriving.
    std::string problem{};
    double framesPerSecond = 0;
    uint64_t dropped = 0;
    uint64_t ageUs = 0;  ///< The median time since capture.
    std::string bottleneck{};
    /// Each subscriber's program. None for a stream that is not published.
    std::optional<std::vector<std::string>> subscribers{};
};

/// A stream has lost its signal once it has had no frame for this long.
inline int64_t signalTimeoutNs(const VideoFormat& format) {
    constexpr double kLongestSeconds = 3600;
    const double period = format.rate.num == 0 ? 0 : double(format.rate.den) / format.rate.num;
    return int64_t(std::clamp(3 * period, 2.0, kLongestSeconds) * kSecondNs);
}

/// Any thread may call it.
class Gallery {
public:
    virtual ~Gallery() = default;

    /// Null if it has no such stream.
    virtual std::shared_ptr<Channel> find(const std::string& name) = 0;
    virtual std::vector<Figures> figures() = 0;
};

}  // namespace framelane::view
