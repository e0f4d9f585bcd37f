// SPDX-License-Identifier: MIT
// Finds where the pictures of a plain MJPEG stream start and end, without decoding them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace framelane::files {

/// Finds one picture in bytes that come in pieces of any size. Its memory is fixed, and its time is linear.
class JpegSplitter {
public:
    /// Offsets count from the first byte that was fed.
    struct Picture {
        uint64_t start = 0;
        uint64_t end = 0;
        int width = 0;  ///< 0 if the header gives no size.
        int height = 0;
        bool complete = false;  ///< It ends with the end marker.

        bool operator==(const Picture&) const = default;
    };

    /// Returns true once the picture has ended: at its end marker, or where the next one starts.
    bool feed(std::span<const uint8_t> bytes);
    /// Nothing until a start marker has come. Until feed() returns true, it ends with the last byte fed.
    std::optional<Picture> picture() const;
    /// The number of pictures before it whose start marker is missing, going by their end markers.
    int headless() const { return headless_; }

private:
    enum class State : uint8_t { BeforeStart, BetweenSegments, InSegment, AfterSegment, InScan, Ended };

    void take(uint8_t byte);
    void takeBetweenSegments(uint8_t byte);
    void takeInSegment();
    void end(uint64_t offset, bool complete);
    bool sawMarker(uint8_t code) const { return uint16_t(recent_) == (0xff00 | code); }
    bool sawStart() const { return (recent_ & 0xffffff) == 0xffd8ff; }

    State state_ = State::BeforeStart;
    uint64_t offset_ = 0;  ///< Of the next byte.
    uint32_t recent_ = 0;  ///< The last four bytes, with the newest lowest.
    Picture picture_;
    int headless_ = 0;
    uint64_t lastEnd_ = 0;  ///< After the last end marker that came before the picture.

    uint8_t segment_ = 0;  ///< The marker of the segment.
    uint64_t segmentStart_ = 0;
    uint64_t segmentLength_ = 0;
    /// A start marker inside the segment: of a thumbnail, or of the next picture if this one was cut short.
    std::optional<uint64_t> innerStart_;
};

}  // namespace framelane::files
