// SPDX-License-Identifier: MIT
// Decides whether to believe a driver's timestamps. Some drivers flag them as monotonic and use another
// clock.
#pragma once

#include <linux/videodev2.h>

#include <cstdint>
#include <optional>

namespace framelane::v4l2 {

class Timestamps {
public:
    /// `startNs` is the monotonic time at which streaming starts.
    explicit Timestamps(int64_t startNs) : startNs_(startNs) {}

    /// Returns the monotonic time of a buffer that was dequeued at `nowNs`. A true stamp lies between the
    /// start and now, however long the process was paused. After one that does not, the driver's are no
    /// longer used.
    int64_t of(const v4l2_buffer& buffer, int64_t nowNs) {
        constexpr int64_t kSlackNs = 500'000'000;
        const auto stamp = int64_t(uint64_t(buffer.timestamp.tv_sec) * 1'000'000'000 +
                                   uint64_t(buffer.timestamp.tv_usec) * 1000);
        const bool monotonic =
            (buffer.flags & V4L2_BUF_FLAG_TIMESTAMP_MASK) == V4L2_BUF_FLAG_TIMESTAMP_MONOTONIC;
        if (!monotonic || stamp == 0 || errorNs_)
            return nowNs;
        if (stamp >= startNs_ - kSlackNs && stamp <= nowNs + kSlackNs)
            return stamp;
        // A spoiled buffer may still carry the stamp of an earlier use.
        if (!(buffer.flags & V4L2_BUF_FLAG_ERROR))
            errorNs_ = int64_t(uint64_t(stamp) - uint64_t(nowNs));
        return nowNs;
    }

    /// How far ahead of the clock the first false stamp was.
    std::optional<int64_t> errorNs() const { return errorNs_; }

private:
    int64_t startNs_;
    std::optional<int64_t> errorNs_;
};

}  // namespace framelane::v4l2
