// SPDX-License-Identifier: MIT
#pragma once

#include "graph/graph.h"

namespace framelane {

/// Throws BadInput if the run would write to a file that it reads, or to one file twice.
void checkFiles(const graph::Graph& graph, const RunOptions& options);

}  // namespace framelane
