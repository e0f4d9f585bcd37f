// SPDX-License-Identifier: MIT
// Decides, from the shape of a graph, how long each queue is and what it does when it is full.
#pragma once

#include "graph/graph.h"

namespace framelane::graph {

/// Gives each node of a complete graph its segment and its position, and each link its rule.
void planQueues(Graph& graph);

}  // namespace framelane::graph
