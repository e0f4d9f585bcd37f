// SPDX-License-Identifier: MIT
#include "mjpeg.h"

#include <framelane/error.h>

#include <algorithm>

namespace framelane::view {
namespace {

// Markers, from table B.1 of ITU-T T.81.
constexpr uint8_t kMarkerPrefix = 0xFF;
constexpr uint8_t kHuffmanTables = 0xC4;
constexpr uint8_t kStartOfImage = 0xD8;
constexpr uint8_t kStartOfScan = 0xDA;

/// Calls `visit` with the marker and the bytes of each segment before the first scan. Returns where that scan
/// starts.
template <class Visit>
size_t visitHeaders(std::span<const uint8_t> jpeg, Visit visit) {
    constexpr size_t kSmallestSegment = 4;
    const bool started = jpeg.size() >= 2 && jpeg[0] == kMarkerPrefix && jpeg[1] == kStartOfImage;
    for (size_t at = 2; started && at + kSmallestSegment <= jpeg.size();) {
        const uint8_t marker = jpeg[at + 1];
        // Any marker may have fill bytes before it, and decoders also skip other stray bytes.
        if (jpeg[at] != kMarkerPrefix || marker == kMarkerPrefix || marker == 0) {
            ++at;
            continue;
        }
        if (marker == kStartOfScan)
            return at;
        const size_t size = 2 + (size_t{jpeg[at + 2]} << 8 | jpeg[at + 3]);
        if (size < kSmallestSegment || size > jpeg.size() - at)
            break;
        visit(marker, jpeg.subspan(at, size));
        at += size;
    }
    throw Error(ErrorCode::BadInput, "a frame of MJPEG is damaged: it has no JPEG headers");
}

}  // namespace

std::vector<uint8_t> huffmanTablesOf(std::span<const uint8_t> jpeg) {
    std::vector<uint8_t> tables;
    visitHeaders(jpeg, [&](uint8_t marker, std::span<const uint8_t> segment) {
        if (marker == kHuffmanTables)
            tables.insert(tables.end(), segment.begin(), segment.end());
    });
    return tables;
}

void copyJpeg(std::span<const uint8_t> jpeg, std::span<const uint8_t> tables, Picture& picture) {
    bool hasTables = false;
    const size_t scan =
        visitHeaders(jpeg, [&](uint8_t marker, auto /*segment*/) { hasTables |= marker == kHuffmanTables; });
    const std::span<const uint8_t> added = tables.first(hasTables ? 0 : tables.size());
    uint8_t* end = picture.reset(jpeg.size() + added.size());
    for (const std::span<const uint8_t> part : {jpeg.first(scan), added, jpeg.subspan(scan)})
        end = std::copy(part.begin(), part.end(), end);
    picture.size = jpeg.size() + added.size();
}

}  // namespace framelane::view
