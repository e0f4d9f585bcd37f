// SPDX-License-Identifier: MIT
// A borrower can read all of every buffer that it is given, so a buffer must hold nothing but the picture.
#pragma once

#include <framelane/stream_config.h>

namespace framelane::lending {

/// Why lending the frame's buffers would give away more than its picture: the cause, then the remedy. Empty
/// if it would not. For a pool's frame this only compares sizes. Other buffers may hold anything, so every
/// byte around the picture must be zero. Tiled and unmappable memory cannot be checked, and passes.
///
/// It does not look beyond the buffers: a transport must not give out the file or slab that they are part of.
std::string_view whyExposed(const Frame& frame);
/// The same for the frames that are coming.
std::string_view whyExposed(const StreamConfig& config);

}  // namespace framelane::lending
