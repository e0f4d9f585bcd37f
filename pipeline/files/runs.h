// SPDX-License-Identifier: MIT
// Frames as the kernel moves them: lists of contiguous runs of bytes.
#pragma once

#include <framelane/frame.h>
#include <sys/uio.h>

#include <vector>

namespace framelane::files {

/// Kept from frame to frame, so that it allocates only for the first.
using Runs = std::vector<iovec>;

/// Lengthens the last run if the bytes follow on from it.
void appendRun(Runs& runs, const void* data, size_t bytes);
/// Appends every row of every plane, without padding. It touches no pixel.
void appendRows(Runs& runs, const VideoFormat& format, const Layout& layout,
                std::span<const std::shared_ptr<Buffer>> buffers);

size_t totalBytes(std::span<const iovec> runs);
/// Returns the runs that remain after the first `bytes`, and shortens the run in which those end.
std::span<iovec> afterBytes(std::span<iovec> runs, size_t bytes);
/// How many of the runs one system call can take.
int batchSize(std::span<const iovec> runs);

}  // namespace framelane::files
