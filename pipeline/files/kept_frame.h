// SPDX-License-Identifier: MIT
// Coded frames and audio that wait in memory of their own, so that their pools need not cover the wait.
#pragma once

#include <framelane/frame.h>

namespace framelane::files {

/// A copy of a frame that is one row of bytes, on the heap, with its metadata and attachments.
Frame keptCopy(const Frame& frame);

/// Removes the samples from before a time from `audio`, and returns them. Either frame may end up empty.
Frame takeSamplesBefore(Frame& audio, int64_t timestampNs);

}  // namespace framelane::files
