// SPDX-License-Identifier: MIT
// The wire format of formats, metadata and text that go to another process or host, and the rules for every
// message.
#pragma once

#include <framelane/error.h>
#include <framelane/frame.h>

#include <cstring>
#include <type_traits>

#include "base/text.h"

namespace framelane::wire {

/// A fixed-size text field. The text ends in a zero unless it fills the field.
template <size_t Size>
struct Text {
    std::array<char, Size> bytes{};

    static Text of(std::string_view text) {
        Text field;
        text.copy(field.bytes.data(), Size);
        return field;
    }
    /// A peer's text goes to terminals and logs, so it is escaped.
    std::string str() const { return printable({bytes.data(), strnlen(bytes.data(), Size)}); }
};

struct WireFormat {
    uint32_t pixels = 0;
    int32_t width = 0;
    int32_t height = 0;
    uint8_t matrix = 0;
    uint8_t range = 0;
    uint8_t transfer = 0;
    uint8_t primaries = 0;
    uint8_t siting = 0;
    uint8_t field = 0;
    std::array<uint8_t, 6> reserved{};
    Fraction rate;
    Fraction pixelAspect;
    uint64_t modifier = 0;
};

struct WireMetadata {
    static constexpr uint32_t kPlaced = 1;
    static constexpr uint32_t kDeltaFrame = 2;  ///< Not a key frame.
    static constexpr uint32_t kDiscontinuity = 4;
    static constexpr uint32_t kOrientationShift = 3;  ///< Three bits hold the placement's Orientation.

    uint64_t sequence = 0;
    int64_t timestampNs = 0;
    int64_t durationNs = 0;
    uint64_t clockId = 0;
    int64_t wallClockOffsetNs = 0;
    uint32_t clock = 0;
    uint32_t flags = 0;
    Rect placementSource;
    Rect placementTarget;
};

/// A type that may be sent. It has no padding, which would leak our memory to a peer.
template <class T>
concept Wire = std::has_unique_object_representations_v<T>;

template <Wire T>
std::span<const uint8_t> bytesOf(const T& value) {
    return {reinterpret_cast<const uint8_t*>(&value), sizeof value};
}

/// Returns the error for a peer that broke the protocol.
Error violation(const std::string& what);

/// Throws unless `bytes` are exactly one T.
template <Wire T>
T decode(std::span<const uint8_t> bytes) {
    if (bytes.size() != sizeof(T))
        throw violation("a message of the wrong size");
    T value;
    std::memcpy(static_cast<void*>(&value), bytes.data(), sizeof value);
    return value;
}

/// Decodes a T from the start of a message.
template <Wire T>
T decodeFront(std::span<const uint8_t> bytes) {
    return decode<T>(bytes.first(std::min(bytes.size(), sizeof(T))));
}

WireFormat toWire(const VideoFormat& format);
WireMetadata toWire(const Metadata& metadata);
// These throw if an enumeration has an unknown value.
VideoFormat fromWire(const WireFormat& wire);
Metadata fromWire(const WireMetadata& wire);

}  // namespace framelane::wire
