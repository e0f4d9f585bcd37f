// SPDX-License-Identifier: MIT
// Asks stages what they would do with a format, and sums what they require of a pool. It changes nothing, so
// any thread may use it at any time.
#pragma once

#include "graph/node.h"

namespace framelane::graph {

/// The stage's answer, checked. `inputs` has a format for each of its inputs.
Contract negotiate(const Node& node, std::span<const VideoFormat> inputs);
/// How many of its inputs, from input 0 on, the stage cannot do without.
size_t requiredInputs(const Node& node);
/// Whether enough of these formats are known for negotiate().
bool canNegotiate(const Node& node, std::span<const VideoFormat> inputs);

/// The latest format of each input. One that is not known yet has a width of 0.
std::vector<VideoFormat> knownInputFormats(const Node& node);

/// What the stages behind this node require of its frames, with the one that it is filling. Throws if they
/// cannot take the format.
BufferRequirements downstreamRequirements(const Node& node, const VideoFormat& output);

/// Throws if a stage behind this node could not go on after the node's output changed in this way.
void checkFormatChange(const Node& node, const VideoFormat& previous, const VideoFormat& output);

/// Why these frames may not be written in place. Empty if they may.
std::string whyShared(const StreamConfig& config);

/// True if the stage works in place in a device's memory, where the stages behind it cannot take its frames.
/// If its input comes in that memory, it is given new frames to transfer the result into.
bool mayDownload(const Contract& contract, const BufferRequirements& downstream);

/// True if the stage still holds a frame of input 0 after the call in which it got it.
bool keepsInput(const Contract& contract);

}  // namespace framelane::graph
