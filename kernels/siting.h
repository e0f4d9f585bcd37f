// SPDX-License-Identifier: MIT
// Where a chroma sample lies among the two pixels that it covers along each axis.
#pragma once

#include <framelane/format.h>

namespace framelane::kernels {

/// In half pixels from the start of the pair: 1 is on the first pixel, 2 between them, and 3 on the second.
struct ChromaPosition {
    int across = 1;
    int down = 2;
};

inline constexpr Siting kSitingsByPosition[3][3] = {
    {Siting::TopLeft, Siting::Top, Siting::TopRight},
    {Siting::Left, Siting::Center, Siting::Right},
    {Siting::BottomLeft, Siting::Bottom, Siting::BottomRight}};

constexpr Siting sitingAt(ChromaPosition position) {
    return kSitingsByPosition[position.down - 1][position.across - 1];
}

/// An unspecified siting is left.
constexpr ChromaPosition positionOf(Siting siting) {
    for (int down = 1; down <= 3; ++down)
        for (int across = 1; across <= 3; ++across)
            if (sitingAt({across, down}) == siting)
                return {across, down};
    return {};
}

}  // namespace framelane::kernels
