// SPDX-License-Identifier: MIT
// Keeps a frame's placement right through the stages that crop or scale it.
#pragma once

#include <framelane/frame.h>

namespace framelane::stages {

/// The placement of an output frame in which `step.source` of the input lies at `step.target`. `before` is
/// the input's. The result still leads back to the first picture, and is empty if none of that is left.
std::optional<Placement> placementAfter(const std::optional<Placement>& before, const VideoFormat& input,
                                        const VideoFormat& output, const Placement& step);

/// Updates the placement of an output that shows all of `input`, stretched to the output's size.
void stretchPlacement(const VideoFormat& input, Frame& output);

}  // namespace framelane::stages
