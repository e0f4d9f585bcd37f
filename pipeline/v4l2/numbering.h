// SPDX-License-Identifier: MIT
// Turns a driver's sequence numbers into ones that never wrap or restart, and in which each gap is a drop.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

namespace framelane::v4l2 {

class Numbering {
public:
    struct Step {
        uint64_t sequence;
        uint64_t missed;  ///< Frames lost just before this one, apart from those given to countCorrupt().
    };

    /// Numbers a good frame.
    Step advance(uint32_t driverSequence) {
        const uint64_t expected = next_ ? *next_ + corrupt_ : driverSequence;
        // Some drivers repeat a number or do not count at all, and a step back is no drop either.
        const int32_t step = last_ ? std::max(int32_t(driverSequence - *last_), 0) : 0;
        const uint64_t sequence = last_ ? std::max(extended_ + step, expected) : expected;
        // A jump right after a repeat is the count catching up. Any later one is a drop.
        if (step > 0 || !last_)
            extended_ = sequence;
        last_ = driverSequence;
        next_ = sequence + 1;
        corrupt_ = 0;
        return {sequence, sequence - expected};
    }

    /// Counts a frame that arrived unusable. Its own number cannot be trusted.
    void countCorrupt() { ++corrupt_; }
    /// True once there has been a good frame.
    bool begun() const { return next_.has_value(); }
    /// Call it before the driver starts to count from the beginning again.
    void restart() { last_.reset(); }

private:
    std::optional<uint32_t> last_;
    uint64_t extended_ = 0;  ///< Our number for the frame at which the driver's count last rose.
    std::optional<uint64_t> next_;
    uint64_t corrupt_ = 0;
};

}  // namespace framelane::v4l2
