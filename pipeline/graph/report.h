// SPDX-License-Identifier: MIT
// Gathers the stages' accounts into a report.
#pragma once

#include "graph/graph.h"

namespace framelane::graph {

Report reportOf(const Graph& graph);

/// Adds one node's accounts to a report.
void addToReport(Report& report, const Node& node);

}  // namespace framelane::graph
