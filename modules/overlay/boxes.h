// SPDX-License-Identifier: MIT
// The attachment `boxes`: a JSON list of detections.
#pragma once

#include <framelane/frame.h>

#include <string>

namespace framelane::overlay {

/// A longer label is cut, at a character's start.
inline constexpr size_t kMaxLabelBytes = 64;

struct Box {
    RectF rect;  ///< In the source's pixels.
    std::string label{};
    std::optional<double> score{};
};

/// Replaces the contents of `boxes`. Unknown keys are ignored. Throws BadInput. The size of an attachment
/// limits the text.
void parseBoxes(std::span<const uint8_t> json, std::vector<Box>& boxes);

}  // namespace framelane::overlay
