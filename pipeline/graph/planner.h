// SPDX-License-Identifier: MIT
// The arithmetic of a plan: how long each queue is, and what each pool must provide.
#pragma once

#include "graph/node.h"

namespace framelane::graph {

/// Sets the queue in front of every filter below `source`.
void planQueues(Node& source);

/// The filter's contract for that format.
Contract negotiate(const Node& node, const VideoFormat& input);

/// In an editor's pipeline, refuses a stage that is not in place without waiting for the stream's format.
void checkEditing(const Node& node);
/// The refusal of a stage in an editor's pipeline.
Error notInPlace(const std::string& why);

/// What the stages below `node` need of the frames that leave it, with the one that it is working on. A
/// pool that provides it cannot be drained by one stalled branch. It changes nothing, so that a source can
/// plan for a new mode while the stages below it still work on the old one.
BufferRequirements downstreamRequirements(const Node& node, const VideoFormat& output);

/// Why the frames of a feed may not be written in place. Empty if they may.
std::string whyShared(const StreamConfig& config);

}  // namespace framelane::graph
