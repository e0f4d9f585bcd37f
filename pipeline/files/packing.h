// SPDX-License-Identifier: MIT
// Where a frame's rows lie in a file, and how they reach a buffer that lays them out differently.
#pragma once

#include "files/runs.h"

namespace framelane::files {

struct Packing {
    Layout layout;     ///< From the frame's first byte.
    size_t bytes = 0;  ///< From one frame to the next.

    bool operator==(const Packing&) const = default;
};

/// The defaults are the way FFmpeg packs raw video. Strides that are not given scale with the first.
struct PackingOptions {
    std::vector<int64_t> strides{};
    std::vector<int64_t> offsets{};
    std::optional<int64_t> frameBytes{};

    bool empty() const { return strides.empty() && offsets.empty() && !frameBytes; }
};

/// Throws BadInput if rows overlap or do not fit. It allocates nothing without options.
Packing packingOf(const VideoFormat& format, const PackingOptions& options = {});
/// The packing of a compressed frame.
Packing opaquePacking(size_t bytes);

/// Builds the scatter list with which one readv() puts a frame's rows in their places and discards its
/// padding.
class Scatter {
public:
    Scatter(const VideoFormat& format, const Packing& from, const Layout& to);

    void appendRuns(Runs& runs, uint8_t* buffer);

    struct Piece {
        size_t from = 0;
        size_t to = 0;
        size_t bytes = 0;
    };

private:
    void appendGap(Runs& runs, size_t bytes);

    std::vector<Piece> pieces_;  ///< In the file's order.
    size_t frameBytes_ = 0;
    std::vector<uint8_t> padding_;
};

}  // namespace framelane::files
