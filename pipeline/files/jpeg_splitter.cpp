// SPDX-License-Identifier: MIT
// The markers are those of ITU-T T.81, table B.1.
#include "files/jpeg_splitter.h"

#include <algorithm>
#include <cstring>

namespace framelane::files {
namespace {

constexpr uint8_t kMarkerPrefix = 0xff;
constexpr uint8_t kEndOfImage = 0xd9;
constexpr uint8_t kStartOfScan = 0xda;
constexpr uint64_t kStartMarkerBytes = 3;  ///< With the prefix of the marker that follows it.
/// Fewer bytes before an end marker are padding, rather than the rest of a picture.
constexpr uint64_t kShortestPicture = 64;

bool isStartOfFrame(uint8_t code) {
    return code >= 0xc0 && code <= 0xcf && code != 0xc4 && code != 0xc8 && code != 0xcc;
}

bool markerHasLength(uint8_t code) {
    return code >= 0xc0 && code != kMarkerPrefix && (code < 0xd0 || code > kEndOfImage);
}

}  // namespace

bool JpegSplitter::feed(std::span<const uint8_t> bytes) {
    while (!bytes.empty() && state_ != State::Ended) {
        // Nearly all of a picture is its scan, where only what follows a prefix matters.
        if (state_ == State::InScan && uint8_t(recent_) != kMarkerPrefix && !sawMarker(0xd8)) {
            const auto* prefix =
                static_cast<const uint8_t*>(std::memchr(bytes.data(), kMarkerPrefix, bytes.size()));
            const size_t passed = prefix ? size_t(prefix - bytes.data()) : bytes.size();
            offset_ += passed;
            bytes = bytes.subspan(passed);
            recent_ = 0;
            if (!prefix)
                break;
        }
        take(bytes.front());
        bytes = bytes.subspan(1);
    }
    return state_ == State::Ended;
}

std::optional<JpegSplitter::Picture> JpegSplitter::picture() const {
    if (state_ == State::BeforeStart)
        return std::nullopt;
    Picture picture = picture_;
    if (state_ != State::Ended)
        picture.end = offset_;
    return picture;
}

void JpegSplitter::end(uint64_t offset, bool complete) {
    picture_.end = offset;
    picture_.complete = complete;
    state_ = State::Ended;
}

void JpegSplitter::take(uint8_t byte) {
    recent_ = recent_ << 8 | byte;
    ++offset_;
    if (state_ == State::BeforeStart) {
        if (sawMarker(kEndOfImage)) {
            headless_ += offset_ - lastEnd_ >= kShortestPicture ? 1 : 0;
            lastEnd_ = offset_;
        } else if (sawStart()) {
            picture_.start = offset_ - kStartMarkerBytes;
            state_ = State::BetweenSegments;
        }
    } else if (state_ == State::InSegment) {
        takeInSegment();
    } else if (state_ == State::AfterSegment && innerStart_ && byte != kMarkerPrefix) {
        // The segment's length led into the next picture.
        end(*innerStart_, false);
    } else if (sawStart()) {
        end(offset_ - kStartMarkerBytes, false);
    } else if (sawMarker(kEndOfImage)) {
        end(offset_, true);
    } else if (state_ != State::InScan) {
        takeBetweenSegments(byte);
    }
}

void JpegSplitter::takeBetweenSegments(uint8_t byte) {
    const bool afterPrefix = state_ == State::BetweenSegments && sawMarker(byte);
    state_ = State::BetweenSegments;
    if (!afterPrefix || !markerHasLength(byte))
        return;
    // From the first scan on no length is trusted, as damage there makes up markers.
    state_ = byte == kStartOfScan ? State::InScan : State::InSegment;
    segment_ = byte;
    segmentStart_ = offset_;
    innerStart_.reset();
}

void JpegSplitter::takeInSegment() {
    // A segment starts with its length. That of a frame header goes on with the precision and the size.
    const uint64_t taken = offset_ - segmentStart_;
    if (taken == 2)
        segmentLength_ = uint16_t(recent_);
    if (taken == 7 && isStartOfFrame(segment_) && !innerStart_) {
        picture_.height = int(recent_ >> 16);
        picture_.width = uint16_t(recent_);
    }
    if (sawStart() && !innerStart_)
        innerStart_ = offset_ - kStartMarkerBytes;
    // Only an application segment holds a thumbnail. A quantisation table could spell a start marker, but no
    // zero, which the length of a picture's first segments has.
    const bool mayHoldPicture = (segment_ & 0xf0) == 0xe0;
    if (innerStart_ && (taken <= kStartMarkerBytes + 1 || (!mayHoldPicture && uint8_t(recent_) == 0)))
        end(*innerStart_, false);
    else if (taken >= 2 && taken >= segmentLength_)
        state_ = State::AfterSegment;
    if (sawMarker(kEndOfImage))
        innerStart_.reset();
}

}  // namespace framelane::files
