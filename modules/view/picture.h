// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

namespace framelane::view {

/// What viewers get of one frame: a JPEG, or for audio and data a summary in JSON. One thread fills it, and
/// then any number may read it.
class Picture {
public:
    /// Empties it, and makes room for this many bytes. Pages that are never written cost no memory.
    uint8_t* reset(size_t capacity) {
        if (capacity > capacity_) {
            // The spare room lets pictures of varying size settle in one allocation.
            data_ = std::make_unique_for_overwrite<uint8_t[]>(2 * capacity);
            capacity_ = 2 * capacity;
        }
        size = 0;
        return data_.get();
    }

    std::string_view bytes() const { return {reinterpret_cast<const char*>(data_.get()), size}; }
    const char* mediaType() const { return jpeg ? "image/jpeg" : "application/json"; }

    size_t size = 0;
    bool jpeg = true;
    uint64_t sequence = 0;   ///< Of its frame.
    int64_t capturedNs = 0;  ///< Since 1970.
    /// When it was finished, on the monotonic clock. That also tells it from every other picture of its
    /// stream, even after a restart of the server.
    int64_t id = 0;
    /// After this time it no longer shows the present.
    int64_t expiresNs = 0;

private:
    std::unique_ptr<uint8_t[]> data_;
    size_t capacity_ = 0;
};

}  // namespace framelane::view
