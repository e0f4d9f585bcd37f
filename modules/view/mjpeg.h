// SPDX-License-Identifier: MIT
// Reads the headers of JPEG pictures. Both functions throw BadInput if the bytes do not start with those.
#pragma once

#include <vector>

#include "picture.h"

namespace framelane::view {

/// Returns the segments that define Huffman tables, before the first scan.
std::vector<uint8_t> huffmanTablesOf(std::span<const uint8_t> jpeg);

/// Copies a frame of MJPEG. Most USB cameras leave out the standard Huffman tables, which some browsers need,
/// so `tables` is added if it has none.
void copyJpeg(std::span<const uint8_t> jpeg, std::span<const uint8_t> tables, Picture& picture);

}  // namespace framelane::view
